"""The notify role. It only reads the journal, so nothing that it repeats can repeat a payment."""

import asyncio
import threading
import time
from typing import Final

import structlog
from pydantic import SecretStr

from paylatch_services.notify.courier import Courier, Target
from paylatch_services.notify.follower import Follower, Owed, StoreMismatch
from paylatch_services.notify.guard import Guard
from paylatch_services.notify.notices import Address, Notice
from paylatch_services.notify.outbox import Backlog, Outbox, Saved, load_outbox
from paylatch_services.notify.receiver import Receiver
from paylatch_services.notify.report import Reports
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.membership import share_shards
from paylatch_streams.settings import claim_folder
from paylatch_streams.store import Store

# Rare, to leave the broker's disk to the ledger. A kill repeats about this much.
_MARK_EVERY_S: Final = 1.0
_REPORT_EVERY_S: Final = 1.0

_log: Final = structlog.get_logger()


def run_notify(cluster: Cluster, key: SecretStr, stop: threading.Event) -> None:
    folder, lock = claim_folder(cluster.settings.data, "notify")

    def serve(shard: int, revoked: threading.Event) -> None:
        if (saved := load_outbox(cluster, shard, revoked)) is None:
            return
        with (
            Store(folder / f"shard-{shard}") as store,
            Follower(cluster, shard, store, key, saved.position) as follower,
            Outbox(cluster, shard) as outbox,
        ):
            try:
                asyncio.run(_notify(cluster, shard, follower, outbox, saved, revoked))
            except ExceptionGroup as failures:  # The caller tells failures apart by their type.
                if not isinstance(failures.exceptions[0], StoreMismatch):
                    raise failures.exceptions[0] from None
                _log.warning("the local store does not match the journal; rebuilding it")

    try:
        share_shards(cluster, "notify", str(folder), serve, stop)
    finally:
        lock.release()


async def _notify(
    cluster: Cluster,
    shard: int,
    follower: Follower,
    outbox: Outbox,
    saved: Saved,
    stop: threading.Event,
) -> None:
    async with (
        Courier(Guard(cluster.settings.webhook_allow)) as courier,
        Reports(cluster, shard) as reports,
        asyncio.TaskGroup() as tasks,
    ):
        await _Notifier(follower, outbox, saved, courier).run(tasks, reports, stop)


class _Notifier:
    def __init__(self, follower: Follower, outbox: Outbox, saved: Saved, courier: Courier) -> None:
        self._follower, self._outbox, self._courier = follower, outbox, courier
        self._targets: dict[Address, Target] = {}
        self._receivers = {
            address: Receiver(address, backlog, outbox, self._post)
            for address, backlog in saved.backlogs.items()
        }

    async def run(self, tasks: asyncio.TaskGroup, reports: Reports, stop: threading.Event) -> None:
        reporting: asyncio.Task[None] | None = None
        marked_at = time.monotonic()
        while not stop.is_set():
            changes, retarget = await asyncio.to_thread(self._follower.read, stop)
            for change in changes:
                if isinstance(change, Owed):
                    self._receiver(change.address).add(change.notice)
                elif (removed := self._receivers.pop(change.address, None)) is not None:
                    removed.forget()
            if self._follower.has_caught_up and (retarget or reporting is None):
                self._retarget(tasks)
                reporting = reporting or tasks.create_task(self._keep_reporting(reports))
            self._outbox.check()
            if time.monotonic() - marked_at > _MARK_EVERY_S:
                await self._mark()
                marked_at = time.monotonic()
        for receiver in self._receivers.values():
            receiver.stop()
        if reporting is not None:
            reporting.cancel()
        await self._mark()

    def _receiver(self, address: Address) -> Receiver:
        if address not in self._receivers:
            self._receivers[address] = Receiver(address, Backlog(), self._outbox, self._post)
        return self._receivers[address]

    def _retarget(self, tasks: asyncio.TaskGroup) -> None:
        self._targets = self._follower.targets()
        for address in self._receivers.keys() - self._targets.keys():
            self._receivers.pop(address).forget()
        for address in self._targets:
            self._receiver(address).start(tasks)

    async def _mark(self) -> None:
        if (position := self._follower.unsaved_position) is not None:
            await self._outbox.mark(position)
            await asyncio.to_thread(self._follower.save)

    async def _post(self, address: Address, notice: Notice) -> str | None:
        return await self._courier.post(self._targets[address], notice)

    async def _keep_reporting(self, reports: Reports) -> None:
        while True:
            await reports.replace({at: each.report() for at, each in self._receivers.items()})
            await asyncio.sleep(_REPORT_EVERY_S)
