"""Chooses a purchase's intent ID, so that a retry gets the old one and a new purchase a new one."""

import math
import os
from typing import Final

from paylatch._fetching import is_unsent, may_go_on
from paylatch._intent import derive_intent_id
from paylatch._unfinished import Note, Unfinished
from paylatch_common.errors import PaylatchError
from paylatch_common.flow import Flow
from paylatch_common.http import Call, Json, Problem, route

RETRY_WINDOW_S: Final = 86_400.0  # As long as a gateway keeps a response.

# These say who asks, or for which part or form of a thing, so another value is another request.
# The rest are left out because a retry may change them, as it does a trace's ID or a cookie.
_TELLING_HEADERS: Final = (
    *("accept", "accept-language", "range"),
    *("authorization", "api-key", "x-api-key"),
)


class UnnamedPurchases:
    """Gives a request the same ID until its note is finished."""

    def __init__(
        self, state: str | os.PathLike[str] | None = None, retry_window_s: float = RETRY_WINDOW_S
    ) -> None:
        self.unfinished = Unfinished(state)
        self._retry_window_s = retry_window_s
        self._buyer: str | None = None

    def note_for(self, document: Json, deadline: float = math.inf) -> Flow[Note]:
        if self._buyer is None:  # Not the token, which a restarted program may have replaced.
            who = yield Call("GET", route("whoami"), deadline=deadline)
            self._buyer = f"{who['account']}/{who['agent']}"
            if delegation := who.get("delegation"):  # It cannot see its siblings' purchases.
                self._buyer += f"/{delegation}"
        digest = _digest(self._buyer, document)
        while True:
            note, is_new = self.unfinished.note(digest)
            if is_new:
                return note
            payment = yield from _look_up(note.intent_id, deadline)
            if payment is None or is_unsent(payment):
                note.renew()  # The window counts from the try that pays.
                return note
            if not may_go_on(payment) and note.age_s() < self._retry_window_s:
                return note
            if not note.finish():
                raise PaylatchError(f"Paylatch cannot remove {note.path}. Check its owner.")


def live_id(first_id: str, deadline: float) -> Flow[str]:
    """The first of ID, ID:try-2, ID:try-3 and so on that has not ended unpaid.

    An ID is used only once all before it have ended so, which is final. At most one of them can
    therefore move money, and a long row of denials can be searched by halves.
    """

    def id_of(number: int) -> str:
        return first_id if number == 1 else f"{first_id}:try-{number}"

    ended, live = 0, None
    while live != ended + 1:
        number = (2 * ended or 1) if live is None else (ended + live) // 2
        payment = yield from _look_up(id_of(number), deadline)
        if payment is not None and may_go_on(payment):
            ended = number
        else:
            live = number
    return id_of(ended + 1)


def _look_up(intent_id: str, deadline: float) -> Flow[Json | None]:
    try:
        return (yield Call("GET", route("payments", intent_id), deadline=deadline))
    except Problem as problem:
        if problem.code != "not_found":
            raise
        return None


def _digest(buyer: str, document: Json) -> str:
    headers = {name.lower(): value for name, value in document.get("headers", {}).items()}
    telling = (f"{name}:{headers.get(name, '')}" for name in _TELLING_HEADERS)
    request = f"{document['method']} {document['url']}"
    # The gateway would call another of these under the same ID a conflict.
    terms = (f"{name}:{document.get(name, '')}" for name in ("body", "currency", "run", "task"))
    return derive_intent_id(buyer, request, *terms, *telling)
