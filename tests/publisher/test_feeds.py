from msgspec.structs import replace

from paylatch_common.books.reading import read_books
from paylatch_schemas import avro
from paylatch_schemas import commands as c
from paylatch_schemas.mandates import Condition, MandateTerms, Schedule
from paylatch_schemas.policy import Rate, Refunds
from paylatch_schemas.times import to_ms
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.tables import MemoryRows
from paylatch_streams.publisher.feed import apply_and_derive
from paylatch_streams.publisher.feeds import FEEDS
from tests.books.stories import eventful_month, listed
from tests.core.harness import DAY, FENCING, HOUR, LEDGER_ID, MINUTE, Ledger, bearer


def events(ledger):
    replica = Replica(LEDGER_ID, MemoryRows())
    for entry in ledger.entries:
        yield from apply_and_derive(replica, entry, FEEDS)


def published(ledger, subject, *names):
    values = [event.encode() for event in events(ledger) if event.feed.subject == subject]
    records = [avro.decode(subject, value) for value in values]
    return [tuple(record[name] for name in names) for record in records] if names else records


def set_mandate(ledger, mandate, trigger, **terms):
    terms = MandateTerms("ops", ("nord",), "EUR", 50_00, ledger.now_ms + 9 * DAY, trigger, **terms)
    ledger.do(c.SetMandate(mandate, terms))


def propose_for(ledger, intent_id, **ties):
    intent = ledger.intent(intent_id)
    ledger.do(replace(intent, terms=replace(intent.terms, **ties)), bearer("ops"))


def test_each_movement_of_money_is_one_settlement_and_balances():
    ledger = Ledger.ready(refunds=Refunds())
    returned = ledger.pay("a", "40")
    ledger.callback(returned, "returned")
    ledger.do(c.RegisterCharge("order", "bank", "ch-1", 50_00, "EUR"))
    ledger.pay("b", "10", refund_of="order")
    ledger.pay("c", "30")
    ledger.propose("d", "30", reverses="c")
    ledger.sign("d")
    ledger.work("send", "succeeded")

    assert published(ledger, "settlement", "intent_id", "kind", "amount_minor", "payee") == [
        ("a", "payment", 40_00, "nord"),
        ("a", "return", 40_00, "nord"),
        ("b", "refund", 10_00, None),
        ("c", "payment", 30_00, "nord"),
        ("d", "reversal", 30_00, "nord"),
    ]
    balances = dict.fromkeys(ledger.balances(), 0)
    for (postings,) in published(ledger, "settlement", "postings"):
        assert sum(posting["amount_minor"] for posting in postings) == 0
        for posting in postings:
            balances[posting["account"]] += posting["amount_minor"]
    assert balances == ledger.balances()
    ids = [event.id for event in events(ledger)]
    assert len(set(ids)) == len(ids)


def test_fees_and_corrections_are_settlements_with_the_banks_date():
    ledger = eventful_month()

    found = published(ledger, "settlement", "intent_id", "kind", "amount_minor", "booked_on")

    assert [(*facts, day and day.day) for *facts, day in found] == [
        ("fee", "payment", 40_00, None),
        ("fee", "fee", 35, 11),
        ("more", "payment", 10_00, None),
        ("more", "correction", 50, 11),
        ("twice", "payment", 20_00, None),
        ("twice", "correction", 20_00, 12),
        ("back", "payment", 30_00, None),
        ("back", "return", 30_00, 13),
        (None, "correction", 7_00, 14),
        ("unlisted", "payment", 5_00, None),
    ]
    [stray] = [event for event in events(ledger) if event.fields["intent_id"] is None]
    assert (stray.key, stray.fields["funding"]) == ("acme/", "main")


def test_the_topic_and_the_books_name_the_same_movements():
    ledger = eventful_month()

    assert published(ledger, "settlement", "event_id", "kind", "amount_minor") == [
        (each.id, each.movement.kind, each.movement.amount_minor)
        for each in read_books(ledger.lines).bookings()
    ]


def test_a_prepared_payment_that_a_statement_settles_is_told_step_by_step():
    ledger = Ledger.ready(rail=replace(FENCING, prepares=True))
    ledger.propose("a")
    ledger.work("prepare", "prepared", provider_ref="pi_1")
    listed(ledger, ledger.work("send", "no_answer").order.key, 40_00, "2026-03-11")

    assert published(ledger, "attempt", "step", "source", "provider_ref") == [
        ("preparing", None, None),
        ("prepared", None, "pi_1"),
        ("permitted", None, None),
        ("answered", "send", None),
        ("unknown", None, None),
        ("answered", "statement", "bank-ref"),
        ("settled", None, "bank-ref"),
    ]
    assert [str(day) for (day,) in published(ledger, "settlement", "booked_on")] == ["2026-03-11"]


