"""Sub-agents that buy with the client, the transport and the command, and label what they buy."""

from datetime import UTC, datetime, timedelta
from decimal import Decimal

import httpx
import pytest

from paylatch import Client, FetchRequest, PurchaseWaiting, Transport
from tests.buying.clients import CENT
from tests.cli.terminal import run
from tests.system.api import ok

TEN = Decimal(10)


@pytest.fixture(autouse=True)
def own_notes(monkeypatch, tmp_path):
    monkeypatch.setenv("PAYLATCH_STATE", str(tmp_path))


def test_siblings_that_share_a_folder_each_buy_for_themselves(new_buyer, seller):
    buyer, url = new_buyer(origins=[seller.url], approval_above="0"), f"{seller.url}/weather"
    end = datetime.now(UTC) + timedelta(hours=1)
    with Client(buyer.url, buyer.agent.token) as agent:
        one, two = (agent.delegate(name, total=TEN, expires_at=end).token for name in "ab")
    labels = {"team": "x", "job": "1"}
    with httpx.Client(transport=Transport(buyer.url, one, max_amount=TEN, metadata=labels)) as http:
        with pytest.raises(PurchaseWaiting) as waiting:
            http.get(url, extensions={"paylatch_metadata": {"job": "2"}}, timeout=60)
        flags = ("--max", 10, "--metadata", "team=y", "--url", buyer.url, "--token", two)
        assert run("fetch", url, *flags).code == 4

        buyer.approve(waiting.value.intent_id)
        assert http.get(url, timeout=60).is_success
    with Client(buyer.url, two) as client:
        client.fetch(FetchRequest("third", url, max_amount=TEN, metadata={"team": "z"}))

    made = [(each["delegation"], each["metadata"]) for each in buyer.owner.items("/v1/payments")]
    assert made == [("b", {"team": "z"}), ("b", {"team": "y"}), ("a", {"team": "x", "job": "2"})]
    assert buyer.spent() == [CENT]


def test_a_purchase_that_is_approved_outside_the_hours_says_when_to_go_on(new_buyer, seller):
    buyer, url = new_buyer(approval_above="0"), f"{seller.url}/weather"
    fetch = ("fetch", url, "--max", 10, "--url", buyer.url, "--token", buyer.agent.token)
    assert run(*fetch).code == 4
    opens = (datetime.now(UTC).hour + 3) % 24
    hours = {"from": f"{opens:02}:00", "to": f"{opens:02}:30"}
    ok(buyer.owner.put("/v1/agents/ops/policy", {**buyer.policy, "hours": hours}))
    [payment] = buyer.owner.items("/v1/payments")
    buyer.approve(payment["intent_id"])

    ran = run(*fetch, "--wait", "--timeout", 3600)

    assert ran.code == 4 and f"T{opens:02}:00:00Z" in ran.err and "Nothing is paid" in ran.err
    paying = Transport(buyer.url, buyer.agent.token, max_amount=TEN)
    with httpx.Client(transport=paying, timeout=3600) as http:
        named = {"paylatch_intent_id": payment["intent_id"]}
        sent = httpx.Request("GET", url, extensions=named)
        with pytest.raises(PurchaseWaiting, match="the policy's hours"):
            http.send(sent)
    assert buyer.spent() == []
