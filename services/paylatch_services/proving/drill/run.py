"""One drill from start to end."""

import random
import time
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Final

import httpx

from paylatch_infra.errors import StackError
from paylatch_infra.progress import say, step
from paylatch_services.proving.drill.closing import close
from paylatch_services.proving.drill.customer import Customer
from paylatch_services.proving.drill.load import Load
from paylatch_services.proving.drill.plan import BANK_FAULTS, CLIENT_FAULTS, Plan
from paylatch_services.proving.drill.report import Report, SystemResult
from paylatch_services.proving.drill.scene import Scene
from paylatch_services.proving.drill.stage import Stage
from paylatch_services.proving.drill.system_faults import SYSTEM_FAULTS
from paylatch_services.proving.drill.waiting import DrillError

GROUPS: Final[dict[str, tuple[str, ...]]] = {
    "bank": BANK_FAULTS,
    "client": CLIENT_FAULTS,
    "system": tuple(SYSTEM_FAULTS),
}

_USUAL_SYSTEM_FAULT_S: Final = 6
_LEAST_PER_S: Final = 10


def choose_faults(patterns: Iterable[str]) -> set[str]:
    """Each pattern is a group, a fault's name, or a name with `*` in it."""
    every = [fault for faults in GROUPS.values() for fault in faults]
    chosen: set[str] = set()
    for pattern in patterns:
        matches = GROUPS.get(pattern) or [name for name in every if fnmatchcase(name, pattern)]
        if not matches:
            raise DrillError(f"No fault matches {pattern!r}. See: paylatch drill --list")
        chosen.update(matches)
    return chosen


def run_drill(folder: Path, payments: int, seed: int, faults: Collection[str]) -> Report:
    started = time.monotonic()
    plan = Plan(payments, seed, faults)
    system_faults = [name for name in SYSTEM_FAULTS if name in faults]
    random.Random(seed).shuffle(system_faults)
    per_s = max(_LEAST_PER_S, plan.payments / (_USUAL_SYSTEM_FAULT_S * len(system_faults) + 1))
    with ExitStack() as cleanup:
        stage = Stage(folder, cleanup)
        limits = httpx.Limits(max_keepalive_connections=32)
        http = cleanup.enter_context(
            httpx.Client(base_url=stage.stack.url, timeout=30, trust_env=False, limits=limits)
        )
        customers = {
            kind: Customer(kind, bank, http, stage.stack.operator_token)
            for kind, bank in stage.banks.items()
        }
        scene = Scene(stage, customers)
        scene.on_each_bank(lambda customer: customer.open_account(plan.cap_minor))
        with Load(plan, customers, per_s) as load:
            results = []
            for number, name in enumerate(system_faults, start=1):
                say(f"[{number}/{len(system_faults)}] {name}, after {load.proposed:,} payments")
                results.append(_inflict(name, scene))
            with step("Finishing the payments"):
                load.finish()
        with step("Waiting until each has ended or has a case, and closing the books"):
            banks = scene.on_each_bank(lambda customer: close(customer, plan))
        return Report(seed, round(time.monotonic() - started, 1), banks, results, load.errors)


def _inflict(name: str, scene: Scene) -> SystemResult:
    try:
        outcome = SYSTEM_FAULTS[name](scene)
    except (DrillError, StackError) as error:
        say(f"  {error}")
        return SystemResult(name, error=str(error))
    return SystemResult(name, outcome.proof, outcome.recovery.decides_s, outcome.recovery.pays_s)
