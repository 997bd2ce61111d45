"""What differs between two policies, and whether it lets the agent do more or less."""

from collections.abc import Mapping
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from paylatch_schemas.documents.loosening import AllowsMore, any_change
from paylatch_schemas.documents.policy import POLICY_FIELDS

Effect = Literal["loosens", "tightens", "both"]


class Change(NamedTuple):
    field: str
    before: Any
    after: Any
    effect: Effect

    @property
    def may_loosen(self) -> bool:
        return self.effect != "tightens"


def changes(before: Mapping[str, Any], after: Mapping[str, Any]) -> list[Change]:
    """Between two canonical policies. A list in another order is no change."""
    comparable = before["currency"] == after["currency"]
    found = []
    for field in dict.fromkeys([*before, *after]):
        old, new = before.get(field), after.get(field)
        if old == new:
            continue
        allows_more = _direction(field, in_two_currencies=bool(old and new and not comparable))
        was, now = _in_effect(before, field), _in_effect(after, field)
        loosens, tightens = allows_more(was, now), allows_more(now, was)
        if loosens or tightens:
            effect: Effect = "tightens" if not loosens else "both" if tightens else "loosens"
            found.append(Change(field, old, new, effect))
    return found


def _in_effect(policy: Mapping[str, Any], field: str) -> Any:
    """What a budget that leaves out a threshold means depends on the policy around it."""
    if field != "other_currencies":
        return policy.get(field)
    always_asks = Decimal(policy.get("approval_above") or "Infinity") == 0
    implied = {
        "new_payee_cap": "0" if policy.get("new_payee_cap") else "Infinity",
        "approval_above": "0" if always_asks else "Infinity",
    }
    return [
        budget | {name: budget.get(name) or value for name, value in implied.items()}
        for budget in policy.get(field) or ()
    ]


def _direction(field: str, *, in_two_currencies: bool) -> AllowsMore:
    """A change that cannot be judged counts as both, so that it is never applied unasked."""
    if (declared := POLICY_FIELDS.get(field)) is None:
        return any_change
    if declared.kind == "budgets":  # Each names its own currency.
        return declared.loosens
    has_amount = any(each.kind == "amount" for each in (declared, *declared.parts.values()))
    return any_change if has_amount and in_two_currencies else declared.loosens
