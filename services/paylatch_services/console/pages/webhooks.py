"""Where the account's notices go, and whether they arrive."""

from typing import Annotated, Final

from fastapi import APIRouter, Response

from paylatch_schemas.commands import RemoveWebhook, SetWebhook
from paylatch_schemas.documents.fields import Id
from paylatch_services.console.access import Giving, Owner, giving
from paylatch_services.console.forms import ID_TAKEN, Mistakes, new_id
from paylatch_services.console.language import N_
from paylatch_services.console.policy_form import Form
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations.paging import Paging
from paylatch_services.operations.webhooks import (
    SUBJECTS,
    WebhookDocument,
    find_webhooks,
    save_webhook,
)
from paylatch_streams.core.accounts.state import Webhook
from paylatch_streams.core.refusals import not_found

router = APIRouter()

_CHANGED: Final = N_("The webhook changed after you opened the form, so yours was not saved.")
_NO_SUBJECT: Final = N_("Choose at least one.")

_Saving = Annotated[Visit, giving(SetWebhook, when_late=_CHANGED)]


async def _find(visit: Visit, id: str) -> Webhook:
    webhook = await visit.read(lambda account: account.webhooks.get(id))
    if webhook is None or webhook.removed:
        raise not_found("webhook", id)
    return webhook


async def _form(visit: Visit, id: str | None, form: Form, mistakes: Mistakes) -> Response:
    chosen = form.get("agent")
    agents = await visit.read(
        lambda a: {it.id: it.id for it in a.agents.values() if not it.retired or it.id == chosen}
    )
    values = {"id": id, "agents": agents, "subjects": SUBJECTS, "form": form, "mistakes": mistakes}
    return visit.page("webhooks/edit.html", 422 if mistakes else 200, **values)


async def _save(visit: Visit, id: str, url: str, mistakes: Mistakes) -> Response | None:
    if not (subjects := visit.form.getlist("subjects")):
        mistakes["subjects"] = _NO_SUBJECT
    with mistakes.noted():
        given = {"url": url, "subjects": subjects, "agent": visit.field("agent") or None}
        document = WebhookDocument.model_validate({**given, "rotate": "rotate" in visit.form})
        if not mistakes:
            saved = await save_webhook(visit.backend, visit.who, id, document)
            return visit.page("webhooks/saved.html", webhook=saved)
    return None


@router.get("/webhooks")
async def webhooks_page(visit: Owner) -> Response:
    page = await find_webhooks(visit.backend, visit.who, Paging.model_validate({}))
    is_on = visit.backend.cluster.settings.webhook_key is not None
    return visit.page("webhooks/list.html", webhooks=page.items, subjects=SUBJECTS, is_on=is_on)


@router.get("/webhooks-new")
async def new_webhook_page(visit: Owner) -> Response:
    pairs = [("seen_seq", str(visit.seq)), *(("subjects", each) for each in SUBJECTS)]
    return await _form(visit, None, Form(pairs), Mistakes())


@router.post("/webhooks-new")
async def add_webhook(visit: _Saving) -> Response:
    mistakes, id = Mistakes(), ""
    with mistakes.noted("id"):
        id = new_id(visit)
        earlier = await visit.read(lambda account: account.webhooks.get(id))
        # A newer one may be this form's own, sent twice. If it is not, it is refused as late.
        if earlier and not earlier.removed and earlier.changed_seq <= visit.seen_seq:
            mistakes["id"] = ID_TAKEN
    saved = await _save(visit, id, visit.field("url"), mistakes)
    return saved or await _form(visit, None, visit.form, mistakes)


@router.get("/webhooks/{id}")
async def webhook_page(visit: Owner, id: Id) -> Response:
    webhook = await _find(visit, id)
    pairs = [("seen_seq", str(webhook.changed_seq)), ("agent", webhook.terms.agent or "")]
    pairs += [("subjects", each) for each in webhook.terms.subjects]
    return await _form(visit, id, Form(pairs), Mistakes())


@router.post("/webhooks/{id}")
async def change_webhook(visit: _Saving, id: Id) -> Response:
    # The form never shows the address, since its path may be a secret.
    kept = await visit.backend.texts(visit.who, (await _find(visit, id)).attachment)
    saved = await _save(visit, id, visit.field("url") or kept.url or "", mistakes := Mistakes())
    return saved or await _form(visit, id, visit.form, mistakes)


@router.get("/webhooks/{id}/remove")
async def removing_webhook_page(visit: Owner, id: Id) -> Response:
    return visit.page("webhooks/remove.html", id=(await _find(visit, id)).id)


@router.post("/webhooks/{id}/remove")
async def remove_webhook(visit: Giving[RemoveWebhook], id: Id) -> Response:
    await visit.backend.command(visit.who, RemoveWebhook(id))
    return visit.redirect(f"{ROOT}/webhooks", N_("The webhook is removed."))
