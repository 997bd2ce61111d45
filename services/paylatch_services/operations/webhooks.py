"""Where an account's notices go, and how their delivery is going."""

import base64
import hmac
import secrets
from dataclasses import replace
from typing import Final, get_args

from pydantic import BaseModel, Field, SecretStr
from yarl import URL

from paylatch_schemas.commands import SetWebhook
from paylatch_schemas.documents.fields import Document, Id
from paylatch_schemas.minting import attach
from paylatch_schemas.record import canonical
from paylatch_schemas.webhooks import Subject, WebhookTerms
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.deliveries import Report, webhook_reports
from paylatch_services.operations.guard import Guard, host_of
from paylatch_services.operations.paging import Page, Paging, page_of_table
from paylatch_streams.core.refusals import Refusal, invalid

SUBJECTS: Final[tuple[Subject, ...]] = get_args(Subject)


class WebhookDocument(Document):
    url: str = Field(max_length=2048)
    subjects: list[Subject] = Field(list(SUBJECTS), min_length=1)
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


def signing_secret(key: SecretStr, ledger_id: str, account: str, webhook: str, nonce: str) -> str:
    """It is derived wherever it is needed, so that it is never stored."""
    subject = canonical(["paylatch-webhook-v1", ledger_id, account, webhook, nonce])
    derived = hmac.digest(key.get_secret_value().encode(), subject, "sha256")
    return f"whsec_{base64.b64encode(derived).decode()}"


async def save_webhook(
    backend: Backend, who: Principal, id: str, body: WebhookDocument
) -> SavedWebhook:
    settings = backend.cluster.settings
    if settings.webhook_key is None:
        detail = "Webhooks are off until the operator sets PAYLATCH_WEBHOOK_KEY."
        raise Refusal("conflict", "webhooks_off", detail)
    await backend.confirm(who)
    try:
        await Guard(settings.webhook_allow).addresses_of(host_of(body.url))
    except (ValueError, OSError) as error:
        raise invalid("url", str(error)) from None

    await backend.catch_up(who)
    earlier, seq = await backend.read(who, lambda a: (a.webhooks.get(id), a.head.seq))
    if earlier is None or earlier.removed or body.rotate:
        nonce = (who.token_secret or secrets.token_bytes(16))[:16].hex()
    else:
        nonce = earlier.terms.nonce
    subjects = tuple(subject for subject in SUBJECTS if subject in body.subjects)
    terms = WebhookTerms(subjects, nonce, body.agent)
    # With a later `seen_seq`, this nonce could undo a rotation.
    seen_seq = seq if who.seen_seq is None else min(seq, who.seen_seq)
    is_repeat = (
        earlier is not None
        and earlier.changed_seq > seen_seq
        and (earlier.terms, earlier.removed) == (terms, False)
        and (await backend.texts(who, earlier.attachment)).url == body.url
    )
    if not is_repeat:
        asking = replace(who, seen_seq=seen_seq)
        await backend.command(asking, SetWebhook(id, terms), attach(url=body.url))
    secret = signing_secret(settings.webhook_key, backend.cluster.ledger_id, who.account, id, nonce)
    return SavedWebhook(id=id, url=body.url, subjects=subjects, agent=body.agent, secret=secret)


async def find_webhooks(backend: Backend, who: Principal, paging: Paging) -> Page[WebhookView]:
    page = await page_of_table(
        backend, who, paging, lambda a: a.webhooks, lambda _, row: row, lambda _, r: not r.removed
    )
    deliveries = await webhook_reports(backend, who, [row.id for row in page.items])
    items = []
    for row, delivery in zip(page.items, deliveries, strict=True):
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
