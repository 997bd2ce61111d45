"""Looks for settled payments that no statement lists, carrying on from the earlier imports."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import date, timedelta

from paylatch_common.bank_statements.coverage import (
    Covered,
    covered,
    gaps,
    holds_a_month,
    is_weekend,
    touches,
)
from paylatch_common.bank_statements.report import Gap, Item, Report
from paylatch_common.http import Requests, route


def imported_periods(api: Requests, funding: str) -> list[Covered]:
    return [
        Covered(each["currency"], *map(date.fromisoformat, (each["first_day"], each["last_day"])))
        for each in api.items(route("reconciliation", "periods"), {"funding": funding})
    ]


class Search:
    """`own` are the file's periods: as it `states` them, or else from first row to last."""

    def __init__(
        self, own: Sequence[Covered], earlier: Sequence[Covered], grace_days: int, *, states: bool
    ) -> None:
        self._own, self._grace_days = own, grace_days
        between = gaps(own, earlier)
        starts = {each.first_day for each in own}
        # Before an export's first row, the account was most likely just quiet.
        self._quiet = [
            days
            for days in between
            if (is_weekend(days) and touches(days, own))
            or (not states and days.last_day + timedelta(1) in starts and not holds_a_month(days))
        ]
        self._gaps = [Gap(days) for days in between if not is_weekend(days)]
        weekends = filter(is_weekend, between)
        self._due = covered(own, [*earlier, *self._quiet, *weekends], grace_days)
        self._known = [*own, *earlier]
        self._before_start: list[date] = []
        self._other_currencies: defaultdict[str, list[date]] = defaultdict(list)

    def missing(
        self, api: Requests, funding: str, is_listed: Callable[[str], bool]
    ) -> Iterator[Item]:
        query = {"funding": funding, "first_day": str(date.min), "last_day": str(date.max)}
        for payment in api.items(route("reconciliation", "unlisted"), query) if self._own else ():
            currency, day = payment["currency"], date.fromisoformat(payment["sent_on"])
            if is_listed(payment["intent_id"]):
                continue
            if not any(each.holds(currency, day) for each in self._due):
                if not payment["flagged"]:
                    self._note_unchecked(currency, day)
            elif not payment["flagged"] or self._is_own(currency, day):
                yield Item(
                    "missing_at_bank",
                    line=None,
                    day=payment["sent_on"],
                    direction=None,
                    amount=payment["amount"],
                    currency=currency,
                    intent_id=payment["intent_id"],
                    imported_before=payment["flagged"],
                )

    def conclude(self, report: Report) -> None:
        """Call it after `missing`."""
        report.checked_for_missing = self._due
        report.gaps = [g for g in self._gaps if g.unchecked or touches(g.days, self._own)]
        report.warnings += map(_warning, report.gaps)
        for currency, sent in sorted(self._other_currencies.items()):
            days_sent = Covered(currency, min(sent), max(sent))
            # Its own statement may be next in the pile, so only older payments are overdue.
            overdue = sum(day < min(each.first_day for each in self._own) for day in sent)
            report.gaps.append(Gap(days_sent, overdue))
            report.warnings.append(
                f"No statement in {currency} covers {min(sent)} to {max(sent)}. Payments not "
                f"checked: {len(sent)}. Import one, with --from and --to if it has no rows."
            )
        if days := self._before_start:
            report.warnings.append(
                f"Settled payments from before the first statement, which are on none: {len(days)}."
                f" Import the earlier statements, or pass --from {min(days)}."
            )

    def _is_own(self, currency: str, day: date) -> bool:
        """Whether this import is the one that finds it, so that a re-import reports it again."""
        grace = self._grace_days
        return any(
            each.holds(currency, day, grace) and (each.last_day - day).days >= grace
            for each in self._own
        ) or any(each.holds(currency, day, grace) for each in self._quiet_before())

    def _quiet_before(self) -> Iterator[Covered]:
        last_day = max(each.last_day for each in self._own)
        return (each for each in self._quiet if each.last_day < last_day)

    def _note_unchecked(self, currency: str, day: date) -> None:
        if not any(each.currency in (None, currency) for each in self._own):
            is_due = any(each.first_day <= day <= each.last_day for each in self._due)
            if is_due and not any(each.holds(currency, day) for each in self._known):
                self._other_currencies[currency].append(day)
        elif all(day < each.first_day for each in self._known if each.currency in (None, currency)):
            self._before_start.append(day)
        for gap in self._gaps:
            if gap.days not in self._quiet and gap.days.holds(currency, day, self._grace_days):
                gap.unchecked += 1
                return


def _warning(gap: Gap) -> str:
    currency, first_day, last_day = gap.days
    which = f"{currency} statements" if currency else "statements"
    unchecked = f" Payments that could not be checked: {gap.unchecked}." if gap.unchecked else ""
    return (
        f"There is a gap between {which}, from {first_day} to {last_day}.{unchecked} Import the "
        f"statement of those days. If the bank booked nothing then, pass --from {first_day}."
    )
