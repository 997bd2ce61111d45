"""Every adapter meets the drill's bank faults, and is judged by its provider's own record."""

import asyncio
import importlib
from importlib.metadata import entry_points

import pytest

from paylatch_services.rails.config import KINDS
from paylatch_services.sandbox.faults import Fault
from tests.conformance.bench import Bench

pytestmark = pytest.mark.slow

AMOUNT = 40_00
FAKES = {}
# This kind sends no order to a provider, so none of these faults can befall it. It meets its own
# on a real chain, in test_signatures.py.
ONLY_SIGNS = {"x402"}
for kind in sorted(entry_points(group=KINDS).names - ONLY_SIGNS):
    try:
        FAKES[kind] = importlib.import_module(f"tests.conformance.providers.{kind}")
    except ImportError as error:
        FAKES[kind] = error
READY = {kind: fake for kind, fake in FAKES.items() if not isinstance(fake, ImportError)}

# Whatever else a provider is spared, these can befall any.
ALWAYS = {Fault.TIMEOUT_BEFORE, Fault.TIMEOUT_AFTER, Fault.COMMIT_LATE, Fault.DECLINE}


def each_fault(*, refunds=False):
    return [
        pytest.param(kind, fault, id=f"{kind}-{fault}")
        for kind, fake in READY.items()
        for fault in sorted(fake.FAULTS)
        if fake.REFUNDS or not refunds
    ]


@pytest.fixture
def bench(kind, tmp_path):
    with READY[kind].running(tmp_path) as provider, asyncio.Runner() as loop:
        bench = Bench(provider, loop)
        yield bench
        bench.close()


def assert_true_to_the_record(bench, intent_id):
    status, moved = bench.ledger.payment(intent_id).status, bench.provider.moved()
    story = f"{status} after {bench.calls}"
    assert moved in ([], [AMOUNT]), story
    assert all(message.isprintable() for message in bench.messages(intent_id)), story
    if status in ("settled", "returned"):
        assert moved == [AMOUNT], story
    elif status == "failed":
        assert moved == [], story
    else:
        assert status in ("processing", "unknown"), story
        assert bench.ledger.case(intent_id) is not None, story
        assert bench.ledger.used() != ("0.00", "0.00"), story


@pytest.mark.parametrize("kind", FAKES)
def test_every_kind_of_rail_has_a_fake_that_meets_the_basic_faults(kind):
    assert kind in READY, FAKES[kind]
    assert set(READY[kind].FAULTS) >= ALWAYS


@pytest.mark.parametrize("kind", READY)
def test_two_payments_are_paid_once_each(bench):
    for intent_id, amount in (("a", "40"), ("b", "19.99")):
        bench.pay(intent_id, amount)
        bench.recover(intent_id)
        assert (bench.ledger.status(intent_id), bench.ledger.case(intent_id)) == ("settled", None)

    assert bench.provider.moved() == [AMOUNT, 19_99]
    assert bench.calls.count("send") == 2


@pytest.mark.parametrize(("kind", "fault"), each_fault())
def test_a_payment_under_a_fault(bench, kind, fault):
    bench.pay("a")
    bench.provider.arm(fault)

    bench.recover("a")

    assert_true_to_the_record(bench, "a")
    if fault not in READY[kind].NEEDS_A_PERSON:
        endings = {Fault.DECLINE: "failed", Fault.RETURN_LATER: "settled returned"}
        assert bench.ledger.payment("a").status in endings.get(fault, "settled").split()


@pytest.mark.parametrize("kind", [kind for kind, fake in READY.items() if fake.REFUNDS])
def test_a_partial_refund_is_paid_once(bench):
    bench.refund("r")

    bench.recover("r")

    assert (bench.ledger.status("r"), bench.provider.moved()) == ("settled", [AMOUNT])


@pytest.mark.parametrize(("kind", "fault"), each_fault(refunds=True))
def test_a_refund_under_a_fault(bench, fault):
    bench.refund("r")
    bench.provider.arm(fault)

    bench.recover("r")

    assert_true_to_the_record(bench, "r")


@pytest.mark.parametrize("kind", READY)
def test_a_probe_moves_nothing(bench):
    async def probe():
        try:
            return await bench.rail.probe()
        finally:
            await bench.rail.close()

    assert asyncio.run(probe()).result != "no_answer"
    assert bench.provider.moved() == []
