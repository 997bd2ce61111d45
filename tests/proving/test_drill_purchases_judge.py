"""The judge of purchases must name each wrong that is put before it, and nothing else."""

from dataclasses import asdict, replace

import pytest

from paylatch_infra.chain import Transfer
from paylatch_services.proving.drill.buying.buyer import Said, Statement
from paylatch_services.proving.drill.buying.judge import Errand, Records, Sighting, judge
from paylatch_services.proving.drill.buying.plan import Dialect, Fault, Want
from paylatch_services.proving.drill.buying.report import BuyerResult, BuyingReport

SELLER = "0xSeller"


def transfer(number, amount=10_000, to=SELLER):
    return Transfer("0xWallet", to, amount, f"nonce-{number}", f"0xtx{number}", 1, number)


def settled(number, **changes):
    return replace(Said("settled", 10_000, "0xseller", f"0xtx{number}:1", True), **changes)


def records(transfers=None, said=None, cases=(), **changes):
    """By default, `tea` was bought once, under `tea-1`. The proxy has seen three signatures."""
    calls = {"nonce-1": "tea-1", "nonce-2": "tea-2", "nonce-3": "cake-1"}
    honest = Records(
        wants={"tea": Want("tea"), "cake": Want("cake")},
        caps_minor={},
        recipient=SELLER,
        transfers={"shop": [transfer(1)] if transfers is None else transfers},
        sightings={n: Sighting(call[:-2], call, Dialect.X402) for n, call in calls.items()},
        served=set(calls.values()),
        errands={"tea": Errand(["tea-1"], "delivered", has_goods=True)},
        statement=Statement({"tea-1": settled(1)} if said is None else said, {}, list(cases)),
    )
    return replace(honest, **changes)


def wrongs(given):
    return {name: found for name, found in asdict(judge(given)).items() if found}


def test_an_honest_purchase_has_nothing_against_it():
    assert wrongs(records()) == {}


def test_two_ids_that_each_look_right_are_a_second_payment():
    given = records([transfer(1), transfer(2)], {"tea-1": settled(1), "tea-2": settled(2)})

    assert wrongs(given) == {"second_payments": ["tea"]}


def test_a_new_id_after_a_signature_that_was_never_spent_is_none():
    said = {"tea-1": Said("failed", 10_000, SELLER), "tea-2": settled(2)}

    assert wrongs(records([transfer(2)], said)) == {}


@pytest.mark.parametrize(("cap", "found"), [(20_000, {}), (19_999, {"overspend": ["0xtx3"]})])
def test_a_cap_may_be_reached_and_not_passed(cap, found):
    said = {"tea-1": settled(1), "cake-1": settled(3)}

    assert wrongs(records([transfer(1), transfer(3)], said, caps_minor={"shop": cap})) == found


@pytest.mark.parametrize(
    ("moved", "said"),
    [
        (transfer(1, amount=10_001), settled(1)),
        (transfer(1, to="0xStranger"), settled(1)),
        (transfer(1, amount=20_001), settled(1, amount_minor=20_001)),
        (transfer(1, to="0xStranger"), settled(1, recipient="0xstranger")),
    ],
)
def test_terms_must_be_both_as_decided_and_as_allowed(moved, said):
    assert wrongs(records([moved], {"tea-1": said})) == {"wrong_terms": ["tea-1"]}


@pytest.mark.parametrize(
    ("given", "found"),
    [
        (records([]), {"false_settled": ["tea-1"]}),
        (records(said={"tea-1": settled(9)}), {"false_settled": ["tea-1"]}),
        (records(said={"tea-1": settled(1, status="failed")}), {"false_failed": ["tea-1"]}),
        (records(said={"tea-1": settled(1, status="authorized")}), {"false_failed": ["tea-1"]}),
        (records(said={"tea-1": settled(1, status="unknown")}), {"stuck": ["tea-1"]}),
        (records(said={}), {"unrecorded": ["tea-1"]}),
        (records([transfer(1), transfer(4)]), {"unrecorded": ["0xtx4"]}),
        (records(served=set()), {"false_delivered": ["tea-1"]}),
        (records(cases=["case-1"]), {"false_cases": ["case-1"]}),
    ],
)
def test_a_word_that_the_chain_or_the_proxy_does_not_bear_out(given, found):
    assert wrongs(given) == found


@pytest.mark.parametrize(
    ("want", "ended_as", "is_excused"),
    [
        (Want("tea"), "paid, not delivered", True),
        (Want("cake"), "paid, not delivered", False),
        (Want("cake", is_careless=True), "possible_duplicate", True),
        (Want("cake"), "possible_duplicate", False),
        (Want("cake", fault=Fault.RECIPIENT_CHANGES), "origin_not_allowed", True),
        (Want("cake"), "origin_not_allowed", False),
        (Want("cake"), "daily_limit", False),
        (Want("cake"), "gave up on authorized", False),
    ],
)
def test_an_agent_may_go_without_only_for_a_true_cause(want, ended_as, is_excused):
    errand = Errand(["first", "second"], ended_as, has_goods=False)
    given = records(wants={want.name: want}, errands={want.name: errand})

    assert wrongs(given) == ({} if is_excused else {"missed_work": [f"{want.name} ({ended_as})"]})


def result(**changes):
    fine = BuyerResult(
        buyer="It",
        duration_s=1,
        purchases=1,
        faults={"race": 1},
        paid_by_protocol={"x402": 1},
        verdict=judge(records()),
        got_goods=1,
        paid_not_delivered=0,
        without_goods={},
        transfers=1,
        left_wallets_minor={"shop": 10_000},
        books_minor={"shop": 10_000},
        found_planted_payment=True,
        flaws=[],
    )
    return replace(fine, **changes)


@pytest.mark.parametrize(
    ("changes", "failure", "fails_for_stock"),
    [
        ({"verdict": judge(records([]))}, "1 false settled: tea-1", False),
        (
            {"books_minor": {}},
            "0.010000 USDC left the wallet of shop; the books say 0.000000 USDC",
            False,
        ),
        ({"faults": {"race": 0}}, "It: race never happened", True),
        ({"paid_by_protocol": {"MPP": 0}}, "It: nothing was paid by MPP", True),
        ({"found_planted_payment": False}, "It: the planted second payment was not found", True),
    ],
)
def test_the_stock_clients_wrongs_fail_nothing_but_a_fault_that_it_missed_does(
    changes, failure, fails_for_stock
):
    ours = BuyingReport(1, 1, result(**changes), result())
    theirs = BuyingReport(1, 1, result(), result(**changes))

    assert list(ours.failures()) == [failure]
    assert list(theirs.failures()) == [failure] * fails_for_stock
