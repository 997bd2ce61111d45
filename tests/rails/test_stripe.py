"""The real core and the Stripe adapter, judged by what the fake Stripe was asked and did."""

import asyncio
import hmac
import json
import re
import socket
import time

import jsonschema
import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.settling import Evidence
from paylatch_services.rails import ForgedCallback, Order, UnreadableCallback
from paylatch_services.sandbox.faults import HANDLING, Fault
from tests.conformance.bench import Bench
from tests.conformance.providers.stripe import (
    ROUTES,
    SERVER_ERROR,
    WEBHOOK_SECRET,
    Reply,
    error,
    running,
)
from tests.core.harness import ANNA, PROVIDER


@pytest.fixture
def stripe():
    with running(timeout_s=10) as fake:
        yield fake


@pytest.fixture
def loop():
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture
def bench(stripe, loop, request):
    stripe.currency = getattr(request, "param", "EUR")
    bench = Bench(stripe, loop)
    yield bench
    bench.close()


def paid(bench, intent_id="a", amount="40"):
    bench.pay(intent_id, amount)
    bench.settle(intent_id, calls=8)
    return bench.ledger.payment(intent_id)


def refunded(bench, intent_id="r"):
    bench.refund(intent_id)
    bench.settle(intent_id, calls=8)
    return bench.ledger.payment(intent_id)


def reversed_payment(bench):
    paid(bench)
    bench.ledger.enrol(ANNA)
    bench.ledger.propose("back", "10", reverses="a")
    bench.ledger.sign("back")
    bench.settle("back", calls=4)
    return bench.ledger.payment("back")


def signed(event, *, secret=WEBHOOK_SECRET, age_s=0, form="t={t},v1={v1}"):
    body = event if isinstance(event, bytes) else json.dumps(event).encode()
    at = int(time.time()) - age_s
    digest = hmac.new(secret.encode(), b"%d.%s" % (at, body), "sha256").hexdigest()
    return {"Stripe-Signature": form.format(t=at, v1=digest)}, body


def deliver(bench, event):
    heard = bench.rail.read_callback(*signed(event))
    report = c.ReportEvidence(Evidence("callback", "bank", *heard))
    bench.ledger.do(report, PROVIDER, account=None)


@pytest.mark.parametrize(
    ("bench", "amount", "asked"),
    [
        ("JPY", "80", "80"),
        ("USD", "19.99", "1999"),
        ("ISK", "80", "8000"),
        ("MGA", "80.00", "80"),
        ("HUF", "80.50", "8050"),
        ("KWD", "1.250", "1250"),
    ],
    indirect=["bench"],
)
def test_stripe_is_asked_for_the_amount_in_its_own_unit(bench, stripe, amount, asked):
    assert paid(bench, amount=amount).status == "settled"

    [create] = stripe.asked("create")
    assert (create.params["amount"], create.params["currency"]) == (asked, stripe.currency.lower())


@pytest.mark.parametrize(
    ("bench", "amount", "cause"),
    [("UGX", "80", "not certain"), ("MGA", "80.50", "whole MGA"), ("KWD", "1.251", "third")],
    indirect=["bench"],
)
def test_an_amount_that_stripe_cannot_take_fails_before_any_request(bench, stripe, amount, cause):
    payment = paid(bench, amount=amount)

    assert (payment.status, stripe.requests) == ("failed", [])
    assert cause in payment.reason


def test_an_amount_below_the_minimum_fails_with_advice(bench):
    paid(bench, amount="0.10")

    assert bench.ledger.status("a").startswith("failed: amount_too_small: the amount is below")


@pytest.mark.parametrize(
    ("payee", "transfer"), [("acct_1", {"destination": "acct_1"}), ("self", None)]
)
def test_the_payee_is_a_connected_account_or_our_own(bench, stripe, payee, transfer):
    bench.ledger.save_payee("nord", payee)
    bench.ledger.enrol(ANNA)
    bench.ledger.sign_payee("nord")

    assert paid(bench).status == "settled"
    assert stripe.asked("create")[0].params.get("transfer_data") == transfer


def test_a_500_that_stripe_completes_later_is_unknown_and_then_settled(bench, stripe):
    stripe.arm(Fault.ERROR_THEN_COMMIT)
    bench.pay("a")
    bench.settle("a", calls=2)
    assert (bench.ledger.status("a"), stripe.moved()) == ("unknown", [])

    stripe.commit_late()
    deliver(bench, stripe.events[-1])

    assert (bench.ledger.status("a"), stripe.moved()) == ("settled", [40_00])
    assert len(stripe.asked("confirm")) == 1


