"""A bookkeeper's first page, and what it gives of a period: spreadsheets, totals and the books."""

import asyncio
from dataclasses import replace
from datetime import date, timedelta
from typing import Final, Literal

import msgspec
from babel.dates import format_skeleton
from fastapi import APIRouter, Response
from starlette.datastructures import MultiDict

from paylatch_services.console.access import Reader
from paylatch_services.console.formats import locale_of
from paylatch_services.console.forms import Mistakes
from paylatch_services.console.funding_books import funding_books
from paylatch_services.console.language import N_
from paylatch_services.console.statement_form import days_in
from paylatch_services.console.visit import Visit
from paylatch_services.operations.books import actions
from paylatch_services.operations.exports.actions import export
from paylatch_services.operations.exports.queries import PaymentsExportQuery, Selection, TotalsQuery
from paylatch_services.web import downloading
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter()

_MONTHS_OFFERED: Final = 36
_MOST_TOTALS: Final = 200
_LONGEST_KEY: Final = 40


class _Asked:
    """The form about a period, which a GET sends."""

    def __init__(self, visit: Visit) -> None:
        self.form = MultiDict(visit.request.query_params.multi_items())
        self.mistakes = Mistakes()
        # A child process works on the answer, and can stop once nobody waits for it.
        visit.who = replace(visit.who, has_left=visit.request.is_disconnected)

    def days(self) -> tuple[str, str]:
        """Typed days win over the month."""
        first, last = days_in(self.form, self.mistakes)
        if first and last:
            return str(first), str(last)
        if first or last:
            self.mistakes.setdefault("last_day" if first else "first_day", N_("Give both days."))
        elif not self.mistakes:
            with self.mistakes.noted("month"):
                first_day, last_day = Selection(month=self.form.get("month", "")).days
                return first_day or "", last_day or ""
        return "", ""

    def grouping(self) -> str:
        by, key = str(self.form.get("by", "payee")), self.form.get("key", "").strip()
        if by in ("agent", "payee") and not key:
            return by
        if not 0 < len(key) <= _LONGEST_KEY:
            self.mistakes["key"] = N_("Give the label's name, in up to 40 characters.")
        return f"metadata.{key}"


def _months(today: date, language: str) -> dict[str, str]:
    months, day = {}, today
    for _ in range(_MONTHS_OFFERED):
        months[f"{day:%Y-%m}"] = format_skeleton("yMMMM", day, locale=locale_of(language))
        day = day.replace(day=1) - timedelta(1)
    return months


async def _show(visit: Visit, asked: _Asked) -> Response:
    today, locked_through = await visit.read(
        lambda account: (date.fromisoformat(account.today(wall_ms())), account.setup.locked_through)
    )
    return visit.page(
        "books/books.html",
        422 if asked.mistakes else 200,
        form=asked.form,
        mistakes=asked.mistakes,
        months=_months(today, visit.language),
        sources=(await funding_books(visit)).values(),
        locked_through=locked_through,
    )


@router.get("/books")
async def books_page(visit: Reader) -> Response:
    return await _show(visit, _Asked(visit))


@router.get("/books/payments")
async def download_payments(visit: Reader, format: Literal["xlsx", "csv"] = "xlsx") -> Response:
    first_day, last_day = (asked := _Asked(visit)).days()
    if asked.mistakes:
        return await _show(visit, asked)
    query = PaymentsExportQuery(first_day=first_day, last_day=last_day, format=format)
    return downloading(await export(visit.backend, visit.who, query))


@router.get("/books/totals")
async def totals(visit: Reader, format: Literal["json", "xlsx", "csv"] = "json") -> Response:
    asked = _Asked(visit)
    (first_day, last_day), by = asked.days(), asked.grouping()
    if asked.mistakes:
        return await _show(visit, asked)
    query = TotalsQuery(first_day=first_day, last_day=last_day, by=by, format=format)
    download = await export(visit.backend, visit.who, query)
    if format != "json":
        return downloading(download)
    with download.file as file:
        rows = await asyncio.to_thread(lambda: msgspec.json.decode(file.read())["items"])
    return visit.page("books/totals.html", query=query, rows=rows[:_MOST_TOTALS], count=len(rows))


@router.get("/books/balance")
async def trial_balance(visit: Reader) -> Response:
    _, last_day = (asked := _Asked(visit)).days()
    if asked.mistakes:
        return await _show(visit, asked)
    drawn = await actions.trial_balance(visit.backend, visit.who, last_day)
    return visit.page("books/balance.html", drawn=drawn, as_of=last_day)


@router.get("/books/movements")
async def download_movements(
    visit: Reader, format: Literal["csv", "beancount"] = "csv"
) -> Response:
    days = (asked := _Asked(visit)).days()
    if asked.mistakes:
        return await _show(visit, asked)
    return downloading(await actions.movements(visit.backend, visit.who, days, format))
