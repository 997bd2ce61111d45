"""Notices of what takes the ledger's clock a long time, and the limits of a receiver's queue."""

import json
import time
from unittest.mock import Mock

from paylatch_schemas import commands as c
from paylatch_schemas.books import StatementLine
from paylatch_schemas.identifiers import provider_key
from paylatch_schemas.mandates import MandateTerms, Once
from paylatch_schemas.policy import Hours
from paylatch_schemas.webhooks import WebhookTerms
from paylatch_services.notify.notice import Notice
from paylatch_services.notify.notices import notices_of
from paylatch_services.notify.outbox import Backlog, Outbox
from paylatch_services.notify.receiver import MAX_WAITING, RETRY_FOR_MS, Receiver, pause_after
from paylatch_services.operations.deliveries import Address
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.tables import MemoryRows
from tests.core.harness import ACCOUNT, DAY, HOUR, LEDGER_ID, MINUTE, Device, Ledger, bearer, digest
from tests.publisher import stories


def subscribed(*subjects, **policy):
    ledger = Ledger.ready(**policy)
    ledger.do(c.SetWebhook("hook", WebhookTerms(subjects, "nonce")))
    return ledger


def told(ledger):
    replica, bodies = Replica(ledger.account.ledger_id, MemoryRows(), decides=False), []
    for entry in ledger.entries:
        replica.apply(entry)
        bodies += [json.loads(n.body) for _, n in notices_of(entry, replica.account(entry.account))]
    return bodies


def test_a_case_is_told_when_it_opens_and_when_it_is_overdue():
    ledger = subscribed("cases")
    ledger.propose("a")
    ledger.work("send", "no_answer")
    ledger.advance(2 * DAY)
    assert [notice["type"] for notice in told(ledger)] == ["case.opened", "case.overdue"]


def test_a_providers_prose_is_not_passed_on():
    ledger = subscribed("outcomes")
    ledger.propose("a")
    ledger.work("send", "failed", reason="Maria Jansen closed her account")
    assert [(n["type"], n["data"]["reason"]) for n in told(ledger)] == [("payment.failed", "other")]


def test_a_run_whose_window_passed_in_an_outage_is_told_as_missed():
    ledger = subscribed("runs")
    trigger = Once(ledger.now_ms + MINUTE)
    terms = MandateTerms("ops", ("nord",), "EUR", 600, ledger.now_ms + 9 * DAY, trigger)
    ledger.do(c.SetMandate("coffee", terms))
    ledger.now_ms += DAY
    ledger.restart()
    ledger.advance(1)
    assert [notice["type"] for notice in told(ledger)] == ["run.missed"]


def test_what_is_too_old_or_does_not_fit_is_counted():
    receiver = Receiver(Address("acme", "hook"), Backlog(), Mock(Outbox), post=None)
    now_ms = int(time.time() * 1000)
    receiver.add(Notice("old", now_ms - RETRY_FOR_MS - 1000, '{"seq":0}'))
    for seq in range(1, MAX_WAITING + 2):
        receiver.add(Notice(f"evt_{seq}", now_ms, f'{{"seq":{seq}}}'))

    report = receiver.report()
    assert (report.waiting, report.abandoned) == (MAX_WAITING, 2)
    assert report.last_abandoned_seq == MAX_WAITING + 1


def test_pauses_double_up_to_an_hour():
    for failures, longest_s in {1: 1, 2: 2, 5: 16, 13: 3600, 5000: 3600}.items():
        assert 0.8 * longest_s <= pause_after(failures) <= longest_s


def test_an_approval_is_told_with_its_briefing():
    ledger = subscribed("approvals")
    ledger.pay("first", reference="INV-0088")
    ledger.propose("again", reference="Invoice 88")
    ledger.save_payee("nord", "new-iban")

    first, second = (notice["data"]["briefing"] for notice in told(ledger))

    assert first["earlier_payments"] == [
        {
            "intent_id": "first",
            "agent": "ops",
            "payee": "nord",
            "reference": "INV-0088",
            "amount": "40.00",
            "currency": "EUR",
            "created_at": "2026-03-10T09:00:00Z",
            "status": "settled",
            "reason": None,
            "in_doubt": False,
            "delivered": None,
        }
    ]
    assert (first["destination_change"], first["voided_round"]) == (None, None)
    change = second["destination_change"]
    assert (change["old"], change["new"], change["changed_by"]) == (
        "nord-iban",
        "new-iban",
        "owner:owner",
    )
    assert second["voided_round"]["causes"] == ["destination_changed"]


def test_changes_of_payee_and_policy_and_pauses_are_told():
    ledger = subscribed("payees", "policies", "pauses")
    ledger.save_payee("nord", "new-iban")
    ledger.sign_payee("nord")
    ledger.set_policy(per_payment="9000")
    ledger.pause()
    ledger.resume()
    ledger.do(c.PauseAccount())
    ledger.do(c.ResumeAccount())

    notices = {notice["type"]: notice["data"] for notice in told(ledger)}

    assert list(notices) == [
        "payee.changed",
        "payee.change_signed",
        "policy.changed",
        "agent.paused",
        "agent.resumed",
        "account.paused",
        "account.resumed",
    ]
    assert notices["payee.changed"]["unsigned_changes"][0]["old"] == "nord-iban"
    assert notices["payee.change_signed"]["unsigned_changes"] == []
    assert notices["policy.changed"] == {"agent": "ops", "version": 2, "actor": "owner:owner"}


def test_allowing_or_removing_one_payee_is_told_as_a_change_of_policy():
    ledger = subscribed("policies")
    ledger.do(c.AllowPayee("ops", "sued"))
    ledger.do(c.DisallowPayee("ops", "nord"))

    assert summary(ledger, "version") == [("policy.changed", 2), ("policy.changed", 3)]


