"""What each kind of evidence proves, on any rail."""

import pytest
from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.payments import Posting
from paylatch_schemas.settling import Answer, Evidence, Order
from tests.core.harness import (
    BARE,
    DAY,
    DEDUPLICATING,
    FENCING,
    MINUTE,
    PROVIDER,
    SECOND,
    SETTLER,
    Ledger,
    refusal,
)

HELD, FREE = ("40.00", "40.00"), ("0.00", "0.00")


@pytest.fixture(params=[FENCING, DEDUPLICATING, BARE], ids=["fencing", "deduplicating", "bare"])
def ledger(request):
    ledger = Ledger.ready(rail=request.param)
    ledger.propose("a", "40", reference="088")
    return ledger


def state(ledger):
    return ledger.status("a"), ledger.used(), ledger.case("a")


def test_a_success_settles_with_balanced_postings(ledger):
    job = ledger.work("send", "succeeded", provider_ref="ref-1")

    assert job.order == Order(
        job.order.key, "a", 40_00, "EUR", "acme-current", "nord-iban", "088", payee_name="Nord"
    )
    assert (state(ledger), ledger.payment("a").provider_ref) == (("settled", HELD, None), "ref-1")
    postings = ledger.entries[-1].events[-1].postings
    assert postings == (Posting("payee:nord", 40_00), Posting("funding:main", -40_00))
    assert ledger.shard.next_wake_ms() is None


@pytest.mark.parametrize(
    "flaw",
    [
        {"provider_ref": None},
        {"provider_ref": ""},
        {"amount_minor": None},
        {"amount_minor": 39_99},
        {"currency": "USD"},
    ],
)
def test_after_a_flawed_success_only_proof_of_payment_ends_the_doubt(ledger, flaw):
    job = ledger.work("send", "succeeded", **flaw)

    for result in ("not_found", "not_found", "cancelled", "failed"):
        ledger.work("inquire", result)
        assert (ledger.status("a"), ledger.used()) == ("unknown", HELD)
    ledger.callback(job, "succeeded")
    assert state(ledger) == ("settled", HELD, None)


def test_a_definite_failure_frees_the_budget_and_a_new_intent_gets_a_new_key(ledger):
    failed = ledger.work("send", "failed", reason="account closed")

    assert state(ledger) == ("failed: account closed", FREE, None)
    assert ledger.pay("b", reference="088").order.key != failed.order.key


@pytest.mark.parametrize("result", ["failed", "cancelled", "not_run"])
def test_an_answer_about_another_amount_proves_nothing(ledger, result):
    ledger.work("send", result, amount_minor=1)

    assert state(ledger) == ("unknown", HELD, None)


def test_a_pending_payment_is_asked_about_until_it_ends(ledger):
    ledger.work("send", "pending")
    ledger.work("inquire", "pending")
    seq = ledger.seq

    ledger.work("inquire", "pending")
    assert (ledger.status("a"), ledger.seq) == ("processing", seq)
    ledger.work("inquire", "succeeded")
    assert ledger.status("a") == "settled"


def test_a_send_that_did_not_run_is_made_again_and_its_late_report_is_harmless(ledger):
    first = ledger.work("send", "not_run")
    assert state(ledger) == ("authorized", HELD, None)
    second = ledger.next_job()

    ledger.report(first, "not_run")
    assert ledger.status("a") == "processing"
    ledger.report(second, "succeeded")
    ledger.report(first, "not_run")

    assert (second.order, second.permit) == (first.order, 2)
    assert state(ledger) == ("settled", HELD, None)


@pytest.mark.parametrize(
    ("result", "status"), [("succeeded", "settled"), ("failed", "failed: failed")]
)
def test_a_lost_answer_is_resolved_by_inquiry(ledger, result, status):
    ledger.work("send", "no_answer")
    assert state(ledger) == ("unknown", HELD, None)

    ledger.work("inquire", result)

    assert (ledger.status("a"), len(ledger.payment("a").attempts)) == (status, 1)


