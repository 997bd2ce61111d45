"""Confirming and skipping a mandate's runs, and reporting the signal that opens one."""

from hashlib import sha256
from typing import Annotated, Final

from fastapi import APIRouter, Path, Response
from pydantic import TypeAdapter

from paylatch_schemas import commands
from paylatch_schemas.documents.fields import Id, Line
from paylatch_schemas.mandates import Condition
from paylatch_services.console import schedules
from paylatch_services.console.access import Giving, Owner, giving
from paylatch_services.console.forms import Mistakes
from paylatch_services.console.language import N_
from paylatch_services.console.mandate_form import signal_value
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations import mandates
from paylatch_streams.core.account import Account
from paylatch_streams.core.mandates.lifecycle import find_live_mandate, find_mandate
from paylatch_streams.core.mandates.runs import find_run
from paylatch_streams.core.mandates.state import Run
from paylatch_streams.core.mandates.triggers import holds
from paylatch_streams.core.refusals import invalid, not_found

router = APIRouter()

DueMs = Annotated[int, Path(ge=0, le=250_000_000_000_000)]  # Within the calendar.

_UNCONFIRMED: Final = N_("The mandate changed after your page was loaded. Look at the run again.")
_STILL_SKIPPED: Final = N_("The mandate changed after your page was loaded, so the skip stays.")


async def _ask(visit: Visit, template: str, id: str, **values: object) -> Response:
    row = await visit.read(lambda account: find_mandate(account, id))
    payees = await visit.read(lambda a: {name: a.payees.get(name) for name in row.terms.payees})
    mandate = await mandates.show(visit.backend, visit.who, row)
    values |= {"mandate": mandate, "payees": payees, "seen_seq": row.changed_seq}
    return visit.page(f"mandates/{template}", schedules=schedules, **values)


async def _run_of(visit: Visit, mandate_id: str, run_id: str) -> Run:
    run = await visit.read(lambda account: find_run(account, run_id))
    if run.mandate != mandate_id:
        raise not_found("run", run_id)
    return run


@router.get("/mandates/{id}/runs/{run}/confirm")
async def ask_to_confirm(id: Id, run: Id, visit: Owner) -> Response:
    if (found := await _run_of(visit, id, run)).status != "unconfirmed":
        return visit.redirect(f"{ROOT}/mandates/{id}")
    return await _ask(visit, "confirm.html", id, run=found)


@router.post("/mandates/{id}/runs/{run}/confirm")
async def confirm(
    id: Id, run: Id, visit: Annotated[Visit, giving(commands.ConfirmRun, when_late=_UNCONFIRMED)]
) -> Response:
    await _run_of(visit, id, run)
    await visit.backend.command(visit.who, commands.ConfirmRun(run))
    return visit.redirect(f"{ROOT}/mandates/{id}", N_("The run is confirmed."))


@router.get("/mandates/{id}/runs/{run}/skip")
async def ask_to_skip(id: Id, run: Id, visit: Owner) -> Response:
    return visit.page("mandates/skip.html", run=await _run_of(visit, id, run))


@router.post("/mandates/{id}/runs/{run}/skip")
async def skip(id: Id, run: Id, visit: Giving[commands.SkipRun]) -> Response:
    await _run_of(visit, id, run)
    await visit.backend.command(visit.who, commands.SkipRun(run))
    return visit.redirect(f"{ROOT}/mandates/{id}", N_("Nothing will be paid for this run."))


@router.get("/mandates/{id}/coming/{due_ms}/skip")
async def ask_to_skip_coming(id: Id, due_ms: DueMs, visit: Owner) -> Response:
    return await _ask(visit, "skip_coming.html", id, due_ms=due_ms)


@router.post("/mandates/{id}/coming/{due_ms}/skip")
async def skip_coming(id: Id, due_ms: DueMs, visit: Giving[commands.PlanSkip]) -> Response:
    await visit.backend.command(visit.who, commands.PlanSkip(id, due_ms))
    return visit.redirect(f"{ROOT}/mandates/{id}", N_("Nothing will be paid for this run."))


@router.get("/mandates/{id}/coming/{due_ms}/unskip")
async def ask_to_unskip(id: Id, due_ms: DueMs, visit: Owner) -> Response:
    return await _ask(visit, "unskip.html", id, due_ms=due_ms)


@router.post("/mandates/{id}/coming/{due_ms}/unskip")
async def unskip(
    id: Id,
    due_ms: DueMs,
    visit: Annotated[Visit, giving(commands.UndoSkip, when_late=_STILL_SKIPPED)],
) -> Response:
    await visit.backend.command(visit.who, commands.UndoSkip(id, due_ms))
    return visit.redirect(f"{ROOT}/mandates/{id}", N_("The run is no longer skipped."))


def _condition_of(account: Account, id: str) -> Condition:
    if not isinstance(trigger := find_live_mandate(account, id).terms.trigger, Condition):
        raise not_found("signal of mandate", id)
    return trigger


async def _signal_form(visit: Visit, id: str, mistakes: Mistakes) -> Response:
    def look(account: Account) -> dict[str, object]:
        signal = _condition_of(account, id).signal
        live = (account.mandates[each] for each, _ in account.live_mandates.items())
        listening = [
            each
            for each in live
            if isinstance(each.terms.trigger, Condition) and each.terms.trigger.signal == signal
        ]
        return {"signal": signal, "last": account.signals.get(signal), "listening": listening}

    values = {"id": id, "form": visit.form, "mistakes": mistakes, **await visit.read(look)}
    return visit.page("mandates/signal.html", 422 if mistakes else 200, **values)


@router.get("/mandates/{id}/signal")
async def signal_page(id: Id, visit: Owner) -> Response:
    return await _signal_form(visit, id, Mistakes())


@router.post("/mandates/{id}/signal")
async def report_signal(id: Id, visit: Giving[commands.ReportSignal]) -> Response:
    condition, mistakes = await visit.read(lambda a: _condition_of(a, id)), Mistakes()
    value = signal_value(visit.field("value"), condition.op)
    with mistakes.noted("value"):
        TypeAdapter(Line).validate_python(value)
        if holds(condition, value) is None:
            raise invalid("value", N_("Write a number, such as 49.90."))
    if mistakes or (secret := visit.token_secret) is None:
        return await _signal_form(visit, id, mistakes)
    # The same form is the same report, so sending it again opens no second run.
    report = commands.ReportSignal(
        f"console-{sha256(secret).hexdigest()[:20]}", condition.signal, value
    )
    if (await visit.backend.command(visit.who, report)).appended:
        return visit.redirect(f"{ROOT}/mandates/{id}", N_("The signal is reported."))
    return visit.redirect(f"{ROOT}/mandates/{id}", N_("You had sent this report already."))
