"""The SEPA Instant rail. A transfer is handed over by one rename, and never twice."""

import asyncio
import secrets
import time
from collections import OrderedDict
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Final, NamedTuple

from paylatch_schemas.settling import Answer, Order, RailProfile
from paylatch_services.rails.rail import Rail
from paylatch_services.rails.sepa.folders import Folders
from paylatch_services.rails.sepa.inbox import Inbox
from paylatch_services.rails.sepa.rules import spell_iban
from paylatch_services.rails.sepa.transfer import Debtor, write_transfer

_TIDY_TIMEOUT_S: Final = 0.5
_RECEIPT: Final = ".sent"
_HANDED_OVER: Final = Answer("pending", reason="the file is with the bank")


class Places(NamedTuple):
    outbox: str
    inbox: str
    staging: str


class SepaRail(Rail):
    def __init__(
        self,
        profile: RailProfile,
        debtor: Debtor,
        folders: Folders,
        places: Places,
        report_within_s: float,
    ) -> None:
        self.profile = profile
        self._timeout_s = profile.timeout_ms / 1000
        self._debtor = debtor
        self._folders = folders
        self._places = places
        self._inbox = Inbox(folders, places.inbox, self._timeout_s)
        self._report_within_s = report_within_s
        self._report_due: OrderedDict[str, float] = OrderedDict()

    def check_source(self, source: str) -> str:
        return spell_iban(source)

    def check_destination(self, address: str) -> str:
        return spell_iban(address)

    async def send(self, order: Order, not_after_ms: int) -> Answer:
        try:
            content = write_transfer(order, self._debtor, _now_ms())
        except ValueError as broken_rule:
            return Answer("failed", reason=str(broken_rule))
        deadline = asyncio.get_running_loop().time() + self._timeout_s
        stem = f"{self._places.staging}/.{order.key}.{secrets.token_hex(4)}"
        partial, receipt = f"{stem}.part", f"{stem}{_RECEIPT}"
        try:
            async with asyncio.timeout_at(deadline):
                await self._folders.write(partial, content)
                await self._folders.write(receipt, b"")  # It outlasts the journal; see `look_up`.
        except OSError as error:
            return await self._withdraw(f"cannot write the file: {_cause(error)}", partial, receipt)
        if _now_ms() > not_after_ms:
            return await self._withdraw("the permit ran out before the hand-over", partial, receipt)
        try:
            async with asyncio.timeout_at(deadline):
                await self._folders.rename(partial, f"{self._places.outbox}/{order.key}.xml")
        except OSError as error:
            # Even an error proves nothing: a bank may take the file before the rename returns.
            return Answer("no_answer", reason=f"the hand-over is in doubt: {_cause(error)}")
        self._forget_overdue()
        self._report_due[order.key] = time.monotonic() + self._report_within_s
        return _HANDED_OVER

    async def inquire(self, order: Order) -> Answer:
        try:
            async with asyncio.timeout(self._timeout_s):
                await self._inbox.refresh()
        except OSError as error:
            return Answer("no_answer", reason=f"cannot read the inbox: {_cause(error)}")
        if answers := self._inbox.answers(order.key):
            return answers[0]
        self._forget_overdue()
        if order.key in self._report_due:
            return _HANDED_OVER
        return Answer("not_found", reason="the bank has reported nothing about it")

    async def look_up(self, order: Order) -> Answer:
        """The bank's silence does not show that it never had the file. Only our receipts can."""
        if (answer := await self.inquire(order)).result != "not_found":
            return answer
        try:
            async with asyncio.timeout(self._timeout_s):
                files = await self._folders.files_in(self._places.staging)
        except OSError as error:
            return Answer("no_answer", reason=f"cannot list what was sent: {_cause(error)}")
        ours = (file.name for file in files if file.name.startswith(f".{order.key}."))
        return _HANDED_OVER if any(name.endswith(_RECEIPT) for name in ours) else answer

    async def news(self) -> AsyncIterator[tuple[str, Answer]]:
        await self._inbox.refresh()
        for each in self._inbox.untold():
            yield each

    async def probe(self) -> Answer:
        try:
            async with asyncio.timeout(self._timeout_s):
                for folder in self._places:
                    await self._folders.check(folder)
        except OSError as error:
            return Answer("no_answer", reason=f"cannot reach the folders: {_cause(error)}")
        return Answer("not_found")

    async def close(self) -> None:
        await self._folders.close()

    async def _withdraw(self, reason: str, *paths: str) -> Answer:
        with suppress(OSError):
            async with asyncio.timeout(_TIDY_TIMEOUT_S):
                for path in paths:
                    await self._folders.remove(path)
        return Answer("not_run", reason=reason)

    def _forget_overdue(self) -> None:
        while self._report_due and next(iter(self._report_due.values())) <= time.monotonic():
            self._report_due.popitem(last=False)


def _cause(error: OSError) -> str:
    if isinstance(error, TimeoutError):
        return "timeout"
    return (error.strerror or type(error).__name__)[:200]


def _now_ms() -> int:
    return time.time_ns() // 1_000_000
