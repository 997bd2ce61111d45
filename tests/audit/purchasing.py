"""Journals with due dates, holds, waits for the hours, delegations and requests for payees."""

import random
from contextlib import suppress

from paylatch_schemas import commands as c
from paylatch_schemas.policy import Hours
from paylatch_streams.core.refusals import Refusal
from tests.core.harness import DAY, HOUR, MINUTE, SECOND, Device, Ledger, bearer, digest
from tests.core.test_restoring import restore

BEN = Device("ben")
BUSY_POLICY = {
    "daily": "400",
    "approval_above": "70",
    "hours": Hours(8 * 60, 20 * 60),
    "may_request_payees": True,
}


def ride(**policy):
    """`ride` is held at 25.00, signed, captured at 18.40 and paid."""
    ledger = Ledger.ready(approval_above="20", **policy)
    ledger.propose("ride", "25", hold=True, metadata=(("cost_centre", "travel"),))
    ledger.sign("ride")
    ledger.capture("ride", "18.40")
    ledger.work("send", "succeeded")
    return ledger


def with_a_lost_capture(result="succeeded"):
    """A restore lost the capture of `ride` at 18.40, and its send. The rail knows of both."""
    ledger = Ledger.ready()
    ledger.propose("ride", "25", hold=True)
    backed_up = ledger.seq
    ledger.capture("ride", "18.40")
    ledger.work("send", "succeeded")
    restore(ledger, backed_up)
    ledger.work("inquire", result, amount_minor=18_40, currency="EUR")
    return ledger


def busy_weeks(seed):
    """Whatever the ledger accepts of random requests. Its intents are `p0` and onwards."""
    dice = random.Random(seed)
    ledger = Ledger.ready("2026-03-25T09:00:00Z", timezone="Europe/Amsterdam", **BUSY_POLICY)
    ledger.do(c.IssueToken("desk", "approver", digest("desk")))
    spenders, intents = ["ops"], []
    for number in range(140):
        who, payee = dice.choice(["ops", *spenders[-3:]]), dice.choice(["nord", "nord", "sud"])
        if dice.random() < 0.2:
            total, life_ms = dice.choice(["60", "300"]), dice.choice([HOUR, DAY, 5 * DAY])
            if not ledger.delegate(f"d{number}", total, by=who, life_ms=life_ms).refused:
                spenders.append(f"d{number}")
        if dice.random() < 0.03:
            ledger.send(c.RevokeDelegation(dice.choice(spenders)), bearer(who))
        if dice.random() < 0.1 and ledger.request_payee("sud", f"iban-{number}").appended:
            ledger.sign_request(
                "sud", dice.choice(["approve", "approve", "reject"]), by=bearer("desk")
            )
        intent = ledger.intent(
            f"p{number}",
            dice.choice(["5", "25", "45", "80"]),
            payee=payee,
            execute_at=dice.choice([None, None, ledger.now_ms + dice.randint(-2, 60) * HOUR]),
            hold=dice.random() < 0.4,
            delegation=None if who == "ops" else who,
            reference=dice.choice([None, f"r{number}"]),
            metadata=(("cost_centre", dice.choice("ab")),),
        )
        intents += [] if ledger.send(intent, bearer(who)).refused else [f"p{number}"]
        for intent_id in dice.sample(intents[-6:], min(3, len(intents))):
            with suppress(Refusal):
                ledger.sign(intent_id, dice.choice(["approve"] * 4 + ["reject"]))
            ledger.capture(intent_id, dice.choice(["5", "18.40", "25"]), by=bearer(who))
        for job in ledger.ask_for_work():
            ledger.report(job, dice.choice(["succeeded"] * 6 + ["failed", "no_answer"]))
        ledger.advance(dice.choices([SECOND, 9 * MINUTE, 2 * HOUR, DAY], [8, 8, 3, 0.5])[0])
    return ledger, intents
