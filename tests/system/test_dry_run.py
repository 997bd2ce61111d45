"""A dry run gives the real decision, and leaves no trace."""

from tests.system.api import Account, ok

ROUTE = "/v1/payments/dry-run"
INTENT = {"payee": "nord", "amount": "120", "currency": "EUR", "reference": "088"}


def test_a_dry_run_decides_as_the_real_intent_does_and_reserves_and_appends_nothing(stack):
    rules = {"daily": "250", "split_window_s": 3600, "rate": {"count": 3, "per_s": 3600}}
    account = Account(stack, risk=True, **rules)
    account.budget()
    ok(account.agent.get("/v1/agents/ops"))  # A token's first use is journaled.
    steps = [
        ({}, "approval_threshold"),
        ({}, "duplicate_reference"),
        ({"reference": "2", "payee": "stranger"}, "payee_not_allowed"),
        ({"reference": "3", "amount": "130.01"}, "daily_limit"),
        ({"reference": "4", "amount": "60"}, "split_payment"),
        ({"reference": None, "amount": "60"}, "possible_duplicate"),
        ({"reference": "5", "amount": "1"}, "rate"),
    ]

    for number, (change, reason) in enumerate(steps):
        intent = {name: value for name, value in (INTENT | change).items() if value is not None}
        before = account.export(), account.budget()
        trial = ok(account.agent.post(ROUTE, intent))
        assert (account.export(), account.budget()) == before

        real = ok(account.agent.post("/v1/payments", {"intent_id": f"p{number}", **intent}))
        for field in ("status", "reason", "checks", "duplicate_of"):
            assert trial[field] == real[field]
        assert trial["reason"] == reason
        assert (trial["plan"] is None) == (real["status"] == "denied")


def test_a_dry_run_that_passes_neither_pays_nor_takes_its_id(account, bank):
    intent = INTENT | {"intent_id": "inv", "amount": "40"}

    trial = ok(account.agent.post(ROUTE, intent))

    assert (trial["status"], trial["exists"]) == ("authorized", False)
    assert account.agent.get("/v1/payments/inv").status_code == 404
    assert account.agent.propose("inv", "41").status_code == 201
    account.agent.reaches("inv", "settled")
    assert [transfer.amount_minor for transfer in account.transfers(bank)] == [41_00]


def test_a_dry_run_of_an_id_in_use_answers_as_a_repeat_would(account):
    intent = INTENT | {"intent_id": "inv"}
    ok(account.agent.post("/v1/payments", intent))
    account.approve("inv", "reject")

    trial = ok(account.agent.post(ROUTE, intent))

    assert (trial["exists"], trial["status"], trial["reason"]) == (True, "cancelled", "rejected")
    assert account.agent.post(ROUTE, intent | {"amount": "1"}).json()["code"] == "intent_conflict"
    assert account.add_agent("other").post(ROUTE, intent).json()["code"] == "intent_conflict"


def test_the_owner_sees_the_whole_plan_and_an_agent_only_its_own(account):
    other = account.add_agent("other")

    plan = ok(account.owner.post(f"{ROUTE}?agent=ops", INTENT))["plan"]

    assert plan == {
        "payee": "nord",
        "payee_name": "Nord",
        "destination": "NL01",
        "amount": "120.00",
        "currency": "EUR",
        "reference": "088",
        "waits_for": None,
        "waits_until": None,
        "rail": "sandbox",
        "funding": "main",
        "approvals_required": 1,
        "asks_because": ["120.00 EUR is above 100.00 EUR, so a person must sign."],
    }
    assert ok(account.agent.post(ROUTE, INTENT))["plan"] == plan | {"destination": "…01"}
    assert other.post(f"{ROUTE}?agent=ops", INTENT).status_code == 404
    assert account.owner.post(ROUTE, INTENT).json()["field"] == "agent"
    assert account.agent.post(ROUTE, INTENT | {"amount": "-1"}).json()["field"] == "amount"
    assert account.add_token("auditor").post(f"{ROUTE}?agent=ops", INTENT).status_code == 403