def test_a_payment_completed_between_the_lookup_and_the_fence_is_not_paid_again(bench, stripe):
    stripe.arm(Fault.COMMIT_AFTER_CHECK)

    assert (paid(bench).status, stripe.moved()) == ("settled", [40_00])
    assert bench.calls == ["prepare", "send", "inquire", "fence"]


def test_a_decline_is_a_failure_only_once_the_intent_is_cancelled(bench, stripe):
    stripe.arm(Fault.DECLINE)
    stripe.scripted["cancel"].extend([SERVER_ERROR, "dropped"])
    bench.pay("a")
    bench.settle("a", calls=3)
    assert (bench.ledger.status("a"), bench.ledger.used()) == ("unknown", ("40.00", "40.00"))

    bench.settle("a", calls=1)

    assert bench.ledger.status("a").startswith("failed: insufficient_funds: there is not enough")
    assert [intent["status"] for intent in stripe.intents.values()] == ["canceled"]


def test_a_card_declined_behind_a_fence_is_not_tried_again(bench, stripe):
    bench.pay("a")
    stripe.scripted["confirm"].append("dropped")
    bench.settle("a", calls=3)
    stripe.arm(Fault.DECLINE)
    stripe.handle(stripe.asked("confirm")[0])

    bench.settle("a", calls=4)

    assert (bench.ledger.payment("a").status, len(stripe.intents)) == ("failed", 1)


def test_a_lost_answer_to_create_gives_the_same_intent(bench, stripe):
    stripe.scripted["create"].append(HANDLING[Fault.DROP_ANSWER])

    assert (paid(bench).status, len(stripe.intents)) == ("settled", 1)


def test_a_stored_500_on_create_holds_nothing_up_and_its_spare_intent_proves_nothing(bench, stripe):
    stripe.scripted["create"].append(HANDLING[Fault.ERROR_AFTER])
    assert (paid(bench).status, stripe.moved()) == ("settled", [40_00])
    spare, _ = stripe.intents.values()

    cancelled = {**stripe.events[-1], "data": {"object": {**spare, "status": "canceled"}}}

    assert bench.rail.read_callback(*signed(cancelled)) is None


@pytest.mark.parametrize(
    ("reply", "payment", "refund"),
    [
        (error(401), "authorized", "authorized"),
        (error(429), "authorized", "authorized"),
        (error(400, "charge_disputed"), "failed", "failed"),
        (error(400, type="idempotency_error"), "unknown", "unknown"),
        (error(400, "idempotency_key_in_use"), "unknown", "unknown"),
        (error(409, "idempotency_key_in_use"), "unknown", "unknown"),
        (error(400, "payment_intent_unexpected_state"), "unknown", "unknown"),
        (error(400)._replace(headers=[("Stripe-Should-Retry", "true")]), "unknown", "unknown"),
        (Reply(400, b"<html>"), "unknown", "unknown"),
        (Reply(400, {"error": []}), "unknown", "unknown"),
        (Reply(200, []), "unknown", "unknown"),
        (Reply(307, {}, [("Location", "/v1/refunds")]), "unknown", "unknown"),
        ("dropped", "unknown", "unknown"),
    ],
)
def test_an_error_on_a_send_proves_only_what_it_says(bench, stripe, reply, payment, refund):
    stripe.scripted["confirm"].append(reply)
    stripe.scripted["refund"].append(reply)

    bench.pay("a")
    bench.settle("a", calls=2)
    bench.refund("r")
    bench.settle("r", calls=1)

    assert [bench.ledger.payment(each).status for each in "ar"] == [payment, refund]
    assert [len(stripe.asked(each)) for each in ("confirm", "refund")] == [1, 1]


def test_a_refused_key_is_explained_and_not_quoted(loop):
    with running(api_key="sk_test_wrong") as stripe:
        rail = stripe.settings.open("bank")
        answer = loop.run(rail.probe())
        loop.run(rail.close())

    assert (answer.result, "check api_key" in answer.reason) == ("no_answer", True)
    assert "sk_test" not in answer.reason


def test_a_send_that_cannot_connect_did_not_run(stripe, loop):
    order = Order("K" * 32, "a", 100, "EUR", stripe.source, "self", prepared_id="pi_1")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        rail = stripe.settings.model_copy(update={"url": url}).open("bank")
        answers = [loop.run(rail.send(order, 0)), loop.run(rail.inquire(order))]
        loop.run(rail.close())

    assert [answer.result for answer in answers] == ["not_run", "no_answer"]


def test_an_intent_that_stripe_does_not_know_is_no_ground_for_paying_again(bench, stripe):
    stripe.arm(Fault.DROP_ANSWER)
    bench.pay("a")
    bench.settle("a", calls=2)
    stripe.intents.clear()  # As under the API key of another account.

    bench.settle("a", calls=4)

    assert (bench.ledger.status("a"), bench.calls[2:]) == ("unknown", ["inquire"] * 4)


