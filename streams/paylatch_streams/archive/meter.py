"""Tells how far an archive is from the journal's end, as that was when the archivist began."""

import time
from collections.abc import Mapping
from typing import Final

import structlog

from paylatch_streams.kafka.cluster import Partition

_LOG_EVERY_S: Final = 5.0

_log: Final = structlog.get_logger()


class Meter:
    def __init__(self, starts: Mapping[Partition, int], ends: Mapping[Partition, int]) -> None:
        self._starts, self.ends = starts, ends
        self._total = sum(ends[each] - starts[each] for each in ends)
        self._began_at = self._logged_at = time.monotonic()

    def share(self, positions: Mapping[Partition, float]) -> float:
        """From 0 to 1. A build that lasts is logged every few seconds, and at its end."""
        reached = {**self._starts, **positions}
        left = sum(max(end - reached[each], 0) for each, end in self.ends.items())
        now = time.monotonic()
        if left <= 0:
            if self._logged_at != self._began_at:
                _log.info("the archive is built", seconds=round(now - self._began_at))
                self._logged_at = self._began_at
            return 1.0
        share = max(1 - left / self._total, 0.0)
        if now - self._logged_at >= _LOG_EVERY_S:
            _log.info("building the archive", percent=int(share * 100))
            self._logged_at = now
        return share
