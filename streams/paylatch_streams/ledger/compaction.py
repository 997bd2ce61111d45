"""Keeps the `attachments` topic compactable, so that erased text really goes."""

import time
from typing import Final

from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.described import describe
from paylatch_streams.kafka.topics import CONFIGS, Topic

_LAG: Final = "max.compaction.lag.ms"
_WRITES_PER_LAG: Final = 24


class CompactionTimer:
    """Kafka compacts only closed segments, and closes one only when a later record arrives."""

    def __init__(self, cluster: Cluster, shard: int) -> None:
        lag_ms = int(CONFIGS[Topic.ATTACHMENTS][_LAG])
        for found in describe(cluster, [Topic.ATTACHMENTS]).values():
            lag_ms = min(lag_ms, int(found.config.get(_LAG, lag_ms)))
        self._gap_s = lag_ms / _WRITES_PER_LAG / 1000
        is_empty = cluster.end_offset(Topic.ATTACHMENTS, shard) == 0
        self._due_at = time.monotonic() + (self._gap_s if is_empty else 0)

    def is_write_due(self) -> bool:
        if is_due := time.monotonic() >= self._due_at:
            self._due_at = time.monotonic() + self._gap_s
        return is_due