@pytest.mark.parametrize("by_webhook", [True, False])
def test_a_refund_that_succeeds_and_then_fails_is_in_the_books_twice(bench, stripe, by_webhook):
    refund = refunded(bench)
    assert bench.ledger.balances()["funding:main"] == -40_00

    event = stripe.fail_refund(refund.provider_ref)
    deliver(bench, event) if by_webhook else bench.hear_news()

    assert bench.ledger.status("r").startswith("returned: expired_or_canceled_card")
    assert (bench.ledger.balances()["funding:main"], bench.ledger.case("r")) == (0, "returned")


def test_a_lost_refund_is_found_on_a_later_page(bench, stripe):
    stripe.arm(Fault.FORGET_KEY)
    bench.refund("r")
    bench.settle("r", calls=1)
    [ours] = stripe.refunds.values()
    stripe.refunds |= {f"re_{n}": {**ours, "id": f"re_{n}", "metadata": {}} for n in range(5)}
    stripe.page_size = 2

    bench.settle("r", calls=1)

    assert (bench.ledger.payment("r").provider_ref, stripe.moved()) == (ours["id"], [40_00])


def test_a_replayed_refund_is_read_afresh(bench, stripe):
    stripe.arm(Fault.KEY_EXPIRED)
    bench.refund("r")
    bench.settle("r", calls=2)
    stripe.fail_refund(*stripe.refunds)

    bench.settle("r", calls=1)

    assert (bench.calls[-1], bench.ledger.payment("r").status) == ("send", "returned")


def test_a_refund_is_not_sent_after_its_deadline(bench, stripe, loop):
    bench.refund("r")

    answer = loop.run(bench.rail.send(bench.ledger.next_job().order, 1))

    assert (answer.result, stripe.asked("refund")) == ("not_run", [])


def test_a_payment_that_paylatch_made_is_not_refunded_as_a_charge(bench, stripe):
    charge = stripe.add_charge(100_00, "eur")
    stripe.intents[charge]["metadata"] = {"paylatch_key": "A" * 32}
    bench.ledger.do(c.RegisterCharge("c", "bank", charge, 100_00, "EUR"))
    bench.ledger.propose("r", refund_of="c")

    bench.settle("r", calls=1)

    assert bench.ledger.status("r").startswith("failed: Paylatch made this payment")
    assert stripe.asked("refund") == []


@pytest.mark.parametrize("charge", ["in yen", "ch_1", "pi_missing", "pi_1/../../refunds"])
def test_a_charge_that_was_registered_wrongly_is_not_refunded(bench, stripe, charge):
    charge = stripe.add_charge(100_00, "jpy") if charge == "in yen" else charge
    bench.ledger.do(c.RegisterCharge("c", "bank", charge, 100_00, "EUR"))
    bench.ledger.propose("r", refund_of="c")

    bench.settle("r", calls=1)

    assert (bench.ledger.payment("r").status, stripe.asked("refund")) == ("failed", [])


@pytest.mark.parametrize(("payee", "reverse_transfer"), [("acct_1", "true"), ("self", None)])
def test_a_reversal_takes_the_money_back_from_the_payee(bench, stripe, payee, reverse_transfer):
    bench.ledger.save_payee("nord", payee)
    bench.ledger.enrol(ANNA)
    bench.ledger.sign_payee("nord")

    assert reversed_payment(bench).status == "settled"
    assert stripe.asked("refund")[0].params.get("reverse_transfer") == reverse_transfer


def test_a_dispute_reaches_a_person_and_leaves_the_books_alone(bench, stripe):
    payment, books = paid(bench), bench.ledger.balances()
    stripe.dispute(stripe.add_charge(100_00))
    stripe.dispute("pi_missing")
    stripe.dispute(payment.provider_ref)
    stripe.page_size = 1

    bench.hear_news()

    assert (bench.ledger.status("a"), bench.ledger.case("a")) == ("settled", "conflicting_evidence")
    assert bench.ledger.payment("a").observations[-1].evidence.answer.reason.startswith("disputed")
    assert bench.ledger.balances() == books


def test_news_is_offered_until_it_has_been_taken_and_then_no_more(bench, stripe, loop):
    stripe.fail_refund(refunded(bench).provider_ref)

    async def take(only_first):
        if only_first:
            return [await anext(bench.rail.news())]
        return [each async for each in bench.rail.news()]

    assert [len(loop.run(take(only_first))) for only_first in (True, False, False)] == [1, 1, 0]


