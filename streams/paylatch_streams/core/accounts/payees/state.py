"""A payee, and the changes of destination that no person has yet let money follow."""

from typing import Literal

from paylatch_schemas.payments import Destination, Route, Signature
from paylatch_schemas.record import Record
from paylatch_schemas.signed_statements import Verdict
from paylatch_streams.core.tables import Row


class DestinationChange(Record, frozen=True):
    """Frozen, because an approval round keeps the one that it was opened with."""

    rail: str
    old: str | None  # None if the payee had no destination on this rail.
    new: str
    actor: str
    at_ms: int
    seq: int
    signed: Signature | None = None


class Payee(Row):
    id: str
    name: str
    category: str | None
    destinations: tuple[Destination, ...]
    changed_seq: int
    destination_keys: tuple[str, ...]
    trusted: dict[str, str]  # By rail: the address that was first saved, or last sent to.
    last_signed: dict[str, str]  # By rail: the address that an approver has signed since then.
    changes: dict[str, DestinationChange]  # By rail, where the address differs from either.
    retired: bool = False

    def change_on(self, route: Route) -> DestinationChange | None:
        change = self.changes.get(route.rail)
        return change if change and change.new == route.destination else None


class RequestSigning(Row):
    verdict: Verdict
    signed: Signature
    payee_seq: int  # The entry that had last saved the payee. A later one voids the signature.
    at_ms: int
    attachment: str | None = None


class PayeeRequest(Row):
    """What an agent asked for, in its own words."""

    payee: str
    agent: str
    credential: str
    name: str
    destinations: tuple[Destination, ...]
    category: str | None
    seq: int
    created_at_ms: int
    expires_at_ms: int
    follows_rejection: bool = False  # A person once rejected this ID, or one of its destinations.
    signings: tuple[RequestSigning, ...] = ()
    outcome: Literal["approved", "rejected"] | None = None
    approved_by: tuple[str, ...] = ()  # Once it is granted.
    is_overruled: bool = False  # The owner has since removed this payee from the agent's policy.


def destination_key(rail: str, address: str) -> str:
    """Loose, because taking two destinations for one only has their payments compared."""
    return f"{rail}/{''.join(address.casefold().split())}"
