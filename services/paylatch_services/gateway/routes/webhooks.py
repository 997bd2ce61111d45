"""Where an account's notices go, and how their delivery is going."""

import secrets
from dataclasses import replace
from typing import Final, get_args

from fastapi import APIRouter
from pydantic import BaseModel, Field
from yarl import URL

from paylatch_schemas.commands import RemoveWebhook, SetWebhook
from paylatch_schemas.documents.fields import Document, Id
from paylatch_schemas.minting import attach
from paylatch_schemas.webhooks import Subject, WebhookTerms
from paylatch_services.gateway.access import Giving, Owner, PageQuery, Paylatch
from paylatch_services.notify.notices import Address
from paylatch_services.notify.report import Report, Reports
from paylatch_services.notify.secret import signing_secret
from paylatch_services.operations.guard import Guard, host_of
from paylatch_services.operations.paging import Page, page_of_table
from paylatch_streams.core.account import Account
from paylatch_streams.core.refusals import Refusal, invalid

router = APIRouter(tags=["webhooks"])

_SUBJECTS: Final[tuple[Subject, ...]] = get_args(Subject)


class WebhookDocument(Document):
    url: str = Field(max_length=2048)
    subjects: list[Subject] = Field(list(_SUBJECTS), min_length=1)
    agent: Id | None = Field(None, description="Only what concerns this agent.")
    rotate: bool = Field(False, description="Replace the signing secret.")


class _Subscription(BaseModel):
    id: str
    subjects: tuple[Subject, ...]
    agent: str | None


class SavedWebhook(_Subscription):
    url: str
    secret: str


class WebhookView(_Subscription):
    origin: str | None = Field(description="The URL without its path, which may hold a secret.")
    delivery: Report | None = Field(description="Null while no notifier reports on it.")


class RemovedWebhook(BaseModel):
    id: str
    removed: bool = True


@router.put("/webhooks/{id}")
async def set_webhook(
    id: Id, body: WebhookDocument, who: Giving[SetWebhook], backend: Paylatch
) -> SavedWebhook:
    """Putting it again keeps its secret, unless `rotate` is true."""
    settings = backend.cluster.settings
    if settings.webhook_key is None:
        detail = "Webhooks are off until the operator sets PAYLATCH_WEBHOOK_KEY."
        raise Refusal("conflict", "webhooks_off", detail)
    await backend.confirm(who)
    try:
        await Guard(settings.webhook_allow).addresses_of(host_of(body.url))
    except (ValueError, OSError) as error:
        raise invalid("url", str(error)) from None

    def choose_nonce(account: Account) -> tuple[str, int]:
        earlier = account.webhooks.get(id)
        if earlier is None or earlier.removed or body.rotate:
            return secrets.token_hex(16), account.head.seq
        return earlier.terms.nonce, account.head.seq

    await backend.catch_up(who)
    nonce, seen_seq = await backend.read(who, choose_nonce)
    subjects = tuple(subject for subject in _SUBJECTS if subject in body.subjects)
    command = SetWebhook(id, WebhookTerms(subjects, nonce, body.agent))
    # With a later `seen_seq`, this nonce could undo a rotation.
    await backend.command(replace(who, seen_seq=seen_seq), command, attach(url=body.url))
    secret = signing_secret(settings.webhook_key, backend.cluster.ledger_id, who.account, id, nonce)
    return SavedWebhook(id=id, url=body.url, subjects=subjects, agent=body.agent, secret=secret)


@router.get("/webhooks")
async def list_webhooks(paging: PageQuery, who: Owner, backend: Paylatch) -> Page[WebhookView]:
    page = await page_of_table(
        backend, who, paging, lambda a: a.webhooks, lambda _, row: row, lambda _, r: not r.removed
    )
    rows = page.items
    async with Reports(backend.cluster, backend.history.shard_of(who.account)) as reports:
        deliveries = await reports.of([Address(who.account, row.id) for row in rows])
    items = []
    for row, delivery in zip(rows, deliveries, strict=True):
        url = (await backend.texts(who, row.attachment)).url
        items.append(
            WebhookView(
                id=row.id,
                subjects=row.terms.subjects,
                agent=row.terms.agent,
                origin=str(URL(url).origin()) if url else None,
                delivery=delivery,
            )
        )
    return Page(items=items, next=page.next)


@router.post("/webhooks/{id}/remove")
async def remove_webhook(id: Id, who: Giving[RemoveWebhook], backend: Paylatch) -> RemovedWebhook:
    """Notices that still wait for it are not sent."""
    await backend.command(who, RemoveWebhook(id))
    return RemovedWebhook(id=id)
