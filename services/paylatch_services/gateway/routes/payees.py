"""Whom an account can pay, and where their money goes."""

from fastapi import APIRouter
from pydantic import Field

from paylatch_schemas import commands
from paylatch_schemas.documents.fields import Document, Id, Line
from paylatch_schemas.payments import Destination
from paylatch_schemas.policy import RiskLevel
from paylatch_services.gateway.access import Owner, Paylatch, Reader
from paylatch_services.gateway.paging import Page, PageQuery, page_of_table
from paylatch_streams.core.account import Account
from paylatch_streams.core.context import not_found
from paylatch_streams.core.payees.state import Payee

router = APIRouter(tags=["payees"])


class PayeeDocument(Document):
    name: Line
    category: Line | None = None
    destinations: dict[Id, Line] = Field(max_length=100, description="An address for each rail.")


class PayeeView(PayeeDocument):
    id: str
    risk_level: RiskLevel

    @classmethod
    def of(cls, account: Account, payee: Payee) -> "PayeeView":
        destinations = {each.rail: each.address for each in payee.destinations}
        return cls(
            id=payee.id,
            name=payee.name,
            category=payee.category,
            destinations=destinations,
            risk_level=account.standing_of("payee", payee.id).level,
        )


@router.put("/payees/{id}")
async def save_payee(id: Id, body: PayeeDocument, who: Owner, backend: Paylatch) -> PayeeView:
    """A changed destination stops unsent payments to the payee, or has them approved again."""
    destinations = tuple(
        Destination(rail, backend.spelled_for(rail, "destination", address, f"destinations.{rail}"))
        for rail, address in sorted(body.destinations.items())
    )
    await backend.command(who, commands.SavePayee(id, body.name, destinations, body.category))
    return await get_payee(id, who, backend)


@router.get("/payees")
async def list_payees(paging: PageQuery, who: Reader, backend: Paylatch) -> Page[PayeeView]:
    return await page_of_table(backend, who, paging, lambda account: account.payees, PayeeView.of)


@router.get("/payees/{id}")
async def get_payee(id: Id, who: Reader, backend: Paylatch) -> PayeeView:
    def look(account: Account) -> PayeeView:
        if (payee := account.payees.get(id)) is None:
            raise not_found("payee", id)
        return PayeeView.of(account, payee)

    return await backend.history.read(who.account, look)
