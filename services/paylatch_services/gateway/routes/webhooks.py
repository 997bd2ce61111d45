"""Where an account's notices go, and how their delivery is going."""

from fastapi import APIRouter
from pydantic import BaseModel

from paylatch_schemas.commands import RemoveWebhook, SetWebhook
from paylatch_schemas.documents.fields import Id
from paylatch_services.gateway.access import Giving, Owner, PageQuery, Paylatch
from paylatch_services.operations.paging import Page
from paylatch_services.operations.webhooks import (
    SavedWebhook,
    WebhookDocument,
    WebhookView,
    find_webhooks,
    save_webhook,
)

router = APIRouter(tags=["webhooks"])


class RemovedWebhook(BaseModel):
    id: str
    removed: bool = True


@router.put("/webhooks/{id}")
async def set_webhook(
    id: Id, body: WebhookDocument, who: Giving[SetWebhook], backend: Paylatch
) -> SavedWebhook:
    """Putting it again keeps its secret, unless `rotate` is true."""
    return await save_webhook(backend, who, id, body)


@router.get("/webhooks")
async def list_webhooks(paging: PageQuery, who: Owner, backend: Paylatch) -> Page[WebhookView]:
    return await find_webhooks(backend, who, paging)


@router.post("/webhooks/{id}/remove")
async def remove_webhook(id: Id, who: Giving[RemoveWebhook], backend: Paylatch) -> RemovedWebhook:
    """Notices that still wait for it are not sent."""
    await backend.command(who, RemoveWebhook(id))
    return RemovedWebhook(id=id)
