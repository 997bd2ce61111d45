"""Standing mandates with their runs, and how one is suspended, resumed or revoked."""

from typing import Annotated, Final, NamedTuple

from fastapi import APIRouter, Response

from paylatch_schemas import commands
from paylatch_schemas.documents.fields import Id
from paylatch_services.console import schedules
from paylatch_services.console.access import Giving, Owner, Reader, giving
from paylatch_services.console.language import N_
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations import mandates
from paylatch_services.operations.mandate_fit import misfits
from paylatch_services.operations.paging import Paging, page_of_table
from paylatch_streams.core.account import Account
from paylatch_streams.core.mandates.lifecycle import find_live_mandate, find_mandate
from paylatch_streams.core.mandates.runs import find_run
from paylatch_streams.core.mandates.state import Run
from paylatch_streams.core.payments.state import UNSENT, Payment

router = APIRouter()

_PAGE: Final = 25
_CHANGED: Final = N_("The mandate changed after your page was loaded, so it stays suspended.")


class _RunRow(NamedTuple):
    run: Run
    payments: list[Payment]

    @classmethod
    def of(cls, account: Account, run_id: str) -> "_RunRow":
        run = find_run(account, run_id)
        return cls(run, [account.payments[each] for each in run.counted_intents])

    @property
    def can_skip(self) -> bool:
        is_open = self.run.status in ("open", "unconfirmed")
        return is_open and all(payment.status in UNSENT for payment in self.payments)


@router.get("/mandates")
async def mandates_page(visit: Reader, cursor: str | None = None) -> Response:
    who, backend = visit.who, visit.backend
    page = await mandates.page(backend, who, Paging(cursor=cursor, limit=_PAGE))
    waiting = await page_of_table(
        backend,
        who,
        Paging(cursor=None, limit=_PAGE),
        lambda account: account.open_runs,
        _RunRow.of,
        lambda account, run_id: account.runs[run_id].status == "unconfirmed",
    )
    return visit.page("mandates/list.html", page=page, waiting=waiting.items, schedules=schedules)


@router.get("/mandates/{id}")
async def mandate_page(id: Id, visit: Reader, cursor: str | None = None) -> Response:
    row = await visit.read(lambda account: find_mandate(account, id))
    mandate = await mandates.show(visit.backend, visit.who, row)
    payees = await visit.read(lambda a: {name: a.payees.get(name) for name in mandate.payees})
    page = await page_of_table(
        visit.backend,
        visit.who,
        Paging(cursor=cursor, limit=_PAGE),
        lambda account: account.runs_of_mandate,
        _RunRow.of,
        group=id,
        backwards=True,
    )
    return visit.page(
        "mandates/one.html",
        mandate=mandate,
        misfits=await visit.read(lambda account: misfits(account, row)) if row.is_live() else [],
        payees=payees,
        page=page,
        schedules=schedules,
    )


@router.post("/mandates/{id}/suspend")
async def suspend(id: Id, visit: Giving[commands.SuspendMandate]) -> Response:
    mandate = await mandates.suspend(visit.backend, visit.who, id)
    notice = N_("The mandate is suspended.") if mandate.status == "suspended" else None
    return visit.redirect(f"{ROOT}/mandates/{id}", notice)


@router.get("/mandates/{id}/resume")
async def ask_to_resume(id: Id, visit: Owner) -> Response:
    row = await visit.read(lambda account: find_live_mandate(account, id))
    if row.status == "active":
        return visit.redirect(f"{ROOT}/mandates/{id}")
    return visit.page(
        "mandates/resume.html",
        mandate=await mandates.show(visit.backend, visit.who, mandates.as_resumed(row)),
        payees=await visit.read(lambda a: {name: a.payees.get(name) for name in row.terms.payees}),
        seen_seq=row.changed_seq,
        schedules=schedules,
    )


@router.post("/mandates/{id}/resume")
async def resume(
    id: Id, visit: Annotated[Visit, giving(commands.ResumeMandate, when_late=_CHANGED)]
) -> Response:
    await visit.backend.command(visit.who, commands.ResumeMandate(id))
    return visit.redirect(f"{ROOT}/mandates/{id}", N_("The mandate is in force again."))


@router.get("/mandates/{id}/revoke")
async def ask_to_revoke(id: Id, visit: Owner) -> Response:
    mandate = await mandates.read(visit.backend, visit.who, id)
    return visit.page("mandates/revoke.html", mandate=mandate)


@router.post("/mandates/{id}/revoke")
async def revoke(id: Id, visit: Giving[commands.RevokeMandate]) -> Response:
    await visit.backend.command(visit.who, commands.RevokeMandate(id))
    return visit.redirect(f"{ROOT}/mandates/{id}", N_("The mandate is revoked."))
