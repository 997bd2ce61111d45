"""One seed's world: three banks and a chain, a ledger, two settlers and three accounts."""

from collections import Counter
from datetime import date, datetime, time, timedelta
from typing import Final
from zoneinfo import ZoneInfo

from paylatch_schemas.commands import Command
from paylatch_schemas.times import parse_time, to_ms
from paylatch_services.proving.simulator.actors import ACTORS
from paylatch_services.proving.simulator.actors.office import Office
from paylatch_services.proving.simulator.buying.chain import Chain
from paylatch_services.proving.simulator.buying.sellers import Sellers
from paylatch_services.proving.simulator.buying.wallet import RAIL, Wallets
from paylatch_services.proving.simulator.ledger import ComparableRows, Heard, Ledger, replay
from paylatch_services.proving.simulator.model import Intent, Model, Violation
from paylatch_services.proving.simulator.provider import Provider
from paylatch_services.proving.simulator.settler import Settler, SimulatedRail
from paylatch_services.proving.simulator.stage import DAY, HOUR, MINUTE, SECOND, Stage
from paylatch_services.sandbox.books import BankRules

_TIMEZONES: Final = {"acme": "Europe/Amsterdam", "bolt": "Europe/Berlin", "cato": "Asia/Shanghai"}
# An ordinary day, a month's end, and the eves of a day of 23 hours and of one of 25.
_FIRST_DAYS: Final = ("2026-03-10", "2026-01-30", "2026-03-28", "2026-10-24")
_SHIFTS: Final = 2
_MOVES_IN_A_SHIFT: Final = 220
_MOVES_IN_THE_LAST_SHIFT: Final = 70
_KEY_RETENTION_MS: Final = HOUR
_TIDY_EVERY_MS: Final = 20 * MINUTE


