"""What is still open in a period that is about to be locked."""

from collections.abc import Iterator
from datetime import date

from paylatch_common.bank_statements.coverage import Covered, gaps, is_weekend
from paylatch_common.bank_statements.missing import imported_periods
from paylatch_common.books.fold import Books
from paylatch_common.http import Requests, route
from paylatch_schemas.money import format_money


def loose_ends(api: Requests, books: Books, last_day: str) -> Iterator[str]:
    granted = {each["id"] for each in api.get(route("account"))["funding"]}
    for balance in books.trial_balance(last_day):
        currency = balance.currency
        amounts = {"In suspense": balance.balances.get("suspense", 0)}
        for funding, outflow in balance.outflows.items():
            amounts[f"Settled from {funding}, and on no statement"] = outflow.on_no_statement
            amounts[f"Sent from {funding}, and not final"] = outflow.in_transit
            if funding in granted:
                yield from _unlisted_days(api, funding, currency, date.fromisoformat(last_day))
        for what, minor in amounts.items():
            if minor:
                yield f"{what}: {format_money(minor, currency)}."


def _unlisted_days(api: Requests, funding: str, currency: str, last_day: date) -> Iterator[str]:
    after = date.fromordinal(min(last_day.toordinal() + 1, date.max.toordinal()))
    for gap in gaps([Covered(currency, after, after)], imported_periods(api, funding)):
        if gap.first_day <= last_day and not is_weekend(gap):
            yield f"No {currency} statement of {funding} lists {gap.first_day} to {gap.last_day}."
