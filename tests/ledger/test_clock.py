"""Ledger time follows the wall clock, but not when that jumps."""

import pytest

from paylatch_streams.ledger.clock import Clock


@pytest.mark.parametrize("jump_ms", [86_400_000, -60_000])
def test_jump_is_not_followed_and_is_forgiven_when_undone(jump_ms):
    times = {"wall": 1_000_000, "steady": 5}
    clock = Clock(lambda: times["wall"], lambda: times["steady"])

    times.update(wall=1_001_000 + jump_ms, steady=1005)
    assert (clock.now_ms(), clock.has_jumped) == (1_001_000, True)

    times.update(wall=1_002_040, steady=2005)
    assert (clock.now_ms(), clock.has_jumped) == (1_002_040, False)
