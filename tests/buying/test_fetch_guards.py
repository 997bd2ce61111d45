"""A fetch reaches only what was allowed, and takes nothing of Paylatch's along."""

import base64
import gzip

import pytest

from paylatch_services.operations.purchases.request import LARGEST_RESPONSE
from paylatch_services.operations.purchases.sellers import MOST_REDIRECTS
from tests.buying.buyers import body_of
from tests.buying.stalls import Said, Stall
from tests.buying.test_fetch import refusal
from tests.system.api import ok

CHUNKED = {"content-length": None, "transfer-encoding": "chunked"}
ZIPPED = gzip.compress(b"hi")


@pytest.fixture
def buyer(new_buyer, stall):
    return new_buyer(origins=[stall.url])


def test_an_origin_that_is_not_listed_is_never_contacted(buyer, stall, seller):
    with Stall(seller.url) as other:
        assert refusal(buyer.fetch("w", f"{other.url}/weather")) == (403, "origin_not_allowed")
        stall.unpaid = lambda _: Said(307, {"location": f"{other.url}/weather"})
        fetched = ok(buyer.fetch("w", f"{stall.url}/weather"))
    assert (fetched["payment"], fetched["response"]["status"], other.seen) == (None, 307, [])


def test_a_redirect_within_the_origin_is_followed_but_never_with_the_signature(buyer, stall):
    stall.unpaid = lambda seen: (
        stall.forward(seen) if seen.path == "/weather" else Said(308, {"location": "/weather"})
    )
    stall.paid = lambda _: Said(303, {"location": "/elsewhere"})
    assert ok(buyer.fetch("w", f"{stall.url}/old"))["response"]["status"] == 303
    made = [(seen.path, seen.is_paid) for seen in stall.seen]
    assert made == [("/old", False), ("/weather", False), ("/weather", True)]


def test_a_redirect_to_a_signed_url_keeps_its_spelling(buyer, stall):
    signed = "/a%2Fb?sig=x%2F%3d%7E"
    stall.unpaid = lambda seen: Said(302, {"location": signed}) if seen.path == "/" else Said(200)
    ok(buyer.fetch("w", stall.url))
    assert stall.seen[-1].path == signed


def test_a_loop_of_redirects_ends(buyer, stall):
    stall.unpaid = lambda _: Said(302, {"location": "/again"})
    assert ok(buyer.fetch("w", stall.url))["response"]["status"] == 302
    assert len(stall.seen) == 1 + MOST_REDIRECTS


def test_a_seller_gets_the_agents_own_headers_and_no_token_or_cookie_of_ours(buyer, stall):
    stall.unpaid = lambda _: Said(200, {"set-cookie": "who=first"})
    headers = {"X-Api-Key": "theirs", "Host": "elsewhere.test", "Accept-Encoding": "gzip"}
    for name in ("a", "b"):
        ok(buyer.fetch(name, f"{stall.url}/a%2Fb?sig=x%2F%3D", headers=headers))
    assert stall.seen[-1].path == "/a%2Fb?sig=x%2F%3D"
    assert stall.seen[-1].headers == {
        "host": stall.url.removeprefix("http://"),
        "user-agent": "Paylatch",
        "accept": "*/*",
        "accept-encoding": "identity",
        "x-api-key": "theirs",
    }

    token = buyer.agent.token
    for field, value in (
        ("headers", {"Authorization": f"Bearer {token}"}),
        ("headers", {"X-Note": "a\r\nHost: b"}),
        ("headers", {"Payment-Signature": "mine"}),
        ("body", token),
    ):
        refused = buyer.fetch("c", stall.url, **{field: value})
        assert (refused.status_code, refused.json()["field"]) == (422, field)
    assert len(stall.seen) == 2


def test_an_offer_that_cannot_be_paid_is_an_error_and_nothing_is_proposed(buyer, stall):
    for say in (
        lambda _: Said(402, body=b"<h1>Pay</h1>"),
        lambda _: Said(402, {"payment-required": "not base64"}),
        lambda _: Said(402, {"payment-required": base64.b64encode(b"[" * 9000).decode()}),
        lambda seen: stall.forward(seen).offering(asset="0x" + "12" * 20),
        lambda seen: stall.forward(seen).offering(network="eip155:1"),
        lambda seen: stall.forward(seen).offering(amount="-1"),
    ):
        stall.unpaid = say
        assert refusal(buyer.fetch("w", f"{stall.url}/weather")) == (422, "offer_not_payable")
    stall.unpaid = stall.forward
    in_euros = buyer.fetch("w", f"{stall.url}/weather", currency="EUR")
    assert "no wallet in EUR" in in_euros.json()["detail"]
    assert (buyer.owner.items("/v1/payments"), stall.signatures) == ([], [])


def test_every_way_to_frame_a_response_is_read(buyer, stall):
    for method, said, headers, body in (
        ("GET", Said(200, CHUNKED, b"1\r\nh\r\n1\r\ni\r\n0\r\n\r\n"), {}, b"hi"),
        ("GET", Said(200, {"content-length": None}, b"hi"), {}, b"hi"),
        (
            "GET",
            Said(200, {"content-encoding": "gzip"}, ZIPPED),
            {"content-encoding": "gzip"},
            ZIPPED,
        ),
        ("GET", Said(204, {"content-length": None}), {}, b""),
        ("HEAD", Said(200, {"content-length": "99"}), {"content-length": "99"}, b""),
    ):
        stall.unpaid = lambda _, said=said: said
        fetched = ok(buyer.fetch("w", stall.url, method=method))
        assert (fetched["response"]["headers"], body_of(fetched)) == (headers, body)


def test_a_response_comes_whole_and_unchanged_or_not_at_all(buyer, stall):
    largest = bytes(range(256)) * (LARGEST_RESPONSE // 256)
    stall.unpaid = lambda _: Said(200, {"x-name": "caf\xe9"}, largest)
    fetched = ok(buyer.fetch("w", stall.url))
    assert (body_of(fetched) == largest, fetched["response"]["headers"]["x-name"]) == (True, "café")

    for said, code in (
        (Said(200, body=largest + b"!"), "response_too_large"),
        (Said(200, {"content-length": "10"}, b"cut"), "seller_unreachable"),
        (Said(200, CHUNKED, b"2\r\nhi\r\n"), "seller_unreachable"),
        (None, "seller_unreachable"),
    ):
        stall.unpaid = lambda _, said=said: said
        assert refusal(buyer.fetch("w", stall.url)) == (502, code)
