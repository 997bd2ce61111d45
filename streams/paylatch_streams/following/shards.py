"""Runs a role that keeps a store for each shard that it holds."""

import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Final

import structlog

from paylatch_streams import metrics, stalls
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.following.builder import InUse, Job, NewReplica
from paylatch_streams.following.builders import Builders
from paylatch_streams.following.folders import delete_other_versions, open_store, store_path
from paylatch_streams.following.follower import Follower, Outdated
from paylatch_streams.following.store import Store
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.membership import share_shards
from paylatch_streams.kafka.reader import Stopped
from paylatch_streams.kafka.topics import Topic

# Serves one shard until the event is set. If it returns or raises sooner, it is called again.
Serve = Callable[[int, Store, threading.Event], None]

_FAR: Final = 10_000  # Fewer records are read in the time that a process takes to start.

_log: Final = structlog.get_logger()


def follow_shards(
    cluster: Cluster,
    role: str,
    folder: Path,
    serve: Serve,
    stop: threading.Event,
    *,
    rebuild_with: NewReplica | None = None,
) -> None:
    """If `serve` raises Outdated, it is called again with an empty store.

    A role that begins with `restore` names its kind of replica in `rebuild_with`. A store that is
    far behind is then brought up to date in another process, before `serve` is given it.
    """
    builders = Builders(cluster.settings, role)

    def work(shard: int, revoked: threading.Event) -> None:
        path = store_path(folder, shard)
        with suppress(Stopped):
            try:
                with open_store(path, revoked) as store:
                    if rebuild_with is None or not (unread := _long_way(cluster, shard, store)):
                        return serve(shard, store, revoked)
                _rebuild(cluster, builders, Job(path, shard, rebuild_with), unread, revoked)
                with open_store(path, revoked) as store:
                    serve(shard, store, revoked)
            except Outdated as cause:
                _log.warning("the local store is outdated; rebuilding it", cause=str(cause))
                with open_store(path, revoked) as store:
                    store.wipe()

    delete_other_versions(folder)
    share_shards(cluster, role, str(folder), work, stop)


def _long_way(cluster: Cluster, shard: int, store: Store) -> range | None:
    start = store.bookmark.offset if store.bookmark else 0
    unread = range(start, cluster.end_offset(Topic.JOURNAL, shard))
    return unread if len(unread) > _FAR else None


def _rebuild(
    cluster: Cluster, builders: Builders, job: Job, unread: range, stop: threading.Event
) -> None:
    what, position = f"rebuilding shard {job.shard}", unread.start

    def show(offset: int | None = None) -> None:
        nonlocal position
        position = offset or position
        share = min(1, (position - unread.start) / len(unread))
        stalls.waiting(what, f"{share:.0%} of the journal is read", is_expected=True)

    _log.info("rebuilding the local store", records=len(unread))
    hide_lag = metrics.show_lag(Topic.JOURNAL, job.shard, cluster.ask_end_offset, lambda: position)
    try:
        with suppress(InUse):  # Then `paylatch caches build` is doing it.
            builders.build(job, stop, show, while_waiting=show)
    finally:
        hide_lag()
        stalls.done(what)


def restore(
    cluster: Cluster, shard: int, store: Store, stop: threading.Event, *, decides: bool = True
) -> Replica:
    """Brings the store up to the journal's present end. Raises Outdated or Stopped."""
    with Follower(cluster, {(Topic.JOURNAL, shard): store.bookmark}) as journal:
        replica = Replica(cluster.ledger_id, store, decides=decides)
        for records in journal.catch_up(stop):
            store.follow(replica, records)
    return replica
