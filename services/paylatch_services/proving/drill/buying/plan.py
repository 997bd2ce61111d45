"""What the agents want, and which fault meets each purchase. The seed decides all of it."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import count
from random import Random
from typing import Final

from paylatch_services.proving.drill.waiting import DrillError
from paylatch_services.sandbox.seller import PRICES

AGENTS: Final = 10
MAIN_ACCOUNT: Final = "shop"
PRICE_MINOR: Final = PRICES["/weather"]
MAX_AMOUNT_MINOR: Final = 2 * PRICE_MINOR
RACE_CAP_MINOR: Final = 9 * PRICE_MINOR // 2
SIGNATURE_LIFE_S: Final = 15  # The facilitator refuses one that has less than 6 s left.
IMPATIENT_AFTER_S: Final = 3.0

_LEAST_PURCHASES: Final = 50
_PURCHASES_IN_A_LAP: Final = 250
_CARELESS_SHARE: Final = 0.25
_LATEST_SPEND_S: Final = 8


class Dialect(StrEnum):
    X402 = "x402"
    X402_V1 = "x402 version 1"
    MPP = "MPP"
    MPPX = "pympp's x402"


class Fault(StrEnum):
    LOST_RESPONSE = "lost_response"
    AGENT_TIMES_OUT = "agent_times_out"
    LATE_SPEND = "late_spend"
    NEVER_SPENT = "never_spent"
    CANCELLED = "cancelled"
    REORG_REINCLUDED = "reorg_reincluded"
    REORG_DROPPED = "reorg_dropped"
    PRICE_CHANGES = "price_changes"
    RECIPIENT_CHANGES = "recipient_changes"
    ASKS_AGAIN = "asks_again"
    DEAD_NODE = "dead_node"
    KILL_GATEWAY = "kill:gateway"
    KILL_LEDGER = "kill:ledger"
    KILL_SETTLER = "kill:settler"
    RACE = "race"


KILLS: Final = (Fault.KILL_GATEWAY, Fault.KILL_LEDGER, Fault.KILL_SETTLER)
_PERCENT: Final[dict[Fault | None, int]] = {
    Fault.LOST_RESPONSE: 4,
    Fault.AGENT_TIMES_OUT: 2,
    Fault.LATE_SPEND: 4,
    Fault.NEVER_SPENT: 3,
    Fault.CANCELLED: 2,
    Fault.REORG_REINCLUDED: 1,
    Fault.REORG_DROPPED: 1,
    Fault.PRICE_CHANGES: 2,
    Fault.RECIPIENT_CHANGES: 2,
    Fault.ASKS_AGAIN: 3,
    None: 76,
}
_IN_A_RACE: Final = (None, None, None, Fault.LATE_SPEND, Fault.NEVER_SPENT)
# pympp signs its challenges, so a proxy cannot make it offer anything else.
_WITH_PLAIN_OFFERS: Final = (Dialect.X402, Dialect.X402_V1)


@dataclass(frozen=True)
class Want:
    """One thing that an agent wants once, however often it asks."""

    name: str
    account: str = MAIN_ACCOUNT
    agent: str = "agent-0"
    dialect: Dialect = Dialect.X402
    fault: Fault | None = None
    is_careless: bool = False  # Its agent makes up a new ID for every retry.
    spend_after_s: float = 0
    dies_when_paid: bool = True  # Otherwise a process or the node dies as the offer is made.


@dataclass(frozen=True)
class Round:
    """The next begins when each of these has been tried once, and what was killed is back."""

    wants: list[Want]
    victim: Want | None = None  # The purchase at which a process or the node dies.
    is_race: bool = False


class Plan:
    """Laps of rounds. In each, ten agents race a new cap both before and after the kills."""

    def __init__(self, purchases: int, seed: int) -> None:
        if purchases < _LEAST_PURCHASES:
            raise DrillError(f"It takes {_LEAST_PURCHASES} purchases to meet every fault.")
        self.seed = seed
        self._random, self._numbers = Random(seed), count(1)
        laps = max(1, purchases // _PURCHASES_IN_A_LAP)
        self.caps_minor = {f"race-{lap + 1}": RACE_CAP_MINOR for lap in range(laps)}
        self.rounds = [
            each
            for lap, race in enumerate(self.caps_minor)
            for each in self._lap(lap, race, len(range(lap, purchases, laps)))
        ]
        self.wants = {want.name: want for each in self.rounds for want in each.wants}
        self.balance_minor = 100 * purchases * PRICE_MINOR  # No wallet is ever the limit.
        self.accounts = [MAIN_ACCOUNT, *self.caps_minor]

    def _lap(self, lap: int, race: str, purchases: int) -> Iterator[Round]:
        deaths = [*self._random.sample(KILLS, len(KILLS)), Fault.DEAD_NODE]
        # So that the smallest drill has every fault, with both kinds of agent.
        sure = [self._want(f, is_careless=c) for c in (False, True) for f in _PERCENT if f]
        others = purchases - len(sure) - len(deaths) - 2 * AGENTS
        yield Round(sure)
        yield self._race(race)
        for number, death in enumerate(deaths):
            if death is Fault.DEAD_NODE:
                yield self._race(race)
            size = len(range(number, others, len(deaths)))
            faults = self._random.choices(list(_PERCENT), list(_PERCENT.values()), k=size)
            wants = [self._want(fault) for fault in faults]
            victim = self._want(death, is_careless=lap % 4 >= 2, dies_when_paid=lap % 2 == 0)
            wants.insert(len(wants) // 2, victim)
            yield Round(wants, victim)

    def _race(self, account: str) -> Round:
        faults = self._random.choices(_IN_A_RACE, k=AGENTS)
        return Round([self._want(fault, account) for fault in faults], is_race=True)

    def _want(
        self,
        fault: Fault | None,
        account: str = MAIN_ACCOUNT,
        *,
        is_careless: bool | None = None,
        dies_when_paid: bool = True,
    ) -> Want:
        number = next(self._numbers)
        changes_offer = fault in (Fault.PRICE_CHANGES, Fault.RECIPIENT_CHANGES)
        return Want(
            name=f"item-{number:05d}",
            account=account,
            agent=agent_name(number % AGENTS),
            dialect=self._random.choice(_WITH_PLAIN_OFFERS if changes_offer else list(Dialect)),
            fault=fault,
            is_careless=(
                self._random.random() < _CARELESS_SHARE if is_careless is None else is_careless
            ),
            spend_after_s=self._random.uniform(1, _LATEST_SPEND_S),
            dies_when_paid=dies_when_paid,
        )


def agent_name(number: int) -> str:
    return f"agent-{number}"
