"""The whole policy, the account's caps and pause, and risk levels, through HTTP."""

from datetime import UTC, datetime

import pytest

from tests.system.api import POLICY, Account, Device, ok

# "Food, rides and utilities only, 200 a payment, 1,000 a day, 9:00 to 22:00, three an hour, and
# ask me when unsure."
HOUSEHOLD = {
    "currency": "EUR",
    "per_payment": "200.00",
    "daily": "1000.00",
    "payees": ["nord", "casino"],
    "categories": ["food", "rides", "utilities"],
    "hours": {"from": "09:00", "to": "22:00"},
    "rate": {"count": 3, "per_s": 3600},
    "min_confidence": 80,
}
DEFAULTS = {"approvals_required": 1, "approval_ttl_s": 86400, "recovery": "auto"}
DEFAULTS |= {"require_run": False, "require_task": False, "may_request_payees": False}


def zone_where_the_hour_is(hour):
    ahead = (hour - datetime.now(UTC).hour + 12) % 24 - 12
    return f"Etc/GMT{-ahead:+d}"  # These names have the sign reversed.


def verdict(response):
    payment = ok(response)
    return payment["status"], payment["reason"]


def save_payee(account, payee, category):
    body = {"name": payee.title(), "category": category, "destinations": {"sandbox": "NL01"}}
    ok(account.owner.put(f"/v1/payees/{payee}", body))


def household(stack, hour):
    account = Account(stack, timezone=zone_where_the_hour_is(hour))
    save_payee(account, "nord", "food")
    save_payee(account, "casino", "gambling")
    ok(account.owner.put("/v1/agents/ops/policy", HOUSEHOLD))
    return account


@pytest.fixture(scope="module")
def unchanged(stack):
    """One account for all requests that must change nothing."""
    return Account(stack)


def test_the_household_policy_does_what_it_says(stack, bank):
    account = household(stack, hour=13)

    def propose(intent_id, amount, confidence=80, **more):
        return verdict(account.agent.propose(intent_id, amount, confidence=confidence, **more))

    assert ok(account.agent.get("/v1/agents/ops/policy")) == HOUSEHOLD | DEFAULTS
    assert propose("bet", "5", payee="casino", description="food") == ("denied", "category")
    assert account.agent.propose("bet-2", "5", payee="casino", category="food").status_code == 422
    assert propose("feast", "200.01") == ("denied", "per_payment_limit")
    assert propose("dinner", "200") == ("authorized", None)
    assert propose("unsure", "20", 79) == ("awaiting_approval", "low_confidence")
    assert propose("silent", "30", None) == ("awaiting_approval", "low_confidence")
    assert propose("fourth", "5", 100) == ("denied", "rate")
    account.approve("unsure")
    for intent_id in ("dinner", "unsure"):
        account.agent.reaches(intent_id, "settled")
    assert account.paid(bank) == ["dinner", "unsure"]


def test_the_household_policy_pays_nothing_at_night(stack):
    account = household(stack, hour=2)

    assert verdict(account.agent.propose("snack", "5", confidence=100)) == ("denied", "hours")


@pytest.mark.parametrize(
    "fields",
    [
        {
            "blocked_categories": ["Gambling", "加密货币"],
            "hours": {"from": "22:00", "to": "06:00"},
            "valid_from": "2026-01-01T00:00:00Z",
            "valid_until": "2036-01-01T00:00:00Z",
            "approvals_required": 10,
            "split_window_s": 3600,
            "new_payee_cap": "25.50",
            "risk": {"review_at": 20, "deny_at": 60, "high_risk_categories": ["art"]},
            "auto_pause": {"count": 5, "per_s": 60},
        },
        {  # Zero and empty are not the same as unset.
            "categories": [],
            "hours": {"from": "00:00", "to": "24:00"},
            "min_confidence": 0,
            "new_payee_cap": "0.00",
            "risk": {"review_at": 1, "deny_at": 1, "high_risk_categories": []},
        },
    ],
)
def test_get_returns_the_policy_that_was_put(account, fields):
    answer = ok(account.owner.put("/v1/agents/ops/policy", POLICY | fields))

    assert ok(account.owner.get("/v1/agents/ops/policy")) == answer == DEFAULTS | POLICY | fields


