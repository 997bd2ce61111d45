"""Whom an account can pay, and where their money goes."""

import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import Final, NamedTuple

from pydantic import Field

from paylatch_schemas.documents.fields import Document, Id, Line
from paylatch_schemas.payments import Destination
from paylatch_schemas.policy import RiskLevel
from paylatch_services.operations.backend import Backend
from paylatch_services.operations.payments.briefing import DestinationChangeView
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.changes import unsigned_changes
from paylatch_streams.core.accounts.payees.counterparty import sharing_a_destination
from paylatch_streams.core.accounts.payees.evolve import replaced_by
from paylatch_streams.core.accounts.payees.state import Payee

_SHARED: Final = (
    "It has the same destination as {}. Payments to them are compared, so that no debt is paid "
    "to both."
)


class PayeeDocument(Document):
    name: Line
    category: Line | None = None
    destinations: dict[Id, Line] = Field(max_length=100, description="An address for each rail.")


def spelled_destinations(backend: Backend, payee: PayeeDocument) -> tuple[Destination, ...]:
    """Each as its rail spells it. Refuses an address or a name that the rail cannot carry."""
    destinations = tuple(
        Destination(rail, backend.spelled_for(rail, "destination", address, f"destinations.{rail}"))
        for rail, address in sorted(payee.destinations.items())
    )
    backend.check_payee_name(payee.name, sorted(payee.destinations))
    return destinations


class PayeeView(PayeeDocument):
    id: str
    retired: bool
    risk_level: RiskLevel
    unsigned_changes: list[DestinationChangeView] = Field(
        description="The first payment that follows one waits for a person."
    )
    shares_destination_with: list[str]
    remark: str | None

    @classmethod
    def of(cls, account: Account, payee: Payee) -> "PayeeView":
        destinations = {each.rail: each.address for each in payee.destinations}
        twins = sharing_a_destination(account, payee)
        return cls(
            id=payee.id,
            retired=payee.retired,
            name=payee.name,
            category=payee.category,
            destinations=destinations,
            risk_level=account.risk_rating_of("payee", payee.id).level,
            unsigned_changes=changes_of(account, payee),
            shares_destination_with=twins,
            remark=_SHARED.format(", ".join(twins)) if twins else None,
        )


def changes_of(account: Account, payee: Payee) -> list[DestinationChangeView]:
    return [DestinationChangeView.of(change) for change in unsigned_changes(account, payee)]


class Way(NamedTuple):
    """A destination that money can take."""

    rail: str
    address: str
    waits: bool  # It is a change that no approver has signed.


def ways_to(account: Account, payee: Payee, destinations: Iterable[Destination]) -> list[Way]:
    """If these were its destinations. A payment takes the first whose rail can carry it."""
    addresses = {each.rail: each.address for each in destinations}
    signed = {(it.rail, it.new) for it in payee.changes.values() if account.vouches(it.signed)}
    changed = replaced_by(payee, addresses)
    return [
        Way(rail, addresses[rail], rail in changed and (rail, addresses[rail]) not in signed)
        for rail in dict.fromkeys(funding.rail for funding in account.setup.funding)
        if rail in addresses
    ]


def is_found_by(search: str, payee: Payee) -> bool:
    """Whether each word is somewhere in its name, ID, category or destinations."""
    addresses = (each.address for each in payee.destinations)
    known = _folded("\0".join((payee.name, payee.id, payee.category or "", *addresses)))
    return all(_folded(word) in known for word in search.split())


@lru_cache(maxsize=16384)
def _folded(text: str) -> str:
    """Without case, accents or spaces."""
    apart = unicodedata.normalize("NFKD", text).casefold()
    return "".join(each for each in apart if not (unicodedata.combining(each) or each.isspace()))
