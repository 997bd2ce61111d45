"""The whole system: from a request over HTTP to settled, with every role running and caught up."""

import asyncio
import math
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Final
from urllib.request import ProxyHandler, build_opener

import uvloop
from confluent_kafka import TopicPartition

from benchmarks.throughput.audit import Books
from benchmarks.throughput.lifecycle import Lifecycle
from benchmarks.throughput.rig import TIMEOUT_S, Rig
from benchmarks.throughput.web import await_gateway, proposal, try_the_rules
from benchmarks.throughput.web_client import closed_loop
from benchmarks.throughput.workload import require
from paylatch_infra.ports import LOOPBACK, answers_ok, free_port
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.ledger.clock import wall_ms
from paylatch_streams.watch.board import Board

_WATCHED: Final = (Topic.DECISIONS, Topic.ATTEMPTS, Topic.SETTLEMENTS)
_GLANCE_S: Final = 0.1


class Whole(Lifecycle):
    def __init__(self, rig: Rig, ledgers: int, connections: int) -> None:
        self._connections = connections
        # These two write nothing for this load, so only their metrics show how far they are.
        self._metrics_ports = {"notify": free_port(), "intake": free_port()}
        for role, port in self._metrics_ports.items():
            rig.serve(role, PAYLATCH_METRICS_PORT=str(port))
        rig.serve("gateway", "watch")
        super().__init__(rig, ledgers)
        self._watch_group = rig.cluster.consumer({"group.id": rig.cluster.name("watch")})
        await_gateway(rig)
        for role, port in self._metrics_ports.items():
            rig.supervisor.wait_for(partial(answers_ok, port, "/readyz"), blame=[role])

    def close(self) -> None:
        self._watch_group.close()
        super().close()

    def verify(self) -> Books:
        asyncio.run(self._require_sends_counted())
        try_the_rules(self._rig, self.fleet)
        return super().verify()

    def _prepare(self, count: int) -> Callable[[], None]:
        calls = [proposal(self.fleet, intent) for intent in self.fleet.draw(count)]

        def glance() -> None:
            self._glance(0)
            asyncio.get_running_loop().call_later(_GLANCE_S, glance)

        async def propose() -> None:
            glance()
            await closed_loop(self._rig.port, iter(calls), self._connections, math.inf)

        return lambda: uvloop.run(propose())

    def _await_followers(self, heads: Mapping[str, int] | None = None) -> None:
        await_gateway(self._rig)
        for port in self._metrics_ports.values():
            while _is_behind(port):
                self._glance(_GLANCE_S)
        super()._await_followers(heads)
        cluster = self._rig.cluster
        watched = [(topic, shard) for topic in _WATCHED for shard in range(cluster.shards)]
        ends = cluster.ends(watched, "read_uncommitted")
        places = [TopicPartition(cluster.name(topic), shard) for topic, shard in watched]
        # A partition's last offset is a commit marker.
        while any(
            max(0, at.offset) < ends[each] - 1
            for each, at in zip(watched, self._watch_group.committed(places, 10), strict=True)
        ):
            self._glance()

    async def _require_sends_counted(self) -> None:
        deadline, counted = time.monotonic() + TIMEOUT_S, 0
        async with Board(self._rig.servers.redis, self._rig.cluster.ledger_id) as board:
            while counted < self.fleet.allowed and time.monotonic() < deadline:
                await asyncio.sleep(_GLANCE_S)
                reports = (await board.read(None)).reports
                counted = sum(report.window(wall_ms()).sends for report in reports)
        require("the watch counts each send once", counted, self.fleet.allowed)


def _is_behind(port: int) -> bool:
    with build_opener(ProxyHandler({})).open(f"http://{LOOPBACK}:{port}/metrics") as answer:
        lags = [line for line in answer if line.startswith(b"paylatch_lag_records")]
    return any(float(line.split()[-1]) for line in lags)