@pytest.mark.parametrize(
    ("change", "field"),
    [
        ({"categories": "food"}, "categories"),
        ({"categories": [" "]}, "categories.0"),
        ({"blocked_categories": ["a\nb"]}, "blocked_categories.0"),
        ({"blocked_categories": ["a" * 257]}, "blocked_categories.0"),
        ({"hours": {"from": "9", "to": "22:00"}}, "hours.from"),
        ({"hours": {"from": "09:60", "to": "22:00"}}, "hours.from"),
        ({"hours": {"from": "09:00", "to": "24:01"}}, "hours.to"),
        ({"hours": {"from": "9:00", "to": "09:00"}}, "hours.from"),
        ({"hours": {"from": "24:00", "to": "06:00"}}, "hours.from"),
        ({"hours": {"from": "09:00"}}, "hours.to"),
        ({"hours": {"start": "09:00", "to": "22:00"}}, "hours.start"),
        ({"rate": {"count": 0, "per_s": 60}}, "rate.count"),
        ({"rate": {"count": 10_001, "per_s": 60}}, "rate.count"),
        ({"rate": {"count": 3, "per_s": 0}}, "rate.per_s"),
        ({"rate": {"count": 3, "per": 60}}, "rate.per"),
        ({"min_confidence": 0.8}, "min_confidence"),
        ({"min_confidence": 101}, "min_confidence"),
        ({"min_confidence": True}, "min_confidence"),
        ({"new_payee_cap": "-1"}, "new_payee_cap"),
        ({"new_payee_cap": "1.001"}, "new_payee_cap"),
        ({"split_window_s": 0}, "split_window_s"),
        ({"split_window_s": 10**20}, "split_window_s"),
        ({"approvals_required": 0}, "approvals_required"),
        ({"approvals_required": 11}, "approvals_required"),
        ({"valid_from": "2026-01-01"}, "valid_from"),
        ({"valid_until": "2026-01-01T00:00:00"}, "valid_until"),
        ({"valid_until": "1969-12-31T00:00:00Z"}, "valid_until"),
        (dict.fromkeys(["valid_from", "valid_until"], "2026-01-01T00:00:00Z"), "valid_until"),
        ({"risk": "yes"}, "risk"),
        ({"risk": {"review_at": 81}}, "risk.review_at"),
        ({"risk": {"deny_at": 0}}, "risk.deny_at"),
        ({"risk": {"deny": 60}}, "risk.deny"),
        ({"auto_pause": True}, "auto_pause"),
        ({"auto_pause": {"count": 5}}, "auto_pause.per_s"),
    ],
)
def test_a_bad_rule_is_refused_by_name(unchanged, change, field):
    response = unchanged.owner.put("/v1/agents/ops/policy", POLICY | change)

    assert (response.status_code, response.json().get("field")) == (422, field)
    assert ok(unchanged.owner.get("/v1/agents/ops"))["policy_version"] == 1


@pytest.mark.parametrize(
    ("path", "body", "field"),
    [
        ("account/caps", {"caps": [{"currency": "EUR", "daily": "0"}]}, "caps.0.daily"),
        ("account/caps", {"caps": [{"currency": "JPY", "monthly": "1.5"}]}, "caps.0.monthly"),
        ("account/caps", {"caps": [{"currency": "EUR", "dialy": "1"}]}, "caps.0.dialy"),
        ("account/caps", {"caps": [{"currency": "ZZZ", "daily": "1"}]}, "caps.0.currency"),
        ("account/caps", {"caps": [{"currency": "EUR", "daily": "1"}] * 2}, "caps"),
        ("account/caps", {}, "caps"),
        ("agents/ops/risk", {"level": "low"}, "level"),
        ("payees/nord/risk", {}, "level"),
    ],
)
def test_bad_caps_and_levels_are_refused_by_name(unchanged, path, body, field):
    before = unchanged.export()

    response = unchanged.owner.put(f"/v1/{path}", body)

    assert (response.status_code, response.json().get("field")) == (422, field)
    assert unchanged.export() == before


