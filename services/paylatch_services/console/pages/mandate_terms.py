"""Creating or changing a mandate: a form, then a review, then saving what was reviewed."""

from typing import Annotated, Final

from fastapi import APIRouter, Response

from paylatch_schemas.commands import SetMandate
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.documents.mandate import MandateDocument
from paylatch_schemas.times import timezones
from paylatch_services.console import schedules
from paylatch_services.console.access import Owner, giving
from paylatch_services.console.forms import Mistakes, new_id
from paylatch_services.console.language import N_
from paylatch_services.console.mandate_form import blank_form, document_in, form_of
from paylatch_services.console.policy_form import MOST_CHECKBOXES
from paylatch_services.console.schedule_form import INTERVALS, Form
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations import mandates
from paylatch_services.operations.mandate_fit import misfits
from paylatch_services.operations.paging import Paging, page_of_table
from paylatch_streams.core.account import Account, find_working_agent
from paylatch_streams.core.mandates.lifecycle import find_mandate
from paylatch_streams.core.refusals import Refusal, invalid
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter()

_CHANGED: Final = N_("The mandate changed after you opened its form, so yours was not saved.")
# A new mandate's form has seen nothing, so it can never replace one of the same name.
_NEW: Final = 0


async def _form(visit: Visit, form: Form, seen_seq: int, mistakes: Mistakes) -> Response:
    def look(account: Account) -> dict[str, object]:
        policy = account.policy_of(find_working_agent(account, form.get("agent", "")).id)
        offered = (*form.getlist("payees"), *policy.payees[:MOST_CHECKBOXES])
        chosen = (value for name, value in form.items() if name.startswith("funding.") and value)
        return {
            "payees": {id: account.payees.get(id) for id in offered},
            "currencies": policy.currencies,
            "funding": list(dict.fromkeys((*(each.id for each in account.setup.funding), *chosen))),
        }

    return visit.page(
        "mandates/edit.html",
        422 if mistakes else 200,
        form=form,
        seen_seq=seen_seq,
        mistakes=mistakes,
        schedules=schedules,
        intervals=INTERVALS,
        zones=sorted(timezones()),
        **await visit.read(look),
    )


@router.get("/mandates-new")
async def new_mandate(visit: Owner, agent: Id | None = None, cursor: str | None = None) -> Response:
    """The agent comes first, since its policy says which payees and currencies to offer."""
    if agent is None:
        page = await page_of_table(
            visit.backend,
            visit.who,
            Paging(cursor=cursor, limit=100),
            lambda account: account.agents,
            lambda _, each: each.id,
            lambda _, each: not each.retired,
        )
        if len(page.items) != 1 or cursor:
            return visit.page("mandates/agents.html", page=page)
        [agent] = page.items
    policy = await visit.read(lambda a: a.policy_of(find_working_agent(a, agent).id))
    form = blank_form(agent, policy.currency, visit.timezone, wall_ms())
    return await _form(visit, form, _NEW, Mistakes())


@router.get("/mandates/{id}/edit")
async def edit_mandate(visit: Owner, id: Id) -> Response:
    row = await visit.read(lambda account: find_mandate(account, id))
    form = form_of(await mandates.show(visit.backend, visit.who, row), visit.timezone)
    return await _form(visit, form, row.changed_seq, Mistakes())


@router.post("/mandates-edit")
async def keep_editing(visit: Owner) -> Response:
    return await _form(visit, visit.form, visit.seen_seq, Mistakes())


def _typed(visit: Visit, mistakes: Mistakes) -> MandateDocument | None:
    if visit.seen_seq == _NEW:
        with mistakes.noted("id"):
            new_id(visit)
    return document_in(visit.form, visit.timezone, mistakes)


@router.post("/mandates-review")
async def review_mandate(visit: Owner) -> Response:
    id, mistakes = visit.field("id"), Mistakes()

    def look(account: Account, document: MandateDocument) -> dict[str, object]:
        earlier = account.mandates.get(id)
        if earlier is not None and visit.seen_seq == _NEW:
            raise invalid("id", N_("Another mandate has this name."))
        if earlier is not None and earlier.changed_seq > visit.seen_seq:
            raise Refusal("conflict", "overtaken", _CHANGED)
        row = mandates.as_saved(account, id, document)
        resumed = mandates.as_resumed(row) if row.status == "suspended" else row
        return {
            "mandate": mandates.view_of(resumed, document.purpose),
            "is_suspended": row.status == "suspended",
            "has_open_runs": bool(row.open_runs),
            "misfits": misfits(account, resumed),
            "payees": {name: account.payees.get(name) for name in document.payees},
        }

    if (document := _typed(visit, mistakes)) is not None:
        found = Mistakes()
        with found.noted():
            values = await visit.read(lambda account: look(account, document))
            return visit.page("mandates/review.html", schedules=schedules, **values)
        mistakes.update({name.rpartition(".")[2]: detail for name, detail in found.items()})
    return await _form(visit, visit.form, visit.seen_seq, mistakes)


@router.post("/mandates-save")
async def save_mandate(visit: Annotated[Visit, giving(SetMandate, when_late=_CHANGED)]) -> Response:
    if (document := _typed(visit, mistakes := Mistakes())) is None:
        return await _form(visit, visit.form, visit.seen_seq, mistakes)
    await mandates.save(visit.backend, visit.who, id := new_id(visit), document)
    return visit.redirect(f"{ROOT}/mandates/{id}", N_("The mandate is saved."))
