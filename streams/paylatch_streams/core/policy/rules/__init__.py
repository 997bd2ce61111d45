"""The rules of a policy. Every class with a `name` in these modules is asked."""

from collections.abc import Iterable
from operator import attrgetter
from typing import Final

from paylatch_schemas.payments import Check
from paylatch_streams.core.policy.rules import (
    contexts,
    delegations,
    doubts,
    duplicates,
    eligibility,
    limits,
    mandates,
    refunds,
    risk,
    scope,
)
from paylatch_streams.core.policy.rules.base import Decided, Rule, Subject

# Raise this when a release could decide the same intent, in the same state, differently.
RULES_VERSION: Final = 2


def _is_rule(member: object) -> bool:
    return isinstance(member, type) and issubclass(member, Rule) and "name" in vars(member)


_MODULES: Final = (
    contexts, delegations, doubts, duplicates, eligibility, limits, mandates, refunds, risk, scope,
)  # fmt: skip
_CLASSES: Final = {each for module in _MODULES for each in vars(module).values() if _is_rule(each)}

RULES: Final[tuple[Rule, ...]] = tuple(kind() for kind in sorted(_CLASSES, key=attrgetter("rank")))
WHY_ASKED: Final = {rule.name: rule.why_asked or rule.label for rule in RULES}
_ASKING_ORDER: Final = {rule.name: (rule.is_catch_all, rule.rank) for rule in RULES}


def objections_to(subject: Subject) -> tuple[Check, ...]:
    """Every rule is asked, also after one has denied."""
    return tuple([check for rule in RULES if (check := rule.judge(subject)) is not None])


def denials(checks: Iterable[Check]) -> tuple[Check, ...]:
    return tuple(check for check in checks if check.outcome == "deny")


def escalations(checks: Iterable[Check]) -> tuple[Check, ...]:
    """Each rule's latest. Without a denial, the first of them is the payment's reason."""
    by_rule = {check.rule: check for check in checks if check.outcome == "escalate"}
    return tuple(sorted(by_rule.values(), key=lambda check: _ASKING_ORDER[check.rule]))


def all_checks(decided: Decided, version: int, objections: Iterable[Check]) -> list[Check]:
    """A check for every rule that was asked: its latest objection, or else why it passed."""
    raised = {check.rule: check for check in objections}
    checks = [
        raised.pop(rule.name)
        if rule.name in raised
        else Check(rule.name, "pass", rule.explain_pass(decided))
        for rule in RULES
        if rule.since_version <= version
    ]
    return [*checks, *raised.values()]
