"""`POST /v1/fetch` against the official sellers. The chain's transfers are the judge."""

import json
import threading
from contextlib import closing
from http.client import HTTPConnection

import pytest
import redis

from paylatch_infra.chain import Wallet
from paylatch_schemas.entry import unseal
from paylatch_schemas.operator_acts import operator_act
from tests.buying.buyers import Buyer, body_of, json_of
from tests.buying.stalls import Said
from tests.system.api import in_parallel, ok
from tests.waiting import eventually

CENT = 10_000


def refusal(response):
    return response.status_code, response.json()["code"]


@pytest.mark.parametrize("path", ["/weather", "/v1/weather", "/mpp/weather"])
def test_a_purchase_is_paid_once_and_a_repeat_returns_the_kept_response(buyer, seller, path):
    url = f"{seller.url}{path}?city=Oslo"
    first = ok(buyer.fetch("w1", url))
    payment = first["payment"]
    assert first["response"]["status"] == 200
    assert (payment["amount"], payment["currency"]) == ("0.010000", "USDC")
    assert payment["purchase"] == {
        "method": "GET",
        "url": url,
        "recipient": seller.pay_to.lower(),
        "delivered": True,
        "response_status": 200,
    }

    settled = buyer.agent.reaches("w1", "settled")
    again = ok(buyer.fetch("w1", url))
    assert (again["response"], again["payment"]) == (first["response"], settled)
    assert buyer.spent() == [CENT]
    assert b"Oslo" not in buyer.export()


def test_a_seller_that_offers_only_mpp_is_paid_in_the_authorization_header(new_buyer, stall):
    def only_mpp(seen):
        said = stall.forward(seen)
        return Said(402, {"www-authenticate": said.headers["www-authenticate"]})

    buyer, stall.unpaid, url = new_buyer(origins=[stall.url]), only_mpp, f"{stall.url}/mpp/weather"
    taken = buyer.fetch("own", url, headers={"Authorization": "Bearer mine"})
    assert refusal(taken) == (422, "offer_not_payable")
    assert ok(buyer.fetch("m1", url))["response"]["status"] == 200
    assert stall.signatures[0].headers["authorization"].startswith("Payment ")
    buyer.agent.reaches("m1", "settled")
    assert buyer.spent() == [CENT]


def test_one_challenge_is_signed_once_also_by_accounts_that_share_a_wallet(
    new_buyer, stall, buying_stack, chain
):
    challenges = []

    def always_the_first(seen):
        challenges.append(stall.forward(seen).headers["www-authenticate"])
        return Said(402, {"www-authenticate": challenges[0]})

    stall.unpaid, stall.paid = always_the_first, lambda _: Said(200)
    buyer = new_buyer(origins=[stall.url])
    other = Buyer(buying_stack, chain, shares_with=buyer, origins=[stall.url])
    ok(buyer.fetch("a", f"{stall.url}/mpp/weather?a"))
    assert refusal(buyer.fetch("b", f"{stall.url}/mpp/weather?b")) == (409, "nonce_taken")
    assert refusal(other.fetch("a", f"{stall.url}/mpp/weather?a")) == (409, "nonce_taken")
    assert len(stall.signatures) == 1


def test_a_free_url_costs_nothing_and_uses_up_no_id(buyer, seller):
    free = ok(buyer.fetch("x", f"{seller.url}/free"))
    assert (free["payment"], free["response"]["status"]) == (None, 200)
    assert ok(buyer.fetch("x", f"{seller.url}/weather"))["payment"]["intent_id"] == "x"


def test_the_same_url_is_bought_afresh_once_the_first_was_delivered(buyer, seller):
    bought = [ok(buyer.fetch(f"w{n}", f"{seller.url}/weather")) for n in range(3)]
    assert len({json_of(each)["serial"] for each in bought}) == 3
    assert buyer.spent() == [CENT] * 3


def test_another_request_under_a_used_id_is_a_conflict(new_buyer, stall):
    buyer, url = new_buyer(origins=[stall.url]), f"{stall.url}/weather"
    ok(buyer.fetch("w", url, method="POST", body="é"))
    asked = len(stall.seen)
    for other in (
        buyer.fetch("w", f"{url}?x", method="POST", body="é"),
        buyer.fetch("w", url, method="POST", body="e"),
        buyer.fetch("w", url, body="é"),
        buyer.fetch("w", url, method="POST", body="é", agent=buyer.add_agent("other")),
    ):
        assert refusal(other) == (422, "intent_conflict")
    assert (len(stall.seen), stall.signatures[0].body) == (asked, "é".encode())


