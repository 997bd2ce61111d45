"""One person's queue of mail, and how much of it an account may send them."""

from typing import Final

import structlog
from msgspec.structs import replace

from paylatch_services.notify.letters import Kind, Matter
from paylatch_services.notify.notice import Notice
from paylatch_services.notify.receiver import Receiver

MOST_AN_HOUR: Final = 10
MOST_A_DAY: Final = 50

_HOUR_MS: Final = 3_600_000
_DAY_MS: Final = 24 * _HOUR_MS

_log: Final = structlog.get_logger()


class Mailbox(Receiver):
    """Each kind has its own limit, so that a flood of approvals cannot hide a case."""

    _at_once = 1

    def add(self, notice: Notice) -> None:
        matter = Matter.of(notice)
        recent = self._day_before(notice, matter.kind)
        if notice.id in recent:
            return
        # By the journal's clock, so that an outage changes nothing about who is told of what.
        this_hour = sum(at_ms > notice.at_ms - _HOUR_MS for at_ms in recent.values())
        room = min(MOST_AN_HOUR - this_hour, MOST_A_DAY - len(recent))
        if room <= 0:
            return
        if room == 1:
            _log.warning("a person's limit of mail is reached", to=str(self._address))
        super().add(replace(notice, body=replace(matter, is_last=room == 1).body))
        # The tally is written after the notice, so it never counts a mail that was not queued.
        self._tally.queued[matter.kind] = {**recent, notice.id: notice.at_ms}
        self._outbox.keep_tally(self._address, self._tally)

    def _day_before(self, notice: Notice, kind: Kind) -> dict[str, int]:
        queued = self._tally.queued.get(kind, {})
        return {id: at_ms for id, at_ms in queued.items() if at_ms > notice.at_ms - _DAY_MS}
