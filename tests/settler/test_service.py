import asyncio
import time
from contextlib import asynccontextmanager

import pytest
from structlog.testing import capture_logs

from paylatch_schemas.settling import Answer, Evidence
from paylatch_services.rails.rail import CALLS_AT_ONCE
from paylatch_services.sandbox.books import ONLY_CANCELS
from paylatch_services.sandbox.server import running_bank
from paylatch_services.settler.service import run_settler
from tests.rails.samples import SECRET, order_for, rail_at
from tests.settler.jobs import job_for
from tests.settler.scripted_ledger import ScriptedLedger
from tests.waiting import eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def bank(tmp_path):
    """It keeps no keys, so any second send would show."""
    with running_bank(tmp_path, ONLY_CANCELS, secret=SECRET) as client:
        yield client


@pytest.fixture
def ledger():
    return ScriptedLedger()


@asynccontextmanager
async def settling(ledger, *rails):
    stop = asyncio.Event()
    named = {rail.profile.name: rail for rail in rails}
    settler = asyncio.create_task(run_settler(ledger, named, stop))
    try:
        yield
    finally:
        stop.set()
        await settler
        for rail in rails:
            await rail.close()


async def until(condition):
    await asyncio.to_thread(eventually, condition, 20)


def test_an_idle_settler_asks_nothing_until_its_shard_calls(ledger, bank):
    class Call(asyncio.Event):
        sleepers = 0

        async def wait(self):
            self.sleepers += 1
            await super().wait()

    async def story():
        ledger.calls = [Call(), Call()]
        async with settling(ledger, rail_at(bank.url)):
            await until(lambda: all(call.sleepers for call in ledger.calls))
            ledger.waiting[0], ledger.waiting[1] = [job_for("a")], [job_for("b")]
            ledger.calls[0].set()
            await until(lambda: ledger.reports and ledger.calls[0].sleepers == 2)

    asyncio.run(story())

    assert (len(ledger.requests), ledger.results()) == (4, ["succeeded"])
    assert ledger.waiting == {0: [], 1: [job_for("b")]}


def settle_until(condition, ledger, *rails):
    async def story():
        async with settling(ledger, *rails):
            await until(condition)

    asyncio.run(story())


def test_each_kind_of_job_is_done_and_reported_to_its_shard(ledger, bank):
    ledger.waiting = {0: [job_for("a", permit=7)], 1: [job_for("b", "inquire")]}
    ledger.waiting[1].append(job_for("c", "fence"))
    settle_until(lambda: len(ledger.reports) == 3, ledger, rail_at(bank.url))
    paid = Answer("succeeded", "sbx_000001", 120_00, "EUR")
    assert set(ledger.reports) == {
        (0, Evidence("send", "bank", order_for("a").key, paid, 7)),
        (1, Evidence("inquire", "bank", order_for("b").key, Answer("not_found"), 1)),
        (1, Evidence("fence", "bank", order_for("c").key, Answer("cancelled"), 1)),
    }


def test_many_more_jobs_than_slots_are_each_paid_once(ledger, bank):
    intents = [f"inv-{number:03d}" for number in range(300)]
    ledger.waiting[0] = [job_for(intent_id) for intent_id in intents]
    settle_until(lambda: len(ledger.reports) == 300, ledger, rail_at(bank.url))
    assert sorted(row.intent_id for row in bank.transfers()) == intents


def test_a_permit_delivered_twice_is_used_once(ledger, bank):
    ledger.waiting[0] = [job_for("a"), job_for("a")]
    settle_until(lambda: ledger.reports, ledger, rail_at(bank.url))
    assert (ledger.results(), bank.sends_seen()) == (["succeeded"], 1)


def test_a_permit_ages_from_the_request_and_not_from_the_reply(ledger, bank):
    ledger.waiting[0] = [job_for("a", life_ms=50)]
    ledger.delay_s = 0.1
    settle_until(lambda: ledger.reports, ledger, rail_at(bank.url))
    assert (ledger.results(), bank.sends_seen()) == (["not_run"], 0)


def test_a_lost_report_is_repeated_and_the_send_is_not(ledger, bank):
    ledger.waiting[0] = [job_for("a")]
    ledger.lost_reports = 2
    settle_until(lambda: len(ledger.reports) == 3, ledger, rail_at(bank.url))
    assert (len(set(ledger.reports)), bank.sends_seen()) == (1, 1)


def test_an_adapter_that_raises_gives_no_answer_and_leaks_nothing(ledger, bank):
    async def broken_send(order, not_after_ms):
        raise RuntimeError(SECRET)

    rail = rail_at(bank.url)
    rail.send = broken_send
    ledger.waiting[0] = [job_for("a")]
    with capture_logs() as logs:
        settle_until(lambda: ledger.reports, ledger, rail)
    assert ledger.results() == ["no_answer"]
    assert any(line.get("intent_id") == "a" for line in logs)
    assert SECRET not in repr((logs, ledger.reports))


