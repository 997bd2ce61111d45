"""Paying in a run: one payment, within the mandate, at the decision and again at the send."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.payments import Funding
from tests.core.harness import BARE, DAY, FUNDING, HOUR, MINUTE, OPERATOR, Ledger, refusal
from tests.core.mandates import coffee, cron, mandate, statuses, with_first_run

SKIP, CONFIRM = c.SkipRun("run-1"), c.ConfirmRun("run-1")
DENIED = "denied: mandate"


def with_three_sources(**fields):
    ledger = Ledger.ready()
    more = (Funding(name, "bank", f"acme-{name}") for name in ("card", "savings"))
    ledger.do(c.SetFunding((*FUNDING, *more)), OPERATOR)
    return with_first_run(ledger, **fields)


@pytest.mark.parametrize(
    "stage", ["awaiting_approval", "authorized", "processing", "unknown", "settled", "returned"]
)
def test_a_run_takes_one_payment_whatever_ids_are_tried(stage):
    ledger = with_first_run(expected_amount="4")
    ledger.propose("first", "5" if stage == "awaiting_approval" else "4", run="run-1")
    if stage not in ("awaiting_approval", "authorized"):
        job = ledger.next_job()
        if stage != "processing":
            ledger.report(job, "no_answer" if stage == "unknown" else "succeeded")
        if stage == "returned":
            ledger.callback(job, "returned")
    ledger.rebuild()

    assert ledger.payment("first").status == stage
    assert [ledger.decide(amount, run="run-1") for amount in ("4", "1")] == [DENIED] * 2
    assert coffee(ledger).spent_minor == ledger.payment("first").terms.amount_minor


def test_a_denied_withdrawn_or_failed_payment_frees_the_run_and_the_total():
    ledger = with_first_run(total="6")
    assert ledger.decide("6.01", run="run-1") == DENIED
    ledger.propose("withdrawn", "6", run="run-1")
    ledger.do(c.CancelPayment("withdrawn"))
    ledger.propose("failed", "6", run="run-1")
    ledger.work("send", "failed")

    ledger.pay("paid", "6", run="run-1")

    assert (statuses(ledger), coffee(ledger).spent_minor) == (["paid"], 600)


def test_a_failure_that_turns_out_paid_stops_its_replacement():
    ledger = with_first_run()
    ledger.propose("first", "4", run="run-1")
    job = ledger.work("send", "failed")
    ledger.propose("second", "4", run="run-1")

    ledger.callback(job, "succeeded")

    assert (ledger.sent(), ledger.status("second")) == ([], "cancelled: mandate")
    assert coffee(ledger).spent_minor == 400


def test_a_run_serves_only_its_agent_and_payees_and_only_in_its_window():
    ledger = with_first_run(Ledger.ready(payees=("nord", "sud")))
    ledger.save_payee("sud")
    ledger.add_agent("other")

    assert ledger.decide("4", run="run-2") == DENIED
    assert ledger.decide("4", run="run-1", agent="other") == DENIED
    assert ledger.decide("4", run="run-1", payee="sud") == DENIED
    ledger.now_ms += HOUR  # The timer has yet to close it.
    assert ledger.decide("4", run="run-1") == DENIED


@pytest.mark.parametrize(
    ("policy", "status"),
    [
        ({"per_payment": "3"}, "denied: per_payment_limit"),
        ({"daily": "3"}, "denied: daily_limit"),
        ({"payees": ("sud",)}, "denied: payee_not_allowed"),
        ({"approval_above": "3"}, "awaiting_approval: approval_threshold"),
    ],
)
def test_a_mandate_never_widens_the_policy(policy, status):
    assert with_first_run(Ledger.ready(**policy)).decide("4", run="run-1") == status


def test_require_run_holds_at_the_decision_and_at_the_send():
    ledger = with_first_run()
    ledger.propose("earlier", "9")
    ledger.set_policy(require_run=True)

    assert ledger.status("earlier") == "cancelled: mandate"
    assert [ledger.decide("4"), ledger.decide("4", run="run-1")] == [DENIED, "authorized"]


def test_a_run_that_needs_confirming_is_unusable_until_then():
    ledger = with_first_run(confirm=True)
    assert ledger.decide("4", run="run-1") == DENIED

    assert [ledger.do(CONFIRM).appended, ledger.do(CONFIRM).appended] == [True, False]

    assert ledger.decide("4", run="run-1") == "authorized"
    ledger.advance(DAY + HOUR)
    assert refusal(ledger.send(c.ConfirmRun("run-2"))) == "run_closed"


def test_a_skip_is_final_for_its_run_alone_and_too_late_after_the_send():
    ledger = with_first_run()
    ledger.do(SKIP)
    assert refusal(ledger.send(CONFIRM)) == "run_closed"
    assert ledger.decide("4", run="run-1") == DENIED

    ledger.advance(DAY)
    ledger.propose("a", "4", run="run-2")
    ledger.next_job()

    assert refusal(ledger.send(c.SkipRun("run-2"))) == "too_late"


@pytest.mark.parametrize("paused", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        c.RevokeMandate("coffee"),
        c.SuspendMandate("coffee"),
        SKIP,
        mandate(per_run="3.99"),
        mandate(total="3.99"),
        mandate(payees=["sud"]),
        mandate(valid_from="2027-01-01T00:00:00Z"),
        "the run ends",
    ],
)
def test_the_gate_stops_an_approved_payment(change, paused):
    ledger = with_first_run(Ledger.ready(approval_above="1"))
    ledger.propose("a", "4", run="run-1")
    ledger.sign("a")
    assert ledger.status("a") == "authorized"

    if paused:
        ledger.pause()
    ledger.advance(HOUR) if change == "the run ends" else ledger.do(change)
    ledger.resume()

    assert (ledger.sent(), ledger.status("a")) == ([], "cancelled: mandate")
    assert (coffee(ledger).spent_minor, ledger.used()) == (0, ("0.00", "0.00"))


def test_the_send_itself_checks_the_mandate_before_any_review_has_run():
    ledger = with_first_run()
    ledger.propose("a", "4", run="run-1")
    ledger.shard.fire_timers = lambda now_ms: None
    ledger.shard.next_wake_ms = lambda: None
    ledger.do(c.RevokeMandate("coffee"))

    assert (ledger.sent(), ledger.status("a")) == ([], "cancelled: mandate")


def test_a_lapsed_quote_is_not_sent_though_the_run_is_open():
    ledger = with_first_run()
    ledger.propose("a", "4", run="run-1", expires_at_ms=ledger.now_ms + MINUTE)
    ledger.advance(MINUTE)

    assert (ledger.status("a"), statuses(ledger)) == ("cancelled: expired", ["open"])


def test_a_payment_already_sent_is_still_counted_after_a_revocation():
    ledger = with_first_run()
    ledger.propose("a", "4", run="run-1")
    job = ledger.next_job()
    ledger.do(c.RevokeMandate("coffee"))
    ledger.report(job, "succeeded")

    assert (statuses(ledger), coffee(ledger).spent_minor) == (["paid"], 400)


@pytest.mark.parametrize(
    ("percent", "within", "beyond"),
    [(10, "4.40", "4.41"), (10, "3.60", "3.59"), (None, "4", "4.01"), (0.25, "4.01", "4.02")],
)
def test_a_price_beyond_the_tolerance_goes_to_a_person(percent, within, beyond):
    terms = {"expected_amount": "4", "tolerance_percent": percent}
    assert with_first_run(**terms).decide(within, run="run-1") == "authorized"

    ledger = with_first_run(**terms)
    ledger.propose("a", beyond, run="run-1")
    assert (ledger.status("a"), ledger.sent()) == ("awaiting_approval: price_changed", [])
    ledger.sign("a")
    assert ledger.sent() == ["a"]


@pytest.mark.parametrize("doubt_comes", ["before the decision", "before the send"])
def test_an_earlier_run_in_doubt_sends_the_next_to_a_person(doubt_comes):
    ledger = with_first_run(Ledger.ready(rail=BARE), **cron("* 10 * * *"))
    ledger.advance(MINUTE)
    ledger.propose("first", "4", run="run-1")
    job = ledger.next_job()

    if doubt_comes == "before the send":
        ledger.propose("second", "5", run="run-2")
    ledger.report(job, "no_answer")
    ledger.propose("second", "5", run="run-2")

    assert (ledger.sent(), ledger.status("second")) == ([], "awaiting_approval: possible_duplicate")


def test_each_proved_failure_moves_to_the_next_source_and_a_new_run_starts_over():
    ledger = with_three_sources(funding=["savings", "card"])
    sources = []
    for number, run in enumerate(["run-1", "run-1", "run-1", "run-2"]):
        ledger.advance(DAY if run == "run-2" else 0)
        ledger.propose(f"try-{number}", "4", run=run, reference=run)
        sources.append(ledger.work("send", "failed").order.source)

    assert sources == ["acme-savings", "acme-card", "acme-savings", "acme-savings"]


def test_without_proof_there_is_no_fallback():
    ledger = with_three_sources()
    ledger.propose("first", "4", run="run-1")
    ledger.work("send", "no_answer")

    assert ledger.decide("4", run="run-1") == DENIED


def test_a_source_outside_the_mandate_is_never_used():
    ledger = with_three_sources(funding=["card"])
    ledger.propose("a", "4", run="run-1")
    ledger.do(c.SetFunding(FUNDING), OPERATOR)

    assert ledger.status("a") == "cancelled: no_route"
    assert ledger.decide("4", run="run-1") == "denied: no_route"
