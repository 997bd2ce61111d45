"""`paylatch history`."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any, Final

import typer

from paylatch.cli import output
from paylatch.cli.session import Session
from paylatch_common.http import Json

# By a statement's type: what its signer did.
_DEEDS: Final = {
    "paylatch.approval.v1": "{verdict} payment {intent_id}",
    "paylatch.payee-request.v1": "{verdict} the request for payee {payee}",
    "paylatch.payee.v1": "vouched for the changed destinations of {payee}",
    "paylatch.finding.v1": "closed case {case} as {finding}",
    "paylatch.endorsement.v1": "endorsed key {approver} of {person}",
}
# What happened, and has no earlier value.
_NEWS: Final = ("approved_by", "requested_by", "rotated_at", "reissued_at", "url_saved_at")
_PAST: Final = {"approve": "approved", "reject": "rejected"}


def history(
    session: Session,
    about: Annotated[
        str, typer.Argument(help="payee:ID, agent:ID, mandate:ID, person:ID or account.")
    ],
    limit: Annotated[int, typer.Option(min=1, help="How many of the newest to show.")] = 100,
) -> None:
    """Show who changed something, when, and from what; or what a person signed. Newest first."""
    found = [each.document for each in islice(session.client.history(about), limit + 1)]
    session.show({"items": found[:limit]}, _print)
    if len(found) > limit:
        output.remark(f"There is more than these {limit}. Raise --limit to see it.")


def _print(page: Json) -> None:
    if not page["items"]:
        output.remark("Nothing is recorded.")
    for number, change in enumerate(page["items"]):
        if number:
            output.say("")
        before, after = change["before"], change["after"]
        if "signed" in after:
            _print_signature(change)
        elif before is None:
            _print_title(change, f"{change['actor']} created it")
            output.print_fields(dict(_values(after)), indent=2)
        else:
            _print_title(change, f"{change['actor']} changed it")
            output.print_fields(dict(_differences(before, after)), indent=2)


def _print_title(change: Json, what: str) -> None:
    output.say(f"{change['at']}  {what} (entry {change['seq']})", "bold")


def _print_signature(change: Json) -> None:
    after = change["after"]
    signed = dict(after["signed"])
    kind = signed.pop("type")
    words = signed | {"verdict": _PAST.get(signed.get("verdict", ""))}
    deed = _DEEDS[kind].format_map(words) if kind in _DEEDS else f"signed {kind}"
    _print_title(change, f"{after['approver']} {deed}")
    signed = {name: it for name, it in signed.items() if f"{{{name}}}" not in _DEEDS.get(kind, "")}
    fields = {**dict(_values(signed)), "device": after["device"], "sent by": change["actor"]}
    output.print_fields(fields, indent=2)


def _nested(value: Any) -> Json | None:
    """A list of objects is taken apart by the ID, or else the currency, of each."""
    if isinstance(value, list) and value and all(isinstance(each, dict) for each in value):
        for key in ("id", "currency"):
            if all(key in each for each in value):
                return {it[key]: {k: v for k, v in it.items() if k != key} for it in value}
    return value if isinstance(value, dict) else None


def _values(fields: Json, path: str = "") -> Iterator[tuple[str, str]]:
    for name, value in fields.items():
        if (inner := _nested(value)) is not None:
            yield from _values(inner, f"{path}{name}.")
        elif value is not None:
            yield f"{path}{name}", _text(value)


def _differences(before: Json, after: Json, path: str = "") -> Iterator[tuple[str, str]]:
    if not path and "allowed" in after:  # Of one payee, whose name is the same on both sides.
        yield "policy.payees", f"{'adds' if after['allowed'] else 'removes'} {after['payee']}"
        before = {**before, "allowed": after["allowed"]}
    for name in after | before:
        old, new = before.get(name), after.get(name)
        if old == new:
            continue
        inner_old, inner_new = _nested(old), _nested(new)
        if (inner_old or not old) and (inner_new or not new) and (inner_old or inner_new):
            yield from _differences(inner_old or {}, inner_new or {}, f"{path}{name}.")
        elif isinstance(old, list) and isinstance(new, list):
            yield f"{path}{name}", _edits(old, new)
        elif name not in before and (name in _NEWS or not before):
            yield f"{path}{name}", _text(new)
        else:
            yield f"{path}{name}", f"{_text(old)} -> {_text(new)}"


def _edits(before: list[Any], after: list[Any]) -> str:
    old, new = (dict.fromkeys(map(_text, each)) for each in (before, after))
    edits = {
        "adds": [it for it in new if it not in old],
        "removes": [it for it in old if it not in new],
    }
    told = (f"{verb} {', '.join(names)}" for verb, names in edits.items() if names)
    return "; ".join(told) or f"reordered as {_text(after)}"


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, list):
        return ", ".join(map(_text, value)) or "none"
    if isinstance(value, dict):
        return f"({', '.join(f'{name} {_text(it)}' for name, it in value.items())})"
    return "not set" if value is None else str(value)