@pytest.mark.parametrize(
    "signing",
    [{}, {"age_s": 200}, {"age_s": -200}, {"form": "t={t},v1=00,v1={v1},v0=00"}],
)
def test_a_webhook_with_any_matching_signature_is_read(bench, stripe, signing):
    payment = paid(bench)

    key, answer = bench.rail.read_callback(*signed(stripe.events[-1], **signing))

    assert (key, answer.result, answer.amount_minor) == (payment.paid_key, "succeeded", 40_00)


@pytest.mark.parametrize(
    "signing",
    [
        {"secret": "whsec_other"},
        {"age_s": 400},
        {"age_s": -400},
        {"form": ""},
        {"form": "t={t},v0={v1}"},
        {"form": "t={t},v1=é"},
        {"form": "t={t},v1"},
        {"form": "t={t},v1={v1},t=1"},
    ],
)
def test_a_webhook_that_is_not_freshly_signed_is_refused(bench, signing):
    with pytest.raises(ForgedCallback):
        bench.rail.read_callback(*signed({}, **signing))


@pytest.mark.parametrize("body", [b"[", b"[]", b"{}", b"[" * 100_000], ids=range(4))
def test_a_signed_body_that_is_no_event_is_unreadable(bench, body):
    with pytest.raises(UnreadableCallback):
        bench.rail.read_callback(*signed(body))


def test_genuine_events_about_other_things_are_passed_over(bench, stripe):
    paid(bench)
    event = stripe.events[-1]
    intent = event["data"]["object"]
    changes = [{"metadata": {}}, {"metadata": {"paylatch_key": "x"}}, {"object": "charge"}]
    others = [{**event, "data": {"object": intent | change}} for change in changes]
    others += [{**event, "account": "acct_nord"}, {"object": "v2.core.event"}]

    assert [bench.rail.read_callback(*signed(other)) for other in others] == [None] * 5


def test_stripes_own_sample_objects_are_read(bench, stripe, shared_data):
    samples = json.loads((shared_data / "rails/openapi/stripe_fixtures_2026.json").read_text())
    samples, key = samples.get("resources", samples), paid(bench).paid_key
    ours = {"status": "succeeded", "metadata": {"paylatch_key": key}}

    assert bench.rail.read_callback(*signed(samples["event"])) is None
    for kind in ("payment_intent", "refund"):
        event = {**samples["event"], "data": {"object": samples[kind] | ours}}
        _, answer = bench.rail.read_callback(*signed(event))
        assert (answer.provider_ref, answer.currency) == (samples[kind]["id"], "USD")


def typed(value, schema):
    """A form's text as the JSON that its schema describes."""
    if "anyOf" in schema:
        return typed(value, schema["anyOf"][0])
    if isinstance(value, dict):
        if schema.get("type") == "array":
            return list(value.values())
        known = schema.get("properties", {})
        if known:
            assert set(value) <= set(known)
        return {name: typed(each, known.get(name, {})) for name, each in value.items()}
    return json.loads(value) if schema.get("type") in ("integer", "boolean") else value


def described(openapi, request):
    path = request.path
    for each in request.ids:
        path = path.replace(each, r"\{\w+\}")
    [methods] = [found for form, found in openapi["paths"].items() if re.fullmatch(path, form)]
    operation = methods[request.method.lower()]
    if request.method == "POST":
        return operation["requestBody"]["content"][request.headers["Content-Type"]]["schema"]
    query = [each for each in operation["parameters"] if each["in"] == "query"]
    return {"properties": {each["name"]: each["schema"] for each in query}}


def test_every_kind_of_request_fits_stripes_openapi_file(bench, stripe, loop, shared_data):
    openapi = json.loads((shared_data / "rails/openapi/stripe_2023_trimmed.json").read_text())
    stripe.page_size = 1
    stripe.arm(Fault.ERROR_BEFORE)
    stripe.fail_refund(reversed_payment(bench).provider_ref)
    stripe.dispute(bench.ledger.payment("a").provider_ref)
    stripe.arm(Fault.KEY_EXPIRED)
    refunded(bench)
    bench.hear_news()
    loop.run(bench.rail.probe())
    loop.run(bench.rail.look_up(Order("K" * 32, "lost", 100, "EUR", stripe.source, "self")))

    assert {request.operation for request in stripe.requests} == set(ROUTES)
    for request in stripe.requests:
        schema = described(openapi, request)
        jsonschema.validate(typed(request.params, schema), schema)


def test_every_post_names_our_key_and_no_request_carries_telemetry(bench, stripe):
    stripe.arm(Fault.DECLINE)
    key = paid(bench).order.key

    assert [request.operation for request in stripe.requests] == ["create", "confirm", "cancel"]
    for request in stripe.requests:
        assert request.headers["Idempotency-Key"].startswith(f"{key}-{request.operation}")
        assert "telemetry" not in str(request.headers).lower()
