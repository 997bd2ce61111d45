"""The publisher role.

The topics themselves say what has been published. The local store only saves work: it is used
if the journal holds its last entry and every output partition holds the record that it marks.
"""

import threading
from concurrent.futures import FIRST_COMPLETED, ThreadPoolExecutor, wait
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Final

import msgspec
import structlog

from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.following.follower import Follower, Outdated
from paylatch_streams.following.pace import Pace
from paylatch_streams.following.shards import follow_shards
from paylatch_streams.following.store import Bookmark, Store
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.reader import entries_in
from paylatch_streams.kafka.topics import MIRRORS, Topic
from paylatch_streams.publisher.feed import apply_and_derive
from paylatch_streams.publisher.feeds import FEEDS
from paylatch_streams.publisher.outputs import Marks, Outputs
from paylatch_streams.publisher.writer import TopicReplaced
from paylatch_streams.settings import claim_folder

_TOPICS: Final = tuple(feed.topic for feed in FEEDS)
_MARKS: Final = "marks"
# A payment's row changes three times within a second, so rare saves write most rows only once.
_SAVE_EVERY_S: Final = 3.0
_BATCH: Final = 1000

_log: Final = structlog.get_logger()


def run_publisher(cluster: Cluster, stop: threading.Event) -> None:
    with claim_folder(cluster.settings.data, "publisher") as folder, ThreadPoolExecutor() as pool:
        publish = partial(_publish_shard, cluster, folder)
        parts = [pool.submit(follow_shards, cluster, "publisher", folder, publish, stop)]
        for name in cluster.settings.mirrors:
            from paylatch_streams.publisher.mirrors.service import run_mirror

            parts.append(pool.submit(run_mirror, cluster, MIRRORS[name], str(folder), stop))
        wait(parts, return_when=FIRST_COMPLETED)
        stop.set()  # A part ends by itself only in a crash, which must end the process.
    for part in parts:
        part.result()


def _publish_shard(
    cluster: Cluster, folder: Path, shard: int, store: Store, stop: threading.Event
) -> None:
    try:
        with Outputs(cluster, shard, _TOPICS) as outputs:
            outputs.survey(_saved_marks(store), folder / f"held-{shard}.sqlite", stop)
            _follow(cluster, shard, store, outputs, stop)
    except TopicReplaced:
        _log.warning("a public topic was deleted")


def _saved_marks(store: Store) -> Marks:
    if store.bookmark is None:
        return {}
    with suppress(msgspec.DecodeError):
        marks = msgspec.json.decode(store.bookmark.headers.get(_MARKS, b""), type=Marks)
        if marks.keys() == set(_TOPICS):
            return marks
    raise Outdated("it was saved for another set of public topics")


def _follow(
    cluster: Cluster, shard: int, store: Store, outputs: Outputs, stop: threading.Event
) -> None:
    replica = Replica(cluster.ledger_id, store, decides=False)
    saves = Pace(_SAVE_EVERY_S, at_once=True)
    unsaved: Bookmark | None = None

    def save(bookmark: Bookmark) -> None:
        outputs.commit()
        bookmark.headers = {_MARKS: msgspec.json.encode(outputs.marks)}
        store.save(replica.take_changes(), bookmark)

    with Follower(cluster, {(Topic.JOURNAL, shard): store.bookmark}, unhurried=True) as journal:
        while not stop.is_set():
            events, last = [], None
            for last in entries_in(journal.read(outputs.patience_s, _BATCH)):
                events += apply_and_derive(replica, last[0], FEEDS)
            if last is not None:
                outputs.publish(events)
                unsaved = Bookmark.at(*last)
            outputs.keep_up()
            if unsaved is not None and not outputs.in_transaction and saves.take():
                save(unsaved)
                unsaved = None
    if unsaved is not None:
        save(unsaved)  # An open transaction would hold readers up.
