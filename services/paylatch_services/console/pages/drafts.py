"""The page that answered a form, shown again. Any address with `?draft=` leads here."""

from typing import Annotated, Final

from fastapi import APIRouter, Query, Response
from fastapi.responses import HTMLResponse

from paylatch_services.console.access import Anyone, SignedIn
from paylatch_services.console.visit import Visit
from paylatch_services.web import RETRY_SOON

router = APIRouter()

AT_THE_START: Final = "start"  # The author of the start page's drafts, who is not signed in yet.

_DraftId = Annotated[str, Query(pattern="^[0-9a-f]{32}$")]


async def _shown(visit: Visit, author: str, id: str) -> Response:
    if (draft := await visit.backend.drafts.find(author, id, visit.key)) is None:
        return visit.page("error.html", 410, status=410, detail="")
    headers = RETRY_SOON if draft.status in (429, 503) else None
    return HTMLResponse(draft.pages[visit.language], draft.status, headers)


@router.get("/draft")
async def draft_page(visit: SignedIn, draft: _DraftId) -> Response:
    return await _shown(visit, visit.author or "", draft)


@router.get("/draft/start")
async def start_draft_page(visit: Anyone, draft: _DraftId) -> Response:
    return await _shown(visit, AT_THE_START, draft)
