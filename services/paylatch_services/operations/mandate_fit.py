"""Where a mandate and its agent's policy do not fit each other."""

from collections.abc import Iterator
from itertools import islice
from typing import Final, Literal, NamedTuple

from paylatch_schemas.mandates import MandateTerms
from paylatch_schemas.origins import is_listed
from paylatch_schemas.policy import Policy
from paylatch_services.operations.mandates import coming_runs_ms
from paylatch_streams.core.account import Account
from paylatch_streams.core.mandates.state import Mandate
from paylatch_streams.core.payments.waiting import Timetable
from paylatch_streams.core.policy.risk import in_categories

_RUNS_CHECKED: Final = 14  # Two weeks of daily runs meet every weekday.

MisfitCode = Literal[
    "paused", "currency", "payee", "category", "no_route", "cap", "dates", "hours", "needs_task",
    "needs_approval", "pays_outside",
]  # fmt: skip


class Misfit(NamedTuple):
    code: MisfitCode
    payees: tuple[str, ...] = ()
    limit_minor: int | None = None
    due_ms: int | None = None


def misfits(account: Account, mandate: Mandate) -> list[Misfit]:
    """What can be told beforehand. What has been spent by then, or a risk score, cannot."""
    terms = mandate.terms
    policy = account.policy_of(terms.agent).in_currency(terms.currency)
    found = [Misfit("paused")] if account.agents[terms.agent].is_frozen else []
    found += _of_payees(account, policy, terms)
    found += _of_amounts(account, policy, terms)
    found += _of_times(account, policy, mandate)
    if policy.require_task:
        found.append(Misfit("needs_task"))
    if not policy.require_run:
        found.append(Misfit("pays_outside"))
    return found


def _of_payees(account: Account, policy: Policy, terms: MandateTerms) -> Iterator[Misfit]:
    sources = account.setup.funding
    rails = {each.rail for each in sources if not terms.funding or each.id in terms.funding}
    listed = set(policy.payees)

    def obstacle(name: str) -> MisfitCode | None:
        payee = account.payees.get(name)
        is_seller = any(is_listed(policy.origins, f"{s}://{name}") for s in ("https", "http"))
        if not is_seller and (name not in listed or account.is_retired_payee(name)):
            return "payee"
        if in_categories(account, name, policy.blocked_categories) or (
            policy.categories is not None and not in_categories(account, name, policy.categories)
        ):
            return "category"
        is_reached = payee is not None and any(each.rail in rails for each in payee.destinations)
        return None if is_seller or is_reached else "no_route"

    by_code: dict[MisfitCode, list[str]] = {}
    for name in terms.payees:
        if code := obstacle(name):
            by_code.setdefault(code, []).append(name)
    return (Misfit(code, tuple(names)) for code, names in by_code.items())


def _of_amounts(account: Account, policy: Policy, terms: MandateTerms) -> Iterator[Misfit]:
    if policy.currency != terms.currency:
        yield Misfit("currency")
        return
    caps = [policy.per_payment_minor, policy.daily_minor, policy.monthly_minor]
    if shared := account.setup.caps_in(terms.currency):
        caps += (shared.daily_minor, shared.monthly_minor)
    if terms.per_run_minor > (lowest := min(cap for cap in caps if cap is not None)):
        yield Misfit("cap", limit_minor=lowest)
    threshold = policy.approval_above_minor
    if threshold is not None and min(terms.per_run_minor, lowest) > threshold:
        yield Misfit("needs_approval", limit_minor=threshold)


def _of_times(account: Account, policy: Policy, mandate: Mandate) -> Iterator[Misfit]:
    terms, timetable = mandate.terms, Timetable.of(account, mandate.terms.agent)
    runs_ms, open_ms = list(islice(coming_runs_ms(mandate), _RUNS_CHECKED)), terms.run_ttl_s * 1000
    begins_late = bool(runs_ms) and runs_ms[0] + open_ms <= (policy.valid_from_ms or 0)
    if begins_late or (policy.valid_until_ms or terms.valid_until_ms) < terms.valid_until_ms:
        yield Misfit("dates")
    closed = (due_ms for due_ms in runs_ms if timetable.next_open_ms(due_ms) >= due_ms + open_ms)
    if (due_ms := next(closed, None)) is not None:
        yield Misfit("hours", due_ms=due_ms)
