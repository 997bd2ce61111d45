"""An owner, who sets the account up and keeps changing its authority."""

from collections.abc import Iterator
from datetime import datetime
from functools import partial
from typing import Final
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.origins import AllowedOrigin
from paylatch_schemas.payments import Destination, Funding
from paylatch_schemas.policy import Budget, Hours, Policy, Refunds
from paylatch_services.proving.simulator.actors.office import AGENTS, OPERATOR, OWNER, Actor
from paylatch_services.proving.simulator.buying.sellers import OTHER_RECIPIENT, RECIPIENTS
from paylatch_services.proving.simulator.buying.wallet import RAIL
from paylatch_services.proving.simulator.ledger import Heard
from paylatch_services.proving.simulator.stage import HOUR, MINUTE, SECOND

LOWEST_DAILY_CAP_MINOR: Final = 400_00

# From midnight, 150 minutes end at the time that daylight saving skips or repeats.
_MINUTES_CLOSED: Final = (1, 1, 2, 2, 20, 150, 150, 600)


class Owner(Actor):
    weight = 8

    def set_up(self) -> Iterator[tuple[str, c.Command]]:
        office = self.office
        funding = tuple(Funding(rail, rail, office.account) for rail in (*office.rails, RAIL))
        yield OPERATOR, c.OpenAccount(office.timezone, funding, office.digest(OWNER))
        for payee in office.payees:
            yield OWNER, self._save_payee(payee)
        for agent in AGENTS:
            yield (
                OWNER,
                c.CreateAgent(agent, self._policy(self.stage.now_ms + HOUR), office.digest(agent)),
            )

    def act(self) -> None:
        office, stage = self.office, self.stage
        agent = stage.random.choice(AGENTS)
        if stage.chance(0.4):
            office.ask(OWNER, c.SetPolicy(agent, self._policy(stage.now_ms)))
        elif stage.chance(0.2):
            office.ask(OWNER, self._save_payee(stage.random.choice(office.payees)))
        else:
            office.ask(OWNER, c.PauseAgent(agent))
            stage.after(stage.between(SECOND, 15 * SECOND), self._resume, agent)

    def tidy_up(self) -> None:
        box = self.office.box
        if box.is_paused_as_a_whole:
            self.office.ask(OWNER, c.ResumeAccount())
        for agent in sorted(box.paused):
            self.office.ask(OWNER, c.ResumeAgent(agent))
        for agent, policy in box.policies.items():
            if (opened := self._opened_up(policy)) != policy:
                self.office.ask(OWNER, c.SetPolicy(agent, opened))

    def _opened_up(self, policy: Policy) -> Policy:
        """Extends a policy before or after it lapses, and in the end lifts its hours."""
        stage = self.stage
        if policy.valid_until_ms and (stage.now_ms > policy.valid_until_ms or stage.chance(0.3)):
            policy = replace(policy, valid_until_ms=None)
        is_the_end = stage.now_ms > self.office.closes_ms + 3 * HOUR
        return replace(policy, hours=None) if is_the_end else policy

    def _resume(self, agent: str) -> None:
        office, stage = self.office, self.stage
        if stage.strikes("owner.late_resume", 0.2):
            office.overtake(OWNER, c.ResumeAgent(agent), c.PauseAgent(agent))
            stage.after(5 * SECOND, self._resume, agent)
        else:
            office.ask(OWNER, c.ResumeAgent(agent), partial(self._resume_if_overtaken, agent))

    def _resume_if_overtaken(self, agent: str, heard: Heard) -> None:
        if heard.refusal == "changed_meanwhile":
            self.stage.after(SECOND, self._resume, agent)

    def _save_payee(self, payee: str) -> c.SavePayee:
        """There are so few addresses that the two payees on a rail often share one."""
        rail, address = payee.partition("-")[2], f"iban-{self.stage.between(1, 4)}"
        return c.SavePayee(payee, payee, (Destination(rail, address),))

    def _policy(self, busy_at_ms: int) -> Policy:
        stage, pick = self.stage, self.stage.random.choice
        euros, dollars, coins = self._budgets()
        own, other = (euros, coins) if stage.chance(0.85) else (coins, euros)
        return Policy(
            currency=own.currency,
            per_payment_minor=own.per_payment_minor,
            payees=tuple(payee for payee in self.office.payees if stage.chance(0.97)),
            daily_minor=own.daily_minor,
            monthly_minor=own.monthly_minor,
            approval_above_minor=own.approval_above_minor,
            approval_ttl_s=pick((60, 600, 3600)),
            recovery="manual" if stage.chance(0.08) else "auto",
            refunds=Refunds(pick((40_00, None))) if stage.chance(0.9) else None,
            require_run=stage.chance(0.02),
            origins=tuple(entry for entry in self._origins() if stage.chance(0.93)),
            other_currencies=(other, dollars) if stage.chance(0.85) else (other,),
            hours=self._hours(busy_at_ms) if stage.chance(0.25) else None,
            valid_until_ms=busy_at_ms + stage.between(MINUTE, HOUR) if stage.chance(0.07) else None,
            may_request_payees=stage.chance(0.85),
        )

    def _hours(self, busy_at_ms: int) -> Hours:
        """They close while work is going on. Some then stay open for only a few minutes a day."""
        stage = self.stage
        clock = datetime.fromtimestamp(busy_at_ms // SECOND, ZoneInfo(self.office.timezone))
        closing = clock.hour * 60 + clock.minute + stage.between(0, 3)
        opening = closing + (-9 if stage.chance(0.1) else stage.random.choice(_MINUTES_CLOSED))
        return Hours(opening % 1440, closing % 1440)

    def _budgets(self) -> tuple[Budget, Budget, Budget]:
        """The caps are low enough to be reached in a shift."""
        pick = self.stage.random.choice
        euros = Budget(
            "EUR",
            per_payment_minor=pick((90_00, 150_00, 150_00)),
            daily_minor=pick((LOWEST_DAILY_CAP_MINOR, 800_00, 1500_00, 3000_00, None)),
            monthly_minor=pick((2500_00, 6000_00, None)),
            approval_above_minor=pick((60_00, 85_00, None)),
        )
        dollars = Budget("USD", per_payment_minor=90_00, daily_minor=pick((100_00, 300_00)))
        coins = Budget(
            "USDC",
            per_payment_minor=pick((400_000, 1_000_000, 1_000_000)),
            daily_minor=pick((1_000_000, 2_000_000, 4_000_000, None)),
            monthly_minor=pick((4_000_000, None, None)),
            approval_above_minor=pick((400_000, None)),
        )
        return euros, dollars, coins

    def _origins(self) -> Iterator[AllowedOrigin]:
        """A wildcard and its subdomains overlap, with and without pins."""
        stage = self.stage
        yield AllowedOrigin("https://*.maps.test")
        for origin, usual in RECIPIENTS.items():
            if "maps" not in origin or stage.chance(0.6):
                pin = usual if stage.chance(0.93) else OTHER_RECIPIENT
                yield AllowedOrigin(origin, pin if stage.chance(0.5) else None)
