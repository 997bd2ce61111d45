"""The notifier's tasks end when cancelled, also inside a library that loses the cancellation."""

import asyncio
import time
from contextlib import suppress
from unittest.mock import Mock

from paylatch_services.notify.outbox import Backlog, Saved
from paylatch_services.notify.receiver import Receiver
from paylatch_services.notify.service import _Notifier
from paylatch_services.operations.deliveries import Address
from paylatch_streams.settings import Settings


class Library:
    """Its first call returns when it is cancelled, as one that has just been answered may."""

    def __init__(self):
        self.is_called = asyncio.Event()

    async def call(self, *_):
        if not self.is_called.is_set():
            self.is_called.set()
            with suppress(asyncio.CancelledError):
                await asyncio.Event().wait()


def test_delivery_ends():
    async def story():
        library, notice = Library(), Mock(at_ms=time.time_ns() // 1_000_000)
        receiver = Receiver(
            Address("acme", "hook"), Backlog({notice.id: notice}), Mock(), library.call
        )
        async with asyncio.timeout(10), asyncio.TaskGroup() as tasks:
            receiver.start(tasks)
            await library.is_called.wait()
            receiver.stop()
        return receiver.report()

    assert asyncio.run(story()).delivered == 1


def test_reporting_ends():
    async def story():
        library, notifier = Library(), _Notifier(Settings(), Mock(), Mock(), Saved(), Mock())
        reporting = asyncio.create_task(notifier._keep_reporting(Mock(replace=library.call)))
        await library.is_called.wait()
        reporting.cancel()
        await asyncio.wait([reporting], timeout=10)
        return reporting.done()

    assert asyncio.run(story())
