"""The real dispatcher and breakers, in a stand-in for the settler process."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Final, Protocol

from paylatch_schemas.commands import Caller, ReportEvidence, Request, RequestWork
from paylatch_schemas.settling import Answer, Evidence, Job, RailProfile
from paylatch_services.proving.simulator.ledger import CONTROLS, Heard, Ledger
from paylatch_services.proving.simulator.stage import MINUTE, SECOND, Stage
from paylatch_services.settler.dispatcher import Dispatcher

_SHARD: Final = 0
_WORK_DEADLINE_MS: Final = SECOND
_ASK_TIMEOUT_MS: Final = 5 * SECOND
_REPORT_TRIES: Final = 3
_PROBE_EVERY_MS: Final = SECOND
# The real settler sleeps until it is called. This one naps, so that an outage costs little.
_SHORTEST_NAP_MS: Final = 250
_LONGEST_NAP_MS: Final = 10 * MINUTE


class SimulatedRail(Protocol):
    profile: RailProfile

    def call(self, job: Job, then: Callable[[Answer], None]) -> None: ...

    def probe(self) -> Answer: ...


class Settler:
    def __init__(
        self, name: str, stage: Stage, ledger: Ledger, providers: Mapping[str, SimulatedRail]
    ) -> None:
        self._caller = Caller("settler", name)
        self._stage = stage
        self._ledger = ledger
        self._providers = providers
        self._slots = dict.fromkeys(providers, stage.random.choice((2, 8, 32)))
        self._life = 0  # A crash ends it, and with it everything that the process had begun.
        self._turn = 0  # Counts requests for work and naps, of which only the latest is awaited.
        self._stalled_until_ms = 0
        self._nap_ms = _SHORTEST_NAP_MS
        self._is_napping = False
        ledger.on_commit.append(self._rouse)
        self._start()

    def _start(self) -> None:
        profiles = (provider.profile for provider in self._providers.values())
        self._dispatcher = Dispatcher(profiles, self._slots)
        self._watched: set[str] = set()
        self._ask_for_work(self._turn)

    def _resume(self, life: int, step: Callable[..., None], *arguments: object) -> None:
        """Runs a step of this process, unless it has died. A stall holds the step back."""
        if life != self._life:
            return
        if (stall_ms := self._stalled_until_ms - self._stage.now_ms) > 0:
            self._stage.after(stall_ms, self._resume, life, step, *arguments)
        else:
            step(*arguments)

    def _later(self, delay_ms: int, step: Callable[..., None], *arguments: object) -> None:
        self._stage.after(delay_ms, self._resume, self._life, step, *arguments)

    def _bound(self, step: Callable[..., None], *arguments: object) -> Callable[..., None]:
        return partial(self._resume, self._life, step, *arguments)

    def _ask_for_work(self, turn: int) -> None:
        if turn != self._turn:
            return
        self._turn += 1
        self._is_napping = False
        now_ms = self._stage.now_ms
        command = RequestWork(self._dispatcher.offers(_SHARD), now_ms + _WORK_DEADLINE_MS)
        request = Request(f"{self._caller.name}-{self._turn}", self._caller, command)
        self._ledger.ask(CONTROLS, request, self._bound(self._take_work, self._turn, now_ms))
        self._later(_ASK_TIMEOUT_MS, self._ask_for_work, self._turn)

    def _take_work(self, turn: int, asked_at_ms: int, heard: Heard) -> None:
        """Takes even a late or duplicate reply, which leaves it to the dispatcher to refuse it."""
        for job in heard.jobs:
            if self._dispatcher.accept(_SHARD, job):
                self._later(0, self._begin, job, asked_at_ms)
        if heard.jobs:
            self._suffer()
        if turn != self._turn:
            return
        self._turn += 1
        if heard.jobs:
            self._nap_ms = _SHORTEST_NAP_MS
            self._later(1, self._ask_for_work, self._turn)
        else:
            self._is_napping = True
            self._later(self._nap_ms, self._ask_for_work, self._turn)
            self._nap_ms = min(8 * self._nap_ms, _LONGEST_NAP_MS)

    def _rouse(self) -> None:
        if self._is_napping and self._nap_ms > 10 * SECOND:
            self._is_napping, self._nap_ms = False, _SHORTEST_NAP_MS
            self._later(0, self._ask_for_work, self._turn)

    def _begin(self, job: Job, asked_at_ms: int) -> None:
        if refusal := self._dispatcher.start(_SHARD, job, asked_at_ms, self._stage.now_ms):
            self._report(refusal)
        else:
            self._providers[job.rail].call(job, self._bound(self._finish, job))
            self._suffer()

    def _finish(self, job: Job, answer: Answer) -> None:
        self._report(self._dispatcher.finish(_SHARD, job, answer, self._stage.now_ms))
        if self._dispatcher.breakers[job.rail].state == "open" and job.rail not in self._watched:
            self._stage.tally["work.breakers_opened"] += 1
            self._watched.add(job.rail)
            self._later(_PROBE_EVERY_MS, self._watch, job.rail)

    def _report(self, evidence: Evidence) -> None:
        self._stage.tally["work.reports"] += 1
        request_id = f"report-{self._stage.tally['work.reports']}"
        self._retry(Request(request_id, self._caller, ReportEvidence(evidence)), [], _REPORT_TRIES)

    def _retry(self, request: Request, replies: list[Heard], tries: int) -> None:
        if tries and not replies:
            self._ledger.ask(CONTROLS, request, replies.append)
            self._later(_ASK_TIMEOUT_MS, self._retry, request, replies, tries - 1)

    def _watch(self, rail: str) -> None:
        breaker, now_ms = self._dispatcher.breakers[rail], self._stage.now_ms
        if breaker.start_probe(now_ms):
            breaker.record_probe(self._providers[rail].probe(), now_ms)
        if breaker.state == "open":
            self._later(_PROBE_EVERY_MS, self._watch, rail)
        else:
            self._watched.discard(rail)
            self._rouse()

    def _suffer(self) -> None:
        """Faults strike where they hurt: with a permit in hand, or a call on its way."""
        stage = self._stage
        if stage.strikes("settler.stall", 0.004):
            self._stalled_until_ms = stage.now_ms + stage.between(SECOND, 40 * SECOND)
        elif stage.strikes("settler.crash", 0.004):
            self._crash()

    def stop(self) -> None:
        self._life += 1
        self._turn += 1
        self._is_napping = False

    def _crash(self) -> None:
        self.stop()
        self._later(self._stage.between(100, 10 * SECOND), self._start)
