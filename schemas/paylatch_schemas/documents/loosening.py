"""The directions in which a policy's field can let an agent do more.

Each function says whether `new` allows something that `old` does not. The values are those of a
canonical policy's JSON, and None is a field that was left out.
"""

import math
from collections.abc import Callable, Iterable, Mapping
from decimal import Decimal
from typing import Any, Final

from paylatch_schemas.origins import allowed_origins, is_listed, pinned_recipients
from paylatch_schemas.policy import category_key
from paylatch_schemas.times import parse_minute, parse_time

AllowsMore = Callable[[Any, Any], bool]

_DAY_MINUTES: Final = 24 * 60


def folded(categories: Iterable[str] | None) -> set[str]:
    """As the ledger compares them."""
    return set(map(category_key, categories or ()))


def _or_left_out(allows_more: AllowsMore) -> AllowsMore:
    """For a field that restricts nothing when it is left out."""
    return lambda old, new: old is not None and (new is None or allows_more(old, new))


def _minutes(hours: Mapping[str, str]) -> set[int]:
    start, end = parse_minute(hours["from"]), parse_minute(hours["to"])
    return {m % _DAY_MINUTES for m in range(start, end if start < end else end + _DAY_MINUTES)}


def _faster(old: Mapping[str, int], new: Mapping[str, int], *, spare: int = 0) -> bool:
    """Sixty an hour allows a burst that one a minute does not, so the ratio cannot decide."""
    windows = math.ceil(old["per_s"] / new["per_s"])
    return (new["count"] - spare) * windows > old["count"] - spare


def _laxer_risk(old: Mapping[str, Any], new: Mapping[str, Any]) -> bool:
    higher_score = any(new[score] > old[score] for score in ("review_at", "deny_at"))
    return higher_score or fewer_categories(
        old["high_risk_categories"], new["high_risk_categories"]
    )


def any_change(old: object, new: object) -> bool:
    return True


def switched_on(old: bool | None, new: bool | None) -> bool:
    return bool(new) and not old


def fewer_categories(old: list[str] | None, new: list[str] | None) -> bool:
    return bool(folded(old) - folded(new))


def wider_refunds(old: Mapping[str, str] | None, new: Mapping[str, str] | None) -> bool:
    if old is None or new is None:
        return new is not None
    return higher(old.get("approval_above"), new.get("approval_above"))


def more_origins(old: list[Any] | None, new: list[Any] | None) -> bool:
    """Every entry of either list is tried as an origin, with each recipient that it could pay."""
    before, after = allowed_origins(old or ()), allowed_origins(new or ())

    def gains(origin: str) -> bool:
        was, now = pinned_recipients(before, origin), pinned_recipients(after, origin)
        return not is_listed(before, origin) or (bool(was) and not (now and now <= was))

    return any(gains(each.origin) for each in (*before, *after) if is_listed(after, each.origin))


def wider_budgets(old: list[Mapping[str, str]] | None, new: list[Mapping[str, str]] | None) -> bool:
    before = {budget["currency"]: budget for budget in old or ()}

    def is_wider(was: Mapping[str, str], now: Mapping[str, str]) -> bool:
        if now.get("new_payee_cap") and not was.get("new_payee_cap"):
            return True  # Left out, it is zero wherever the policy has one of its own.
        return any(higher(was[name], now.get(name)) for name in was.keys() - {"currency"})

    return any(
        budget["currency"] not in before or is_wider(before[budget["currency"]], budget)
        for budget in new or ()
    )


higher: Final = _or_left_out(lambda old, new: Decimal(new) > Decimal(old))
lower: Final = _or_left_out(lambda old, new: Decimal(new) < Decimal(old))
switched_off: Final = _or_left_out(lambda old, new: old and not new)
earlier: Final = _or_left_out(lambda old, new: parse_time(new) < parse_time(old))
later: Final = _or_left_out(lambda old, new: parse_time(new) > parse_time(old))
more_names: Final = _or_left_out(lambda old, new: bool(set(new) - set(old)))
more_categories: Final = _or_left_out(lambda old, new: fewer_categories(new, old))
more_minutes: Final = _or_left_out(lambda old, new: bool(_minutes(new) - _minutes(old)))
faster: Final = _or_left_out(_faster)
slower_to_pause: Final = _or_left_out(lambda old, new: _faster(old, new, spare=1))
laxer_risk: Final = _or_left_out(_laxer_risk)
