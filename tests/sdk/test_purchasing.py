"""Due dates, holds, delegations and requests for payees, by both clients on a real stack."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import httpx
import pytest
from rich.pretty import pretty_repr

from paylatch import Client, OutcomeUnknown, Problem
from tests.sdk.support import Blocking, both, invoice, paid
from tests.sdk.test_client import connect
from tests.system.api import Account, ok


def ids(payments):
    return [each.intent_id for each in payments]


def in_days(days):
    return datetime.now(UTC).replace(microsecond=0) + timedelta(days=days)


@contextmanager
def with_token(client, token):
    if isinstance(client, Client):
        with client.with_token(token) as other:
            yield other
    else:
        other = Blocking(client._client.with_token(token), client._runner)
        yield other
        other.aclose()


@both
def test_what_waits_is_returned_found_and_paid_only_at_its_capture(stack, kind):
    account, due, labels = Account(stack, timezone="UTC"), in_days(3), {"cost centre": "R&D=1"}
    with connect(kind, account) as client:
        later = client.pay(invoice("rent", execute_at=due, metadata=labels), timeout_s=3600)
        ride = client.pay(invoice("ride", "40", capture="manual"), timeout_s=3600)

        assert (later.waits_for, later.waits_until, later.execute_at) == ("due_date", due, due)
        assert (ride.status, ride.waits_for, ride.capture) == ("authorized", "capture", "manual")
        assert client.budget().scheduled == {due.date(): 45}
        assert list(client.payments(metadata=labels)) == [later] and later.metadata == labels
        assert ids(client.payments(reference="ride", status="authorized")) == ["ride"]
        assert ids(client.payments(reference="ride", metadata=labels)) == []
        with pytest.raises(Problem, match=r"at most the 40\.00 EUR"):
            client.capture("ride", Decimal("40.01"))
        assert paid(stack, account) == []

        for _ in range(2):
            fare = client.capture("ride", Decimal("31.40"))
            assert (fare.status, fare.amount, fare.hold_amount) == ("settled", Decimal("31.4"), 40)
        assert client.withdraw("rent").status == "cancelled"
    assert paid(stack, account) == [("ride", 31_40)]


def test_a_capture_that_loses_sight_of_its_payment_does_not_say_that_nothing_changed(
    stack, monkeypatch
):
    account, send = Account(stack), httpx.Client.send

    def no_reads(self, request, **options):
        if request.method == "GET":
            raise httpx.ConnectError("gone")
        return send(self, request, **options)

    with connect("sync", account, patience_s=0) as client:
        client.propose(invoice("ride", "40", capture="manual"))
        with monkeypatch.context() as patch, pytest.raises(OutcomeUnknown, match="is captured"):
            patch.setattr(httpx.Client, "send", no_reads)
            client.capture("ride", Decimal(30))
        assert client.capture("ride", Decimal(30)).status == "settled"
    assert paid(stack, account) == [("ride", 30_00)]


@both
def test_a_sub_agent_spends_only_what_was_handed_down(stack, kind):
    account, end = Account(stack), in_days(2)
    with connect(kind, account) as client:
        client.propose(invoice("own", "120"))
        trip = client.delegate("trip", total=Decimal(60), expires_at=end, payees=["nord"])
        assert trip.token not in repr(trip) + pretty_repr(trip) and "trip" in repr(trip)

        with with_token(client, trip.token) as sub:
            assert sub.pay(invoice("hotel-1", "45")).delegation == "trip"
            assert sub.pay(invoice("hotel-2", "20")).reason == "delegation"
            assert sub.budget().delegation.remaining == 15
            assert ids(sub.payments()) == ["hotel-2", "hotel-1"]
            sub.propose(invoice("taxi-3", "10", capture="manual"))
            sub.delegate("tips", total=Decimal(5), expires_at=end.isoformat())

            listed = [(each.id, each.parent, each.used) for each in client.delegations()]
            assert listed == [("tips", "trip", 0), ("trip", None, 55)]
            assert ids(client.payments(delegation="trip", status="settled")) == ["hotel-1"]
            client.revoke_delegation("trip")
            with pytest.raises(Problem, match="has ended"):
                sub.pay(invoice("hotel-4", "1"))
        assert client.get_delegation("tips").status == "revoked"
    assert account.agent.reaches("taxi-3", "cancelled")
    assert paid(stack, account) == [("hotel-1", 45_00)]


@both
def test_an_agent_asks_for_a_payee_and_reads_the_answer(stack, kind):
    account = Account(stack, may_request_payees=True)
    with connect(kind, account) as client:
        asked = client.request_payee("sud", name="Sud", destinations={"sandbox": "FR14"})
        assert asked.status == "awaiting_approval" and list(client.payee_requests()) == [asked]

        text = ok(account.owner.get("/v1/payee-requests/sud/statement", verdict="reject"))
        signed = {**account.dana.sign(text["statement"]), "note": "Use nord."}
        ok(account.owner.post("/v1/payee-requests/sud/approvals", signed))

        answered = client.get_payee_request("sud")
        assert (answered.status, answered.rejection_note) == ("rejected", "Use nord.")
