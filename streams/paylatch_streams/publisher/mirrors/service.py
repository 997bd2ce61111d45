"""Keeps one mirror current."""

import threading
from contextlib import suppress
from functools import partial
from typing import Final

import structlog

from paylatch_streams import stalls
from paylatch_streams.following.pace import Pace
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.connection import Denied
from paylatch_streams.kafka.membership import share_shards
from paylatch_streams.kafka.reader import Stopped
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.mirrors.copy import Copy
from paylatch_streams.publisher.mirrors.forms import MirrorStuck, recoder, require_partitions
from paylatch_streams.publisher.mirrors.registry import RegistryFailed
from paylatch_streams.publisher.writer import TopicReplaced

_CHECK_FORM_EVERY_S: Final = 60.0
_RETRY_S: Final = 3.0
_BATCH: Final = 5000

_log: Final = structlog.get_logger()


def run_mirror(cluster: Cluster, mirror: Topic, seat: str, stop: threading.Event) -> None:
    share_shards(cluster, f"publisher-{mirror}", seat, partial(_work, cluster, mirror), stop)


def _work(cluster: Cluster, mirror: Topic, shard: int, stop: threading.Event) -> None:
    try:
        with suppress(Stopped):
            _copy(cluster, mirror, shard, stop)
    except TopicReplaced:
        _log.warning("a public topic was deleted", mirror=mirror.value)
    except (Denied, MirrorStuck, RegistryFailed) as cause:
        _log.warning("a mirror waits", mirror=mirror.value, cause=str(cause))
        stalls.waiting(f"the mirror {mirror}", str(cause))
        stop.wait(_RETRY_S)


def _copy(cluster: Cluster, mirror: Topic, shard: int, stop: threading.Event) -> None:
    cluster.create_missing([Topic.SETTLEMENTS, mirror])
    require_partitions(cluster, mirror)
    with Copy(cluster, mirror, shard) as copy:
        recode = recoder(cluster, mirror, stop)
        form_checks = Pace(_CHECK_FORM_EVERY_S)
        with copy.resume(stop) as settlements:
            while not stop.is_set():
                for record in settlements.read(copy.patience_s, _BATCH):
                    copy.add(record, recode)
                copy.keep_up()
                if form_checks.take():
                    require_partitions(cluster, mirror)
                    recode = recoder(cluster, mirror, stop)
        copy.commit()  # An open transaction would hold readers up.