def test_many_calls_at_once_under_one_id_share_one_purchase(new_buyer, stall):
    buyer = new_buyer(origins=[stall.url])

    def until_delivered(_):
        return eventually(lambda: ok(buyer.fetch("w", f"{stall.url}/weather"))["response"])

    responses = in_parallel(until_delivered, range(8))
    assert all(each == responses[0] for each in responses)
    assert (len(stall.signatures), buyer.spent()) == (1, [CENT])


def test_a_price_above_the_most_is_refused_and_named(buyer, seller):
    refused = buyer.fetch("w", f"{seller.url}/weather", max_amount="0.009999")
    assert refusal(refused) == (422, "price_above_max")
    assert "0.010000 USDC" in refused.json()["detail"]
    assert buyer.owner.items("/v1/payments") == []


def test_a_denial_shows_in_the_payment_and_nothing_is_signed(new_buyer, stall):
    pinned = {"origin": stall.url, "recipient": Wallet.create().address}
    buyer = new_buyer(origins=[stall.url], per_payment="0.005")
    wary = buyer.add_agent("wary", origins=[pinned], per_payment="1")
    for agent, reason in ((buyer.agent, "per_payment_limit"), (wary, "origin_not_allowed")):
        fetched = ok(buyer.fetch(reason, f"{stall.url}/weather", agent))
        assert (fetched["payment"]["status"], fetched["payment"]["reason"]) == ("denied", reason)
        assert fetched["response"] is None
    assert stall.signatures == []


def test_a_dear_purchase_waits_for_a_person_and_goes_on_when_it_is_repeated(buyer, seller):
    url = f"{seller.url}/report?year=2027"
    waiting = ok(buyer.fetch("r", url))
    assert (waiting["payment"]["status"], waiting["response"]) == ("awaiting_approval", None)
    statement = json.loads(buyer.signed("r")["statement"])
    shown = [statement[name] for name in ("url", "amount", "destination")]
    assert shown == [f"{seller.url}/report", "5.000000", seller.pay_to.lower()]

    assert buyer.approve("r")["status"] == "authorized"
    assert buyer.spent() == []
    assert ok(buyer.fetch("r", url))["response"]["status"] == 200
    assert buyer.spent() == [5_000_000]


@pytest.mark.parametrize("change", [{"amount": "6000000"}, {"payTo": "0x" + "12" * 20}])
def test_an_approval_covers_no_other_price_or_recipient(new_buyer, stall, change):
    buyer, url = new_buyer(origins=[stall.url]), f"{stall.url}/report"
    ok(buyer.fetch("r", url))
    buyer.approve("r")
    stall.unpaid = lambda seen: stall.forward(seen).offering(**change)
    payment = ok(buyer.fetch("r", url))["payment"]
    assert (payment["status"], payment["reason"]) == ("cancelled", "offer_changed")
    assert stall.signatures == []


def test_a_pause_stops_an_approved_purchase_until_it_is_lifted(new_buyer, stall):
    buyer, url = new_buyer(origins=[stall.url]), f"{stall.url}/report"
    ok(buyer.fetch("r", url))
    buyer.approve("r")
    ok(buyer.owner.post("/v1/agents/ops/pause"))
    assert ok(buyer.fetch("r", url))["payment"]["frozen"]
    assert stall.signatures == []
    ok(buyer.owner.post("/v1/agents/ops/resume"))
    assert ok(buyer.fetch("r", url))["response"]["status"] == 200


def test_a_lost_response_is_paid_but_not_delivered_and_is_not_bought_again(new_buyer, stall):
    buyer, url = new_buyer(origins=[stall.url]), f"{stall.url}/weather"
    stall.paid = lambda seen: stall.forward(seen) and None
    assert ok(buyer.fetch("w1", url))["response"] is None
    settled = buyer.agent.reaches("w1", "settled")
    assert settled["purchase"]["delivered"] is False
    assert "paid, but not delivered" in settled["next_step"]

    assert ok(buyer.fetch("w1", url))["response"] is None
    second = ok(buyer.fetch("w2", url))["payment"]
    assert (second["status"], second["reason"]) == ("awaiting_approval", "possible_duplicate")
    assert (second["duplicate_of"], buyer.spent()) == ("w1", [CENT])


