"""An owner who leaves standing mandates, and keeps changing their mind about them."""

from collections.abc import Iterator
from itertools import count
from typing import Final

from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.mandates import Condition, MandateTerms, Once, Schedule, Trigger
from paylatch_services.proving.simulator.actors.office import AGENTS, OWNER, Actor, Office
from paylatch_services.proving.simulator.stage import MINUTE, SECOND

# Half past two is the time that daylight saving skips or repeats.
_SLOW: Final = ("30 2 * * *", "30 2 * * *", "0 0 * * *", "59 23 L * *", "0 7 31 * *", "0 */2 * * *")
_FAST: Final = ("* * * * *", "*/30 * * * * *", "*/20 * * * * *")
_CONDITIONS: Final = (
    Condition("stock", "eq", "in"),
    Condition("price", "lte", "9.50"),
    Condition("price", "lte", "20"),
    Condition("price", "gte", "10"),
)
_READINGS: Final = {"stock": ("in", "out"), "price": ("9", "9.5", "10.00", "100", "sold out")}
_BUSY_FOR_MS: Final = 3 * MINUTE


class Subscriber(Actor):
    weight = 3

    def __init__(self, office: Office) -> None:
        super().__init__(office)
        self._terms: dict[str, MandateTerms] = {}
        self._signal_numbers = count(1)

    def set_up(self) -> Iterator[tuple[str, c.Command]]:
        schedule = Schedule(self.stage.random.choice(_SLOW), self.office.timezone)
        self._terms["standing"] = self._new_terms(schedule, self.office.closes_ms)
        yield OWNER, c.SetMandate("standing", self._terms["standing"])

    def act(self) -> None:
        """Registers a short mandate, and meddles with it while it lasts."""
        stage, mandate = self.stage, f"m{len(self._terms)}"
        terms = self._new_terms(self._brief_trigger(), stage.now_ms + _BUSY_FOR_MS)
        self._put(mandate, terms)
        moves = (self._amend, self._amend, self._suspend, self._revoke)
        for move in stage.random.choices(moves, k=stage.between(0, 3)):
            target = "standing" if stage.chance(0.05) else mandate
            stage.after(stage.between(SECOND, _BUSY_FOR_MS + MINUTE), move, target)
        if isinstance(terms.trigger, Condition):
            for _ in range(stage.between(4, 12)):
                stage.after(stage.between(0, _BUSY_FOR_MS), self._report, terms.trigger.signal)

    def _brief_trigger(self) -> Trigger:
        stage = self.stage
        schedule = Schedule(stage.random.choice(_FAST), self.office.timezone)
        condition = stage.random.choice(_CONDITIONS)
        instant = Once(stage.now_ms + stage.between(-5 * SECOND, MINUTE))
        triggers: tuple[Trigger, ...] = (schedule, schedule, condition, condition, instant)
        return stage.random.choice(triggers)

    def _new_terms(self, trigger: Trigger, until_ms: int) -> MandateTerms:
        stage, pick = self.stage, self.stage.random.choice
        return MandateTerms(
            agent=pick(AGENTS),
            payees=tuple(stage.random.sample(self.office.payees, 2)),
            currency="EUR",
            per_run_minor=pick((6_00, 9_00)),
            valid_until_ms=until_ms,
            trigger=trigger,
            valid_from_ms=stage.now_ms + 30 * SECOND if stage.chance(0.1) else 0,
            total_minor=pick((12_00, 25_00, None)),
            expected_minor=pick((5_00, None)),
            tolerance_basis_points=2000,
            run_ttl_s=pick((10, 45, 600, 3600)),
            confirm=stage.chance(0.2),
        )

    def _put(self, mandate: str, terms: MandateTerms) -> None:
        self._terms[mandate] = terms
        self.office.ask(OWNER, c.SetMandate(mandate, terms))

    def _amend(self, mandate: str) -> None:
        stage, old = self.stage, self._terms[mandate]
        trigger, until_ms = old.trigger, old.valid_until_ms
        if mandate != "standing" and stage.chance(0.4):
            trigger = self._brief_trigger() if stage.chance(0.5) else trigger
            until_ms = stage.now_ms + stage.between(10 * SECOND, 2 * MINUTE)
        terms = replace(self._new_terms(trigger, until_ms), agent=old.agent)
        self._put(mandate, replace(terms, payees=old.payees) if stage.chance(0.7) else terms)

    def _suspend(self, mandate: str) -> None:
        self.office.ask(OWNER, c.SuspendMandate(mandate))
        resume = c.ResumeMandate(mandate)
        self.stage.after(self.stage.between(SECOND, MINUTE), self.office.ask, OWNER, resume)

    def _revoke(self, mandate: str) -> None:
        self.office.ask(OWNER, c.RevokeMandate(mandate))

    def _report(self, name: str) -> None:
        stage = self.stage
        value = stage.random.choice(_READINGS[name])
        signal = c.ReportSignal(f"s{next(self._signal_numbers)}", name, value)
        self.office.ask(OWNER, signal)
        if stage.chance(0.2):
            stage.after(stage.between(0, MINUTE), self.office.ask, OWNER, signal)
