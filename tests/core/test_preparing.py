"""On a rail that prepares, the provider names an order before any request can move money."""

import msgspec
import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.settling import Answer, Evidence
from tests.core.harness import FENCING, MINUTE, PROVIDER, SECOND, Ledger, refusal

PREPARING = msgspec.structs.replace(FENCING, prepares=True, key_retention_ms=0, refunds=None)


@pytest.fixture
def ledger():
    ledger = Ledger.ready(rail=PREPARING, daily="500")
    ledger.propose("a")
    return ledger


def prepared(ledger, prepared_id="pi_1"):
    return ledger.work("prepare", "prepared", provider_ref=prepared_id)


def fenced(ledger):
    """The first send, which is lost and then fenced."""
    prepared(ledger)
    first = ledger.work("send", "no_answer")
    ledger.work("inquire", "not_found")
    ledger.work("fence", "cancelled")
    return first


def test_a_payment_is_prepared_without_a_permit_and_then_sent_under_its_id(ledger):
    preparation = prepared(ledger)
    assert (ledger.status("a"), ledger.payment("a").attempts) == ("authorized", ())

    send = ledger.work("send", "succeeded")

    assert send.order == msgspec.structs.replace(preparation.order, prepared_id="pi_1")
    assert (send.permit, ledger.status("a")) == (1, "settled")


def test_the_first_id_is_final(ledger):
    slow = ledger.next_job()
    prepared(ledger, "pi_1")

    assert not ledger.report(slow, "prepared", provider_ref="pi_2").appended
    assert not ledger.report(slow, "failed").appended
    assert ledger.next_job().order.prepared_id == "pi_1"


def test_a_pause_between_prepare_and_send_stops_the_send(ledger):
    prepared(ledger)
    ledger.pause()
    assert ledger.ask_for_work(within_ms=MINUTE) == []

    ledger.resume()

    job = ledger.next_job()
    assert (job.action, job.order.prepared_id) == ("send", "pi_1")


def test_an_id_that_arrives_during_a_pause_is_kept(ledger):
    job = ledger.next_job()
    ledger.pause()
    ledger.report(job, "prepared", provider_ref="pi_1")
    assert ledger.ask_for_work(within_ms=MINUTE) == []

    ledger.resume()

    assert ledger.work("send", "succeeded").order.prepared_id == "pi_1"


@pytest.mark.parametrize(
    ("change", "status"),
    [
        (lambda ledger: ledger.set_policy(per_payment="10"), "cancelled: per_payment_limit"),
        (lambda ledger: ledger.save_payee("nord", "elsewhere"), "cancelled: no_route"),
    ],
)
def test_the_gate_runs_again_between_prepare_and_send(ledger, change, status):
    prepared(ledger)

    change(ledger)

    assert ledger.ask_for_work(within_ms=MINUTE) == []
    assert (ledger.status("a"), ledger.used()) == (status, ("0.00", "0.00"))


def test_an_approved_order_is_not_sent_to_the_destination_it_was_prepared_with_once_that_changes():
    ledger = Ledger.ready(rail=PREPARING, approval_above="10")
    ledger.propose("a")
    assert ledger.ask_for_work() == []
    ledger.sign("a")
    prepared(ledger)

    ledger.save_payee("nord", "elsewhere")

    assert (ledger.sent(), ledger.status("a")) == ([], "cancelled: no_route")


def test_a_lost_answer_is_asked_for_again_and_leaves_no_doubt(ledger):
    lost = ledger.next_job()
    assert ledger.ask_for_work(within_ms=10 * SECOND) == []

    assert prepared(ledger).order == lost.order
    assert (ledger.status("a"), ledger.payment("a").was_unknown) == ("authorized", False)


def test_a_rail_that_cannot_prepare_is_asked_ever_less_often_and_a_person_is_told(ledger):
    began_ms, seq, calls = ledger.now_ms, ledger.seq, 0

    while ledger.now_ms < began_ms + 16 * MINUTE:
        ledger.work("prepare", "no_answer")
        calls += 1

    assert calls < 40
    assert (ledger.status("a"), ledger.case("a")) == ("authorized", "unresolved")
    assert ledger.seq == seq + 2  # The request to prepare, and the case.


