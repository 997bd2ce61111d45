"""Stands where the ledger would: hands out the jobs it is given, within the offers."""

import asyncio
import time

from paylatch_schemas.commands import Caller, ReportEvidence
from paylatch_streams.core.engine.replies import Reply
from paylatch_streams.kafka.client import Unavailable


class AlwaysCalling:
    """So that the settler never falls asleep."""

    def set(self):
        pass

    def clear(self):
        pass

    async def wait(self):
        pass


class ScriptedLedger:
    name = "settler-1"
    shards = 2

    def __init__(self):
        self.waiting = {shard: [] for shard in range(self.shards)}
        self.calls = [AlwaysCalling() for _ in range(self.shards)]
        self.requests = []
        self.reports = []
        self.lost_reports = 0
        self.delay_s = 0.0
        self.is_down = False

    def results(self):
        return [evidence.answer.result for _, evidence in self.reports]

    def sends_offered(self, rail):
        offers = self.requests[-1].offers
        return next(offer.sends for offer in offers if offer.rail.name == rail)

    async def ask(self, shard, caller, command, *, timeout_s=5.0):
        assert caller == Caller("settler", self.name)
        if self.is_down:
            raise Unavailable("down")
        if isinstance(command, ReportEvidence):
            self.reports.append((shard, command.evidence))
            if len(self.reports) <= self.lost_reports:
                raise Unavailable("lost")
            return Reply("report")
        assert time.time() * 1000 < command.deadline_ms
        self.requests.append(command)
        jobs = [job for offer in command.offers for job in self._take(shard, offer)]
        await asyncio.sleep(self.delay_s)
        return Reply("work", jobs=tuple(jobs))

    def _take(self, shard, offer):
        room, sends = offer.room, offer.sends
        for job in list(self.waiting[shard]):
            if job.rail == offer.rail.name and room and (sends or job.action != "send"):
                room -= 1
                sends -= job.action == "send"
                self.waiting[shard].remove(job)
                yield job
