import json
import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from paylatch.cli.catalogue import build_app
from paylatch_schemas.entry import unseal
from paylatch_schemas.mandates import Schedule
from paylatch_schemas.times import parse_time
from paylatch_services.proving.simulator.model.calendar import first_due_ms
from paylatch_services.proving.simulator.run import simulate
from paylatch_services.sandbox.faults import Fault
from paylatch_streams.core.policy.rules import duplicates

pytestmark = pytest.mark.slow


def run_command(*arguments):
    return CliRunner().invoke(build_app("simulate"), ["simulate", *arguments])


@pytest.fixture(scope="module")
def report():
    return simulate(6000, seed=2041)


@pytest.fixture(scope="module")
def digest_of_seed_7():
    return simulate(1, seed=7).digest


def test_every_promise_holds(report):
    failure = report.failure
    assert failure is None, f"{failure.cause}\nTo see it again: {failure.rerun}"
    assert report.payments >= 6000


def test_the_faults_strike_and_the_work_gets_done(report):
    figures = report.figures()
    bank = {f"bank.{fault}" for fault in Fault if fault is not Fault.FORGET_KEY}
    ledger = {f"ledger.crash_before_{step}" for step in ("commit", "saving", "replying")}
    others = {"network.dropped", "network.repeated", "settler.crash", "settler.stall"}

    assert bank | ledger | others <= figures["fault"].keys()
    assert figures["send"].keys() == {"first", "none_ran", "fenced", "key_honoured"}
    assert figures["sent_to"].keys() == {"keeps", "cancels", "neither", "chain"}
    assert figures["finding"].keys() == {"paid", "not_paid"}
    assert {"daily_limit", "duplicate_reference", "refund"} <= figures["stopped"].keys()
    assert "key_expired_in_outage" in figures["person_needed"]
    assert {"refunds", "reversals"} <= figures["work"].keys()
    # Intents that race for a run are counted in the next test, since all but one must lose.
    settled = figures["outcome"]["settled"] - figures["run"]["paid"] - figures["settled_in"]["USDC"]
    work = figures["work"]
    assert settled > (report.payments - work["run_payments"] - work["purchases"]) / 2


def test_purchases_are_put_through_everything_and_each_final_transfer_is_settled(report):
    figures = report.figures()
    sellers = {"price_changes", "recipient_changes", "repeats_nonce", "response_lost"}
    sellers |= {"spends_late", "never_spends", "spends_again", "asks_again"}
    steps = {"proposing", "reading", "carrying", "reporting", "answering"}
    faults = {f"seller.{each}" for each in sellers} | {f"gateway.crash_before_{s}" for s in steps}
    faults |= {"chain.reorganization", "chain.dead_node", "wallet.cancellation"}
    endings = {"signature_expired", "signature_cancelled", "insufficient_funds", "offer_changed"}
    endings |= {"origin_not_allowed", "daily_limit", "agent_paused", "expired"}

    assert faults <= figures["fault"].keys()
    assert endings <= figures["purchase_ended"].keys()
    assert figures["purchase_permit"].keys() == {"first", "none_ran"}
    assert "possible_duplicate" in figures["purchase_asked"]
    assert figures["settled_in"].keys() == {"EUR", "USD", "USDC"}
    assert figures["purchase_ended"]["settled"] == figures["chain"]["final_transfers"]
    assert figures["chain"]["final_transfers"] > figures["work"]["purchases"] / 5


def test_mandates_are_put_through_everything_and_runs_get_paid(report):
    figures = report.figures()
    changes = {"registered", "amended", "suspended", "resumed", "revoked", "expired"}
    obstacles = {"run_taken", "run_paid", "run_skipped", "per_run", "total", "payee", "revoked"}

    assert figures["mandate"].keys() == changes
    assert figures["opened_by"].keys() == {"schedule", "once", "condition"}
    assert figures["run"].keys() == {"paid", "missed", "skipped", "expired", "cancelled"}
    assert obstacles <= figures["barred_by_mandate"].keys()
    assert "ledger.outage" in figures["fault"]
    assert figures["run"]["paid"] > figures["work"]["runs"] / 4


def test_payments_wait_for_every_reason_through_every_upset_and_then_go(report):
    figures = report.figures()
    upsets = {"change_of_hours", "change_of_policy", "pause", "crash"}
    captures = {"in_full", "lower", "after_approval", "at_anothers_price"}
    holds = {f"captured_{how}" for how in captures} | {"expired", "expired_after_a_week"}

    assert figures["sent_after"].keys() == {"due_date", "hours", "capture", "midnight"}
    assert figures["waited_through"].keys() == upsets
    assert figures["hold"].keys() == holds
    assert {"already_captured", "awaiting_approval"} <= figures["refused"].keys()
    assert {"daily_limit", "delegation"} <= figures["denied_for_a_later_day"].keys()
    assert {"daily_limit", "withdrawn", "key_revoked"} <= figures["cancelled_after_a_wait"].keys()
    assert figures["sent_after"]["due_date"] > figures["work"]["payments_with_a_due_date"] / 4
    assert figures["sent_after"]["capture"] > figures["work"]["holds"] / 4


