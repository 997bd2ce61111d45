"""Where an agent may buy, and that every rule of a payment holds for a purchase."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.contexts import Situation, TaskTerms
from paylatch_schemas.payments import Funding
from paylatch_schemas.policy import Hours, Rate, Risk
from paylatch_schemas.rail_limits import RailLimits
from tests.core.harness import DAY, HOUR, MINUTE, OPERATOR, account_caps, bearer
from tests.core.mandates import mandate, statuses
from tests.core.purchases import API, OTHER_TILL, SELLER, TILL, WALLET_FUNDING, Shop, allow

ALLOWED, REFUSED = "authorized", "denied: origin_not_allowed"
WILDCARD = "https://*.example.com"


@pytest.mark.parametrize(
    ("listed", "origin", "status"),
    [
        (API, API, ALLOWED),
        (API, "http://api.example.com", REFUSED),
        (API, "https://api.example.com:8443", REFUSED),
        (API, "https://v2.api.example.com", REFUSED),
        (API, "https://api.example.com.test", REFUSED),
        (WILDCARD, API, ALLOWED),
        (WILDCARD, "https://v2.api.example.com", ALLOWED),
        (WILDCARD, "https://example.com", REFUSED),
        (WILDCARD, "https://notexample.com", REFUSED),
        (WILDCARD, "http://api.example.com", REFUSED),
        (WILDCARD, "https://api.example.com:8443", REFUSED),
        (f"{WILDCARD}:8443", "https://api.example.com:8443", ALLOWED),
        (f"{WILDCARD}:8443", API, REFUSED),
        ("http://[::1]:8402", "http://[::1]:8402", ALLOWED),
    ],
)
def test_an_origin_is_its_scheme_host_and_port(listed, origin, status):
    assert Shop.ready(origins=allow(listed)).fetch("a", origin=origin) == status


@pytest.mark.parametrize(
    ("listed", "status"),
    [
        ([(API, TILL)], ALLOWED),
        ([(API, OTHER_TILL)], REFUSED),
        ([(API, OTHER_TILL), (API, TILL)], ALLOWED),
        ([(API, OTHER_TILL), WILDCARD], REFUSED),
        ([API, (WILDCARD, OTHER_TILL)], REFUSED),
        ([API, ("https://www.example.com", OTHER_TILL)], ALLOWED),
        ([(API, OTHER_TILL), ("https://www.example.com", TILL)], REFUSED),
    ],
)
def test_a_pin_binds_every_origin_that_it_covers_and_no_other(listed, status):
    assert Shop.ready(origins=allow(*listed)).fetch("a", recipient=TILL) == status


def test_payees_and_origins_do_not_stand_in_for_each_other():
    as_payee, as_origin = Shop.ready(payees=[SELLER], origins=()), Shop.ready()
    for shop in (as_payee, as_origin):
        shop.save_payee(SELLER)

    assert as_payee.fetch("a") == REFUSED
    assert as_origin.decide(payee=SELLER) == "denied: payee_not_allowed"


@pytest.mark.parametrize("origins", [(), allow((API, OTHER_TILL))])
def test_a_narrower_list_stops_what_is_unsent_even_with_an_approval(origins):
    shop = Shop.ready(usdc={"approval_above": "0.5"})
    shop.fetch("signed")
    shop.release_signature()
    shop.fetch("open")
    shop.fetch("approved", "0.9")
    shop.sign("approved")

    shop.set_policy(origins=origins)

    assert [shop.status(each) for each in ("signed", "open", "approved")] == [
        "processing",
        *["cancelled: origin_not_allowed"] * 2,
    ]


@pytest.mark.parametrize(
    ("terms", "status"),
    [
        ({"usdc": {"per_payment": "0.1"}}, ALLOWED),
        ({"usdc": {"per_payment": "0.099999"}}, "denied: per_payment_limit"),
        ({"usdc": {"daily": "0.099999"}}, "denied: daily_limit"),
        ({"usdc": {"monthly": "0.099999"}}, "denied: monthly_limit"),
        ({"usdc": {"approval_above": "0.1"}}, ALLOWED),
        ({"usdc": {"approval_above": "0.099999"}}, "awaiting_approval: approval_threshold"),
        ({"usdc": {"new_payee_cap": "0.099999"}}, "awaiting_approval: new_payee"),
        ({"other_currencies": ()}, "denied: currency"),
        ({"valid_until_ms": 1}, "denied: expired"),
        ({"hours": Hours(9 * 60, 10 * 60)}, ALLOWED),
        ({"hours": Hours(8 * 60, 9 * 60)}, "denied: hours"),
        ({"categories": ("data",)}, "denied: category"),
        ({"blocked_categories": ("games",)}, ALLOWED),
        ({"min_confidence": 50}, "awaiting_approval: low_confidence"),
        ({"risk": Risk(20, 100, ())}, "awaiting_approval: risk"),
        ({"require_run": True}, "denied: mandate"),
        ({"require_task": True}, "denied: stale_context"),
    ],
)
def test_each_rule_of_the_policy_judges_a_purchase(terms, status):
    shop = Shop.ready(**terms)

    assert shop.fetch("a", "0.1") == status
    assert shop.sent() == (["a"] if status == ALLOWED else [])


@pytest.mark.parametrize(
    ("stop", "by", "status"),
    [
        (account_caps("0.099999", currency="USDC"), "owner", "cancelled: daily_limit"),
        (c.SetRiskLevel("agent", "ops", "high"), "owner", "cancelled: risk"),
        (c.NoteRailLimits("chain", RailLimits(currencies=("EUR",))), None, "cancelled: rail_limit"),
        (c.CancelPayment("a"), "ops", "cancelled: withdrawn"),
    ],
)
def test_what_changes_during_a_checkout_stops_its_send(stop, by, status):
    shop = Shop.ready()
    shop.fetch("a")

    shop.do(stop, bearer(by) if by else OPERATOR)

    assert (shop.sent(), shop.status("a")) == ([], status)


def test_a_seller_has_the_category_of_the_payee_that_is_saved_under_its_host():
    shop = Shop.ready(categories=("data",))
    shop.categorise(SELLER, "data")

    assert (shop.fetch("a"), shop.next_job().order.destination) == (ALLOWED, TILL)


def test_purchases_and_payments_share_one_rate():
    shop = Shop.ready(rate=Rate(2, 60))
    shop.propose("invoice")

    assert [shop.fetch("a"), shop.fetch("a"), shop.fetch("b")] == [ALLOWED, ALLOWED, "denied: rate"]


def test_purchases_from_one_seller_add_up_to_the_threshold():
    shop = Shop.ready(usdc={"approval_above": "0.2"}, split_window_s=60)

    assert [shop.fetch(each) for each in "abc"][1:] == [ALLOWED, "awaiting_approval: split_payment"]


def test_a_seller_is_new_again_at_another_recipient():
    shop = Shop.ready(usdc={"new_payee_cap": "0.1"})
    shop.buy("first")

    assert shop.fetch("known", "0.2") == ALLOWED
    assert shop.fetch("moved", "0.2", recipient=OTHER_TILL) == "awaiting_approval: new_payee"


def test_a_seller_that_does_not_deliver_raises_the_risk_and_can_be_barred():
    shop = Shop.ready(risk=Risk(40, 100, ()))
    shop.buy("a", status=500)
    shop.buy("b", status=None)
    assert shop.fetch("c") == "awaiting_approval: risk"

    shop.do(c.SetRiskLevel("payee", SELLER, "high"))

    assert shop.status("c") == "cancelled: risk"


def test_a_rejection_holds_for_a_day_at_every_host_with_that_recipient():
    shop = Shop.ready(origins=allow(WILDCARD), usdc={"approval_above": "0.5"})
    mirror = "https://mirror.example.com"
    shop.fetch("dear", "0.9")
    shop.sign("dear", "reject")
    shop.advance(DAY - 1)

    assert shop.fetch("a", origin=mirror) == "awaiting_approval: previously_rejected"
    assert shop.fetch("b", origin=mirror, recipient=OTHER_TILL) == ALLOWED
    shop.advance(1)
    assert shop.fetch("c", origin=mirror) == ALLOWED


def test_a_purchase_for_a_task_that_was_overtaken_is_not_sent():
    shop = Shop.ready()
    shop.do(c.ReportContext("maria", Situation.of("key", {"request": "a report"})))
    terms = TaskTerms("ops", "maria", invalidating=("request",))
    shop.do(c.StartTask("t1", terms), bearer("ops"))
    assert shop.fetch("a", task="t1") == ALLOWED

    shop.do(c.ReportContext("maria", Situation.of("key", {"request": "nothing"})))

    assert (shop.status("a"), shop.sent()) == ("cancelled: stale_context", [])


def subscribed(**fields):
    """It is ten o'clock, and run-1 of a daily purchase has just opened."""
    shop = Shop.ready()
    shop.do(mandate(**{"payees": [SELLER], "currency": "USDC", "per_run": "0.1"} | fields))
    shop.advance(HOUR)
    return shop


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({}, ALLOWED),
        ({"payees": ["nord"]}, "denied: mandate"),
        ({"per_run": "0.099999"}, "denied: mandate"),
        ({"currency": "EUR", "per_run": "5"}, "denied: mandate"),
        ({"funding": ["main"]}, "denied: no_route"),
    ],
)
def test_a_mandate_lists_the_sellers_host_as_its_payee(fields, status):
    assert subscribed(**fields).fetch("a", run="run-1") == status


