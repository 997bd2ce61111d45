"""Runs the dispatcher's decisions against the ledger and the rails."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Final, get_args

import structlog
from msgspec.structs import replace

from paylatch_schemas.commands import Caller, ReportEvidence, RequestWork
from paylatch_schemas.identifiers import shard_of_tag, tag_of_provider_key
from paylatch_schemas.settling import Answer, Evidence, Job, Offer
from paylatch_services.rails.rail import Rail
from paylatch_services.settler.breaker import State, is_failure
from paylatch_services.settler.dispatcher import Dispatcher
from paylatch_services.settler.health import Health
from paylatch_streams import metrics, stalls
from paylatch_streams.core.engine.replies import Reply
from paylatch_streams.kafka.client import LedgerClient, Unavailable
from paylatch_streams.ledger.clock import steady_ms, wall_ms
from paylatch_streams.logs import is_debugging

_WORK_DEADLINE_MS: Final = 1000
_LONGEST_SLEEP_S: Final = 300.0  # A last resort, since a call is repeated while work waits.
_ASK_TIMEOUT_S: Final = 5.0
_RETRY_PAUSE_MS: Final = 250
_REPORT_TIMEOUT_MS: Final = 60_000
_SLOT_WAIT_S: Final = 0.05
_PROBE_CHECK_S: Final = 0.1
_CALM_CHECK_S: Final = 0.5  # Less than a breaker stays open.
_ADAPTER_GRACE_S: Final = 1.0
_ORDINARY: Final = ("succeeded", "pending", "prepared")

log = structlog.get_logger()


async def run_settler(ledger: LedgerClient, rails: Mapping[str, Rail], stop: asyncio.Event) -> None:
    """Settles until `stop` is set and what is in flight is reported. Closes nothing it is given."""
    for rail in rails.values():
        rail.load_keys()  # Its profile then names its wallets.
    await _Settler(ledger, rails, stop).run()


class _Settler:
    def __init__(
        self, ledger: LedgerClient, rails: Mapping[str, Rail], stop: asyncio.Event
    ) -> None:
        self._ledger = ledger
        self._rails = {rail.profile.name: rail for rail in rails.values()}
        self._stop = stop
        self._caller = Caller("settler", ledger.name)
        self._dispatcher = Dispatcher(
            (rail.profile for rail in rails.values()),
            {name: rail.calls_at_once for name, rail in self._rails.items()},
        )
        self._health = {name: Health(each) for name, each in self._dispatcher.breakers.items()}
        self._slot_freed = [asyncio.Event() for _ in range(ledger.shards)]
        self._in_flight: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as loops:
                for shard in range(self._ledger.shards):
                    loops.create_task(self._serve_shard(shard))
                for name in self._rails:
                    loops.create_task(self._watch_rail(name))
                    loops.create_task(self._fetch_news(name))
                probing = [loops.create_task(self._probe_rail(name)) for name in self._rails]
                await self._stop.wait()
                log.info("stopping", calls_in_flight=len(self._in_flight))
                for task in probing:
                    task.cancel()
                for call in self._ledger.calls:
                    call.set()
        finally:
            # Jobs are outside the group: cancelling a send would turn it into an `unknown`.
            await asyncio.gather(*self._in_flight, return_exceptions=True)

    async def _serve_shard(self, shard: int) -> None:
        reachable = True
        while not self._stop.is_set():
            asked_at_ms = steady_ms()
            self._ledger.calls[shard].clear()
            jobs = await self._request_work(shard)
            if reachable != (jobs is not None):
                reachable = not reachable
                log.warning("shard_reachable" if reachable else "shard_unreachable", shard=shard)
            if reachable:
                stalls.done(f"asking shard {shard}")
            else:
                stalls.waiting(f"asking shard {shard}", "its ledger does not answer")
            for job in jobs or ():
                if self._dispatcher.accept(shard, job):
                    task = asyncio.create_task(self._do_job(shard, job, asked_at_ms))
                    self._in_flight.add(task)
                    task.add_done_callback(self._in_flight.discard)
                else:
                    log.warning(
                        "permit_repeated", account=job.account, intent_id=job.order.intent_id
                    )
            if jobs:
                await asyncio.sleep(0)  # They start first, so that the next offer counts them.
            else:
                # A ledger whose clock is ahead of ours answers at once.
                await _wait_for(self._stop, _pause_left_s(asked_at_ms))
                if reachable and not self._stop.is_set():
                    await _wait_for(self._ledger.calls[shard], _LONGEST_SLEEP_S)
            await self._wait_for_room(shard)

    async def _request_work(self, shard: int) -> tuple[Job, ...] | None:
        deadline_ms = wall_ms() + _WORK_DEADLINE_MS
        offers = tuple(map(self._with_health, self._dispatcher.offers(shard)))
        request = RequestWork(offers, deadline_ms)
        try:
            reply = await self._ledger.ask(shard, self._caller, request, timeout_s=_ASK_TIMEOUT_S)
        except Unavailable:
            return None
        return reply.jobs

    def _with_health(self, offer: Offer) -> Offer:
        health = self._health[offer.rail.name]
        is_failing = health.is_failing(steady_ms())
        return replace(offer, is_failing=is_failing, last_contact_ms=health.last_contact_ms)

    async def _wait_for_room(self, shard: int) -> None:
        """An offer of no room stands until its deadline, so it pays to wait for a slot first."""
        full = [offer.room == 0 for offer in self._dispatcher.offers(shard)]
        if any(full):
            self._slot_freed[shard].clear()
            timeout_s = _WORK_DEADLINE_MS / 1000 if all(full) else _SLOT_WAIT_S
            await _wait_for(self._slot_freed[shard], timeout_s)

    async def _do_job(self, shard: int, job: Job, asked_at_ms: int) -> None:
        # Nothing may be awaited between this check of the permit and the call.
        evidence = self._dispatcher.start(shard, job, asked_at_ms, steady_ms())
        if evidence is None:
            answer = await _call_safely(self._rails[job.rail], lambda rail: _call(rail, job), job)
            metrics.RAIL_CALLS.labels(job.rail, job.action, answer.result).inc()
            evidence = self._dispatcher.finish(shard, job, answer, steady_ms())
            self._health[job.rail].record(answer, steady_ms(), wall_ms())
        self._slot_freed[shard].set()
        about = {"account": job.account, "intent_id": job.order.intent_id, "permit": job.permit}
        reply = await self._report(shard, evidence)
        if reply is None:
            log.error("report_abandoned", **about)
        elif reply.refused is not None:
            log.error("report_refused", code=reply.refused.code, **about)
        is_ordinary = evidence.answer.result in _ORDINARY
        if is_ordinary and not is_debugging():
            return
        (log.debug if is_ordinary else log.info)(
            "job_done",
            action=job.action,
            rail=job.rail,
            result=evidence.answer.result,
            reason=evidence.answer.reason,
            **about,
        )

    async def _report(self, shard: int, evidence: Evidence) -> Reply | None:
        """Giving up is safe: the ledger takes silence for `unknown`, and inquires."""
        report = ReportEvidence(evidence)
        give_up_at_ms = steady_ms() + _REPORT_TIMEOUT_MS
        while True:
            tried_at_ms = steady_ms()
            is_last_try = self._stop.is_set() or tried_at_ms >= give_up_at_ms
            with suppress(Unavailable):
                return await self._ledger.ask(shard, self._caller, report, timeout_s=_ASK_TIMEOUT_S)
            if is_last_try:
                return None
            await asyncio.sleep(_pause_left_s(tried_at_ms))

    async def _watch_rail(self, name: str) -> None:
        breaker = self._dispatcher.breakers[name]
        logged_state = breaker.state
        _show_breaker(name, logged_state)
        while not self._stop.is_set():
            if breaker.state != logged_state:
                logged_state = breaker.state
                log.warning("breaker_changed", rail=name, state=logged_state)
                _show_breaker(name, logged_state)
            metrics.RAIL_FAILING.labels(name).set(self._health[name].is_failing(steady_ms()))
            await self._rest(name)

    async def _probe_rail(self, name: str) -> None:
        health, logged_reason = self._health[name], None
        while not self._stop.is_set():
            if health.start_probe(steady_ms()):
                answer = await _call_safely(self._rails[name], lambda rail: rail.probe())
                health.record_probe(answer, steady_ms(), wall_ms())
                reason = (answer.reason or answer.result) if is_failure(answer) else None
                if reason not in (None, logged_reason):
                    log.warning("probe_failed", rail=name, reason=reason)
                logged_reason = reason
            await self._rest(name)

    async def _rest(self, rail: str) -> None:
        is_calm = self._dispatcher.breakers[rail].state == "closed"
        await _wait_for(self._stop, _CALM_CHECK_S if is_calm else _PROBE_CHECK_S)

    async def _fetch_news(self, name: str) -> None:
        rail = self._rails[name]
        while not self._stop.is_set():
            try:
                async for key, answer in rail.news():
                    if (tag := tag_of_provider_key(key)) is not None:
                        report = ReportEvidence(Evidence("callback", name, key, answer))
                        shard = shard_of_tag(tag, self._ledger.shards)
                        await self._ledger.ask(shard, Caller("rail", name), report)
                    if self._stop.is_set():
                        return
            except Exception as error:  # The rail offers the same news again next time.
                log.warning("news_failed", rail=name, error=type(error).__name__)
            await _wait_for(self._stop, max(_PROBE_CHECK_S, rail.profile.inquire_after_ms / 1000))


def _show_breaker(rail: str, present: State) -> None:
    for state in get_args(State):
        metrics.RAIL_BREAKER.labels(rail, state).set(state == present)


def _call(rail: Rail, job: Job) -> Awaitable[Answer]:
    match job.action:
        case "prepare":
            return rail.prepare(job.order)
        case "send":
            return rail.send(job.order, job.not_after_ms)
        case "inquire" if job.is_lookup_after_restore:
            return rail.look_up(job.order)
        case "inquire":
            return rail.inquire(job.order)
        case "fence":
            return rail.fence(job.order)


async def _call_safely(
    rail: Rail, call: Callable[[Rail], Awaitable[Answer]], job: Job | None = None
) -> Answer:
    """An adapter that raises or hangs may have moved money all the same."""
    try:
        async with asyncio.timeout(rail.profile.timeout_ms / 1000 + _ADAPTER_GRACE_S):
            return await call(rail)
    except Exception as error:
        # Only the type: a client library's message may quote a request's headers.
        cause = type(error).__name__
        about = {"account": job.account, "intent_id": job.order.intent_id} if job else {}
        log.error("adapter_failed", rail=rail.profile.name, error=cause, **about)
        return Answer("no_answer", reason=f"the adapter failed with {cause}")


async def _wait_for(event: asyncio.Event, at_most_s: float) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(at_most_s):
            await event.wait()


def _pause_left_s(since_ms: int) -> float:
    return max(0, since_ms + _RETRY_PAUSE_MS - steady_ms()) / 1000
