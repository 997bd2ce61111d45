"""`paylatch caches build`: this version's caches, made while an older version still runs."""

import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, as_completed
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Final

import typer

from paylatch.cli import output
from paylatch_common.errors import PaylatchError
from paylatch_schemas.entry import BrokenJournal
from paylatch_services.commands.doctor import explained
from paylatch_services.commands.serve import read_settings
from paylatch_streams.archive.building import build_archive
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.following.builder import InUse, Job, NewReplica
from paylatch_streams.following.builders import Builders
from paylatch_streams.following.folders import store_path
from paylatch_streams.following.follower import Outdated
from paylatch_streams.following.store import StoreDamaged
from paylatch_streams.kafka.cluster import Cluster, NoLedger
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.logs import configure_logging
from paylatch_streams.views import service as views

_SAY_EVERY_S: Final = 3.0
_NICENESS: Final = 10

app = typer.Typer()


class Role(StrEnum):
    LEDGER = "ledger"
    GATEWAY = "gateway"
    VIEWS = "views"


@app.callback()
def caches() -> None:
    """Prepare an upgrade, beside the running version."""


@app.command()
def build(role: Annotated[Role, typer.Argument(help="Whose caches to build.")]) -> None:
    """Bring this version's caches up to the journal's end. Run it with the role's own settings."""
    os.nice(_NICENESS)  # The running version comes first.
    with explained("caches"):
        # Progress is said here, for all shards together.
        settings = read_settings().model_copy(update={"log_level": "warning"})
        configure_logging("caches", settings.log_level)
        try:
            cluster = Cluster(settings, read_only=True)
            for folder in _folders_of(role, settings.data):
                output.remark(f"Building in {folder} ...")
                if role is Role.GATEWAY:
                    build_archive(cluster, folder, _progress())
                else:
                    new_replica = Replica if role is Role.LEDGER else views.REPLICA
                    _build_stores(cluster, folder, new_replica, _progress())
                typer.echo(f"{folder} is ready.")
        except (NoLedger, BrokenJournal, Outdated, StoreDamaged, OSError) as error:
            raise PaylatchError(f"Cannot build the caches: {error}.") from None


def _folders_of(role: Role, data: Path) -> list[Path]:
    """One for each process that has run here, or else the one that the first will take."""
    first = data.resolve() / role
    data.mkdir(mode=0o700, parents=True, exist_ok=True)
    first.mkdir(exist_ok=True)
    others = (path for path in first.parent.glob(f"{role}-[0-9]*") if path.is_dir())
    return [first, *sorted(others)]


def _progress() -> Callable[[float], None]:
    said_at = time.monotonic()

    def say(share: float) -> None:
        nonlocal said_at
        if time.monotonic() - said_at > _SAY_EVERY_S:
            said_at = time.monotonic()
            output.remark(f"  {share:.0%}")

    return say


def _build_stores(
    cluster: Cluster, folder: Path, new_replica: NewReplica, on_progress: Callable[[float], object]
) -> None:
    """Of every shard, since a process may be given any."""
    builders, stop = Builders(cluster.settings, "caches"), threading.Event()
    ends = [cluster.end_offset(Topic.JOURNAL, shard) for shard in range(cluster.shards)]
    reached = [0] * cluster.shards

    def fill(shard: int) -> None:
        def note(offset: int) -> None:
            reached[shard] = min(offset, ends[shard])
            on_progress(sum(reached) / max(1, sum(ends)))

        job = Job(store_path(folder, shard), shard, new_replica)
        try:
            try:
                builders.build(job, stop, note)
            except (Outdated, StoreDamaged):  # The builder has emptied the store.
                builders.build(job, stop, note)
        except InUse:
            output.remark(f"  Shard {shard} is left to the process that has it open.")
        note(ends[shard])

    with ThreadPoolExecutor(cluster.shards) as threads:
        try:
            for filled in as_completed(threads.submit(fill, n) for n in range(cluster.shards)):
                filled.result()
        finally:
            stop.set()
