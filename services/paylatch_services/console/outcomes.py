"""Where a form about money leads: to how things stand, even if it is late, repeated or unanswered.

An earlier try may have been done although its answer was lost, so a refusal of this one is no
reason to say that nothing changed.
"""

from collections.abc import Awaitable, Callable, Iterable
from typing import Final

from fastapi import Response

from paylatch_schemas.commands import Signed
from paylatch_schemas.payments import Signature
from paylatch_services.console.ceremonies import in_plain_words
from paylatch_services.console.visit import ROOT, Visit
from paylatch_streams.core.account import Account
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Unavailable

_MOVED_ON: Final = frozenset({
    "not_awaiting_approval", "wrong_statement", "statement_expired", "too_late", "already_captured"
})  # fmt: skip


async def show_outcome(
    visit: Visit,
    giving: Awaitable[object],
    page: str,
    notice: str,
    was_done: Callable[[Account], bool] = lambda _: False,
) -> Response:
    """`page` needs the macros `came_late` and `unconfirmed`. It shows `notice` if all is done."""
    path, mark, fragment = f"{ROOT}/{page}".partition("#")
    try:
        with in_plain_words({}):
            await giving
    except Unavailable:
        return visit.redirect(f"{path}?sent=unsure{mark}{fragment}")
    except Refusal as refusal:
        if refusal.code != "already_approved" and not await visit.read(was_done):
            if refusal.code not in _MOVED_ON:
                raise
            # To the page's top, since what it asks for now may not be what was read before.
            return visit.redirect(f"{path}?sent=late")
    return visit.redirect(f"{ROOT}/{page}", notice)


def is_among(signed: Signed, recorded: Iterable[Signature | None]) -> bool:
    """A passkey signs the same statement differently each time, so only what it says counts."""
    said = (signed.approver, signed.statement)
    return any(each and (each.approver, each.statement) == said for each in recorded)
