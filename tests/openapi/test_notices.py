"""Every kind of notice, from a real ledger's journal, against the published union."""

import re
from pathlib import Path
from typing import get_args

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.books import StatementLine
from paylatch_schemas.identifiers import provider_key
from paylatch_schemas.webhooks import Subject, WebhookTerms
from paylatch_services.notify import notices
from tests.books import purchases
from tests.core.harness import ACCOUNT, DAY, HOUR, LEDGER_ID, OPERATOR, Ledger, bearer
from tests.core.mandates import with_first_run
from tests.core.test_context_gate import Desk
from tests.notify.test_notices import told
from tests.openapi.published import as_published, fits, schemas
from tests.publisher import stories

pytestmark = pytest.mark.slow


def heard(ledger):
    """By a webhook for the whole account, and by one for an agent, which is told less."""
    for name, agent in (("all", None), ("own", "ops")):
        ledger.do(c.SetWebhook(name, WebhookTerms(get_args(Subject), "nonce", agent)))
    return ledger


def paying():
    ledger = heard(Ledger.ready(approval_above="100"))
    ledger.callback(ledger.pay("returned", "10"), "returned")
    ledger.propose("failed", "11")
    ledger.work("send", "failed")
    ledger.propose("denied", "9000")
    stories.propose(ledger, "ride", "30", metadata=stories.LABELS, is_hold=True)
    stories.capture(ledger, "ride", 20_00)
    ledger.work("send", "no_answer")
    ledger.propose("rejected", "120")
    ledger.sign("rejected", "reject")
    key = provider_key(LEDGER_ID, ACCOUNT, "never-proposed", 0)
    ledger.do(c.ReconcileLine(StatementLine("debit", 300, "EUR", "2026-03-10", key), "main"))
    ledger.advance(2 * DAY)
    return ledger


def buying():
    ledger = heard(purchases.buying_ledger())
    purchases.release(ledger, "a")
    purchases.respond(ledger, "a", None)
    purchases.settle(ledger)
    purchases.respond(ledger, "a", 200)
    return ledger


def managing():
    ledger = heard(Ledger.ready())
    ledger.save_payee("nord", "new-iban")
    ledger.sign_payee("nord")
    ledger.set_policy(may_request_payees=True)
    for payee, verdict in (("sued", "approve"), ("west", "reject")):
        ledger.request_payee(payee)
        ledger.sign_request(payee, verdict)
    stories.hand_down(ledger, "trip", 60_00)
    ledger.do(c.RevokeDelegation("trip"), bearer("ops"))
    ledger.pause()
    ledger.resume()
    ledger.do(c.PauseAccount())
    ledger.do(c.ResumeAccount())
    ledger.do(c.SuspendAccount(), OPERATOR)
    ledger.do(c.UnsuspendAccount(), OPERATOR)
    ledger.do(c.RetirePayee("nord"))
    ledger.do(c.RetireAgent("ops"))
    return ledger


def running():
    ledger = with_first_run(heard(Ledger.ready()), confirm=True)
    ledger.do(c.ConfirmRun("run-1"))
    ledger.outage(DAY + 5 * HOUR)
    ledger.advance(1)
    return ledger


def delivering_late():
    desk = heard(Desk.with_task())
    desk.change(request="book a train")
    desk.deliver()
    return desk


def published_kinds():
    return schemas()["Notice"]["discriminator"]["mapping"]


def test_every_published_kind_is_sent_and_fits_its_schema():
    sent = [
        each
        for story in (paying, buying, managing, running, delivering_late)
        for each in told(story())
    ]

    for notice in sent:
        as_published(notice, published_kinds()[notice["type"]].rpartition("/")[2])
    assert {notice["type"] for notice in sent} == published_kinds().keys()


def test_the_notifier_names_no_kind_that_is_not_published():
    named = re.findall(r'"([a-z_]+\.[a-z_]+)"', Path(notices.__file__).read_text())

    assert set(named) == published_kinds().keys()


def test_a_notice_does_not_fit_with_a_field_missing_or_added_or_under_another_type():
    denied = next(each for each in told(paying()) if each["type"] == "payment.denied")
    data = denied["data"]
    without_reason = {name: value for name, value in data.items() if name != "reason"}

    assert fits(denied, "Notice")
    for change in ({"data": without_reason}, {"data": data | {"more": 1}}, {"type": "run.due"}):
        assert not fits(denied | change, "Notice")
