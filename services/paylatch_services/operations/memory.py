"""What this gateway remembers of the journal's end, and its word on that to the ledger."""

import asyncio
import time
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Final

from confluent_kafka import KafkaException

from paylatch_schemas.commands import AttestJournal, Caller, JournalMark
from paylatch_streams.following.marks import MarkFile
from paylatch_streams.kafka.client import LedgerClient
from paylatch_streams.kafka.cluster import Cluster, Unavailable
from paylatch_streams.kafka.topics import Topic

_GATEWAY: Final = Caller("operator", "gateway")
_SHORTEST_GAP_S: Final = 0.5
_LONGEST_GAP_S: Final = 10.0  # Well within the time for which a ledger waits for a gateway.
_QUIET_PER_GAP: Final = 5


class Memory:
    """Kept beside the archive, since that is built anew from whatever journal there is."""

    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self._cluster = cluster
        shards = range(cluster.shards)
        self._files = [MarkFile(folder / "marks", cluster.journal_id, shard) for shard in shards]
        self._marks = [file.read() for file in self._files]
        self._archived: Mapping[int, JournalMark] = {}
        self._attested_at: dict[int, int] = {}  # By shard: where `positions` then ended.
        self._moved_at = [time.monotonic() for _ in shards]
        self._is_wanted = [asyncio.Event() for _ in shards]

    def doubt(self) -> None:
        """For a new archive: no mark moves on until the ledger has been told of it again."""
        self._archived, self._attested_at = {}, {}
        for shard in range(self._cluster.shards):
            self.look_soon(shard)

    def look_soon(self, shard: int) -> None:
        """Someone is using the shard, so a ledger that has just started must not wait long."""
        self._is_wanted[shard].set()

    def advance(self, archived: Mapping[int, JournalMark]) -> None:
        for shard, mark in archived.items():
            if mark != self._archived.get(shard):
                self._moved_at[shard] = time.monotonic()
                self.look_soon(shard)
        self._archived = archived
        for shard in archived.keys() & self._attested_at.keys():
            if (mark := archived[shard]) != self._marks[shard]:
                self._marks[shard] = mark
                self._files[shard].write(mark)

    async def keep_attesting(self, ledger: LedgerClient) -> None:
        async def attest(shard: int) -> None:
            while True:
                self._is_wanted[shard].clear()
                try:
                    await self._attest_if_asked(ledger, shard)
                except (Unavailable, KafkaException):
                    self._moved_at[shard] = time.monotonic()
                await self._rest(shard)

        await asyncio.gather(*map(attest, range(self._cluster.shards)))

    async def _rest(self, shard: int) -> None:
        """The longer nothing has happened on the shard, the longer."""
        await asyncio.sleep(_SHORTEST_GAP_S)
        quiet_s = time.monotonic() - self._moved_at[shard]
        with suppress(TimeoutError):
            async with asyncio.timeout(min(quiet_s / _QUIET_PER_GAP, _LONGEST_GAP_S)):
                await self._is_wanted[shard].wait()

    async def _attest_if_asked(self, ledger: LedgerClient, shard: int) -> None:
        asked = asyncio.wrap_future(self._cluster.ask_end_offset(Topic.POSITIONS, shard))
        end, attested_at = await asyncio.shield(asked), self._attested_at
        if attested_at.get(shard) != end:
            attestation = AttestJournal(end, self._marks[shard])
            await ledger.ask(shard, _GATEWAY, attestation, timeout_s=2)
            attested_at[shard] = end
            self.advance(self._archived)
