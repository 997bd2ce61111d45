"""The real settler, with a provider in its own process that pays at once and notes that it did."""

import asyncio
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

import uvloop

from benchmarks.throughput.audit import Transfer
from benchmarks.throughput.fleet import RAIL
from paylatch_schemas.settling import Answer, Order, RailProfile
from paylatch_services.commands.roles import connect
from paylatch_services.rails.rail import Rail
from paylatch_services.settler.service import run_settler
from paylatch_streams.kafka.client import LedgerClient
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.logs import configure_logging
from paylatch_streams.settings import Settings


class InstantRail(Rail):
    """It pays every send, even under a key that it knows, so a retry shows in its record."""

    calls_at_once = 500
    profile = RailProfile(
        RAIL,
        key_retention_ms=0,
        can_fence=False,
        timeout_ms=10_000,
        inquire_after_ms=2_000,
        case_after_ms=900_000,
    )

    def __init__(self, record: TextIO) -> None:
        self._record = record
        self._paid: set[str] = set()

    async def send(self, order: Order, not_after_ms: int) -> Answer:
        self._paid.add(order.key)
        self._record.write(f"{order.key} {order.intent_id} {order.amount_minor}\n")
        return await self.inquire(order)

    async def inquire(self, order: Order) -> Answer:
        if order.key not in self._paid:
            return Answer("not_found")
        return Answer("succeeded", f"tr-{order.key[-16:]}", order.amount_minor, order.currency)

    async def probe(self) -> Answer:
        return Answer("not_found")


def transfers_in(record: Path) -> Iterator[Transfer]:
    """Complete once the settler has stopped."""
    with record.open() as lines:
        for key, intent_id, amount_minor in map(str.split, lines):
            yield key, intent_id, int(amount_minor)


async def _settle(record: TextIO) -> None:
    stop = asyncio.Event()
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, stop.set)
    cluster = connect(Settings(), "settler")
    async with LedgerClient(cluster, Topic.FROM_SETTLER) as ledger:
        await run_settler(ledger, {RAIL: InstantRail(record)}, stop)
        record.flush()


if __name__ == "__main__":
    configure_logging("settler")
    with Path(sys.argv[1]).open("a") as output:
        uvloop.run(_settle(output))
