"""What this gateway remembers of the journal's end, and its word on that to the ledger."""

import asyncio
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
_SHORTEST_GAP_S: Final = 0.25
_LONGEST_GAP_S: Final = 2.0  # A call may be lost, and a ledger does not wait for every gateway.


class Memory:
    """Kept beside the archive, since that is built anew from whatever journal there is."""

    def __init__(self, cluster: Cluster, folder: Path) -> None:
        self._cluster = cluster
        shards = range(cluster.shards)
        self._files = [MarkFile(folder / "marks", cluster.journal_id, shard) for shard in shards]
        self._marks = [file.read() for file in self._files]
        self._archived: Mapping[int, JournalMark] = {}
        self._attested_at: dict[int, int] = {}  # By shard: where `positions` then ended.
        self._calls: list[asyncio.Event] = []

    def doubt(self) -> None:
        """For a new archive: no mark moves on until the ledger has been told of it again."""
        self._archived, self._attested_at = {}, {}
        for call in self._calls:
            call.set()

    def advance(self, archived: Mapping[int, JournalMark]) -> None:
        self._archived = archived
        for shard in archived.keys() & self._attested_at.keys():
            if (mark := archived[shard]) != self._marks[shard]:
                self._marks[shard] = mark
                self._files[shard].write(mark)

    async def keep_attesting(self, ledger: LedgerClient) -> None:
        """A ledger calls as it starts, and for as long as it waits for this."""
        self._calls = ledger.calls

        async def attest(shard: int) -> None:
            while True:
                ledger.calls[shard].clear()
                with suppress(Unavailable, KafkaException):
                    await self._attest_if_asked(ledger, shard)
                await asyncio.sleep(_SHORTEST_GAP_S)
                with suppress(TimeoutError):
                    async with asyncio.timeout(_LONGEST_GAP_S if shard in self._attested_at else 0):
                        await ledger.calls[shard].wait()

        await asyncio.gather(*map(attest, range(self._cluster.shards)))

    async def _attest_if_asked(self, ledger: LedgerClient, shard: int) -> None:
        asked = asyncio.wrap_future(self._cluster.ask_end_offset(Topic.POSITIONS, shard))
        end, attested_at = await asyncio.shield(asked), self._attested_at
        if attested_at.get(shard) != end:
            attestation = AttestJournal(end, self._marks[shard])
            await ledger.ask(shard, _GATEWAY, attestation, timeout_s=2)
            attested_at[shard] = end
            self.advance(self._archived)
