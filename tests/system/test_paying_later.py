"""Due dates, hours, holds and metadata over HTTP, judged by the bank's own record."""

from datetime import UTC, datetime, timedelta

import pytest

from tests.system.api import POLICY, Account, in_, ok


def amounts_paid(account, bank):
    return {each.intent_id: each.amount_minor for each in account.transfers(bank)}


def test_a_payment_is_approved_now_and_sent_when_due_though_the_ledger_restarts(
    stack, account, bank
):
    ok(account.agent.propose("later", "120", execute_at=in_(days=3)))
    later = account.approve("later")
    soon = ok(account.agent.propose("soon", "30", execute_at=in_(seconds=4)))
    stack.stop_role("ledger")
    stack._supervisor.release("ledger")

    sent = account.agent.reaches("soon", "settled")

    at = datetime.fromisoformat
    assert at(sent["attempts"][0]["at"]) >= at(soon["execute_at"])
    assert (later["status"], later["waits_for"]) == ("authorized", "due_date")
    assert later["waits_until"] == later["execute_at"] and later["execute_at"] in later["next_step"]
    assert ok(account.agent.get("/v1/payments/later", wait=60))["waits_for"] == "due_date"
    assert list(account.budget()["scheduled"].values()) == ["120.00"]
    assert ok(account.agent.post("/v1/payments/later/cancel"))["status"] == "cancelled"
    assert amounts_paid(account, bank) == {"soon": 3000}


def test_one_that_is_approved_outside_the_hours_waits_for_them(stack, bank):
    account = Account(stack, timezone="UTC")
    ok(account.agent.propose("a", "120"))
    opens = datetime.now(UTC) + timedelta(hours=3)
    closed = {"from": f"{opens:%H}:00", "to": f"{opens:%H}:30"}
    ok(account.owner.put("/v1/agents/ops/policy", {**POLICY, "hours": closed}))

    approved = account.approve("a")

    assert (approved["waits_for"], approved["waits_until"]) == ("hours", f"{opens:%FT%H}:00:00Z")
    assert "it waits for the policy's hours" in approved["next_step"]
    ending = {**POLICY, "hours": closed, "valid_until": in_(hours=1)}
    ends_at = ok(account.owner.put("/v1/agents/ops/policy", ending))["valid_until"]
    doomed = account.agent.payment("a")
    assert doomed["waits_until"] == ends_at and "none will" in doomed["next_step"]
    assert "waits for the hours" in account.explain("a")["outcome"]
    ok(account.owner.put("/v1/agents/ops/policy", POLICY))
    account.agent.reaches("a", "settled")
    assert amounts_paid(account, bank) == {"a": 12000}


def test_only_the_final_price_of_a_hold_is_paid(account, bank):
    def capture(amount):
        return account.agent.post("/v1/payments/ride/capture", {"amount": amount})

    held = ok(account.agent.propose("ride", "25", capture="manual"))
    assert (held["waits_for"], account.budget()["daily"]["used"]) == ("capture", "25.00")
    for wrong in ("25.01", "18.405", "0", 18.4):
        assert (capture(wrong).status_code, capture(wrong).json()["field"]) == (422, "amount")

    ok(capture("18.4"))

    paid = account.agent.reaches("ride", "settled")
    assert (paid["amount"], paid["hold_amount"], paid["waits_for"]) == ("18.40", "25.00", None)
    assert (held["captured_amount"], paid["captured_amount"]) == (None, "18.40")
    assert ok(capture("18.40"))["status"] == "settled"
    assert capture("19").json()["code"] == "already_captured"
    assert account.agent.propose("ride", "25", capture="manual").status_code == 200
    assert "The hold was captured at 18.40 EUR." in account.explain("ride")["authority"]
    assert (amounts_paid(account, bank), account.budget()["daily"]["used"]) == (
        {"ride": 1840},
        "18.40",
    )


def test_payments_are_found_by_metadata_and_reference(account):
    def found(**query):
        return [each["intent_id"] for each in account.agent.items("/v1/payments", limit=1, **query)]

    odd = "R&D = 100%_'研发'"
    ok(account.agent.propose("a", "1", metadata={"cost centre": odd, "trip": "7"}))
    ok(account.agent.propose("b", "2", metadata={"cost centre": odd, "note": ""}))
    ok(account.agent.propose("c", "200", metadata={"cost centre": "7"}, reference="INV-9"))
    ok(account.add_agent("other").propose("d", "3", metadata={"trip": "7"}))

    retried = ok(account.agent.propose("a", "1", metadata={"trip": "8"}))

    assert retried["metadata"] == {"cost centre": odd, "trip": "7"}
    assert found(**{"metadata.cost centre": odd}) == ["b", "a"]
    assert found(**{"metadata.cost centre": odd, "metadata.trip": "7"}) == ["a"]
    assert found(**{"metadata.trip": "7"}) == ["a"]
    assert found(**{"metadata.note": ""}) == ["b"]
    assert found(**{"metadata.cost centre": "7"}, status="denied", reference="inv-9") == ["c"]
    assert found(**{"metadata.cost centre": odd}, status="denied") == found(reference="INV") == []
    assert account.agent.get("/v1/payments", metadata="7").status_code == 422


@pytest.mark.parametrize(
    ("more", "field"),
    [
        ({"metadata": {str(n): "" for n in range(21)}}, "metadata"),
        ({"metadata": {"n": 7}}, "metadata.n"),
        ({"metadata": {"n": "a\nb"}}, "metadata.n"),
        ({"metadata": {"n": "x" * 257}}, "metadata.n"),
        ({"metadata": {"k" * 41: ""}}, f"metadata.{'k' * 41}"),
        ({"capture": "later"}, "capture"),
        ({"execute_at": "Friday"}, "execute_at"),
        ({"execute_at": "9999-01-01T00:00:00Z"}, "execute_at"),
        ({"execute_at": in_(days=2), "expires_at": in_(days=1)}, "expires_at"),
    ],
)
def test_a_mistake_is_named(account, more, field):
    refused = account.agent.propose("a", "1", **more)

    assert (refused.status_code, refused.json()["field"]) == (422, field)


@pytest.mark.parametrize("guess", ["due_date", "pay_at", "scheduled_for", "send_at"])
def test_a_guess_at_the_name_of_a_due_date_is_not_led_to_expires_at(account, guess):
    detail = account.agent.propose("a", "1", **{guess: in_(days=1)}).json()["detail"]

    assert "did you mean 'execute_at'" in detail
