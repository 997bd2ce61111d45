"""Whom an account can pay, and where their money goes."""

from typing import Final

from pydantic import Field

from paylatch_schemas.documents.fields import Document, Id, Line
from paylatch_schemas.payments import Destination
from paylatch_schemas.policy import RiskLevel
from paylatch_services.operations.backend import Backend
from paylatch_services.operations.payments.briefing import DestinationChangeView
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.changes import unsigned_changes
from paylatch_streams.core.accounts.payees.counterparty import sharing_a_destination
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
