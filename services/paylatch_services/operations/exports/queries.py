"""Which payments an export holds, and in what form."""

import calendar
from datetime import date
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from paylatch_services.operations.exports.job import DatedBy
from paylatch_services.operations.payments.actions import PaymentFilters


def _day(text: str) -> str:
    try:
        if (day := date.fromisoformat(text)).isoformat() == text:
            return str(day)
    except ValueError:
        pass
    raise ValueError(f"{text[:40]!r} is not a day; write it as 2027-01-31")


def _month(text: str) -> str:
    try:
        return _day(f"{text}-01")[:7]
    except ValueError:
        raise ValueError(f"{text[:40]!r} is not a month; write it as 2027-01") from None


def _grouping(text: str) -> str:
    key = text.removeprefix("metadata.")
    if text in ("agent", "payee") or (key != text and 0 < len(key) <= 40):
        return text
    raise ValueError(f"cannot total by {text[:60]!r}; use agent, payee or metadata.KEY")


Day = Annotated[str, AfterValidator(_day), Field(json_schema_extra={"format": "date"})]
Month = Annotated[str, AfterValidator(_month), Field(examples=["2027-01"])]


class Selection(PaymentFilters):
    """The filters of the payments' list, and a period in the account's time zone."""

    month: Month | None = None
    first_day: Day | None = None
    last_day: Day | None = Field(None, description="Included.")
    dated_by: DatedBy = Field(
        "settlement",
        description="`settlement`: the money that the books date in the period. "
        "`proposal`: the payments proposed in it, with all that became of them.",
    )

    @model_validator(mode="after")
    def _is_one_period(self) -> Self:
        if self.month and (self.first_day or self.last_day):
            raise ValueError("give a month or days, not both")
        if self.first_day and self.last_day and self.first_day > self.last_day:
            raise ValueError("the first day is after the last")
        return self

    @property
    def days(self) -> tuple[str | None, str | None]:
        if self.month is None:
            return self.first_day, self.last_day
        _, length = calendar.monthrange(*map(int, self.month.split("-")))
        return f"{self.month}-01", f"{self.month}-{length}"

    @property
    def filters(self) -> dict[str, str]:
        given = self.model_dump(include=set(PaymentFilters.model_fields), exclude_none=True)
        labels = given.pop("metadata")
        return given | {f"metadata.{key}": value for key, value in labels.items()}


class PaymentsExportQuery(Selection):
    format: Literal["xlsx", "csv"] = "xlsx"


class TotalsQuery(Selection):
    by: Annotated[str, AfterValidator(_grouping)] = Field(
        description="`agent`, `payee` or `metadata.KEY`.", examples=["payee"]
    )
    format: Literal["json", "xlsx", "csv"] = "json"