def test_a_payment_shows_the_quorum_that_it_needs_now(account, bank):
    erik = Device("erik")
    text = ok(account.owner.get("/v1/approvers/erik/statement", public_key=erik.public_key))
    endorsement = account.dana.sign(text["statement"])
    ok(account.owner.put("/v1/approvers/erik", {**erik.enrolment, "endorsement": endorsement}))
    assert ok(account.agent.propose("inv", "120"))["approvals_required"] == 1

    ok(account.owner.put("/v1/agents/ops/policy", POLICY | {"approvals_required": 2}))

    assert account.owner.payment("inv")["approvals_required"] == 2
    half = account.approve("inv")
    assert (half["status"], half["approvals_required"]) == ("awaiting_approval", 2)
    again = account.owner.post("/v1/payments/inv/approvals", account.signed("inv"))
    assert (again.status_code, again.json()["code"]) == (409, "already_approved")
    account.approve("inv", device=erik)
    assert len(account.agent.reaches("inv", "settled")["approvals"]) == 2
    assert account.paid(bank) == ["inv"]


def test_account_caps_span_its_agents(stack, bank):
    account = Account(stack, timezone=zone_where_the_hour_is(13))
    travel = account.add_agent("travel")
    caps = {"caps": [{"currency": "EUR", "daily": "100"}]}
    assert travel.put("/v1/account/caps", caps).status_code == 403
    ok(account.owner.put("/v1/account/caps", caps))

    assert verdict(account.agent.propose("a", "70")) == ("authorized", None)
    assert verdict(travel.propose("b", "30.01")) == ("denied", "daily_limit")
    assert verdict(travel.propose("c", "30")) == ("authorized", None)

    (budget,) = account.owner.items("/v1/account/budget")
    assert (budget["daily"]["used"], budget["daily"]["remaining"]) == ("100.00", "0.00")
    assert travel.get("/v1/account/budget").status_code == 403
    for intent_id in "ac":
        account.owner.reaches(intent_id, "settled")
    assert account.paid(bank) == ["a", "c"]


def test_an_account_pause_freezes_every_agent_and_resume_keeps_an_agents_own(account, bank):
    travel = account.add_agent("travel")
    account.agent.propose("a", "120")
    travel.propose("b", "121")
    ok(account.owner.post("/v1/agents/travel/pause"))

    ok(account.owner.post("/v1/account/pause"))

    assert verdict(account.agent.propose("new", "5")) == ("denied", "agent_paused")
    assert account.agent.payment("a")["frozen"]
    assert account.approve("a")["frozen"] and account.approve("b")["frozen"]
    assert account.agent.post("/v1/account/resume").status_code == 403
    ok(account.owner.post("/v1/account/resume"))
    account.agent.reaches("a", "settled")
    assert travel.payment("b")["frozen"]
    assert account.paid(bank) == ["a"]


@pytest.mark.parametrize("subject", ["/v1/agents/ops", "/v1/payees/nord"])
def test_a_monitor_stops_an_approved_payment_and_only_the_owner_relents(account, bank, subject):
    monitor, route = account.add_token("monitor"), f"{subject}/risk"
    account.agent.propose("approved", "120")
    ok(account.owner.post("/v1/agents/ops/pause"))
    account.approve("approved")

    ok(monitor.put(route, {"level": "elevated"}))
    ok(account.owner.post("/v1/agents/ops/resume"))
    account.agent.reaches("approved", "awaiting_approval")
    ok(monitor.put(route, {"level": "high"}))

    assert account.agent.reaches("approved", "cancelled")["reason"] == "risk"
    assert ok(account.owner.get(subject))["risk_level"] == "high"
    for other in (monitor, account.agent):
        assert other.put(route, {"level": "normal"}).status_code == 403
    assert monitor.put(f"{subject}-2/risk", {"level": "high"}).status_code == 404
    assert monitor.get("/v1/payments").status_code == 403
    ok(account.owner.put(route, {"level": "normal"}))
    account.agent.propose("after", "5")
    account.agent.reaches("after", "settled")
    assert account.paid(bank) == ["after"]


def test_the_risk_check_lists_each_signal(stack):
    account = Account(stack, risk=True)
    save_payee(account, "nord", "Gift-Cards")

    payment = ok(account.agent.propose("cards", "50"))

    (check,) = [check for check in payment["checks"] if check["rule"] == "risk"]
    assert (payment["reason"], check["outcome"]) == ("risk", "escalate")
    assert check["signals"] == {"new_payee": 20, "high_risk_payee": 40}
