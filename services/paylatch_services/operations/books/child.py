"""Runs a job in a child process, and answers its requests as the API would answer its caller."""

import asyncio
import os
import sys
import time
from asyncio.subprocess import PIPE
from contextlib import suppress
from pathlib import Path
from typing import Final, TypeVar
from urllib.parse import unquote

import msgspec
import structlog
from pydantic import ValidationError

from paylatch_common.errors import PaylatchError
from paylatch_common.http import RETRY_FOR_S, Json
from paylatch_schemas.commands import FlagMissing
from paylatch_schemas.documents.errors import field_error
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.books import jobs, lines, periods
from paylatch_streams.core.account import Account
from paylatch_streams.kafka.cluster import Unavailable

R = TypeVar("R", bound=jobs.Result)

_WORKER: Final = f"{__package__}.worker"
_MESSAGE: Final = msgspec.json.Decoder(jobs.Asking | jobs.Failed | jobs.Result)
_RETRY_PAUSE_S: Final = 0.5

_log: Final = structlog.get_logger()


class Child:
    def __init__(self, backend: Backend, who: Principal, folder: Path) -> None:
        self._backend, self._who, self._folder = backend, who, folder
        self.has_written = False  # It has begun to change the journal.
        self.lines_booked = 0

    async def run(self, job: jobs.Job, expected: type[R]) -> R:
        """Raises PaylatchError with what the command line would print."""
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", _WORKER),
            stdin=PIPE,
            stdout=PIPE,
            cwd=self._folder,
            env=os.environ | {"SQLITE_TMPDIR": str(self._folder)},  # The system's may be memory.
        )
        try:
            if process.stdin is None or process.stdout is None:
                raise OSError("the worker has no pipes")
            process.stdin.write(jobs.framed(job))
            while isinstance(said := await self._hear(process.stdout), jobs.Asking):
                process.stdin.write(jobs.framed(await self._answer_patiently(said)))
        finally:
            with suppress(ProcessLookupError):
                process.kill()
            await process.wait()
        if isinstance(said, jobs.Failed):
            raise PaylatchError(said.cause)
        if not isinstance(said, expected):
            raise TypeError(f"{type(job).__name__} ended with {type(said).__name__}")
        return said

    async def _hear(self, output: asyncio.StreamReader) -> object:
        has_left = self._who.has_left
        while has_left is None or not await has_left():
            try:
                header = await asyncio.wait_for(output.readexactly(jobs.HEADER_BYTES), 1)
                return _MESSAGE.decode(await output.readexactly(int.from_bytes(header)))
            except TimeoutError:
                continue
            except asyncio.IncompleteReadError:
                _log.error("the process that works on the books has failed")
                raise Unavailable("it cannot work on the books; see the gateway's log") from None
        raise Unavailable("nobody waits for the answer any more")

    async def _answer_patiently(self, asking: jobs.Asking) -> Json:
        """Every one of these requests is safe to repeat."""
        deadline = time.monotonic() + RETRY_FOR_S
        while True:
            try:
                return await self._answer(asking)
            except ValidationError as error:
                wrong = field_error(error.errors()[0])
                raise PaylatchError(f"{wrong.field}: {wrong.detail}") from None
            except Unavailable:
                if time.monotonic() > deadline:
                    raise
            await asyncio.sleep(_RETRY_PAUSE_S)

    async def _answer(self, asking: jobs.Asking) -> Json:
        backend, who, values = self._backend, self._who, asking.values
        self.has_written |= asking.is_write and not values.get("preview")
        match asking.is_write, *map(unquote, asking.path.split("/")[2:]):
            case False, "account":
                return await backend.read(who, _account)
            case False, "reconciliation", "periods":
                listed = await backend.read(who, lambda a: periods.imported(a, values["funding"]))
                return {"items": [each.model_dump() for each in listed]}
            case False, "reconciliation", "unlisted":
                query = lines.UnlistedQuery.model_validate(values)
                return (await lines.unlisted(backend, who, query)).model_dump()
            case True, "reconciliation", "lines":
                body = lines.LinesDocument.model_validate(values)
                found = await lines.reconcile_lines(backend, who, body)
                if not body.preview:
                    self.lines_booked += sum(each.finding != "not_ours" for each in found.items)
                return found.model_dump()
            case True, "reconciliation", "periods":
                period = periods.PeriodDocument.model_validate(values)
                return (await periods.note_period(backend, who, period)).model_dump()
            case True, "reconciliation", "statements":
                await periods.note_statement(backend, who, periods.Days.model_validate(values))
            case True, "payments", str(intent_id), "missing":
                await backend.command(who, FlagMissing(intent_id))
            case _:
                raise LookupError(f"a job may not ask for {asking.path}")
        return {}


def _account(account: Account) -> Json:
    needed = [each.model_dump() for each in periods.needed_since_restore(account)]
    return {
        "id": account.id,
        "funding": [{"id": each.id, "source": each.source} for each in account.setup.funding],
        "restore": {"statements_needed": needed},
    }
