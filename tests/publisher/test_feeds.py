from paylatch_schemas import avro
from paylatch_schemas import commands as c
from paylatch_schemas.policy import Rate, Refunds
from paylatch_schemas.times import to_ms
from paylatch_streams.core.replica import Replica
from paylatch_streams.core.tables import MemoryRows
from paylatch_streams.publisher.feed import events_of
from paylatch_streams.publisher.feeds import FEEDS
from tests.core.harness import LEDGER_ID, Ledger


def events(ledger):
    replica = Replica(LEDGER_ID, MemoryRows())
    for entry in ledger.entries:
        replica.apply(entry)
        yield from events_of(entry, replica.account(entry.account), FEEDS)


def published(ledger, subject, *names):
    values = [event.encode() for event in events(ledger) if event.feed.subject == subject]
    records = [avro.decode(subject, value) for value in values]
    return [tuple(record[name] for name in names) for record in records] if names else records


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
