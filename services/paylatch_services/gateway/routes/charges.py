"""Customers' payments that an agent may refund."""

from typing import Annotated

from fastapi import APIRouter

from paylatch_schemas.commands import RegisterCharge
from paylatch_schemas.documents.fields import Id
from paylatch_services.gateway.access import OperatorGiving, PageQuery, Paylatch, Reader, giving
from paylatch_services.operations.backend import Principal
from paylatch_services.operations.charges import (
    ChargeDocument,
    ChargeView,
    RegisteredCharge,
    assign,
    find_charge,
    register,
)
from paylatch_services.operations.paging import Page, page_of_table

router = APIRouter(tags=["charges"])


@router.put("/charges/{id}")
async def register_charge(
    id: Id,
    body: ChargeDocument,
    who: Annotated[Principal, giving(RegisterCharge, only={"owner", "reporter"})],
    backend: Paylatch,
) -> RegisteredCharge:
    """A charge can be corrected until it has a refund."""
    return await register(backend, who, id, body)


@router.put("/accounts/{id}/charges/{charge}")
async def assign_charge(
    id: Id, charge: Id, body: ChargeDocument, who: OperatorGiving[RegisterCharge], backend: Paylatch
) -> RegisteredCharge:
    """Registers the charge as this account's, so that it can be refunded on a shared rail."""
    return await assign(backend, who.within(id), charge, body)


@router.get("/charges")
async def list_charges(paging: PageQuery, who: Reader, backend: Paylatch) -> Page[ChargeView]:
    return await page_of_table(backend, who, paging, lambda account: account.charges, ChargeView.of)


@router.get("/charges/{id}")
async def get_charge(id: Id, who: Reader, backend: Paylatch) -> ChargeView:
    return await backend.read(who, lambda account: ChargeView.of(account, find_charge(account, id)))
