"""The views role: follows the journal and keeps Redis current."""

import threading
from contextlib import closing
from functools import partial
from typing import Final

from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.following.follower import Follower
from paylatch_streams.following.pace import Gathering
from paylatch_streams.following.shards import follow_shards, restore
from paylatch_streams.following.store import Bookmark, Store
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.reader import entries_in
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.settings import claim_folder
from paylatch_streams.views.hot import HotWriter

REPLICA: Final = partial(Replica, decides=False)

_BATCH: Final = 4000
_LULL_S: Final = 0.25
# While entries keep coming, a gateway's archive is ahead of Redis anyway, and is read instead.
_WRITE_EVERY_S: Final = 2.0


def run_views(cluster: Cluster, stop: threading.Event) -> None:
    def serve(shard: int, store: Store, revoked: threading.Event) -> None:
        replica = restore(cluster, shard, store, revoked, decides=False)
        hot = HotWriter(cluster.settings.redis_url, cluster.incarnation, shard, replica)
        start = {(Topic.JOURNAL, shard): store.bookmark}
        writes, last = Gathering(_LULL_S, _WRITE_EVERY_S), None
        with closing(hot), Follower(cluster, start, unhurried=True) as journal:
            while not revoked.is_set():
                if writes.take() and last is not None:
                    store.save(changes := replica.take_changes(), Bookmark.at(*last))
                    hot.publish(changes)
                hot.keep_whole()
                if records := journal.read(writes.patience_s, _BATCH):
                    for last in entries_in(records):
                        replica.apply(last[0])
                    writes.add()

    with claim_folder(cluster.settings.data, "views") as folder:
        follow_shards(cluster, "views", folder, serve, stop, rebuild_with=REPLICA)
