"""One intent ID stands for one payment, for ever."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.minting import attach
from tests.core.harness import DAY, MINUTE, Ledger, bearer, digest, policy, refusal


def test_a_repeat_gets_the_current_payment_and_moves_nothing():
    ledger = Ledger.ready()
    ledger.pay("a", "120")
    ledger.advance(400 * DAY)
    ledger.rebuild()
    seq = ledger.seq

    reply = ledger.do(ledger.intent("a", "120.00"), bearer("ops"))

    assert (reply.appended, reply.snapshot.payment.status) == (False, "settled")
    assert ledger.ask_for_work(within_ms=MINUTE) == []
    assert ledger.seq == seq


def test_a_retry_may_be_reworded_and_the_first_version_stands():
    ledger = Ledger.ready()
    first = attach(description="Invoice 88")
    ledger.do(ledger.intent("a", confidence=90), bearer("ops"), attachment=first)

    retry = ledger.intent("a", confidence=10, expires_at_ms=1)
    reply = ledger.do(retry, bearer("ops"), attachment=attach(description="Freight"))

    payment = reply.snapshot.payment
    assert (payment.claims.confidence, payment.attachment) == (90, first.digest)
    assert b"Invoice 88" not in b"".join(ledger.lines)


@pytest.mark.parametrize(
    "other",
    [
        {"amount": "40.01"},
        {"payee": "sud"},
        {"currency": "USD"},
        {"reference": "088"},
        {"agent": "travel"},
    ],
)
def test_other_terms_conflict_and_reveal_nothing(other):
    ledger = Ledger.ready()
    ledger.add_agent("travel")
    ledger.propose("a")
    seq, intent = ledger.seq, ledger.intent("a", **other)

    reply = ledger.send(intent, bearer(intent.terms.agent))

    assert (refusal(reply), reply.snapshot, ledger.seq) == ("intent_conflict", None, seq)


def test_a_denial_is_remembered_after_the_cap_is_raised():
    ledger = Ledger.ready(per_payment="10")
    ledger.propose("a")
    ledger.set_policy()

    assert ledger.propose("a").status == "denied"
    assert ledger.propose("b").status == "authorized"


def test_two_accounts_may_use_one_intent_id():
    ledger = Ledger.ready()
    ledger.open_account(account="other")
    ledger.save_payee("nord", account="other")
    ledger.do(c.CreateAgent("ops", policy(), digest("ops")), account="other")

    for account in ("acme", "other"):
        ledger.do(ledger.intent("a"), bearer("ops"), account=account)

    assert len({job.order.key for job in ledger.ask_for_work()}) == 2


def test_an_agent_cannot_act_for_another():
    ledger = Ledger.ready()
    ledger.add_agent("travel")
    ledger.propose("a")

    assert refusal(ledger.send(ledger.intent("b"), bearer("travel"))) == "forbidden"
    assert refusal(ledger.send(c.CancelPayment("a"), bearer("travel"))) == "not_found"


def test_a_withdrawn_payment_is_never_sent():
    ledger = Ledger.ready()
    ledger.propose("a")

    ledger.do(c.CancelPayment("a"), bearer("ops"))

    assert not ledger.do(c.CancelPayment("a")).appended
    assert ledger.propose("a").reason == "withdrawn"
    assert ledger.ask_for_work() == []


@pytest.mark.parametrize("result", ["pending", "no_answer", "succeeded", "returned"])
def test_nothing_can_be_withdrawn_once_money_may_have_moved(result):
    ledger = Ledger.ready()
    ledger.propose("a")
    ledger.work("send", result)

    assert refusal(ledger.send(c.CancelPayment("a"))) == "too_late"
