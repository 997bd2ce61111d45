"""Exporting payments and their totals, whichever protocol asks."""

import asyncio
import hashlib
import os
import sys
from asyncio.subprocess import PIPE
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, Final

import msgspec
import structlog

from paylatch_services.operations.backend import EXPORTS_FOLDER, Backend, Principal
from paylatch_services.operations.exports.job import EXIT_TOO_MANY_ROWS, Form, Job, Written
from paylatch_services.operations.exports.queries import PaymentsExportQuery, TotalsQuery
from paylatch_services.operations.limits.shares import SLOT_TIMEOUT_S
from paylatch_services.operations.payments.actions import filter_for
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Unavailable
from paylatch_streams.kafka.topics import Topic

MEDIA_TYPES: Final[Mapping[Form, str]] = {
    "xlsx": "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet",
    "csv": "text/csv",
    "json": "application/json",
}

_WRITER: Final = f"{__package__}.writer"
_CHUNK_BYTES: Final = 256 * 1024

_log: Final = structlog.get_logger()


@dataclass(frozen=True)
class Download:
    """A finished file. Its size and digest go first, so that a part cannot pass for the whole."""

    name: str
    media_type: str
    size: int
    sha256: str
    written: Written
    file: BinaryIO  # It has no name on disk any more, and is gone once closed.

    @classmethod
    async def of(cls, path: Path, name: str, media_type: str, written: Written) -> "Download":
        file, size, sha256 = await asyncio.to_thread(_opened, path)
        return cls(name, media_type, size, sha256, written, file)

    async def chunks(self) -> AsyncIterator[bytes]:
        with self.file:
            while chunk := await asyncio.to_thread(self.file.read, _CHUNK_BYTES):
                yield chunk


async def export(
    backend: Backend, who: Principal, query: PaymentsExportQuery | TotalsQuery
) -> Download:
    """As of one entry, which is no older than anything that was journaled before the call."""
    await backend.catch_up(who)
    await backend.catch_up(who, Topic.ATTACHMENTS)
    archive, (first_day, last_day) = backend.history.archive.path.absolute(), query.days
    job = Job(
        archive=str(archive),
        account=who.account,
        form=query.format,
        wanted=filter_for(who, query),
        dated_by=query.dated_by,
        first_day=first_day,
        last_day=last_day,
        totals_by=query.by if isinstance(query, TotalsQuery) else None,
        filters=query.filters,
    )
    period = [query.month] if query.month else [first_day, last_day and f"to-{last_day}"]
    stem = "-".join(filter(None, (who.account, "totals" if job.totals_by else "payments", *period)))
    async with workroom(backend, who) as folder:
        path = folder / f"export.{job.form}"
        written = await _write_in_child(job, path, who)
        return await Download.of(path, f"{stem}.{job.form}", MEDIA_TYPES[job.form], written)


@asynccontextmanager
async def workroom(
    backend: Backend, who: Principal, patience_s: float = SLOT_TIMEOUT_S
) -> AsyncIterator[Path]:
    """A turn to run a child process, and a folder for its files."""
    parent = backend.history.archive.path.absolute().with_name(EXPORTS_FOLDER)
    async with backend.limits.export(who.account, patience_s):
        try:
            parent.mkdir(exist_ok=True)
            with TemporaryDirectory(dir=parent) as folder:
                yield Path(folder)
        except OSError as error:
            raise Unavailable(f"it cannot write the export ({error.strerror})") from None


def _opened(path: Path) -> tuple[BinaryIO, int, str]:
    with path.open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return path.open("rb"), path.stat().st_size, sha256


async def _write_in_child(job: Job, path: Path, who: Principal) -> Written:
    environment = os.environ | {"SQLITE_TMPDIR": str(path.parent)}  # The system's may be memory.
    child = await asyncio.create_subprocess_exec(
        sys.executable, "-P", "-m", _WRITER, str(path), stdin=PIPE, stdout=PIPE, env=environment
    )
    try:
        if child.stdin is None or child.stdout is None:
            raise OSError("the writer has no pipes")
        child.stdin.write(msgspec.json.encode(job) + b"\n")
        while child.returncode is None:
            with suppress(TimeoutError):
                await asyncio.wait_for(child.wait(), 1)
            if who.has_left is not None and await who.has_left():
                raise Unavailable("nobody waits for the export any more")
        answer = await child.stdout.read()
    finally:
        with suppress(ProcessLookupError):
            child.kill()
        await child.wait()
    if child.returncode == EXIT_TOO_MANY_ROWS:
        detail = "A sheet holds about a million rows. Choose a shorter period, or the format csv."
        raise Refusal("conflict", "too_many", detail)
    if child.returncode:
        _log.error("an export could not be written", exit_code=child.returncode)
        raise Unavailable("it cannot write the export; see the gateway's log")
    return msgspec.json.decode(answer, type=Written)
