"""Customers' payments that an agent may refund."""

from fastapi import APIRouter
from pydantic import BaseModel, Field

from paylatch_schemas import commands
from paylatch_schemas.documents.fields import Amount, Currency, Document, Id, Line
from paylatch_schemas.money import format_amount, parse_amount
from paylatch_services.gateway.access import OwnerOrReporter, Paylatch, Reader
from paylatch_services.gateway.paging import Page, PageQuery, page_of_table
from paylatch_streams.core.account import Account, Charge
from paylatch_streams.core.context import not_found
from paylatch_streams.core.refunds import refunded_minor

router = APIRouter(tags=["charges"])


class ChargeDocument(Document):
    rail: Id
    provider_ref: Line
    currency: Currency
    amount: Amount


class RegisteredCharge(BaseModel):
    id: str
    rail: str
    provider_ref: str
    currency: str
    amount: str


class ChargeView(RegisteredCharge):
    refunded: str = Field(description="Includes refunds that are still open.")

    @classmethod
    def of(cls, account: Account, charge: Charge) -> "ChargeView":
        return cls(
            id=charge.id,
            rail=charge.rail,
            provider_ref=charge.provider_ref,
            currency=charge.currency,
            amount=format_amount(charge.amount_minor, charge.currency),
            refunded=format_amount(refunded_minor(account, charge.id), charge.currency),
        )


@router.put("/charges/{id}")
async def register_charge(
    id: Id, body: ChargeDocument, who: OwnerOrReporter, backend: Paylatch
) -> RegisteredCharge:
    """A charge can be corrected until it has a refund."""
    backend.check_rail(body.rail, "rail")
    amount_minor = parse_amount(body.amount, body.currency)
    await backend.command(
        who, commands.RegisterCharge(id, body.rail, body.provider_ref, amount_minor, body.currency)
    )
    return RegisteredCharge(id=id, **body.model_dump())


@router.get("/charges")
async def list_charges(paging: PageQuery, who: Reader, backend: Paylatch) -> Page[ChargeView]:
    return await page_of_table(backend, who, paging, lambda account: account.charges, ChargeView.of)


@router.get("/charges/{id}")
async def get_charge(id: Id, who: Reader, backend: Paylatch) -> ChargeView:
    def look(account: Account) -> ChargeView:
        if (charge := account.charges.get(id)) is None:
            raise not_found("charge", id)
        return ChargeView.of(account, charge)

    return await backend.history.read(who.account, look)
