"""What an agent does before a person looks: it hands budgets down, and asks for payees."""

from datetime import UTC, datetime, timedelta

from tests.system.api import Api, ok


def from_now(**span):
    return (datetime.now(UTC) + timedelta(**span)).replace(microsecond=0)


def hand_down(giver, id, total, days=30, **limits):
    terms = {"id": id, "total": total, "expires_at": from_now(days=days).isoformat(), **limits}
    return Api(giver.url, ok(giver.post("/v1/delegations", terms))["token"])


def ask_for(agent, id, address, **more):
    request = {"id": id, "name": id.title(), "destinations": {"sandbox": address}, **more}
    return ok(agent.post("/v1/payee-requests", request))
