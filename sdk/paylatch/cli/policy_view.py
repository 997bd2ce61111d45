"""A policy, and a change to one, as a person reads them."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Final

from rich.text import Text

from paylatch.cli import output
from paylatch_common.http import Json
from paylatch_common.policy_files.changes import Change
from paylatch_schemas.documents.policy import POLICY_FIELDS

MOST_NAMES: Final = 100  # Of a longer list, only the first are shown.
_FIRST_NAMES: Final = 10

# What it means to leave these out is worth a line of its own.
_WHEN_UNSET: Final = {
    "may_request_payees": "no",
    "daily": "no cap",
    "monthly": "no cap",
    "approval_above": "never asked",
    "risk": "off",
    "refunds": "not allowed",
    "require_run": "no",
    "require_task": "no",
    "cosmetic_fields": "any that a task names",
}
_LABELS: Final = {
    "may_request_payees": "May ask for new payees",
    "approval_ttl_s": "Approval expires after",
    "split_window_s": "Split window",
    "require_run": "Only through a run",
    "require_task": "Only from a task",
}
_UNITS: Final = {"seconds": " s", "percent": "%"}
_EFFECTS: Final = {
    "loosens": Text("loosens", "bold yellow"),
    "tightens": Text("tightens", "green"),
    "both": Text("may loosen", "bold yellow"),
}


def _names(names: Sequence[str]) -> str:
    if len(names) > MOST_NAMES:
        first = ", ".join(names[:_FIRST_NAMES])
        return f"{first} and {len(names) - _FIRST_NAMES:,} more (--json lists them all)"
    return ", ".join(names) or "none"


def _refunds(refunds: Json) -> str:
    threshold = refunds.get("approval_above")
    return f"allowed, with approval above {threshold}" if threshold else "allowed"


def _risk(risk: Json) -> str:
    return (
        f"asks from {risk['review_at']}, denies from {risk['deny_at']}; "
        f"high-risk: {_names(risk['high_risk_categories'])}"
    )


def _origin(entry: str | Json) -> str:
    return entry if isinstance(entry, str) else "{origin} (only to {recipient})".format(**entry)


def _budget(budget: Json) -> str:
    caps = [f"{_words(name)} {cap}" for name, cap in budget.items() if cap and name != "currency"]
    if not budget.get("approval_above"):  # Of the policy's own, only a zero applies here.
        caps.append("no amount needs a signature, unless every payment does")
    return f"{budget['currency']} ({', '.join(caps)})"


def _words(field: str) -> str:
    return field.replace("_", " ")


_ENTRY_WORDING: Final[Mapping[str, Callable[[Any], str]]] = {
    "origins": _origin,
    "other_currencies": _budget,
}
_WORDING: Final[Mapping[str, Callable[[Any], str]]] = {
    "hours": "{0[from]} to {0[to]}".format,
    "rate": "{0[count]} payments in {0[per_s]} s".format,
    "auto_pause": "after {0[count]} denials in {0[per_s]} s".format,
    "refunds": _refunds,
    "risk": _risk,
}


def _describe(field: str, value: object) -> object:
    if value is None:
        return _WHEN_UNSET.get(field, "not set")
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return _names([_ENTRY_WORDING.get(field, str)(entry) for entry in value])
    if field in _WORDING:
        return _WORDING[field](value)
    unit = _UNITS.get(POLICY_FIELDS[field].kind) if field in POLICY_FIELDS else None
    return f"{value}{unit}" if unit else value


def policy_fields(policy: Json) -> dict[str, object]:
    """Every rule that is set, also one that this version does not know."""
    rules = {field: value for field, value in policy.items() if value is not None}
    if not rules.get("blocked_categories"):
        rules.pop("blocked_categories", None)
    return {
        _LABELS.get(field) or _words(field).capitalize(): _describe(field, rules.get(field))
        for field in (*rules, *_WHEN_UNSET)
    }


def print_policy(policy: Json) -> None:
    output.print_fields(policy_fields(policy))


def print_changes(changes: Sequence[Change], *, stderr: bool = False) -> None:
    rows = ((change.field, _EFFECTS[change.effect], _what_changed(change)) for change in changes)
    output.print_rows(("Field", "Effect", "Change"), rows, stderr=stderr)


def _what_changed(change: Change) -> str:
    field, before, after, _ = change
    if not (isinstance(before, list) and isinstance(after, list)):
        return f"{_describe(field, before)} -> {_describe(field, after)}"
    edits = {"adds": _without(after, before), "removes": _without(before, after)}
    altered: list[str] = []
    if field == "other_currencies":
        was = {budget["currency"]: budget for budget in edits["removes"]}
        for budget in [each for each in edits["adds"] if each["currency"] in was]:
            edits["adds"].remove(budget)
            edits["removes"].remove(earlier := was[budget["currency"]])
            altered += _altered_caps(earlier, budget)
    listed = (f"{verb} {_describe(field, entries)}" for verb, entries in edits.items() if entries)
    return "; ".join((*altered, *listed))


def _without(entries: list[Any], others: list[Any]) -> list[Any]:
    known = {json.dumps(each, sort_keys=True) for each in others}  # Thousands of payees need a set.
    return [each for each in entries if json.dumps(each, sort_keys=True) not in known]


def _altered_caps(before: Json, after: Json) -> list[str]:
    return [
        f"{after['currency']} {_words(cap)} "
        f"{_describe(cap, before.get(cap))} -> {_describe(cap, after.get(cap))}"
        for cap in before | after
        if before.get(cap) != after.get(cap)
    ]
