import ast
from pathlib import Path
from random import Random

import pytest

from benchmarks import context_gate_user
from benchmarks.context_gate import (
    FLAWS,
    Errors,
    always_apply,
    evaluate,
    gate,
    hash_everything,
    main,
    pooled,
)
from benchmarks.context_gate_core import Integration
from benchmarks.context_gate_user import session
from paylatch_streams.core.tasks import ruling


@pytest.fixture(scope="module")
def by_kind():
    return evaluate(Integration(), sessions=125, seed=1)


def test_a_thousand_sessions_have_no_false_apply_or_discard_and_lose_nothing(by_kind):
    results = pooled(by_kind)

    assert len(results) >= 1000
    assert Errors.of(gate, results)[:2] == (0, 0)
    assert all(result.is_kept for result in results)
    assert Errors.of(always_apply, results).applies > 200
    assert Errors.of(hash_everything, results).discards > 200


@pytest.mark.parametrize(
    ("kind", "wanted", "given"),
    [
        ("Mere scrolling", {"apply"}, {"apply"}),
        ("Another document opened", {"advisory"}, {"advisory"}),
        ("The request undone", {"discard"}, {"discard"}),
        ("A second related task", {"apply"}, {"apply", "advisory"}),
        ("Mixed", {"apply", "advisory", "discard"}, {"apply", "advisory", "discard"}),
    ],
)
def test_each_kind_is_what_its_name_says(by_kind, kind, wanted, given):
    assert {result.wanted for result in by_kind[kind]} == wanted
    assert {result.gate for result in by_kind[kind]} == given


@pytest.mark.parametrize(
    ("flaw", "is_mended"),
    [
        ("Agent calls the document cosmetic", True),
        ("Agent calls its request cosmetic", True),
        ("Platform omits the request", False),
    ],
)
def test_cosmetic_fields_mend_a_lax_agent_but_not_a_blind_platform(flaw, is_mended):
    free, limited = (
        Errors.of(gate, pooled(evaluate(FLAWS[flaw], 10, 1, limited=each)))
        for each in (False, True)
    )

    assert free.applies > 0
    assert limited.applies == (0 if is_mended else free.applies)


def test_a_gate_that_misses_vanished_fields_is_caught(monkeypatch):
    differences = ruling._differences

    def without_removals(then, now):
        return {name: how for name, how in differences(then, now).items() if how != "removed"}

    monkeypatch.setattr(ruling, "_differences", without_removals)

    assert Errors.of(gate, evaluate(Integration(), 5, 1)["The request undone"]).applies == 1000


def test_the_user_is_seeded_and_knows_nothing_of_the_gate():
    tree = ast.parse(Path(context_gate_user.__file__).read_text())
    imports = [ast.unparse(n) for n in ast.walk(tree) if isinstance(n, ast.Import | ast.ImportFrom)]

    assert imports and not any("paylatch" in line or "benchmarks" in line for line in imports)
    assert session("Mixed", Random(7)).steps == session("Mixed", Random(7)).steps


def test_the_report_has_a_row_for_every_kind_and_flaw(capsys):
    main(sessions=2, flawed_sessions=1)

    report = capsys.readouterr().out
    assert all(f"| {name} |" in report for name in (*context_gate_user.STORIES, *FLAWS))
    assert "in silence: 0 of" in report
