"""Runs one world after another, until enough payments are decided or a promise breaks."""

import hashlib
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

from paylatch_schemas.times import format_time
from paylatch_services.proving.simulator.model import Violation
from paylatch_services.proving.simulator.world import World


@dataclass
class Failure:
    seed: int
    at: str
    error: Exception
    journal: list[bytes]

    @property
    def promise(self) -> str | None:
        """None if the code raised an error before any promise was broken."""
        return self.error.promise if isinstance(self.error, Violation) else None

    @property
    def cause(self) -> str:
        return str(self.error) if self.promise else repr(self.error)

    @property
    def rerun(self) -> str:
        return f"paylatch simulate --seed {self.seed} --payments 1"


@dataclass
class Report:
    worlds: int = 0
    tally: Counter[str] = field(default_factory=Counter)
    digest: str = ""  # Of every journal, in order.
    failure: Failure | None = None

    @property
    def payments(self) -> int:
        return self.tally["work.payments"]

    def figures(self) -> dict[str, dict[str, int]]:
        groups: dict[str, dict[str, int]] = {}
        for label, count in sorted(self.tally.items()):
            group, _, name = label.partition(".")
            groups.setdefault(group, {})[name] = count
        return groups


def simulate(payments: int, seed: int, progress: Callable[[Report], None] | None = None) -> Report:
    """The worlds have the seeds `seed`, `seed + 1` and so on. Each is run to its end."""
    report, digest = Report(), hashlib.sha256()
    while report.payments < payments:
        world_seed = seed + report.worlds
        world = World(world_seed)
        try:
            report.tally += world.run()
        except Exception as error:  # A crash needs its seed as much as a broken promise does.
            at = format_time(world.stage.now_ms)
            report.failure = Failure(world_seed, at, error, world.ledger.journal)
            break
        report.worlds += 1
        digest.update(b"\n".join(world.ledger.journal))
        report.digest = digest.hexdigest()
        if progress is not None:
            progress(report)
    return report
