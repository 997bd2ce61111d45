"""Each rule at its boundary, and what a decision reports."""

import pytest
from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.money import MAX_MINOR, format_amount
from paylatch_schemas.payments import Destination, Funding, Route
from paylatch_schemas.policy import Hours, Rate
from tests.core.harness import MINUTE, OPERATOR, Ledger, bearer


def outcomes(ledger, intent_id):
    return [(check.rule, check.outcome) for check in ledger.snapshot(intent_id).checks()]


@pytest.mark.parametrize(
    ("limit", "beyond"),
    [
        ("per_payment", "denied: per_payment_limit"),
        ("daily", "denied: daily_limit"),
        ("monthly", "denied: monthly_limit"),
        ("approval_above", "awaiting_approval: approval_threshold"),
    ],
)
def test_an_amount_equal_to_a_limit_passes_and_a_cent_more_does_not(limit, beyond):
    for amount, status in (("100.00", "authorized"), ("100.01", beyond)):
        ledger = Ledger.ready(**{limit: "100"})
        ledger.propose("a", amount)
        assert ledger.status("a") == status


def test_a_threshold_of_zero_asks_a_person_every_time():
    assert Ledger.ready(approval_above="0").propose("a", "0.01").status == "awaiting_approval"


def test_an_intent_lapses_at_its_expiry():
    ledger = Ledger.ready()

    assert ledger.propose("late", expires_at_ms=ledger.now_ms).reason == "expired"
    assert ledger.propose("just", expires_at_ms=ledger.now_ms + 1).status == "authorized"


@pytest.mark.parametrize(
    ("waited_ms", "claims", "status"),
    [
        (5 * MINUTE - 1, {}, "authorized"),
        (5 * MINUTE, {}, "denied: expired"),
        (5 * MINUTE, {"expires_at_ms": 2 * 10**12}, "authorized"),
    ],
)
def test_an_intent_without_an_expiry_may_wait_five_minutes(waited_ms, claims, status):
    ledger = Ledger.ready()
    intent = ledger.intent("a", **claims)
    ledger.advance(waited_ms)

    ledger.do(intent, bearer("ops"))

    assert ledger.status("a") == status


@pytest.mark.parametrize("payee", ["Nord", "unlisted"])
def test_only_a_listed_payee_is_paid(payee):
    ledger = Ledger.ready()
    ledger.save_payee("unlisted")

    assert ledger.propose("a", payee=payee).reason == "payee_not_allowed"
    assert ledger.used() == ("0.00", "0.00")


@pytest.mark.parametrize("change", [{"payee": None}, {"refund_of": "order-7"}, {"reverses": "b"}])
def test_an_intent_without_exactly_one_counterparty_is_refused(change):
    ledger = Ledger.ready()
    intent = ledger.intent("a")

    reply = ledger.send(replace(intent, terms=replace(intent.terms, **change)), bearer("ops"))

    assert (reply.refused.code, reply.refused.field) == ("invalid_input", "payee")
    assert ledger.used() == ("0.00", "0.00")


def test_the_first_funding_source_that_reaches_the_payee_is_used():
    ledger = Ledger.ready()
    funding = tuple(Funding(f"via-{rail}", rail, "source") for rail in ("card", "bank", "wallet"))
    ledger.do(c.SetFunding(funding), OPERATOR)
    ledger.do(c.SavePayee("nord", "Nord", (Destination("wallet", "w"), Destination("bank", "b"))))

    assert ledger.propose("a").route == Route("via-bank", "bank", "source", "b")