def test_a_webhook_for_one_agent_hears_only_what_that_agent_may_know():
    ledger, subjects = Ledger.ready(), ("approvals", "payees", "policies", "pauses")
    ledger.do(c.SetWebhook("hook", WebhookTerms(subjects, "nonce", "ops")))
    ledger.add_agent("other")
    ledger.pause("other")
    ledger.save_payee("nord", "new-iban")
    ledger.propose("a")
    ledger.do(c.PauseAccount())

    assert [notice["type"] for notice in told(ledger)] == ["approval.needed", "account.paused"]
    assert "iban" not in json.dumps(told(ledger))


def summary(ledger, *names):
    return [(each["type"], *(each["data"].get(name) for name in names)) for each in told(ledger)]


def test_a_hold_is_told_when_it_can_be_captured_when_it_is_and_when_it_is_paid():
    ledger = subscribed("approvals", "waits", "outcomes", approval_above="100")
    stories.propose(ledger, "ride", "120", metadata=stories.LABELS, is_hold=True)
    ledger.sign("ride")
    stories.capture(ledger, "ride", 87_50)
    ledger.work("send", "succeeded")

    assert summary(ledger, "amount", "hold_amount", "waits_for", "waits_until") == [
        ("approval.needed", "120.00", "120.00", None, None),
        ("payment.waiting", "120.00", "120.00", "capture", "2026-03-17T09:00:00Z"),
        ("payment.captured", "87.50", "120.00", None, None),
        ("payment.settled", "87.50", "120.00", None, None),
    ]
    terms = [each[1:] for each in summary(ledger, "reference", "metadata", "capture")]
    assert terms == [("ride", dict(stories.LABELS), "manual")] * 4


def test_only_a_payment_that_waits_is_told_as_waiting():
    ledger = subscribed("waits", hours=Hours(8 * 60, 17 * 60), approval_above="100")
    ledger.pay("now")
    stories.propose(ledger, "due", "30", execute_at_ms=ledger.now_ms + 3 * DAY)
    ledger.propose("late", "120")
    ledger.advance(9 * HOUR)
    ledger.sign("late")

    assert summary(ledger, "intent_id", "execute_at", "waits_for", "waits_until") == [
        ("payment.waiting", "due", "2026-03-13T09:00:00Z", "due_date", "2026-03-13T09:00:00Z"),
        ("payment.waiting", "late", None, "hours", "2026-03-11T08:00:00Z"),
    ]


def test_a_case_without_a_payment_has_the_fields_of_any_other():
    ledger, key = subscribed("cases"), provider_key(LEDGER_ID, ACCOUNT, "never-proposed", 0)
    ledger.do(c.ReconcileLine(StatementLine("debit", 300, "EUR", "2026-03-10", key), "main"))
    ledger.propose("a")
    ledger.work("send", "no_answer")
    ledger.advance(HOUR)

    unmatched, other = (notice["data"] for notice in told(ledger))
    assert (unmatched.keys(), unmatched["metadata"]) == (other.keys(), {})


def test_a_request_for_a_payee_is_told_as_unverified_and_approved_only_by_its_last_signature():
    ledger, ben = subscribed("payee_requests"), Device("ben")
    ledger.enrol(ben, Device("anna"))
    ledger.set_policy(may_request_payees=True, approvals_required=2)
    stories.ask_for_payee(ledger, "sued")
    stories.answer_request(ledger, "sued", "approve")
    stories.ask_for_payee(ledger, "west", "West", "west-iban")
    stories.answer_request(ledger, "west", "reject")
    stories.answer_request(ledger, "sued", "approve", ben)

    assert summary(ledger, "payee", "agent") == [
        ("payee_request.asked", "sued", "ops"),
        ("payee_request.asked", "west", "ops"),
        ("payee_request.rejected", "west", "ops"),
        ("payee_request.approved", "sued", "ops"),
    ]
    words = {"name": "Süd GmbH", "destinations": {"bank": "sued-iban"}, "category": None}
    assert told(ledger)[0]["data"]["unverified"] == words


def test_a_delegation_is_told_once_and_without_its_token():
    ledger = subscribed("delegations", "outcomes")
    stories.hand_down(ledger, "trip", 60_00)
    stories.hand_down(ledger, "meals", 20_00, by="trip")
    stories.propose(ledger, "dinner", "21", by="meals", delegation="meals")
    for _ in range(2):
        ledger.do(c.RevokeDelegation("trip"), bearer("ops"))

    assert summary(ledger, "delegation", "parent", "total") == [
        ("delegation.created", "trip", None, "60.00"),
        ("delegation.created", "meals", "trip", "20.00"),
        ("payment.denied", "meals", None, None),
        ("delegation.revoked", "trip", None, "60.00"),
    ]
    assert digest("trip") not in json.dumps(told(ledger))


def test_an_agents_webhook_hears_of_its_own_requests_and_delegations_only():
    ledger = Ledger.ready(may_request_payees=True)
    ledger.add_agent("other", may_request_payees=True)
    subjects = ("payees", "payee_requests", "delegations")
    ledger.do(c.SetWebhook("hook", WebhookTerms(subjects, "nonce", "ops")))
    for agent, payee in (("other", "west"), ("ops", "nord")):
        stories.hand_down(ledger, f"for-{agent}", 10_00, by=agent)
        stories.ask_for_payee(ledger, payee, by=agent)
        stories.answer_request(ledger, payee, "approve")

    assert summary(ledger, "agent") == [
        (kind, "ops")
        for kind in ("delegation.created", "payee_request.asked", "payee_request.approved")
    ]
    assert "nord-iban" not in json.dumps(told(ledger))
