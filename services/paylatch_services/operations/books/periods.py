"""The days that statements have listed, and those that a restore still needs one for."""

from datetime import date
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field

from paylatch_schemas.commands import NotePeriod, NoteStatement
from paylatch_schemas.documents.fields import Currency, Document, Id
from paylatch_services.operations.backend import Backend, Principal
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.funding import check_funding
from paylatch_streams.core.cases.reconciled_days import imported_days
from paylatch_streams.core.refusals import invalid
from paylatch_streams.ledger.clock import wall_ms

Day = Annotated[
    str,
    Field(pattern=r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$"),
    AfterValidator(lambda text: date.fromisoformat(text).isoformat()),
]


class Days(Document):
    funding: Id
    first_day: Day
    last_day: Day


class Period(Document):
    funding: Id
    currency: Currency | None = Field(None, description="None stands for all.")
    first_day: Day
    last_day: Day


class PeriodDocument(Period):
    is_final: bool = Field(
        False, description="The bank has closed `last_day`, even if it is today."
    )


class NotedView(BaseModel):
    open_from: str | None = Field(description="The first of the days that have yet to end.")


def imported(account: Account, funding: str) -> list[Period]:
    days = imported_days(account, check_funding(account, funding))
    return [
        Period(funding=funding, currency=currency or None, first_day=first_day, last_day=last_day)
        for currency, spans in sorted(days.items())
        for first_day, last_day in spans
    ]


def needed_since_restore(account: Account) -> list[Days]:
    if (restore := account.setup.restore) is None:
        return []
    return [
        Days(funding=funding, first_day=day, last_day=restore.last_day)
        for funding, day in sorted(restore.uncovered_from.items())
    ]


async def note_period(backend: Backend, who: Principal, period: PeriodDocument) -> NotedView:
    first_day, last_day = _in_order(period)
    noting = NotePeriod(period.funding, first_day, last_day, period.currency, period.is_final)
    await backend.command(who, noting)
    today = await backend.read(who, lambda account: account.today(wall_ms()))
    is_open = last_day > today or (last_day == today and not period.is_final)
    return NotedView(open_from=max(today, first_day) if is_open else None)


async def note_statement(backend: Backend, who: Principal, days: Days) -> None:
    noting = NoteStatement(days.funding, *_in_order(days))
    await backend.confirm(who)
    await backend.read(who, lambda account: check_funding(account, days.funding))
    await backend.command(who, noting)


def _in_order(days: Days | Period) -> tuple[str, str]:
    if days.first_day > days.last_day:
        raise invalid("first_day", "it is after last_day")
    return days.first_day, days.last_day
