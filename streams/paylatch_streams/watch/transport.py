"""Makes Faust's at-least-once consumer fit to read topics that are written in transactions."""

from collections.abc import Mapping
from typing import Any

import faust
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, TransportT


class _CommittedThread(driver.AIOKafkaConsumerThread):
    def _create_worker_consumer(self, transport: driver.Transport) -> Any:
        consumer = super()._create_worker_consumer(transport)
        # Faust has no setting for it, and would count the events of aborted transactions.
        consumer._isolation_level = "read_committed"
        return consumer


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> driver.AIOKafkaConsumerThread:
        return _CommittedThread(self, loop=self.loop, beacon=self.beacon)

    def _new_offset(self, tp: TP) -> int | None:
        """Faust commits only unbroken runs of offsets, and stalls at transaction markers.

        Here one agent takes each partition in order, so all before the last acknowledged is done.
        """
        acked, self._acked[tp] = self._acked[tp], []
        self._acked_index[tp].clear()
        return max(acked) + 1 if acked else None

    async def _add_gap(self, tp: TP, offset_from: int, offset_to: int) -> None:
        """Nothing reads the gaps any more, so they would only pile up."""

    async def _commit_offsets(
        self, offsets: Mapping[TP, int], start_new_transaction: bool = True
    ) -> bool:
        await self.app.producer.flush()  # An event is done only once its effects are in Kafka.
        return await super()._commit_offsets(offsets, start_new_transaction)


class _Transport(driver.Transport):
    Consumer = _Consumer


class CommittedApp(faust.App):
    def _new_transport(self) -> TransportT:
        return _Transport(self.conf.broker_consumer, self)
