"""What closes a period: reading a wallet's chain, covering a restore's gap, and the lock."""

from dataclasses import replace

from fastapi import APIRouter, Response

from paylatch_schemas.commands import LockPeriod, NoteStatement
from paylatch_schemas.documents.fields import Id
from paylatch_services.console.access import Giving, Owner
from paylatch_services.console.forms import Mistakes
from paylatch_services.console.funding_books import funding_books
from paylatch_services.console.language import N_
from paylatch_services.console.statement_form import day_in
from paylatch_services.console.visit import ROOT
from paylatch_services.operations.books import actions, periods
from paylatch_services.operations.wallets.report import reconcile_wallets
from paylatch_streams.core.cases.reconciled_days import check_lockable
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter()


@router.get("/books/lock")
async def lock_page(visit: Owner, last_day: str = "") -> Response:
    mistakes, loose = Mistakes(), None
    if day := day_in(last_day, "last_day", mistakes):
        try:
            await visit.read(lambda account: check_lockable(account, str(day), wall_ms()))
        except Refusal as refusal:
            mistakes["last_day"] = refusal.detail
        else:
            who = replace(visit.who, has_left=visit.request.is_disconnected)
            loose = await actions.loose_ends(visit.backend, who, str(day))
    return visit.page(
        "books/lock.html",
        422 if mistakes else 200,
        form=visit.request.query_params,
        mistakes=mistakes,
        day=day and str(day),
        loose=loose,
    )


@router.post("/books/lock")
async def lock(visit: Giving[LockPeriod]) -> Response:
    day = day_in(visit.field("last_day"), "last_day", Mistakes())
    if day is None or not visit.field("is_sure"):
        return visit.redirect(f"{ROOT}/books/lock?last_day={day or ''}")
    await visit.backend.command(visit.who, LockPeriod(str(day)))
    return visit.redirect(f"{ROOT}/books", N_("The books are locked."))


@router.post("/books/wallets/{funding}")
async def reconcile_wallet(funding: Id, visit: Owner) -> Response:
    chains = visit.request.state.reconcilers
    [report] = await reconcile_wallets(visit.backend, chains, visit.who, funding)
    return visit.page("books/wallet.html", report=report)


@router.get("/books/restore/{funding}")
async def restore_page(funding: Id, visit: Owner) -> Response:
    source = (await funding_books(visit)).get(funding)
    if source is None or source.needed is None:
        return visit.redirect(f"{ROOT}/books")
    return visit.page("books/restore.html", needed=source.needed)


@router.post("/books/restore/{funding}")
async def note_covered(funding: Id, visit: Giving[NoteStatement]) -> Response:
    if not visit.field("is_sure"):
        return visit.redirect(f"{ROOT}/books/restore/{funding}")
    days = periods.Days(
        funding=funding, first_day=visit.field("first_day"), last_day=visit.field("last_day")
    )
    await periods.note_statement(visit.backend, visit.who, days)
    return visit.redirect(f"{ROOT}/books", N_("It is noted, for the days that have ended."))
