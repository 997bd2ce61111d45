"""Budgets handed down over HTTP, judged by the bank's own record."""

from tests.system.api import Account, in_, in_parallel, ok


def test_sub_agents_that_race_their_orchestrator_pass_neither_their_budget_nor_its_cap(stack, bank):
    account = Account(stack, daily="100")
    trip = account.delegate("trip", "60")
    hotel = account.delegate("hotel", "60", trip, expires_at=in_(minutes=30))
    payers = {"ops": account.agent, "trip": trip, "hotel": hotel}
    turns = ["hotel", "trip", "hotel", "ops"] * 12

    def pay(numbered):
        number, name = numbered
        return ok(payers[name].propose(f"{name}-{number}", "10"))

    decided = in_parallel(pay, enumerate(turns))

    for each in decided:
        account.agent.reaches(each["intent_id"], "settled", "denied")
    paid = account.paid(bank)
    handed_down = [each for each in paid if not each.startswith("ops")]
    assert len(paid) == 10 and len(handed_down) <= 6
    assert ok(account.agent.get("/v1/delegations/trip"))["used"] == f"{10 * len(handed_down)}.00"


def test_a_sub_agent_runs_out_sees_only_its_own_and_is_stopped(account, bank):
    trip, other = account.delegate("trip", "60"), account.delegate("Trip", "60")
    ok(account.agent.propose("own", "1"))
    ok(other.propose("beside", "2"))
    ok(trip.propose("taxi", "45"))
    ok(trip.propose("room", "10", capture="manual"))

    denied = ok(trip.propose("dinner", "6"))

    assert (denied["reason"], denied["delegation"]) == ("delegation", "trip")
    tried = {"payee": "nord", "amount": "6", "currency": "EUR"}
    assert ok(trip.post("/v1/payments/dry-run", tried))["reason"] == "delegation"
    assert ok(trip.get("/v1/agents/ops/budget"))["delegation"]["remaining"] == "5.00"
    assert ok(trip.get("/v1/whoami"))["delegation"] == "trip"
    assert [each["intent_id"] for each in trip.items("/v1/payments")] == ["dinner", "room", "taxi"]
    assert trip.items("/v1/payments", delegation="Trip") == []
    assert [each["id"] for each in trip.items("/v1/delegations")] == ["trip"]
    for path in ("payments/own", "payments/beside", "payments/own/explain", "delegations/Trip"):
        assert trip.get(f"/v1/{path}").status_code == 404

    trip.reaches("taxi", "settled")
    ok(account.agent.post("/v1/delegations/trip/revoke"))

    assert account.agent.reaches("room", "cancelled")["reason"] == "delegation"
    assert trip.propose("more", "1").status_code == trip.get("/v1/payments").status_code == 401
    assert "room" not in account.paid(bank) and "taxi" in account.paid(bank)


def test_an_amount_is_checked_in_the_policys_currency(account):
    terms = {"id": "trip", "total": "1.005", "expires_at": in_(hours=1)}

    refused = account.agent.post("/v1/delegations", terms)

    assert (refused.status_code, refused.json()["field"]) == (422, "total")


def test_no_id_hides_a_delegation_or_a_request_from_the_console(account):
    delegation = {"id": "..", "total": "1", "expires_at": in_(hours=1)}
    payee = {"id": "..", "name": "Dots", "destinations": {"sandbox": "NL02"}}

    for path, body in {"/v1/delegations": delegation, "/v1/payee-requests": payee}.items():
        assert account.agent.post(path, body).json()["field"] == "id"
