"""Runs the archivist in a child process, which ends with its parent.

As a thread it would wait for the interpreter's lock after every SQLite call, and a busy gateway
would leave its own archive far behind.
"""

import asyncio
import os
import sys
import threading
from asyncio.subprocess import PIPE
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Final

import msgspec
import structlog

from paylatch_streams import stalls
from paylatch_streams.archive.archivist import Archivist, Progress
from paylatch_streams.archive.child import command_for, errand, take_errand
from paylatch_streams.archive.database import archive_in
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.settings import Settings

_LENGTH_BYTES: Final = 4
_NUDGE_EVERY_S: Final = 0.1
_PROGRESS: Final = msgspec.msgpack.Decoder(Progress)

_log: Final = structlog.get_logger()


async def keep_archive(
    settings: Settings, folder: Path, report: Callable[[Progress], object], is_read: asyncio.Event
) -> None:
    """Runs until cancelled. Set `is_read` whenever someone reads the archive, or waits for it."""
    while True:
        try:
            cause = f"exit code {await _run_child(settings, folder, report, is_read)}"
        except OSError as error:
            cause = str(error)
        _log.error("the archivist ended; starting it again", cause=cause)
        stalls.waiting("archiving", f"the archivist keeps ending ({cause})")
        await asyncio.sleep(1)


async def _nudge(child: asyncio.StreamWriter, is_read: asyncio.Event) -> None:
    while await is_read.wait() and not child.is_closing():
        is_read.clear()
        child.write(b"!")
        await asyncio.sleep(_NUDGE_EVERY_S)


async def _run_child(
    settings: Settings, folder: Path, report: Callable[[Progress], object], is_read: asyncio.Event
) -> int:
    child = await asyncio.create_subprocess_exec(*command_for(__name__), stdin=PIPE, stdout=PIPE)
    nudging = None
    try:
        if child.stdin is None or child.stdout is None:
            raise OSError("the archivist has no pipes")
        child.stdin.write(errand(settings, archive_in(folder)))
        nudging = asyncio.create_task(_nudge(child.stdin, is_read))
        with suppress(asyncio.IncompleteReadError):
            while True:
                length = int.from_bytes(await child.stdout.readexactly(_LENGTH_BYTES))
                report(_PROGRESS.decode(await child.stdout.readexactly(length)))
    finally:
        if nudging is not None:
            nudging.cancel()
        with suppress(ProcessLookupError):
            child.kill()  # Whatever it has not committed is read again.
        exit_code = await child.wait()
    return exit_code


def _report_to_parent(progress: Progress) -> None:
    message = msgspec.msgpack.encode(progress)
    sys.stdout.buffer.write(len(message).to_bytes(_LENGTH_BYTES) + message)
    sys.stdout.buffer.flush()


def _main() -> None:
    is_read = threading.Event()
    settings, (path,) = take_errand(is_read.set)
    try:
        archivist = Archivist(Cluster(settings, read_only=True), path.parent)
        if archivist.path != path:
            raise OSError("another version has been installed; restart the gateway")
        archivist.is_read = is_read
        archivist.follow(_report_to_parent, threading.Event())
    except Exception as error:
        _log.error("the archivist cannot start", cause=str(error))
        os._exit(1)


if __name__ == "__main__":
    _main()
