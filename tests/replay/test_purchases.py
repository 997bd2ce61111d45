from paylatch_schemas.origins import AllowedOrigin
from paylatch_schemas.policy import Budget, Risk
from tests.books.purchases import SELLER, TERMS, ask, buying_ledger, two_purchases
from tests.replay.journals import replayed, save
from tests.replay.test_backtest import changes
from tests.replay.test_live_views import Gateway, judged


def test_purchases_are_decided_alike_and_rebuild_each_currencys_budget(tmp_path):
    answer = replayed("--file", save(tmp_path, two_purchases().lines), "--redecide")

    budget = answer["budgets"]["ops"]
    assert answer["findings"] == []
    assert budget["daily"]["used"] == "0.00"
    assert budget["other_currencies"][0]["daily"]["used"] == "0.262345"


def test_a_wrong_budget_in_another_currency_is_found():
    ledger = two_purchases()
    gateway = Gateway(ledger, "lost", "got")
    assert judged(ledger, gateway) == ([], 0)

    gateway.budget["other_currencies"][0]["daily"]["used"] = "1.000000"

    [finding] = judged(ledger, gateway)[0]
    assert "other_currencies is" in finding


def test_a_backtest_tries_origins_and_other_currencies():
    ledger = two_purchases()
    pinned = (AllowedOrigin(f"http://{SELLER}", "0x" + "0" * 40),)
    tighter = (Budget("USDC", 500_000, 260_000),)

    assert changes(ledger, **TERMS) == {}
    assert set(changes(ledger, **TERMS | {"origins": pinned}).values()) == {"origin_not_allowed"}
    assert changes(ledger, **TERMS | {"other_currencies": tighter}) == {"lost": "daily_limit"}


def test_a_purchase_that_only_the_draft_allows_is_not_held_against_its_seller():
    ledger = buying_ledger()
    for intent_id in "abcd":
        ask(ledger, intent_id, "0.60")
    draft = {"other_currencies": (Budget("USDC", 600_000),), "risk": Risk(40, 80, ())}

    assert changes(ledger, **TERMS | draft) == dict.fromkeys("abcd", "authorized")
