"""Who changed a payee, an agent, a mandate or the account, and what a person signed."""

from typing import Final

from fastapi import APIRouter, Response

from paylatch_services.console import schedules
from paylatch_services.console.access import Reader
from paylatch_services.console.history import parts_of
from paylatch_services.operations.changes import HistoryQuery, find_changes

router = APIRouter()

_ON_A_PAGE: Final = 20


@router.get("/history")
async def history_page(
    visit: Reader, about: str = "account", cursor: str | None = None
) -> Response:
    query = HistoryQuery(about=about, cursor=cursor, limit=_ON_A_PAGE)
    page = await find_changes(visit.backend, visit.who, query)
    kind, _, id = about.partition(":")
    people = await visit.read(lambda account: {it.id: it.name for it in account.people.values()})
    return visit.page(
        "history/page.html",
        kind=kind,
        id=id,
        entries=[(change, list(parts_of(change))) for change in page.items],
        cursor=page.next,
        people=people,
        schedules=schedules,
    )
