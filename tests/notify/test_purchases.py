"""What webhooks and mail say of a purchase."""

import json
from unittest.mock import Mock

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.minting import attach
from paylatch_schemas.record import canonical
from paylatch_schemas.webhooks import WebhookTerms
from paylatch_services.notify.collector import Collector
from paylatch_streams.core.tables import MemoryRows
from paylatch_streams.kafka.topics import Topic
from tests.books.purchases import (
    RECIPIENT,
    SELLER,
    TEXT,
    URL,
    ask,
    buy,
    buying_ledger,
    release,
    respond,
    settle,
)
from tests.core.harness import MINUTE
from tests.notify.test_letters import invite, letters
from tests.notify.test_notices import told


@pytest.fixture
def ledger():
    ledger = buying_ledger()
    ledger.do(c.SetWebhook("hook", WebhookTerms(("outcomes", "approvals"), "nonce")))
    return ledger


@pytest.mark.parametrize(
    ("steps", "expected"),
    [
        ((200, "settle"), [("settled", True)]),
        ((500, "settle"), [("settled", False), ("undelivered", False)]),
        (("settle", None), [("settled", None), ("undelivered", False)]),
        (("settle", 200), [("settled", None), ("delivered", True)]),
        (("wait", "settle"), [("settled", None), ("undelivered", False)]),
        (("settle", "wait"), [("settled", None), ("undelivered", False)]),
        ((None, "settle", 200), [("settled", False), ("undelivered", False), ("delivered", True)]),
        ((500,), []),
    ],
)
def test_delivery_is_told_whichever_of_chain_and_gateway_reports_first(ledger, steps, expected):
    release(ledger, "a")
    for step in steps:
        if step == "wait":
            ledger.advance(5 * MINUTE)
        elif step == "settle":
            settle(ledger)
        else:
            respond(ledger, "a", step)

    notices = told(ledger)

    said = [
        (n["type"].removeprefix("payment."), n["data"]["purchase"]["delivered"]) for n in notices
    ]
    assert said == expected
    assert len({notice["id"] for notice in notices}) == len(notices)


def test_an_approver_hears_of_the_sellers_record_and_of_no_secret(ledger):
    invite(ledger, "maria", "owner")
    buy(ledger, "lost", status=500)
    ask(ledger, "dear", "0.25")

    notices, letter = told(ledger), letters(ledger)["maria"].text

    asked = notices[-1]["data"]
    assert (asked["purchase"]["url"], asked["amount"]) == (URL, "0.250000")
    assert asked["briefing"]["seller"] == {"paid": 1, "undelivered": 1}
    assert f"Seller: {SELLER}\nRecipient: {RECIPIENT}" in letter
    assert "Of those, not delivered: 1" in letter
    assert "/report" not in letter
    assert "secret" not in json.dumps(notices) + letter


def test_the_notifier_keeps_a_webhooks_url_and_not_a_purchases():
    hook = attach(url="https://example.com/hook")
    records = [
        Mock(
            **{
                "key.return_value": f"acme/{each.digest}".encode(),
                "value.return_value": canonical(each),
            }
        )
        for each in (hook, TEXT)
    ]
    store = Mock(MemoryRows(), wraps=MemoryRows(), bookmark=None)
    collector = Collector(Mock(), 0, store, 0)

    collector._note_contacts({(Topic.ATTACHMENTS, 0): records})

    assert [collector.contact("acme", each.digest) for each in (hook, TEXT)] == [hook.url, None]