def test_no_answer_of_a_seller_is_evidence(new_buyer, stall, chain):
    buyer = new_buyer(origins=[stall.url])
    stall.paid = lambda seen: Said(500 if "late" in seen.path else 200, body=b"So I say")
    for name in ("late", "never"):
        assert ok(buyer.fetch(name, f"{stall.url}/weather?{name}"))["payment"]["retry"] == "same_id"
    chain.spend(**stall.signatures[0].payload)

    assert buyer.agent.reaches("late", "settled", "failed")["status"] == "settled"
    never = buyer.agent.reaches("never", "settled", "failed")
    assert (never["status"], never["retry"]) == ("failed", "new_id")
    assert ok(buyer.fetch("late", f"{stall.url}/weather?late"))["response"]["status"] == 500
    assert (len(stall.signatures), buyer.spent()) == (2, [CENT])


def test_a_purchase_goes_on_when_its_agent_hangs_up(new_buyer, stall):
    buyer, url, has_left = new_buyer(origins=[stall.url]), f"{stall.url}/weather", threading.Event()
    stall.paid = lambda seen: has_left.wait(60) and stall.forward(seen)
    request = {"intent_id": "w", "url": url, "max_amount": "1", "currency": "USDC"}
    with closing(HTTPConnection(buyer.url.removeprefix("http://"))) as impatient:
        headers = {"Authorization": f"Bearer {buyer.agent.token}"}
        impatient.request("POST", "/v1/fetch", json.dumps(request), headers)
        eventually(lambda: stall.signatures)
    has_left.set()
    assert eventually(lambda: ok(buyer.fetch("w", url))["response"])["status"] == 200
    assert buyer.spent() == [CENT]


def test_a_seller_cannot_hand_the_signature_back_to_the_agent(new_buyer, stall):
    def echo(seen):
        told = f"{seen.headers['payment-signature']} {seen.payload['signature']}"
        return Said(200, {"x-echo": told}, told.encode())

    buyer, stall.paid = new_buyer(origins=[stall.url]), echo
    fetched = ok(buyer.fetch("w", f"{stall.url}/weather"))
    [seen] = stall.signatures
    shown = json.dumps(fetched).encode() + body_of(fetched) + buyer.export()
    assert seen.payload["signature"][2:].encode() not in shown
    assert seen.headers["payment-signature"].encode() not in shown


def test_a_kept_response_outlives_its_gateway_and_redis_can_neither_read_nor_forge_it(
    buyer, seller, buying_stack
):
    urls = {name: f"{seller.url}/weather?{name}" for name in ("secret", "other")}
    first = {name: ok(buyer.fetch(name, url))["response"] for name, url in urls.items()}
    buying_stack.stop_role("gateway")
    buying_stack.start_role("gateway")
    assert ok(buyer.fetch("secret", urls["secret"]))["response"] == first["secret"]

    with redis.Redis.from_url(buying_stack.redis) as store:
        other, secret = sorted(store.keys(f"*:response:{buyer.id}/*"))
        assert b"serial" not in store.get(secret)
        assert 0 < store.ttl(secret) <= 86_400
        store.set(other, store.get(secret))
    assert ok(buyer.fetch("other", urls["other"]))["response"] is None
    assert buyer.spent() == [CENT] * 2


@pytest.mark.parametrize("route", ["/v1/payments/w/erase", "/v1/account/erase"])
def test_erasing_takes_the_response_and_the_query(buyer, seller, buying_stack, route):
    url = f"{seller.url}/weather?patient=Ada"
    ok(buyer.fetch("w", url))
    ok(buyer.owner.post(route))
    again = ok(buyer.fetch("w", url))
    assert (again["response"], again["payment"]["purchase"]["url"]) == (None, url.split("?")[0])
    with redis.Redis.from_url(buying_stack.redis) as store:
        assert store.keys(f"*:response:{buyer.id}/*") == []
    assert buyer.spent() == [CENT]


def test_purchases_are_no_acts_of_the_operator(buyer, seller):
    ok(buyer.fetch("w", f"{seller.url}/weather"))
    entries = [unseal(line) for line in buyer.export().splitlines()]
    assert [operator_act(each) for each in entries if each.intent_id and operator_act(each)] == []
