"""What a rule is, and what it gets to see."""

from abc import ABC, abstractmethod
from typing import ClassVar

import msgspec

from paylatch_schemas.money import format_money
from paylatch_schemas.payments import Check, Claims, Figures, Route, Terms
from paylatch_schemas.policy import Policy
from paylatch_streams.core.account import Account
from paylatch_streams.core.payments.duplicates.earlier import Earlier
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.payments.waiting import Timetable


class Decided(msgspec.Struct):
    """What the journal keeps of a decision, which is enough to explain a pass."""

    policy: Policy
    terms: Terms
    claims: Claims
    route: Route | None
    figures: Figures

    @property
    def same_currency(self) -> bool:
        return self.terms.currency == self.policy.currency

    @property
    def amount(self) -> str:
        return format_money(self.terms.amount_minor, self.terms.currency)

    def money(self, minor: int) -> str:
        return format_money(minor, self.policy.currency)


class Subject(Decided):
    """An intent at its decision or, when `payment` is set, again at the recheck."""

    account: Account
    earlier: Earlier
    credential: str
    now_ms: int
    received_at_ms: int
    payment: Payment | None = None
    sending: bool = False  # False when the recheck only looks whether it is still worth waiting.

    @property
    def is_deferred(self) -> bool:
        """Whether it is rechecked before its time, so that today's totals say nothing of it."""
        if self.payment is None or self.sending:
            return False
        timetable = Timetable.of(self.account, self.terms.agent)
        return timetable.ready_ms(self.payment, self.now_ms) != self.now_ms


class Rule(ABC):
    name: ClassVar[str]  # Journaled, so it never changes.
    label: ClassVar[str]  # For people. It must fit a pass as well as an objection.
    rank: ClassVar[int]  # The order of checks. The first denial is the payment's reason.
    why_asked: ClassVar[str | None] = None  # What an approver is told, if the rule can escalate.
    is_catch_all: ClassVar[bool] = False  # An approver is told the more specific reasons first.
    since_version: ClassVar[int] = 1  # The first `RULES_VERSION` that has it.

    @abstractmethod
    def judge(self, subject: Subject) -> Check | None:
        """An objection, or None. Its detail is journaled: IDs and figures only, no free text."""

    @abstractmethod
    def explain_pass(self, decided: Decided) -> str: ...

    def deny(self, detail: str, duplicate_of: str | None = None) -> Check:
        return Check(self.name, "deny", detail, duplicate_of)

    def escalate(self, detail: str, duplicate_of: str | None = None, cause_seq: int = 0) -> Check:
        return Check(self.name, "escalate", detail, duplicate_of, cause_seq)