def test_stopping_waits_for_the_send_in_flight_and_reports_it(ledger, bank):
    bank.arm("timeout_after")
    ledger.waiting[0] = [job_for("a")]
    settle_until(bank.sends_seen, ledger, rail_at(bank.url, timeout_s=1))
    assert [evidence.answer.reason for _, evidence in ledger.reports] == ["timeout"]


def test_stopping_does_not_wait_for_a_ledger_that_is_gone(ledger, bank):
    ledger.waiting[0] = [job_for("a")]
    ledger.lost_reports = 1000
    with capture_logs() as logs:
        settle_until(lambda: ledger.reports, ledger, rail_at(bank.url))
    assert len(ledger.reports) < 10
    assert "report_abandoned" in [line["event"] for line in logs]


def test_a_ledger_that_answers_empty_at_once_is_not_hammered(ledger, bank):
    started = time.monotonic()
    settle_until(lambda: len(ledger.requests) >= 3 * ledger.shards, ledger, rail_at(bank.url))
    assert time.monotonic() - started > 0.4


def test_work_resumes_when_the_ledger_is_back(ledger, bank):
    async def story(logs):
        async with settling(ledger, rail_at(bank.url)):
            await until(lambda: any(line["event"] == "shard_unreachable" for line in logs))
            ledger.is_down = False
            await until(lambda: ledger.reports)

    ledger.waiting[0] = [job_for("a")]
    ledger.is_down = True
    with capture_logs() as logs:
        asyncio.run(story(logs))
    assert ledger.results() == ["succeeded"]


def test_a_rail_that_hangs_does_not_starve_another(ledger, bank, tmp_path):
    async def story():
        with running_bank(tmp_path / "slow", secret=SECRET) as slow:
            slow.arm("timeout_before", count=1000)
            async with settling(ledger, rail_at(bank.url), rail_at(slow.url, "slow", timeout_s=3)):
                await until(lambda: slow.sends_seen() == CALLS_AT_ONCE)
                ledger.waiting[0].append(job_for("quick"))
                await until(lambda: ledger.reports)
                assert (ledger.results(), slow.sends_seen()) == (["succeeded"], CALLS_AT_ONCE)

    ledger.waiting[0] = [
        job_for(f"slow-{number}", rail="slow") for number in range(2 * CALLS_AT_ONCE)
    ]
    asyncio.run(story())


def test_payments_wait_out_an_outage_while_only_a_probe_tests_the_rail(ledger, bank):
    async def story():
        async with settling(ledger, rail_at(bank.url), rail_at(bank.url, "cards")):
            await until(lambda: len(ledger.reports) == 5 and ledger.sends_offered("bank") == 0)
            assert ledger.sends_offered("cards") == CALLS_AT_ONCE
            bank.clear_faults()
            await until(lambda: ledger.sends_offered("bank") == 1)
            assert (bank.sends_seen(), len(ledger.reports)) == (5, 5)
            ledger.waiting[0] += [job_for("a"), job_for("b"), job_for("c")]
            await until(
                lambda: len(ledger.reports) == 8 and ledger.sends_offered("bank") == CALLS_AT_ONCE
            )

    bank.start_outage(3600)
    ledger.waiting[0] = [job_for(f"lost-{number}") for number in range(5)]
    asyncio.run(story())
    assert sorted(row.intent_id for row in bank.transfers()) == ["a", "b", "c"]


def test_a_provider_that_is_down_is_reported_with_its_cause_before_any_payment(ledger, bank):
    bank.start_outage(3600)
    with capture_logs() as logs:
        settle_until(
            lambda: ledger.requests and ledger.requests[-1].offers[0].is_failing,
            ledger,
            rail_at(bank.url),
        )
    assert ledger.requests[-1].offers[0].last_contact_ms is None
    [reason] = [line["reason"] for line in logs if line["event"] == "probe_failed"]
    assert "503" in reason


def test_stopping_does_not_wait_for_a_probe(ledger, bank):
    steps = []

    async def hanging_probe():
        steps.append("began")
        await asyncio.Event().wait()

    rail = rail_at(bank.url, timeout_s=30)
    rail.probe = hanging_probe
    with capture_logs() as logs:
        settle_until(lambda: steps, ledger, rail)
    assert [line["event"] for line in logs] == ["stopping"]  # No timeout was reached.


def test_a_permit_lapses_while_the_machine_sleeps(ledger, bank, monkeypatch):
    read_clock, ask, slept_ns = time.clock_gettime_ns, ledger.ask, [0]

    def clock_ns(which):
        return read_clock(which) + (slept_ns[0] if which == time.CLOCK_BOOTTIME else 0)

    async def ask_and_sleep(*arguments, **options):
        reply = await ask(*arguments, **options)
        slept_ns[0] += 3600 * 10**9 * len(reply.jobs)
        return reply

    monkeypatch.setattr(time, "clock_gettime_ns", clock_ns)
    ledger.ask, ledger.waiting = ask_and_sleep, {0: [job_for("a")], 1: []}
    settle_until(lambda: ledger.reports, ledger, rail_at(bank.url))

    assert ("the permit lapsed" in str(ledger.reports), bank.sends_seen()) == (True, 0)
