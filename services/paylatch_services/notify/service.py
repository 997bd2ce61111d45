"""The notify role. It only reads the journal, so none of its retries can pay twice.

What writes and sends notices is imported at the first webhook or mail, which may never come.
"""

import asyncio
import threading
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING, Final

import structlog

from paylatch_services.notify.cancelling import is_cancelled
from paylatch_services.notify.collector import Collector, Owed
from paylatch_services.notify.notice import Notice
from paylatch_services.notify.outbox import Backlog, Outbox, Saved, load_outbox
from paylatch_services.notify.receiver import Receiver
from paylatch_services.operations.deliveries import Address, Report, Reports
from paylatch_streams.following.pace import Pace
from paylatch_streams.following.shards import follow_shards
from paylatch_streams.following.store import Store
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.ledger.clock import wall_ms
from paylatch_streams.settings import Settings, claim_folder

if TYPE_CHECKING:
    from paylatch_services.notify.courier import Courier, Target
    from paylatch_services.notify.mailer import Mailer

# Rare, to leave the broker's disk to the ledger. After a kill, this much is delivered again.
_MARK_EVERY_S: Final = 1.0
_REPORT_EVERY_S: Final = 1.0
_RENEW_REPORTS_EVERY_S: Final = 6.0  # Unchanged ones, so that they do not lapse.

_log: Final = structlog.get_logger()


def run_notify(cluster: Cluster, stop: threading.Event) -> None:
    def serve(shard: int, store: Store, revoked: threading.Event) -> None:
        saved = load_outbox(cluster, shard, revoked)
        with (
            Collector(cluster, shard, store, saved.position) as collector,
            Outbox(cluster, shard) as outbox,
        ):
            try:
                asyncio.run(_notify(cluster, shard, collector, outbox, saved, revoked))
            except ExceptionGroup as failures:  # The caller tells failures apart by their type.
                raise failures.exceptions[0] from None

    with claim_folder(cluster.settings.data, "notify") as folder:
        follow_shards(cluster, "notify", folder, serve, stop)


async def _notify(
    cluster: Cluster,
    shard: int,
    collector: Collector,
    outbox: Outbox,
    saved: Saved,
    stop: threading.Event,
) -> None:
    async with (
        AsyncExitStack() as opened,
        Reports(cluster, shard) as reports,
        asyncio.TaskGroup() as tasks,
    ):
        notifier = _Notifier(cluster.settings, collector, outbox, saved, opened)
        await notifier.run(tasks, reports, stop)


class _Notifier:
    def __init__(
        self,
        settings: Settings,
        collector: Collector,
        outbox: Outbox,
        saved: Saved,
        opened: AsyncExitStack,
    ) -> None:
        self._collector, self._outbox, self._opened = collector, outbox, opened
        self._allowed = settings.webhook_allow
        self._courier: Courier | None = None
        self._targets: dict[Address, Target] = {}
        self._key, self._origin = settings.webhook_key, settings.public_origin
        self._mailer: Mailer | None = None
        if settings.smtp_url is not None and settings.mail_from is not None:
            from paylatch_services.notify import mailer

            self._mailer = mailer.Mailer(settings.smtp_url, settings.mail_from)
        self._receivers = {at: self._open(at, backlog) for at, backlog in saved.backlogs.items()}

    async def run(self, tasks: asyncio.TaskGroup, reports: Reports, stop: threading.Event) -> None:
        reporting: asyncio.Task[None] | None = None
        marks = Pace(_MARK_EVERY_S)
        while not stop.is_set():
            changes, retarget = await asyncio.to_thread(self._collector.read, stop)
            for change in changes:
                if isinstance(change, Owed):
                    retarget |= change.address not in self._receivers
                    self._receiver(change.address).add(change.notice)
                elif (removed := self._receivers.pop(change.address, None)) is not None:
                    removed.forget()
            if self._collector.is_current and (retarget or reporting is None):
                self._retarget(tasks)
                reporting = reporting or tasks.create_task(self._keep_reporting(reports))
            self._outbox.check()
            if marks.take():
                await self._mark()
        for receiver in self._receivers.values():
            receiver.stop()
        if reporting is not None:
            reporting.cancel()
        await self._mark()

    def _receiver(self, address: Address) -> Receiver:
        if address not in self._receivers:
            self._receivers[address] = self._open(address, Backlog())
        return self._receivers[address]

    def _open(self, address: Address, backlog: Backlog) -> Receiver:
        if address.person is None:
            return Receiver(address, backlog, self._outbox, self._post)
        from paylatch_services.notify.mailbox import Mailbox

        return Mailbox(address, backlog, self._outbox, self._mail)

    def _retarget(self, tasks: asyncio.TaskGroup) -> None:
        """While mail or webhooks are not configured, their notices stay in the outbox."""
        waking = self._collector.waking  # Theirs wait too, until their present is known.
        known = {address for address in self._receivers if address.account not in waking}
        mailboxes = {address for address in known if address.person is not None}
        if self._mailer is not None:
            for address in mailboxes:
                self._receivers[address].start(tasks)
        if self._key is not None:
            targets = self._collector.targets(self._key).items()
            self._targets = {at: target for at, target in targets if at.account not in waking}
            for address in known - self._targets.keys() - mailboxes:
                self._receivers.pop(address).forget()
            for address in self._targets:
                self._receiver(address).start(tasks)

    async def _mark(self) -> None:
        if (position := self._collector.unsaved_position) is not None:
            await self._outbox.mark(position)
            await asyncio.to_thread(self._collector.save)

    async def _post(self, address: Address, notice: Notice) -> str | None:
        if self._courier is None:
            from paylatch_services.notify import courier
            from paylatch_services.operations.guard import Guard

            self._courier = courier.Courier(Guard(self._allowed))
            self._opened.push_async_exit(self._courier)
        return await self._courier.post(self._targets[address], notice)

    async def _mail(self, address: Address, notice: Notice) -> str | None:
        from paylatch_services.notify.letters import Matter, write_letter

        person, matter = address.person or "", Matter.of(notice)
        letter = await asyncio.to_thread(
            self._collector.look,
            address.account,
            lambda account: write_letter(account, person, matter, self._origin, wall_ms()),
        )
        if letter is None or self._mailer is None:
            return None
        to = self._collector.contact(address.account, letter.attachment)
        if (error := await self._mailer.send(to, letter, notice)) is not None:
            _log.warning("a mail will be tried again", to=str(address), id=notice.id, cause=error)
        return error

    async def _keep_reporting(self, reports: Reports) -> None:
        reported: dict[Address, Report] | None = None
        renewals = Pace(_RENEW_REPORTS_EVERY_S)
        while not is_cancelled():
            served = (at for at in self._receivers if at.person or at in self._targets)
            present = {at: self._receivers[at].report() for at in served}
            if present != reported or (present and renewals.take()):
                await reports.replace(reported := present)
            await asyncio.sleep(_REPORT_EVERY_S)