def test_an_inquiry_that_did_not_run_says_nothing_about_the_send(ledger):
    ledger.work("send", "no_answer")
    ledger.work("inquire", "not_run")

    assert ledger.status("a") == "unknown"


def test_a_silent_settler_means_unknown_and_time_alone_changes_nothing(ledger):
    job = ledger.next_job()
    ledger.advance(job.not_after_ms - ledger.now_ms)
    assert ledger.status("a") == "processing"

    ledger.advance(SECOND)
    assert ledger.status("a") == "unknown"
    ledger.advance(400 * DAY)
    assert (ledger.status("a"), ledger.next_job().action) == ("unknown", "inquire")


def test_a_callback_may_overtake_the_settlers_report(ledger):
    job = ledger.next_job()

    ledger.callback(job, "succeeded")
    ledger.report(job, "no_answer")

    assert state(ledger) == ("settled", HELD, None)


@pytest.mark.parametrize("answer", ["failed", "not_run"])
def test_proof_of_payment_after_the_end_settles_books_and_opens_a_case(ledger, answer):
    job = ledger.work("send", answer)
    ledger.do(c.CancelPayment("a"))
    assert ledger.used() == FREE

    ledger.callback(job, "succeeded")

    assert state(ledger) == ("settled", HELD, "late_payment")


def test_proof_of_payment_stops_a_send_that_was_waiting(ledger):
    ledger.callback(ledger.work("send", "not_run"), "succeeded")

    assert state(ledger) == ("settled", HELD, "late_payment")
    assert ledger.ask_for_work(within_ms=MINUTE) == []


def test_word_that_a_send_ran_after_all_stops_the_next(ledger):
    ledger.callback(ledger.work("send", "not_run"), "pending")

    assert state(ledger) == ("unknown", HELD, None)
    assert ledger.next_job().action == "inquire"


def test_word_that_a_withdrawn_payment_is_pending_reaches_a_person(ledger):
    job = ledger.work("send", "not_run")
    ledger.do(c.CancelPayment("a"))

    ledger.callback(job, "pending")

    assert ledger.case("a") == "conflicting_evidence"


def test_a_late_failure_is_recorded_but_never_undoes_a_success(ledger):
    ledger.callback(ledger.work("send", "succeeded"), "failed")

    assert state(ledger) == ("settled", HELD, "conflicting_evidence")
    assert ledger.payment("a").observations[-1].evidence.answer.result == "failed"


@pytest.mark.parametrize("first_answer", ["succeeded", "no_answer"])
def test_a_return_shows_both_movements_once(ledger, first_answer):
    job = ledger.work("send", first_answer)

    for result in ("returned", "returned", "succeeded"):
        ledger.callback(job, result)

    events = [event for entry in ledger.entries for event in entry.events]
    to_payee = [event.postings[0].amount_minor for event in events if hasattr(event, "postings")]
    assert (to_payee, state(ledger)) == ([40_00, -40_00], ("returned", HELD, "returned"))


@pytest.mark.parametrize(("source", "permit"), [("send", 2), ("send", None), ("inquire", 2)])
def test_a_report_must_name_a_permit_that_was_given(ledger, source, permit):
    job = ledger.work("send", "not_run")

    # Kept, it would be taken for the answer to the next permit.
    evidence = Evidence(source, "bank", job.order.key, Answer("not_run"), permit)

    assert refusal(ledger.send(c.ReportEvidence(evidence), SETTLER)) == "unknown_permit"


def test_proof_of_payment_counts_whatever_permit_it_names(ledger):
    ledger.report(replace(ledger.next_job(), permit=7), "succeeded")

    assert ledger.status("a") == "settled"


def test_evidence_about_no_key_of_this_rail_is_refused(ledger):
    key = ledger.next_job().order.key

    for rail, other in [("card", key), ("bank", key[:10] + "A" * 22), ("bank", "")]:
        evidence = Evidence("callback", rail, other, Answer("failed"))
        assert refusal(ledger.send(c.ReportEvidence(evidence), PROVIDER)) == "not_found"