class World:
    def __init__(self, seed: int) -> None:
        self.stage = stage = Stage(seed, parse_time("2026-01-01T00:00:00Z"))
        self._first_day = date.fromisoformat(stage.random.choice(_FIRST_DAYS))
        self.model = Model(stage.tally)
        self.ledger = Ledger(stage, self.model)
        banks = {
            "keeps": BankRules(_KEY_RETENTION_MS, stage.chance(0.4), stage.chance(0.5)),
            "cancels": BankRules(0, True, stage.chance(0.5)),
            "neither": BankRules(0, False, stage.chance(0.5)),
        }
        self._providers: dict[str, SimulatedRail] = {
            name: Provider(name, rules, stage, self.ledger, self.model)
            for name, rules in banks.items()
        }
        rails = {name: provider.profile for name, provider in self._providers.items()}
        chain = Chain(stage, self.model)
        self._providers[RAIL] = wallets = Wallets(_TIMEZONES, chain, stage, self.model)
        sellers = Sellers(chain, stage)
        closes_ms = self._midnight_ms(_SHIFTS - 1) + 20 * MINUTE
        self._offices = [
            Office(account, timezone, rails, wallets, sellers, self.ledger, self.model, closes_ms)
            for account, timezone in _TIMEZONES.items()
        ]
        self._actors = [kind(office) for office in self._offices for kind in ACTORS]

    def run(self) -> Counter[str]:
        """What happened, in figures. Raises Violation at the step that breaks a promise."""
        stage = self.stage
        severity, stage.severity = stage.severity, 0
        stage.run_until(self._midnight_ms(0) - HOUR)
        for actor in self._actors:
            for who, command in actor.set_up():
                self._set_up(actor.office, who, command)
        stage.severity = severity
        names = ("settler-1", "settler-2")
        settlers = [Settler(name, stage, self.ledger, self._providers) for name in names]
        for shift in range(_SHIFTS):
            self._work_across(self._midnight_ms(shift))
            self._tidy_up_for(2 * HOUR)
        self._work_the_last_shift()
        self._tidy_up_for(HOUR)
        stage.severity = 0
        self._tidy_up_for(3 * HOUR)
        for settler in settlers:  # All that is left is for holds to expire.
            settler.stop()
        stage.run_until(stage.now_ms + 8 * DAY)
        self.model.check_nothing_is_stuck(stage.now_ms)
        self._check_the_end()
        return stage.tally

    def _midnight_ms(self, shift: int) -> int:
        """Two of the accounts start a new day then. The third is in the middle of one."""
        day = self._first_day + timedelta(days=shift + 1)
        return to_ms(datetime.combine(day, time(), ZoneInfo(_TIMEZONES["acme"])))

    def _set_up(self, office: Office, who: str, command: Command) -> None:
        replies: list[Heard] = []
        office.ask(who, command, replies.append)
        self.stage.run_until(self.stage.now_ms + SECOND)
        if [heard.refusal for heard in replies] != [None]:
            raise Violation("never stuck in silence", f"{command} is answered with {replies}")

    def _work_across(self, midnight_ms: int) -> None:
        stage = self.stage
        length_ms = stage.random.choice((MINUTE, 3 * MINUTE, 8 * MINUTE))
        stage.run_until(midnight_ms - stage.between(length_ms // 4, length_ms))
        weights = [actor.weight for actor in self._actors]
        self._work(weights, _MOVES_IN_A_SHIFT, length_ms)

    def _work_the_last_shift(self) -> None:
        """Only now are accounts closed and agents retired, or little else would be exercised."""
        for office in self._offices:
            office.closes_ms = self.stage.now_ms + 20 * MINUTE
        weights = [actor.weight + actor.extra_weight for actor in self._actors]
        self._work(weights, _MOVES_IN_THE_LAST_SHIFT, self.stage.random.choice((1, 3)) * MINUTE)

    def _work(self, weights: list[int], moves: int, length_ms: int) -> None:
        stage = self.stage
        for actor in stage.random.choices(self._actors, weights, k=moves):
            stage.after(stage.between(0, length_ms), actor.act)
        stage.run_until(stage.now_ms + length_ms + MINUTE)

    def _tidy_up_for(self, duration_ms: int) -> None:
        for _ in range(duration_ms // _TIDY_EVERY_MS):
            for actor in self._actors:
                actor.tidy_up()
            self.stage.run_until(self.stage.now_ms + _TIDY_EVERY_MS)

    def _check_the_end(self) -> None:
        """People close only the cases that a rail leaves no other way to end. None may remain."""
        for intent in self.model.intents():
            left = f"is left {intent.state}, with the case {intent.case}"
            intent.require(not (intent.is_open or intent.case), "never stuck in silence", left)
            self._count(intent)
        for box in self.model.boxes.values():
            for run in box.triggers.runs.values():
                self.stage.tally["work.runs"] += 1
                self.stage.tally[f"run.{run.status}"] += 1
        self.ledger.stop()
        if not replay(self.ledger.journal, ComparableRows()).same_as(self.ledger.rows):
            raise Violation("always provable", "the journal replays to another state")
        self.stage.tally["work.entries"] = len(self.ledger.journal)
        self.stage.tally["work.steps"] = self.stage.steps

    def _count(self, intent: Intent) -> None:
        tally = self.stage.tally
        tally["work.payments"] += 1
        tally[f"outcome.{intent.state}"] += 1
        if intent.terms.run is not None:
            tally["work.run_payments"] += 1
        if intent.terms.purchase is not None:
            tally["work.purchases"] += 1
        if intent.terms.delegation is not None:
            tally["work.delegated_payments"] += 1
        if intent.terms.execute_at_ms is not None:
            tally["work.payments_with_a_due_date"] += 1
        if intent.terms.is_hold:
            tally["work.holds"] += 1
        if intent.state == "settled":
            tally[f"settled_in.{intent.terms.currency}"] += 1
        if intent.key is not None and intent.route is not None:
            tally[f"sent_to.{intent.route.rail}"] += 1
        if intent.state == "settled" and intent.terms.payee is None:
            tally["work.refunds" if intent.terms.refund_of else "work.reversals"] += 1
