"""Reading a 402. Whatever a seller writes gives offers or Unpayable, and nothing else."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from paylatch_schemas.money import MAX_MINOR
from paylatch_services.rails.wallet import Demand, SignedTransfer, Unpayable
from paylatch_services.rails.x402.challenges import payment_challenges
from paylatch_services.rails.x402.offers import read_offers
from paylatch_services.rails.x402.token import Token

ASSET = "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913"
TILL = "0x209693Bc6afc0C5328bA36FaF03C514EF312287C"
TOKEN = Token(8453, ASSET.lower(), "USD Coin", "2")
KEY = "K7Q2M4ZP3AW5XH6RJTB2NVC4DYE7FGLS"
NOW_S = 1_800_000_000  # 2027-01-15T08:00:00Z
SIGNED = SignedTransfer("0x" + "9" * 40, "0x" + "1" * 64, NOW_S + 60, "0x" + "2" * 130)

TERMS = {"scheme": "exact", "asset": ASSET, "payTo": TILL, "maxTimeoutSeconds": 300}
OFFER = TERMS | {"network": "eip155:8453", "amount": "10000", "extra": {"name": "USD Coin"}}
REQUIRED = {"x402Version": 2, "resource": {"url": "https://a.example/"}, "accepts": [OFFER]}
V1 = {"x402Version": 1, "accepts": [TERMS | {"network": "base", "maxAmountRequired": "20000"}]}
DETAILS = {"chainId": 8453, "credentialTypes": ["authorization"], "decimals": 6}
REQUEST = {"amount": "30000", "currency": ASSET, "recipient": TILL, "methodDetails": DETAILS}


def encoded(document):
    text = document if isinstance(document, str) else json.dumps(document)
    return base64.b64encode(text.encode()).decode()


def required(document=None, **changes):
    return "payment-required", encoded(document or REQUIRED | changes)


def offer(**changes):
    return required(accepts=[OFFER | changes])


def challenge(request=REQUEST, **changes):
    fields = {"id": "c1", "realm": "a.example", "method": "evm", "intent": "charge"}
    fields |= {"request": encoded(request).rstrip("="), **changes}
    listed = ", ".join(f"{name}={json.dumps(value)}" for name, value in fields.items())
    return "WWW-Authenticate", f"Payment {listed}"


def read(*headers, body=b""):
    return read_offers(Demand("https://a.example/", headers, body), TOKEN, 60, KEY, NOW_S)


def sent_by(found):
    text = found.credential(SIGNED).removeprefix("Payment ")
    return json.loads(base64.urlsafe_b64decode(text + "=="))


def test_offers_whose_nonce_is_ours_come_first_and_others_do_not_hide_them():
    bound = required(accepts=[{"network": "solana"}, OFFER], extensions={"mppx": {"info": {}}})

    offers = read(challenge(method="tempo"), challenge(), bound, body=json.dumps(V1).encode())

    assert [(each.header, each.amount_minor, each.nonce is None) for each in offers] == [
        ("X-PAYMENT", 20000, True),
        ("PAYMENT-SIGNATURE", 10000, False),
        ("Authorization", 30000, False),
    ]
    assert {(each.recipient, each.life_s) for each in offers} == {(TILL.lower(), 60)}


def test_the_offer_its_resource_and_its_extensions_go_back_unchanged():
    extensions = {"bazaar": {"info": {"rate": 1.5, "text": "é\ud800"}}}

    sent = sent_by(*read(required(extensions=extensions)))

    assert (sent["accepted"], sent["resource"]) == (OFFER, REQUIRED["resource"])
    assert (sent["extensions"], sent["payload"]["authorization"]["to"]) == (extensions, TILL)


def test_a_seller_that_requires_an_identifier_gets_the_provider_key():
    sent = sent_by(*read(required(extensions={"payment-identifier": {"info": {"required": True}}})))

    assert sent["extensions"] == {"payment-identifier": {"info": {"required": True, "id": KEY}}}


def test_a_challenge_can_shorten_the_life_and_name_the_other_header():
    [found] = read(challenge(expires="2027-01-15T08:00:30.5Z", header="payment-authorization"))

    assert (found.life_s, found.header) == (30, "Payment-Authorization")
    assert sent_by(found)["challenge"]["header"] == "payment-authorization"


def test_challenges_share_a_line_and_a_quoted_string_hides_none():
    line = (
        r'Basic YWJj==, Payment ID=a, note = "x\", Payment id=\"b\" \u4e2d\ud83d\ude00",,'
        ' Bearer realm="r", Negotiate, payment id="c"'
    )

    assert payment_challenges(line) == [
        {"id": "a", "note": 'x", Payment id="b" 中😀'},
        {"id": "c"},
    ]


@pytest.mark.parametrize(
    ("header", "why"),
    [
        (("Server", "x"), "holds no offer"),
        (offer(network="eip155:1"), 'another network, "eip155:1"'),
        (offer(asset=TILL), "another token"),
        (offer(scheme="upto"), 'the scheme "upto"'),
        (offer(extra={"assetTransferMethod": "permit2"}), "permit2"),
        (offer(extra={"paymentFlow": "escrow"}), "escrow"),
        (offer(extra={"name": "GatewayWalletBatched"}), "not USD Coin"),
        *(
            (offer(amount=each), "positive whole")
            for each in (1, "0", "-1", "1.0", "1\n", "\u0661")
        ),
        (offer(amount=str(MAX_MINOR + 1)), "too large"),
        (offer(payTo="merchant"), "not an address"),
        (offer(payTo=TILL.replace("B", "b", 1)), "wrong checksum"),
        (offer(payTo=ASSET), "would be lost"),
        (offer(payTo="0x" + "0" * 40), "would be lost"),
        (offer(maxTimeoutSeconds=5), "under 10 seconds"),
        (offer(maxTimeoutSeconds=True), "not a whole number"),
        (required(x402Version=3), "x402Version is 3"),
        (required(accepts=[OFFER] * 65), "more than 64"),
        (required(extensions={"mppx": {"info": {"n": 2**60}}}), "no canonical form"),
        (required('{"accepts": [], "accepts": []}'), "a field twice"),
        (required('{"a": NaN}'), "not JSON"),
        (required('{"a": ' + "[" * 40 + "]" * 40 + "}"), "nested too deeply"),
        (required("[" * 40_000), "nested too deeply"),
        (required(error="x" * 70_000), "too long"),
        (("PAYMENT-REQUIRED", "é"), "not base64"),
        (challenge(intent="session"), '"evm/session"'),
        (challenge(header="Host"), 'the header "Host"'),
        (challenge(expires="2027-01-15T08:00:05Z"), "under 10 seconds"),
        (challenge(expires="2027-01-15T09:00:00"), "not a time with its zone"),
        (challenge(ID="c2"), "a parameter twice"),
        (challenge(REQUEST | {"methodDetails": DETAILS | {"chainId": 1}}), "another network"),
        (challenge(REQUEST | {"methodDetails": DETAILS | {"decimals": 18}}), "18 decimals"),
        (challenge(REQUEST | {"methodDetails": DETAILS | {"splits": [{}]}}), "splits"),
        (challenge(REQUEST | {"methodDetails": {"chainId": 8453}}), "signed authorization"),
        (("WWW-Authenticate", 'Payment id="open'), "malformed"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_offer_that_cannot_be_paid_says_why(header, why):
    with pytest.raises(Unpayable, match=why):
        read(header)


TEXT = st.text(st.characters(codec=None), max_size=300)
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=5,
)


@st.composite
def spoiled(draw, value):
    """The document, with any JSON in one place."""
    if isinstance(value, dict | list) and value and draw(st.integers(0, 5)):
        place = draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value))))
        copy = value.copy()
        copy[place] = draw(spoiled(value[place]))
        return copy
    return draw(JSON)


EXTENDED = REQUIRED | {
    "extensions": {"mppx": {"info": {"method": "GET"}}, "payment-identifier": {}}
}
PARAMETERS = st.sampled_from(["id", "realm", "method", "expires", "header", "opaque"])
HEADERS = st.one_of(
    spoiled(EXTENDED).map(lambda document: ("Payment-Required", encoded(json.dumps(document)))),
    spoiled(REQUEST).map(lambda request: challenge(json.dumps(request))),
    st.dictionaries(PARAMETERS, TEXT, max_size=2).map(lambda changes: challenge(**changes)),
    st.tuples(st.just("WWW-Authenticate"), st.text('a=", \\u\t\n\udc80').map("Payment ".__add__)),
    st.tuples(st.just("PAYMENT-REQUIRED"), TEXT),
)
BODIES = spoiled(V1).map(lambda body: json.dumps(body).encode()) | st.binary().map(
    b'{"x402Version"'.__add__
)


@pytest.mark.slow
@settings(max_examples=300, deadline=None)
@given(st.lists(HEADERS, max_size=2), BODIES)
def test_any_402_gives_sound_offers_or_a_short_plain_refusal(headers, body):
    offers, refusal = [], ""
    try:
        offers = read(*headers, body=body)
    except Unpayable as why:
        refusal = str(why)

    assert offers or (refusal.isascii() and refusal.isprintable() and 0 < len(refusal) < 700)
    for each in offers:
        assert 0 < each.amount_minor <= MAX_MINOR and 10 <= each.life_s <= 60
        assert each.recipient == TILL.lower()
        assert (credential := each.credential(SIGNED)).isascii() and credential.isprintable()
