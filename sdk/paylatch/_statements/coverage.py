"""Whose statement a file is, and on which days it should list every payment."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import date
from typing import Final, NamedTuple

from paylatch._errors import PaylatchError
from paylatch._statements.model import Period
from paylatch._statements.summary import Summary

_IBAN: Final = re.compile(r"[A-Z]{2}[0-9]{2}[A-Z0-9]{11,30}")


class Covered(NamedTuple):
    """Payments sent on these days are due in the file. No currency stands for all."""

    currency: str | None
    first_day: date
    last_day: date


def choose_funding(
    sources: Mapping[str, str], summaries: Sequence[Summary], named: str | None
) -> str:
    accounts = {_compact(each.statement.account or "") for each in summaries}
    fitting = [name for name, source in sources.items() if _compact(source) in accounts]
    candidates = [named] if named else fitting or list(sources)
    if len(candidates) != 1 or candidates[0] not in sources:
        raise PaylatchError(f"Say whose statement this is, with --funding: {', '.join(sources)}.")
    return candidates[0]


def of_funding(
    summaries: Sequence[Summary], sources: Mapping[str, str], funding: str
) -> list[Summary]:
    """Leaves out what is plainly another bank account's, where no payment of ours is due."""
    source = _compact(sources[funding])
    known = set(map(_compact, sources.values()))

    def may_be_ours(account: str) -> bool:
        are_ibans = _IBAN.fullmatch(account) and _IBAN.fullmatch(source)
        return account == source or not (are_ibans or account in known)

    return [each for each in summaries if may_be_ours(_compact(each.statement.account or ""))]


def covered(
    summaries: Sequence[Summary], first_day: date | None, last_day: date | None, grace_days: int
) -> Iterator[Covered]:
    periods: dict[str | None, list[Period]] = defaultdict(list)
    for summary in summaries:
        if summary.statement.kind not in ("camt.053", "csv"):
            continue
        own_first, own_last = summary.statement.period or (None, None)
        if (first := first_day or own_first) and (last := last_day or own_last):
            for currency in sorted(summary.currencies) or [""]:
                periods[currency or None].append(Period(first, last))
    for each_currency, each in periods.items():
        for first, last in _joined(each):
            if (due := last.toordinal() - grace_days) >= first.toordinal():
                yield Covered(each_currency, first, date.fromordinal(due))


def in_every_currency(periods: Sequence[Covered], currencies: Collection[str]) -> list[Period]:
    def is_covered(days: Period, currency: str) -> bool:
        return any(
            each.currency in (None, currency)
            and each.first_day <= days.first_day <= days.last_day <= each.last_day
            for each in periods
        )

    candidates = sorted({Period(each.first_day, each.last_day) for each in periods})
    return [days for days in candidates if all(is_covered(days, each) for each in currencies)]


def _joined(periods: list[Period]) -> list[Period]:
    joined: list[Period] = []
    for first, last in sorted(periods):
        if joined and (first - joined[-1].last_day).days <= 1:
            joined[-1] = Period(joined[-1].first_day, max(last, joined[-1].last_day))
        else:
            joined.append(Period(first, last))
    return joined


def _compact(account: str) -> str:
    return "".join(account.upper().split())
