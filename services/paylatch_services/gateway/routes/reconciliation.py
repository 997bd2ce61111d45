"""Holding a bank's statement against the journal, and the layouts that its files are read by."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from paylatch_schemas.books import MOST_LAYOUT_CHARACTERS
from paylatch_schemas.commands import FlagMissing, KeepLayout, ReconcileLine
from paylatch_schemas.documents.fields import Document, Id
from paylatch_services.gateway.access import (
    Giving,
    InQuery,
    OwnerGiving,
    Paylatch,
    Reader,
    giving_or_previewing,
)
from paylatch_services.operations.backend import Principal
from paylatch_services.operations.books import lines
from paylatch_services.operations.paging import Page
from paylatch_services.operations.payments.actions import read_payment
from paylatch_services.operations.payments.view import PaymentView
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.funding import check_funding

router = APIRouter(tags=["books"])


@router.post("/reconciliation/lines")
async def reconcile_lines(
    body: lines.LinesDocument,
    who: Annotated[Principal, giving_or_previewing(ReconcileLine)],
    backend: Paylatch,
) -> Page[lines.LineView]:
    """One answer for each line. A match is evidence, and a mismatch opens a case."""
    return await lines.reconcile_lines(backend, who, body)


@router.get("/reconciliation/unlisted")
async def list_unlisted_payments(
    query: InQuery[lines.UnlistedQuery], who: Reader, backend: Paylatch
) -> Page[lines.UnlistedView]:
    """Settlements and returns of these days, in the account's zone, that are on no statement."""
    return await lines.unlisted(backend, who, query)


@router.post("/payments/{intent_id}/missing")
async def flag_missing_payment(
    intent_id: Id, who: OwnerGiving[FlagMissing], backend: Paylatch
) -> PaymentView:
    """Opens a case about a settled payment that a statement should have listed, once."""
    await backend.command(who, FlagMissing(intent_id))
    return await read_payment(backend, who, intent_id)


class LayoutDocument(Document):
    layout: str | None = Field(
        max_length=MOST_LAYOUT_CHARACTERS, description="A layout file's text. Null forgets it."
    )


class LayoutView(BaseModel):
    funding: str
    layout: str | None


@router.get("/reconciliation/layouts/{funding}")
async def get_layout(funding: Id, who: Reader, backend: Paylatch) -> LayoutView:
    def look(account: Account) -> LayoutView:
        check_funding(account, funding)
        return LayoutView(funding=funding, layout=account.layouts.get(funding) or None)

    return await backend.read(who, look)


@router.put("/reconciliation/layouts/{funding}")
async def keep_layout(
    funding: Id, body: LayoutDocument, who: Giving[KeepLayout], backend: Paylatch
) -> LayoutView:
    await backend.command(who, KeepLayout(funding, body.layout or ""))
    return await get_layout(funding, who, backend)
