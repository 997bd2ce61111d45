"""What a gateway asks of the process that writes an export."""

from typing import Final, Literal

from msgspec import Struct

from paylatch_streams.archive.payments import PaymentFilter

DatedBy = Literal["settlement", "proposal"]
Form = Literal["xlsx", "csv", "json"]

EXIT_TOO_MANY_ROWS: Final = 3


class Job(Struct, frozen=True, kw_only=True):
    archive: str
    account: str
    form: Form
    wanted: PaymentFilter = PaymentFilter()
    dated_by: DatedBy = "settlement"
    first_day: str | None = None
    last_day: str | None = None
    totals_by: str | None = None  # Without it, the payments themselves.
    filters: dict[str, str] = {}  # As the caller wrote them, for the file to say what it holds.

    def covers(self, day: str) -> bool:
        return (self.first_day or day) <= day <= (self.last_day or day)


class Written(Struct, frozen=True):
    seq: int
    head: str
    rows: int


class TooManyRows(Exception):
    pass
