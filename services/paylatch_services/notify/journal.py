"""A shard's journal, less the accounts that have nobody to tell.

Their entries are passed over unread. When one gains a webhook or a person it is `waking`: a second
reader gives its entries from the first on, while the other accounts carry on.
"""

from collections.abc import Iterable
from contextlib import ExitStack
from typing import Final

from confluent_kafka import Message

from paylatch_common.closeable import Closeable
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry, claim_of
from paylatch_streams.following.follower import Follower
from paylatch_streams.following.pace import IDLE_READ_S
from paylatch_streams.following.store import Bookmark
from paylatch_streams.kafka.cluster import Cluster, offset_of
from paylatch_streams.kafka.reader import Reader, entries_in
from paylatch_streams.kafka.topics import Topic

_BATCH: Final = 1000
_PAST_BATCH: Final = 4000  # More, so that it gains on the first reader.

# An entry is canonical JSON, in which `account` comes first and `seq` last.
_START: Final = b'{"account":"'
_FIRST_ENDS: Final = b'"seq":1}'
_WEBHOOK_SET, _PERSON_INVITED = (
    f'"type":"{e.snake_case(kind.__name__)}"'.encode() for kind in (e.WebhookSet, e.PersonInvited)
)


def _account_in(line: bytes) -> bytes | None:
    if line.startswith(_START):
        return line[len(_START) : line.find(b'"', len(_START))]
    claim = claim_of(line)
    return claim.account.encode() if claim and isinstance(claim.account, str) else None


class Journal(Closeable):
    def __init__(
        self, cluster: Cluster, shard: int, bookmark: Bookmark | None, awake: Iterable[str]
    ) -> None:
        """The `awake` accounts have had every entry up to the bookmark, and the others none."""
        self.bookmark = bookmark
        self._cluster, self._partition = cluster, (Topic.JOURNAL, shard)
        self._awake = {account.encode() for account in awake}
        self._waking: dict[bytes, int] = {}  # With the offset of the entry that woke each.
        self._opened_at: dict[bytes, int] = {}  # Of the others, where this reader saw that.
        self._round: set[bytes] = set()  # The waking accounts that `_past` is reading.
        self._past: Reader | None = None
        self._opened = ExitStack()
        follower = Follower(cluster, {self._partition: bookmark}, unhurried=True)
        self._present = self._opened.enter_context(follower)

    def close(self) -> None:
        self._end_round()
        self._opened.close()

    @property
    def is_current(self) -> bool:
        """Whether it has given all that was committed when it was opened, but to `waking` ones."""
        return self._present.is_current

    @property
    def waking(self) -> set[str]:
        return {account.decode(errors="replace") for account in self._waking}

    @property
    def held_back_from(self) -> int | None:
        """The offset of the first entry that may have something to tell, and is yet to be given."""
        return min(self._waking.values(), default=None)

    def read(self) -> list[tuple[Entry, Message]]:
        """Each account's entries come in order."""
        records = self._present.read(0 if self._waking else IDLE_READ_S, _BATCH)
        wanted = [record for record in records if self._is_wanted(record)]
        if last := next(entries_in(reversed(records)), None):
            self.bookmark = Bookmark.at(*last)
        if self._waking:
            wanted += self._read_past()
        return list(entries_in(wanted))

    def _is_wanted(self, record: Message) -> bool:
        line = record.value() or b""
        if (account := _account_in(line)) is None or account in self._awake:
            return True
        if line.endswith(_FIRST_ENDS):
            self._opened_at.setdefault(account, offset_of(record))
        if _WEBHOOK_SET in line or _PERSON_INVITED in line:
            self._waking.setdefault(account, offset_of(record))
        return False

    def _read_past(self) -> list[Message]:
        if self._past is None:
            self._round = set(self._waking)
            start = min(self._opened_at.pop(account, 0) for account in self._round)
            self._past = Reader(self._cluster, {self._partition: start})
        end = self._present.positions[self._partition]
        wanted = [
            record
            for record in self._past.read(0.1, _PAST_BATCH).get(self._partition, ())
            if _account_in(record.value() or b"") in self._round and offset_of(record) < end
        ]
        if self._past.positions[self._partition] >= end:
            self._awake |= self._round
            for account in self._round:
                del self._waking[account]
            self._end_round()
        return wanted

    def _end_round(self) -> None:
        if self._past is not None:
            self._past.__exit__()
        self._past = None