@pytest.mark.parametrize(
    "answer", [{}, {"provider_ref": "pi_1", "amount_minor": 1}, {"provider_ref": ""}]
)
def test_an_answer_without_an_id_or_about_another_amount_prepares_nothing(ledger, answer):
    ledger.work("prepare", "prepared", **answer)

    assert ledger.next_job().action == "prepare"


def test_a_refusal_to_prepare_fails_the_payment_and_frees_the_budget(ledger):
    ledger.work("prepare", "failed", reason="too small")

    assert (ledger.status("a"), ledger.used()) == ("failed: too small", ("0.00", "0.00"))
    assert ledger.ask_for_work(within_ms=MINUTE) == []


def test_an_id_for_a_payment_that_has_ended_is_not_journaled(ledger):
    job = ledger.next_job()
    ledger.set_policy(per_payment="10")

    assert not ledger.report(job, "prepared", provider_ref="pi_1").appended


def test_only_a_settler_may_name_an_order(ledger):
    key = ledger.next_job().order.key
    evidence = Evidence("prepare", "bank", key, Answer("prepared", "pi_1"), 0)

    assert refusal(ledger.send(c.ReportEvidence(evidence), PROVIDER, account=None)) == "forbidden"


@pytest.mark.parametrize("come_back", [Ledger.restart, Ledger.rebuild])
def test_a_restart_loses_neither_the_request_nor_the_id(ledger, come_back):
    before = ledger.next_job()
    come_back(ledger)
    assert prepared(ledger).order == before.order
    come_back(ledger)

    assert ledger.work("send", "succeeded").order.prepared_id == "pi_1"


def test_a_send_that_did_not_run_is_repeated_under_the_same_id(ledger):
    prepared(ledger)
    first = ledger.work("send", "not_run")

    assert ledger.work("send", "succeeded").order == first.order


def test_after_a_fence_a_new_order_is_prepared_and_the_old_id_is_not_taken(ledger):
    first = fenced(ledger)
    job = ledger.next_job()
    assert (job.action, job.order.prepared_id) == ("prepare", None)
    stale = msgspec.structs.replace(job, order=first.order)

    assert not ledger.report(stale, "prepared", provider_ref="pi_1").appended
    ledger.report(job, "prepared", provider_ref="pi_2")

    second = ledger.work("send", "succeeded")
    assert second.order.prepared_id == "pi_2"
    assert second.order.key != first.order.key


def test_doubt_about_a_fenced_key_is_not_put_to_the_rail_under_the_next_one(ledger):
    first = fenced(ledger)
    prepared(ledger, "pi_2")

    ledger.callback(first, "succeeded", amount_minor=1)

    assert (ledger.status("a"), ledger.case("a")) == ("unknown", "conflicting_evidence")
    assert ledger.ask_for_work(within_ms=MINUTE) == []


def test_an_order_that_somebody_confirms_at_the_provider_is_booked_and_not_sent(ledger):
    ledger.callback(prepared(ledger), "succeeded")

    assert (ledger.status("a"), ledger.case("a")) == ("settled", "late_payment")
    assert (ledger.sent(), ledger.used()) == ([], ("40.00", "40.00"))


@pytest.mark.parametrize(
    ("finding", "status"),
    [(("paid", "pi_1"), "settled"), (("not_paid",), "failed: found_not_paid")],
)
def test_a_person_can_end_an_unproved_claim_about_an_order_never_sent(ledger, finding, status):
    ledger.callback(prepared(ledger), "succeeded", amount_minor=1)
    assert ledger.ask_for_work(within_ms=20 * MINUTE) == []
    assert (ledger.status("a"), ledger.case("a")) == ("unknown", "conflicting_evidence")

    assert refusal(ledger.close_case(ledger.finding("a", *finding))) is None

    assert ledger.status("a") == status
