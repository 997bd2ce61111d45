"""Purchases in a test ledger, for the tests of what is shown and exported of them."""

from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.minting import attach
from paylatch_schemas.origins import AllowedOrigin
from paylatch_schemas.policy import Budget
from paylatch_schemas.purchases import Checkout, Purchase
from paylatch_schemas.settling import Wallet
from tests.core.harness import BARE, MINUTE, OPERATOR, Ledger, bearer, digest

SELLER = "127.0.0.1:8402"
URL = f"http://{SELLER}/report"
RECIPIENT = "0x" + "a1" * 20
WALLET = Wallet("acme-current", 31337, "0x" + "b2" * 20, "0x" + "c3" * 20)
TERMS = {
    "origins": (AllowedOrigin(f"http://{SELLER}"),),
    "other_currencies": (Budget("USDC", 500_000, 2_000_000, approval_above_minor=100_000),),
}
TEXT = attach(url=f"{URL}?key=secret-query", method="GET")


def buying_ledger() -> Ledger:
    """Its agent pays in euros, and buys in USDC. A person signs above 0.10 USDC."""
    return Ledger.ready(rail=replace(BARE, wallets=(WALLET,)), **TERMS)


def ask(ledger, intent_id, price="0.012345"):
    intent = ledger.intent(intent_id, price, payee=SELLER, currency="USDC", reference=None)
    bought = Purchase("GET", f"http://{SELLER}", "/report", digest(intent_id), "bank", RECIPIENT)
    checkout = Checkout("secret-courier", ledger.now_ms + MINUTE, ledger.now_ms // 1000 + 60)
    command = replace(intent, terms=replace(intent.terms, purchase=bought), checkout=checkout)
    ledger.do(command, bearer("ops"), attachment=TEXT)


def release(ledger, intent_id, price="0.012345"):
    """Takes the purchase as far as the release of its signature, approving it if need be."""
    ask(ledger, intent_id, price)
    if ledger.payment(intent_id).status == "awaiting_approval":
        ledger.sign(intent_id)
        ask(ledger, intent_id, price)
    ledger.work("send", "pending", sealed="secret-signature")


def respond(ledger, intent_id, status):
    ledger.do(c.ReportResponse(intent_id, status), OPERATOR)


def settle(ledger):
    ledger.work("inquire", "succeeded")


def buy(ledger, intent_id, price="0.012345", status=200):
    release(ledger, intent_id, price)
    respond(ledger, intent_id, status)
    settle(ledger)


def two_purchases() -> Ledger:
    """`got` was delivered. `lost` was approved by a person, paid, and answered with a 500."""
    ledger = buying_ledger()
    buy(ledger, "got")
    buy(ledger, "lost", "0.25", status=500)
    return ledger
