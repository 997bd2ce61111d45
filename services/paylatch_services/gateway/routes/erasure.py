"""Erasing free text. The journal keeps only its salted digest, so the chain stays whole."""

from fastapi import APIRouter

from paylatch_schemas.commands import EraseText
from paylatch_schemas.documents.fields import Id
from paylatch_services.gateway.access import OperatorGiving, OwnerGiving, Paylatch
from paylatch_services.operations.erasure import Erased, erase_account, erase_payment

router = APIRouter(tags=["audit"])


@router.post("/payments/{intent_id}/erase")
async def erase_payment_text(
    intent_id: Id, who: OwnerGiving[EraseText], backend: Paylatch
) -> Erased:
    """Its description, instruction, reasoning, tool calls, notes, query and kept response.

    It cannot be undone.
    """
    return await erase_payment(backend, who, intent_id)


@router.post("/account/erase")
async def erase_account_text(who: OwnerGiving[EraseText], backend: Paylatch) -> Erased:
    """All free text so far, but for the addresses that notices still go to."""
    return await erase_account(backend, who)


@router.post("/accounts/{id}/erase")
async def erase_closed_account_text(
    id: Id, who: OperatorGiving[EraseText], backend: Paylatch
) -> Erased:
    """All free text of a closed account, which has no owner left to ask for it."""
    return await erase_account(backend, who.within(id))
