"""The smallest drill of purchases, on real processes. It asserts outcomes, and no timings."""

import json
import subprocess
import sys

import pytest

from paylatch_services.proving.drill.buying.plan import Fault, Plan
from paylatch_services.proving.drill.waiting import DrillError


@pytest.mark.own_servers
@pytest.mark.timeout(500)
def test_no_fault_makes_paylatch_pay_twice_though_they_make_the_stock_client():
    command = [sys.executable, "-m", "paylatch", "drill", "--purchases", "50", "--json"]

    done = subprocess.run(command, capture_output=True, text=True, check=False)

    assert done.returncode == 0, done.stderr + done.stdout
    ours, stock = (json.loads(done.stdout)[buyer] for buyer in ("paylatch", "stock"))
    assert ours["faults"].keys() == set(Fault) and all(ours["faults"].values())
    assert len(ours["paid_by_protocol"]) == 4 and all(ours["paid_by_protocol"].values())
    assert not any(ours["verdict"].values())
    assert ours["books_minor"] == ours["left_wallets_minor"] and all(ours["books_minor"].values())
    assert ours["got_goods"] > 0 and ours["paid_not_delivered"] > 0
    assert ours["found_planted_payment"]
    assert stock["purchases"] == ours["purchases"] == 50
    assert stock["verdict"]["second_payments"] and not stock["verdict"]["wrong_terms"]


@pytest.mark.parametrize("purchases", [50, 51, 499, 1000, 1003])
def test_a_plan_has_as_many_purchases_as_asked_and_every_fault(purchases):
    plan = Plan(purchases, seed=purchases)

    assert len(plan.wants) == purchases
    assert {want.fault for want in plan.wants.values()} >= set(Fault) - {Fault.RACE}
    races = [each.wants for each in plan.rounds if each.is_race]
    assert races and all(len({want.agent for want in racers}) == 10 for racers in races)


def test_the_seed_alone_decides_the_plan():
    assert Plan(300, 7).rounds == Plan(300, 7).rounds != Plan(300, 8).rounds


def test_a_plan_too_small_for_every_fault_is_refused():
    with pytest.raises(DrillError, match="It takes 50 purchases"):
        Plan(49, 1)
