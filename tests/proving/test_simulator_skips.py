"""Worlds with one more owner, who skips coming runs. The judge holds the ledger to each skip."""

import pytest

from paylatch_schemas import commands as c
from paylatch_services.proving.simulator import world
from paylatch_services.proving.simulator.actors.office import OWNER, Actor
from paylatch_services.proving.simulator.stage import SECOND

pytestmark = pytest.mark.slow


class Skipper(Actor):
    weight = 3

    def act(self):
        stage, ask = self.stage, self.office.ask
        for mandate in self.office.model.boxes[self.office.account].triggers.mandates.values():
            if (due_ms := mandate.due_ms) is not None:
                ask(OWNER, c.PlanSkip(mandate.id, due_ms))
                if stage.chance(0.4):
                    undo = c.UndoSkip(mandate.id, due_ms)
                    stage.after(stage.between(0, 30 * SECOND), ask, OWNER, undo)


def test_every_promise_holds_while_skips_race_with_runs_and_faults(monkeypatch):
    monkeypatch.setattr(world, "ACTORS", (*world.ACTORS, Skipper))
    skipping = world.World(1)

    skipping.run()

    journal = b"".join(skipping.ledger.journal)
    assert all(each in journal for each in (b"skip_planned", b"skip_undone", b"run_skipped"))
