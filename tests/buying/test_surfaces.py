"""Real purchases as a person meets them, in the console and on the command line."""

import pytest

from paylatch_common.device_key import DeviceKey
from tests.buying.stalls import Said
from tests.cli import terminal
from tests.console.browser import Browser
from tests.system.api import ok
from tests.waiting import eventually

QUERY = "?key=s3cret&q=%3Cb%3E" + "x" * 300


@pytest.fixture
def buyer(new_buyer, stall):
    return new_buyer(origins=[stall.url], approval_above="0")


def test_an_approver_sees_the_request_and_the_owner_that_it_was_not_delivered(
    buying_stack, buyer, stall
):
    def take_the_money(seen):
        stall.forward(seen)
        return Said(500)

    url, stall.paid = f"{stall.url}/weather", take_the_money
    owner = Browser(buying_stack).join(buyer)
    recipient = ok(buyer.fetch("a", url + QUERY))["payment"]["purchase"]["recipient"]

    page = owner.open("approvals/a")
    assert f"Request GET {url}{QUERY} Recipient {recipient}" in " ".join(
        " ".join(each.text_content().split()) for each in page.tree.xpath("//dt|//dd")
    )
    assert "This account has never paid this seller." in page.text
    assert not page.tree.xpath("//a[contains(@href, 'weather')]")

    buyer.approve("a")
    ok(buyer.fetch("a", url + QUERY))
    buyer.owner.reaches("a", "settled")
    ok(buyer.fetch("again", url + QUERY))

    lost = "Paid but not delivered"
    assert lost in owner.open("payments/a").text
    assert "Settled Not delivered" in owner.open("payments", q=url).text
    assert f"{lost}: the seller answered HTTP 500." in buyer.explain("a")["outcome"]
    assert lost in (asked := owner.open("approvals/again").text)
    assert "Purchases paid: 1. Of those, not delivered: 1." in asked
    seller = stall.url.removeprefix("http://")
    assert len(buyer.owner.items("/v1/payments", payee=seller)) == 2

    ok(buyer.owner.post("/v1/payments/again/erase"))
    eventually(lambda: "s3cret" not in owner.open("approvals/again").text)
    assert "Its query, if it had one, has been erased." in owner.open("approvals/again").text
    assert "s3cret" not in owner.open("payments/again").text
    assert b"s3cret" not in buyer.export()


def test_the_command_line_shows_the_whole_url_before_it_signs(buyer, stall, tmp_path, monkeypatch):
    monkeypatch.setenv("PAYLATCH_URL", buyer.url)
    monkeypatch.setenv("PAYLATCH_TOKEN", buyer.owner.token)
    DeviceKey(buyer.dana._key).save(key := tmp_path / "device.key")
    url = f"{stall.url}/weather"
    recipient = ok(buyer.fetch("a", url + QUERY))["payment"]["purchase"]["recipient"]

    ran = terminal.run("approve", "a", "--key", key, typed="y\n")

    assert ran.code == 0, ran
    shown = " ".join(ran.err.split())
    assert f"Method GET URL {url} " in shown
    for text in (url + QUERY, f"Recipient {recipient}", "has never paid this seller"):
        assert text in shown

    ok(buyer.fetch("a", url + QUERY))
    buyer.owner.reaches("a", "settled")
    assert "Delivered: the seller answered HTTP 200." in terminal.ok("payment", "show", "a")
    assert "USDC" in terminal.ok("books", "balance")
    trial = {"intent_id": "a", "payee": "nord", "amount": "1", "currency": "USDC"}
    assert buyer.agent.post("/v1/payments/dry-run", trial).json()["code"] == "intent_conflict"