def test_an_approved_payment_is_told_step_by_step():
    ledger = Ledger.ready(approval_above="10")
    ledger.propose("a")
    ledger.sign("a")
    job, sent_ms = ledger.next_job(), ledger.now_ms
    ledger.advance(250)
    ledger.report(job, "pending")
    ledger.callback(job, "succeeded")

    assert published(ledger, "decision", "stage", "status", "reason") == [
        ("proposal", "awaiting_approval", "approval_threshold"),
        ("review", "authorized", None),
    ]
    assert published(ledger, "approval", "step", "approver") == [
        ("requested", None),
        ("approved", "anna"),
    ]
    assert published(ledger, "attempt", "step", "result", "latency_ms") == [
        ("permitted", None, None),
        ("answered", "pending", 250),
        ("settled", None, None),
    ]
    assert published(ledger, "callback", "result", "status") == [("succeeded", "settled")]
    [settlement] = published(ledger, "settlement")
    assert (to_ms(settlement["sent_at"]), to_ms(settlement["recorded_at"])) == (
        sent_ms,
        sent_ms + 250,
    )


def test_a_decision_carries_the_policy_of_its_own_time():
    ledger = Ledger.ready(auto_pause=Rate(3, 60))
    ledger.propose("a", "999")
    ledger.set_policy()
    ledger.propose("b", "999")

    first, second = published(ledger, "decision")
    assert (first["auto_pause"]["count"], first["policy_version"]) == (3, 1)
    assert (second["auto_pause"], second["policy_version"]) == (None, 2)


def test_neither_a_providers_prose_nor_a_destination_is_published():
    ledger = Ledger.ready()
    for intent_id, reason in (("a", "Ask Mrs Jansen"), ("b", "account_closed")):
        ledger.propose(intent_id)
        ledger.work("send", "failed", reason=reason)

    failures = [each for each in published(ledger, "attempt") if each["step"] == "failed"]
    assert [each["reason"] for each in failures] == ["other", "account_closed"]
    everything = b"".join(event.encode() for event in events(ledger))
    assert b"Jansen" not in everything
    assert b"nord-iban" not in everything


def test_a_run_that_was_skipped_beforehand_is_published_once_as_skipped():
    ledger = Ledger.ready()
    set_mandate(ledger, "coffee", Schedule("0 10 * * *", "UTC"))
    ledger.do(c.PlanSkip("coffee", ledger.now_ms + HOUR))
    assert published(ledger, "run") == []

    ledger.advance(3 * HOUR)

    assert published(ledger, "run", "run", "step", "status") == [("run-1", "skipped", "skipped")]


def test_each_change_of_a_run_is_one_event():
    ledger = Ledger.ready()
    set_mandate(ledger, "coffee", Schedule("0 10 * * *", "UTC"), confirm=True)
    ledger.advance(HOUR)
    ledger.do(c.ConfirmRun("run-1"))
    propose_for(ledger, "a", run="run-1")
    ledger.work("send", "succeeded")
    ledger.advance(DAY)
    ledger.do(c.SkipRun("run-2"))
    ledger.advance(DAY + HOUR)
    ledger.now_ms += DAY + HOUR
    ledger.restart()

    assert published(ledger, "run", "run", "step", "status", "intent_id") == [
        ("run-1", "needs_confirmation", "unconfirmed", None),
        ("run-1", "confirmed", "open", None),
        ("run-1", "paid", "paid", "a"),
        ("run-2", "needs_confirmation", "unconfirmed", None),
        ("run-2", "skipped", "skipped", None),
        ("run-3", "needs_confirmation", "unconfirmed", None),
        ("run-3", "expired", "expired", None),
        ("run-4", "missed", "missed", None),
    ]
    due_at, expires_at = published(ledger, "run", "due_at", "expires_at")[0]
    assert (due_at.hour, expires_at.hour) == (10, 11)
    keys = {event.key for event in events(ledger) if event.feed.subject == "run"}
    assert keys == {f"acme/run-{number}" for number in range(1, 5)}


def test_halting_a_mandate_cancels_each_run_that_was_open_and_no_other():
    ledger = Ledger.ready()
    set_mandate(ledger, "coffee", Schedule("* * * * *", "UTC"))
    ledger.advance(2 * MINUTE)
    ledger.do(c.SuspendMandate("coffee"))
    ledger.do(c.SuspendMandate("coffee"))
    ledger.do(c.ResumeMandate("coffee"))
    ledger.advance(MINUTE)
    ledger.do(c.RevokeMandate("coffee"))

    assert published(ledger, "run", "run", "step", "reason") == [
        ("run-1", "opened", None),
        ("run-2", "opened", None),
        ("run-1", "cancelled", "suspended"),
        ("run-2", "cancelled", "suspended"),
        ("run-3", "opened", None),
        ("run-3", "cancelled", "revoked"),
    ]
    assert len(set(published(ledger, "run", "event_id"))) == 6


def test_a_run_is_published_without_the_signal_that_opened_it():
    ledger = Ledger.ready()
    set_mandate(ledger, "gift", Condition("stock", "eq", "Jansen's size"))
    ledger.do(c.ReportSignal("s", "stock", "Jansen's size"))

    assert published(ledger, "run", "mandate", "step") == [("gift", "opened")]
    assert b"Jansen" not in b"".join(event.encode() for event in events(ledger))


def test_a_decision_names_its_run_and_its_task():
    ledger = Ledger.ready()
    propose_for(ledger, "a", run="run-9", task="search")
    ledger.propose("b")

    assert published(ledger, "decision", "run", "task") == [("run-9", "search"), (None, None)]
