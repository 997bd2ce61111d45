"""What a gateway and the child process that works on its books say to each other.

The gateway sends a job. The child may then ask it requests of the API, and ends with a result.
"""

from datetime import date
from typing import Any, Final, Literal

import msgspec
from msgspec import Struct

from paylatch_common.bank_statements.reconciling import GRACE_DAYS
from paylatch_common.bank_statements.report import Report
from paylatch_common.books.balance import TrialBalance

HEADER_BYTES: Final = 4  # Each message's length goes before it.


def framed(message: object) -> bytes:
    encoded = msgspec.json.encode(message)
    return len(encoded).to_bytes(HEADER_BYTES) + encoded


class Choice(Struct, frozen=True):
    """One thing that a layout says, such as that the `word` with the `key` debit is `Ulos`."""

    option: str
    key: str  # Empty for a setting, such as the currency.
    value: str


class StatementJob(Struct, frozen=True, tag=True, kw_only=True):
    file: str
    funding: str
    layout: str = ""
    choices: tuple[Choice, ...] = ()  # They win over the layout.
    first_day: date | None = None
    last_day: date | None = None
    grace_days: int = GRACE_DAYS
    import_if: str | None = None  # The `fingerprint` of a preview. Without one, it only previews.


class Journal(Struct, frozen=True):
    archive: str
    account: str
    seq: int


class BalanceJob(Struct, frozen=True, tag=True):
    journal: Journal
    as_of: str | None


class LooseEndsJob(Struct, frozen=True, tag=True):
    journal: Journal
    last_day: str


class MovementsJob(Struct, frozen=True, tag=True):
    journal: Journal
    first_day: str
    last_day: str
    form: Literal["csv", "beancount"]
    file: str


Job = StatementJob | BalanceJob | LooseEndsJob | MovementsJob


class Asking(Struct, frozen=True, tag=True):
    path: str
    is_write: bool
    values: dict[str, Any]


class Failed(Struct, frozen=True, tag=True):
    cause: str


class Reconciled(Struct, frozen=True, tag=True):
    """Its report lists only the first items of each finding. The figures beside it count all."""

    report: Report
    discrepancies: int
    imported_before: int
    layout: str  # With the job's choices in it. Empty unless the file is CSV.
    fingerprint: str
    is_imported: bool


class Balanced(Struct, frozen=True, tag=True):
    balances: list[TrialBalance]
    seq: int
    head: str


class LooseEnds(Struct, frozen=True, tag=True):
    each: list[str]


class Exported(Struct, frozen=True, tag=True):
    movements: int
    seq: int
    head: str


Result = Reconciled | Balanced | LooseEnds | Exported
