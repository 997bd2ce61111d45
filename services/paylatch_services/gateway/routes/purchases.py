"""Buying over HTTP 402."""

from fastapi import APIRouter

from paylatch_schemas.commands import ProposePayment
from paylatch_schemas.documents.fetch import FetchDocument
from paylatch_services.gateway.access import Giving, Paylatch
from paylatch_services.gateway.problems import MEDIA_TYPE
from paylatch_services.operations.purchases.fetch import Fetched, fetch

router = APIRouter(tags=["payments"])

_PROBLEM = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}


@router.post(
    "/fetch",
    responses={502: {"description": "The seller failed; nothing was signed.", "content": _PROBLEM}},
)
async def fetch_url(body: FetchDocument, who: Giving[ProposePayment], backend: Paylatch) -> Fetched:
    """Requests the URL, and pays if it answers 402 and the policy allows the price.

    A denial or a wait for approval shows in `payment`. Repeating the call goes on from there, and
    once paid it returns the kept response.
    """
    return await fetch(backend, who, body)