def test_a_mandate_does_not_widen_the_origins():
    shop = subscribed()
    shop.set_policy(origins=())

    assert shop.fetch("a", run="run-1") == REFUSED


def test_a_run_buys_once_and_is_paid_by_the_chain():
    shop = subscribed()
    shop.fetch("a", run="run-1")
    shop.release_signature()
    assert shop.fetch("b", run="run-1") == "denied: mandate"

    shop.work("inquire", "succeeded")

    assert statuses(shop) == ["paid"]


def test_a_run_tries_its_next_wallet_after_an_empty_one():
    shop = subscribed()
    shop.do(c.SetFunding((WALLET_FUNDING, Funding("spare", "chain", "spare"))), OPERATOR)
    shop.fetch("a", run="run-1")
    shop.work("send", "failed", reason="insufficient_funds")
    shop.advance(MINUTE)

    shop.fetch("b", path="/a", run="run-1")

    assert shop.next_job().order.source == "spare"


def test_the_next_run_is_no_duplicate_of_one_that_was_not_delivered():
    shop = subscribed()
    shop.buy("monday", status=None, path="/news", run="run-1")
    shop.advance(DAY)

    assert shop.fetch("tuesday", path="/news", run="run-2") == ALLOWED
    assert shop.fetch("besides", path="/news") == "awaiting_approval: possible_duplicate"