def test_delegations_meet_every_limit_and_every_end_and_pay_at_every_level(report):
    figures = report.figures()
    limits = {"total", "list", "per_payment"}
    limits |= {f"{limit}_above" for limit in limits} | {"currency", "due_too_late", "expired"}
    endings = {"expired", "revoked", "revoked_above", "key_rotated", "key_revoked"}

    assert limits <= figures["denied_by_delegation"].keys()
    assert endings <= figures["cancelled_by_delegation"].keys()
    assert figures["settled_by_delegate"].keys() == {"level_1", "level_2", "level_3"}
    assert {"too_deep", "invalid_token", "forbidden"} <= figures["refused"].keys()
    assert "delegation" in figures["purchase_ended"]


def test_requests_for_payees_are_approved_and_rejected(report):
    assert report.figures()["payee_request"].keys() == {"made", "approved", "rejected"}


def test_customers_meet_every_stop_and_word_comes_after_a_closing(report):
    figures = report.figures()
    endings = {"closing", "agents_retirement", "payees_retirement", "removal"}
    late = {"operator.late_unsuspension", "operator.late_reopening", "owner.late_allowing"}

    assert figures["account"].keys() == {"suspended", "unsuspended", "closed", "reopened"}
    assert figures["one_payee"].keys() == {"allowed", "removed"}
    assert endings <= figures["cancelled_after"].keys()
    assert {"suspension", "payees_retirement", "removal"} <= figures["denied_after"].keys()
    assert figures["after_closing"].keys() == {"returned", "finding"}
    assert {"money_in_doubt", "account_closed", "retired"} <= figures["refused"].keys()
    assert late <= figures["fault"].keys()
    assert sum(figures["denied_after"].values()) < report.payments / 20


@pytest.mark.parametrize(
    ("cron", "after", "due"),
    [
        ("30 2 * * *", "2026-03-28T12:00:00Z", "2026-03-29T01:00:00Z"),
        ("30 2 * * *", "2026-10-24T12:00:00Z", "2026-10-25T00:30:00Z"),
        ("30 2 * * *", "2026-10-25T00:30:00Z", "2026-10-26T01:30:00Z"),
        ("0 */2 * * *", "2026-10-25T00:00:00Z", "2026-10-25T01:00:00Z"),
        ("59 23 L * *", "2026-02-01T00:00:00Z", "2026-02-28T22:59:00Z"),
        ("0 7 31 * *", "2026-02-01T00:00:00Z", "2026-03-31T05:00:00Z"),
    ],
)
def test_the_judges_calendar_follows_the_manual(cron, after, due):
    schedule, end_ms = Schedule(cron, "Europe/Amsterdam"), parse_time("2027-01-01T00:00:00Z")
    assert first_due_ms(schedule, parse_time(after), end_ms) == parse_time(due)


def test_a_seed_gives_the_same_journal_in_any_process(digest_of_seed_7):
    def digest_with(hash_seed):
        command = [sys.executable, "-m", "paylatch", "simulate", "--payments=1", "--seed=7"]
        environment = os.environ | {"PYTHONHASHSEED": hash_seed}
        done = subprocess.run([*command, "--json"], env=environment, capture_output=True)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)["digest"]

    assert digest_with("1") == digest_with("2") == digest_of_seed_7


def test_another_seed_gives_another_journal_and_a_readable_report(digest_of_seed_7):
    result = run_command("--payments=1", "--seed=8")

    assert result.exit_code == 0
    assert "Every promise held." in result.stdout
    assert digest_of_seed_7 not in result.stdout


def test_a_failure_says_how_to_see_it_again(monkeypatch, tmp_path):
    monkeypatch.setattr(duplicates.DuplicateReference, "judge", lambda *_: None)
    journal = tmp_path / "journal.jsonl"

    first = run_command("--seed=3", "--json", f"--journal={journal}")
    failure = json.loads(first.stdout)["failure"]
    again = run_command(*failure["rerun"].split()[2:])

    assert (first.exit_code, again.exit_code) == (1, 1)
    assert (failure["seed"], failure["promise"]) == (3, "never twice")
    assert f"Seed 3 failed at {failure['at']}: {failure['cause']}" in again.stderr
    assert unseal(journal.read_bytes().splitlines()[-1]).at == failure["at"]


def test_an_error_in_the_core_is_reported_with_its_seed(monkeypatch):
    monkeypatch.setattr(duplicates.DuplicateReference, "judge", lambda *_: 1 / 0)

    result = run_command("--seed=5")

    assert result.exit_code == 1
    assert "ZeroDivisionError" in result.stderr
    assert "paylatch simulate --seed 5 --payments 1" in result.stderr


def test_a_run_of_no_payments_is_refused():
    assert run_command("--payments=0").exit_code == 2
