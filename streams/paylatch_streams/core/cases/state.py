"""Cases, and the lines of bank statements that they are about."""

from typing import Final

from msgspec import field

from paylatch_schemas.books import LineOutcome, StatementLine
from paylatch_schemas.events import CaseCause
from paylatch_schemas.payments import Posting, Signature
from paylatch_schemas.signed_statements import Finding
from paylatch_streams.core.tables import Row

SUSPENSE: Final = "suspense"
FEES: Final = "fees"
LOSSES: Final = "losses"


class Suspense(Row):
    """What the bank moved about one payment or line that nothing explains, and where it went.

    Each figure is by currency, and positive for money that left.
    """

    excess_minor: dict[str, int] = field(default_factory=dict)  # Whether cleared or not.
    balance_minor: dict[str, int] = field(default_factory=dict)  # Never zero.
    last_cleared: dict[str, Posting] = field(default_factory=dict)
    booked_on: str | None = None  # Of the latest line.

    def add(self, currency: str, postings: tuple[Posting, ...], booked_on: str | None) -> None:
        minor = self._post(currency, postings)
        self.excess_minor[currency] = self.excess_minor.get(currency, 0) + minor
        self.booked_on = max(self.booked_on or "", booked_on or "") or None
        self.last_cleared.pop(currency, None)

    def clear(self, currency: str, postings: tuple[Posting, ...]) -> None:
        self._post(currency, postings)
        self.last_cleared[currency] = postings[0]

    def clearings(self, target: str) -> dict[str, tuple[Posting, ...]]:
        """With nothing left in suspense, they move what was cleared last, which corrects it."""
        held = {name: Posting(SUSPENSE, minor) for name, minor in self.balance_minor.items()}
        return {
            currency: (
                Posting(target, each.amount_minor),
                Posting(each.account, -each.amount_minor),
            )
            for currency, each in sorted((held or self.last_cleared).items())
            if each.account != target
        }

    def _post(self, currency: str, postings: tuple[Posting, ...]) -> int:
        minor = sum(each.amount_minor for each in postings if each.account == SUSPENSE)
        if balance := self.balance_minor.pop(currency, 0) + minor:
            self.balance_minor[currency] = balance
        return minor


def from_funding(against: str, funding: str, left_minor: int) -> tuple[Posting, ...]:
    return Posting(against, left_minor), Posting(f"funding:{funding}", -left_minor)


class Case(Row):
    id: str
    cause: CaseCause
    owner: str
    opened_at_ms: int
    due_at_ms: int
    changed_seq: int
    overdue: bool = False
    replaces: CaseCause | None = None  # The cause of the lesser case that it took the place of.


class SignedFinding(Row):
    case: str
    finding: Finding
    provider_ref: str | None
    signed: Signature
    at_ms: int
    attachment: str | None


class ClosedCase(Row):
    """Without a finding, evidence closed it, or another case took its place."""

    case: Case
    at_ms: int
    finding: SignedFinding | None = None
    replaced_by: str | None = None


class BookedLine(Row):
    key: str
    line: StatementLine
    outcome: LineOutcome


class UnmatchedLine(Row):
    """A statement's line that no payment accounts for, and the case about it."""

    line: StatementLine
    funding: str
    case: Case
    seq: int
    suspense: Suspense
    closed: bool = False
    reopened_as: str | None = None

    @property
    def place(self) -> str:
        return case_place(self.case.due_at_ms, self.seq)


def case_place(due_at_ms: int, seq: int) -> str:
    """Sorts open cases, the earliest due first."""
    return f"{due_at_ms:016d}-{seq:016d}"


def due_ms_of_place(place: str) -> int:
    return int(place.partition("-")[0])
