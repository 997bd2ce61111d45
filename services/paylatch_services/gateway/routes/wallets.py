"""Holding the transfers of an account's wallets against the journal."""

from fastapi import APIRouter, Request
from pydantic import Field

from paylatch_schemas.documents.fields import Document, Id
from paylatch_services.gateway.access import Owner, Paylatch
from paylatch_services.operations.paging import Page
from paylatch_services.operations.wallets import report

router = APIRouter(tags=["books"])


class WhichWallets(Document):
    funding: Id | None = Field(None, description="One funding source. By default, every wallet.")


@router.post("/reconciliation/wallets")
async def reconcile_wallets(
    body: WhichWallets, who: Owner, backend: Paylatch, request: Request
) -> Page[report.WalletReport]:
    """Reads the chain up to its last final block, as each gateway also does by itself."""
    reports = await report.reconcile_wallets(backend, request.state.reconcilers, who, body.funding)
    return Page(items=reports, next=None)