def test_denials_come_in_the_contracts_order():
    ledger = Ledger.ready(payees=["nord", "sud"])
    ledger.save_payee("sud")
    ledger.propose("first", payee="sud", reference="7")
    ledger.work("send", "succeeded")
    ledger.do(c.SavePayee("sud", "Sud", ()))
    ledger.do(c.SetRiskLevel("agent", "ops", "high"))
    ledger.pause()
    terms = {"per_payment": "10", "daily": "10", "monthly": "10", "approval_above": "10"}
    terms |= {"categories": ("food",), "hours": Hours(0, 1), "rate": Rate(1, 60)}
    intent = {"payee": "sud", "currency": "USD", "expires_at_ms": 1, "reference": "7"}
    remedies = {
        "agent_paused": ledger.resume,
        "expired": lambda: intent.pop("expires_at_ms"),
        "payee_not_allowed": lambda: terms.update(payees=["sud"]),
        "category": lambda: terms.pop("categories"),
        "currency": lambda: intent.pop("currency"),
        "no_route": lambda: ledger.save_payee("sud"),
        "duplicate_reference": lambda: intent.pop("reference"),
        "per_payment_limit": lambda: terms.pop("per_payment"),
        "daily_limit": lambda: terms.pop("daily"),
        "monthly_limit": lambda: terms.pop("monthly"),
        "hours": lambda: terms.pop("hours"),
        "rate": lambda: terms.pop("rate"),
        "risk": lambda: ledger.do(c.SetRiskLevel("agent", "ops", "normal")),
    }

    for reason, remedy in remedies.items():
        ledger.set_policy(**terms)
        assert ledger.decide(**intent) == f"denied: {reason}"
        remedy()
    assert ledger.decide(**intent) == "awaiting_approval: approval_threshold"


def test_escalations_come_in_the_contracts_order():
    terms = {"approval_above": "50", "split_window_s": 60, "min_confidence": 90}
    ledger = Ledger.ready(new_payee_cap="10", **terms)
    ledger.do(c.SetRiskLevel("payee", "nord", "elevated"))
    ledger.propose("first", "60", reference=None)

    assert [check.rule for check in ledger.propose("all", "60").approval.escalations] == [
        "approval_threshold",
        "possible_duplicate",
        "split_payment",
        "low_confidence",
        "new_payee",
        "risk",
    ]
    assert ledger.status("all") == "awaiting_approval: approval_threshold"


def test_every_check_is_reported_also_after_a_denial():
    ledger = Ledger.ready(daily="500", approval_above="100")
    ledger.propose("a", "180", payee="unlisted")

    assert outcomes(ledger, "a") == [
        ("agent_paused", "pass"),
        ("key_revoked", "pass"),
        ("expired", "pass"),
        ("delegation", "pass"),
        ("payee_not_allowed", "deny"),
        ("origin_not_allowed", "pass"),
        ("category", "pass"),
        ("currency", "pass"),
        ("no_route", "deny"),
        ("rail_limit", "pass"),
        ("duplicate_reference", "pass"),
        ("mandate", "pass"),
        ("refund", "pass"),
        ("stale_context", "pass"),
        ("per_payment_limit", "deny"),
        ("daily_limit", "pass"),
        ("monthly_limit", "pass"),
        ("hours", "pass"),
        ("rate", "pass"),
        ("risk", "pass"),
        ("previously_rejected", "pass"),
        ("destination_changed", "pass"),
        ("approval_threshold", "escalate"),
        ("possible_duplicate", "pass"),
        ("split_payment", "pass"),
        ("low_confidence", "pass"),
        ("new_payee", "pass"),
        ("context_changed", "pass"),
        ("price_changed", "pass"),
    ]


def test_amounts_in_different_currencies_are_not_compared():
    ledger = Ledger.ready(daily="500")
    ledger.propose("a", "999999", currency="JPY")

    assert [rule for rule, outcome in outcomes(ledger, "a") if outcome != "pass"] == ["currency"]


def test_even_without_a_cap_a_total_fits_the_journal():
    most = format_amount(MAX_MINOR, "EUR")
    ledger = Ledger.ready(per_payment=most)

    assert ledger.propose("all", most).status == "authorized"
    assert ledger.propose("more", "0.01").reason == "daily_limit"


def test_only_a_changed_policy_gets_a_new_version():
    ledger = Ledger.ready()
    first = ledger.account.policy_of("ops")

    ledger.set_policy()
    assert ledger.propose("a").decision.policy_version == 1
    ledger.set_policy(daily="90")
    assert ledger.propose("b").decision.policy_version == 2
    assert ledger.account.policy_of("ops", 1) == replace(first, payees=())
    assert ledger.account.policy_of("ops") == replace(first, daily_minor=90_00)


def test_a_decision_is_explained_by_the_policy_and_figures_of_its_time():
    ledger = Ledger.ready(daily="500")
    ledger.pay("a", "100")
    ledger.pay("b", "40")

    ledger.set_policy(daily="10")

    details = {check.rule: check.detail for check in ledger.snapshot("b").checks()}
    assert details["daily_limit"] == (
        "40.00 EUR is within the 400.00 EUR left of the daily cap of 500.00 EUR."
    )
