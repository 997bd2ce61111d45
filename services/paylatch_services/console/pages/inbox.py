"""Results that the context gate held back, and the tasks that are still running."""

from typing import Annotated, Final

from fastapi import APIRouter, Response

from paylatch_schemas.commands import AnswerInboxItem, WithdrawTask
from paylatch_schemas.documents.fields import Id
from paylatch_services.console.access import Giving, Owner, Reader, giving
from paylatch_services.console.language import N_
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations import inbox, tasks
from paylatch_services.operations.paging import Paging

router = APIRouter()

_PAGE: Final = 20
_MOVED_ON: Final = N_("The situation has changed again since your page showed it. Look once more.")


@router.get("/inbox")
async def inbox_page(visit: Reader, cursor: str | None = None) -> Response:
    page = await inbox.as_it_stands(visit.backend, visit.who, Paging(cursor=cursor, limit=_PAGE))
    return visit.page("inbox/list.html", page=page)


@router.post("/inbox/{id}/accept")
async def accept(
    id: Id, visit: Annotated[Visit, giving(AnswerInboxItem, when_late=_MOVED_ON)]
) -> Response:
    await visit.backend.command(visit.who, AnswerInboxItem(id, "accepted"))
    return visit.redirect(f"{ROOT}/inbox", N_("The result is accepted. The agent may apply it."))


@router.get("/inbox/{id}/dismiss")
async def ask_to_dismiss(id: Id, visit: Owner) -> Response:
    return visit.page("inbox/dismiss.html", task=await tasks.read(visit.backend, visit.who, id))


@router.post("/inbox/{id}/dismiss")
async def dismiss(id: Id, visit: Giving[AnswerInboxItem]) -> Response:
    await visit.backend.command(visit.who, AnswerInboxItem(id, "dismissed"))
    return visit.redirect(f"{ROOT}/inbox", N_("The result is dismissed."))


@router.get("/inbox/tasks")
async def tasks_page(visit: Reader, cursor: str | None = None) -> Response:
    paging = Paging(cursor=cursor, limit=_PAGE)
    page = await tasks.page(visit.backend, visit.who, paging, lambda account: account.running_tasks)
    return visit.page("inbox/tasks.html", page=page)


@router.get("/inbox/tasks/{id}/withdraw")
async def ask_to_withdraw(id: Id, visit: Owner) -> Response:
    return visit.page("inbox/withdraw.html", task=await tasks.read(visit.backend, visit.who, id))


@router.post("/inbox/tasks/{id}/withdraw")
async def withdraw(id: Id, visit: Giving[WithdrawTask]) -> Response:
    await visit.backend.command(visit.who, WithdrawTask(id))
    return visit.redirect(f"{ROOT}/inbox/tasks", N_("The task is withdrawn."))
