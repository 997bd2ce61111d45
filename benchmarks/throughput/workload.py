"""Who pays whom: the same agents, policy and intents for every contender."""

from collections.abc import Sequence
from random import Random
from typing import Final, NamedTuple
from uuid import UUID

AGENTS: Final = 1000
SPREAD, HOT = 100, 1  # How many accounts the agents belong to.
PAYEES: Final = tuple(f"supplier-{number}" for number in range(10))
PER_PAYMENT, DAILY, MONTHLY = 10_000, 10**9, 10**10


class Intent(NamedTuple):
    id: str
    agent: int
    payee: str
    amount_minor: int


class Wrong(Exception):
    """A run did not do its work correctly, so its speed means nothing."""


def require(promise: str, found: object, expected: object) -> None:
    if found != expected:
        raise Wrong(f"{promise}: found {found!r:.200}, expected {expected!r:.200}")


def draw(random: Random, agents: Sequence[int] = range(AGENTS)) -> Intent:
    """A new intent that the policy allows."""
    name = str(UUID(bytes=random.randbytes(16), version=4))
    return Intent(name, random.choice(agents), random.choice(PAYEES), random.randrange(5000) + 1)


def forbidden(random: Random) -> list[Intent]:
    return [
        draw(random)._replace(payee="unlisted"),
        draw(random)._replace(amount_minor=PER_PAYMENT + 1),
    ]
