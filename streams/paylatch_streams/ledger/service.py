"""The ledger role: takes shards from its group, restores each, and runs it."""

import threading
from collections import defaultdict
from typing import Final

import structlog

from paylatch_streams.core.engine.quota import Quota
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.engine.shard import Shard
from paylatch_streams.following.shards import follow_shards, restore
from paylatch_streams.following.store import Store
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.ledger.clock import Clock
from paylatch_streams.ledger.positions import Positions
from paylatch_streams.ledger.runner import Crashes, Runner
from paylatch_streams.ledger.writer import Writer
from paylatch_streams.settings import claim_folder

_log: Final = structlog.get_logger()


def run_ledger(cluster: Cluster, stop: threading.Event, clock: Clock | None = None) -> None:
    ledger_clock = clock or Clock()
    quota = Quota(cluster.settings.daily_intents, cluster.settings.daily_text_bytes)
    crashes: defaultdict[int, Crashes] = defaultdict(dict)

    def serve(number: int, store: Store, revoked: threading.Event) -> None:
        # Fence first: only then is the journal's end final, and safe to restore up to.
        with Writer(cluster, number) as writer:
            replica = restore(cluster, number, store, revoked)
            positions = Positions.restored(cluster, number, store.bookmark, revoked)
            _log.info(
                "shard restored", **{lane.value: at for lane, at in positions.offsets.items()}
            )
            shard = Shard(replica, cluster.settings.open_payments, quota)
            Runner(
                cluster, number, shard, store, writer, positions, ledger_clock, crashes[number]
            ).run(revoked)

    with claim_folder(cluster.settings.data, "ledger") as folder:
        follow_shards(cluster, "ledger", folder, serve, stop, rebuild_with=Replica)
