"""What the API and the console share of HTTP."""

import re
from collections.abc import AsyncIterator, Mapping
from typing import Final

from fastapi.responses import Response
from starlette.responses import StreamingResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from paylatch_services.operations.backend import Principal
from paylatch_services.operations.exports.actions import Download
from paylatch_services.operations.limits.shares import SLOT_TIMEOUT_S, Limits
from paylatch_streams.core.refusals import RefusalKind

STATUS_OF: Final[Mapping[RefusalKind, int]] = {
    "invalid": 422,
    "unauthenticated": 401,
    "forbidden": 403,
    "not_found": 404,
    "conflict": 409,
    "stale": 412,
    "too_many": 429,
    "upstream": 502,
}
RETRY_SOON: Final = {"Retry-After": "1"}
MOST_UPLOAD_BYTES: Final = 16 * 1024**2

_RELEASE: Final = "paylatch.release"  # In a request's scope.


async def take_slot(
    scope: Scope, who: Principal, timeout_s: float = SLOT_TIMEOUT_S, *, is_long_poll: bool = False
) -> None:
    """Counts the request against its caller's limits. `ReleasesSlots` gives the slot back."""
    limits: Limits = scope["state"]["backend"].limits
    scope[_RELEASE] = await limits.enter(
        who.account, who.role, who.caller.token_digest, timeout_s, is_long_poll=is_long_poll
    )


def release_slot(scope: Scope) -> None:
    if (release := scope.pop(_RELEASE, None)) is not None:
        release()


class ReleasesSlots:
    """A slot is held until the last byte of the answer, so that exports count too."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            await self._app(scope, receive, send)
        finally:
            release_slot(scope)


class JournalExport(StreamingResponse):
    media_type = "application/jsonl"

    @classmethod
    def of(cls, head: str, lines: AsyncIterator[bytes]) -> "JournalExport":
        return cls(lines, headers={"Paylatch-Head": head})


def saved_as(response: Response, name: str) -> Response:
    portable = re.sub(r"[^A-Za-z0-9._-]", "_", name)
    response.headers["Content-Disposition"] = f'attachment; filename="{portable}"'
    return response


def downloading(download: Download) -> Response:
    headers = {
        "Content-Length": str(download.size),
        "Cache-Control": "no-store",
        "Paylatch-Sha256": download.sha256,
        "Paylatch-Seq": str(download.written.seq),
        "Paylatch-Head": download.written.head,
        "Paylatch-Rows": str(download.written.rows),
    }
    answer = StreamingResponse(download.chunks(), 200, headers, download.media_type)
    return saved_as(answer, download.name)
