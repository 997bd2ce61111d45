"""Who pays whom: the same agents, policy and intents for every contender."""

from collections.abc import Sequence
from hashlib import blake2b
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


def numbered(number: int) -> Intent:
    """Like a drawn one, but its ID holds its number, so that a million need no memory."""
    noise = blake2b(number.to_bytes(4), digest_size=20).hexdigest()
    digits, rest = f"{number:07x}", int(noise[24:], 16)
    name = f"{noise[:8]}-{digits[:4]}-4{digits[4:]}-8{noise[8:11]}-{noise[11:23]}"
    rest, agent = divmod(rest, AGENTS)
    rest, payee = divmod(rest, len(PAYEES))
    return Intent(name, agent, PAYEES[payee], rest % 5000 + 1)


def number_in(intent_id: str) -> int | None:
    try:
        return int(intent_id[9:13] + intent_id[15:18], 16)
    except ValueError:
        return None


def forbidden(random: Random) -> list[Intent]:
    return [
        draw(random)._replace(payee="unlisted"),
        draw(random)._replace(amount_minor=PER_PAYMENT + 1),
    ]
