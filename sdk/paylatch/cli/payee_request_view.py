"""An agent's request for a payee, as the person who must judge it reads it."""

from collections.abc import Mapping
from typing import Final

from rich.text import Text

from paylatch.cli import output
from paylatch.cli.payment_view import people
from paylatch.cli.session import Columns
from paylatch_common.http import Json
from paylatch_common.text import visible
from paylatch_schemas.signed_statements import PayeeRequestStatement

_UNVERIFIED: Final = "The name and destination are the agent's own words. Nobody has checked them."
_LIKENESSES: Final = {
    "same_destination": "the same destination",
    "earlier_destination": "a destination that it once had",
    "similar_name": "a similar name",
}


def _quoted(words: str) -> str:
    """A letter of another alphabet can look like a Latin one, so each is also spelled out."""
    shown = visible(words)
    spelled = shown.encode("ascii", "backslashreplace").decode()
    return f'"{shown}"' if spelled == shown else f'"{shown}" (spelled {spelled})'


def _by_rail(destinations: Mapping[str, str]) -> str:
    return ", ".join(f"{_quoted(address)} on {rail}" for rail, address in destinations.items())


def _warnings(request: Json) -> Text | None:
    briefing = request["briefing"] or {}
    warnings = [f"looks like {each['payee']}" for each in briefing.get("lookalikes", ())]
    warnings += ["is saved already"] * bool(briefing.get("saved"))
    warnings += ["was rejected before"] * bool(briefing.get("follows_rejection"))
    return Text(visible(", ".join(warnings)), "yellow") if warnings else None


COLUMNS: Final[Columns] = {
    "Payee": "id",
    "Agent": "agent",
    "Name, unverified": lambda request: _quoted(request["name"]),
    "Destination, unverified": lambda request: _by_rail(request["destinations"]),
    "Warning": _warnings,
    "Answer by": "expires_at",
}


def _asked_fields(
    name: str, category: str | None, new: Mapping[str, str], old: Mapping[str, str]
) -> dict[str, object]:
    fields: dict[str, object] = {
        "Unverified": Text(_UNVERIFIED, "yellow"),
        "Name": _quoted(name),
        "Category": category and _quoted(category),
    }
    for rail in {**new, **old}:
        if rail not in new:
            fields[f"Stays on {rail}"] = _quoted(old[rail])
            continue
        fields[f"Destination on {rail}"] = _quoted(new[rail])
        if old.get(rail) == new[rail]:
            fields[f"Saved today on {rail}"] = "the same"
        elif rail in old:
            replaced = f"{_quoted(old[rail])}, which this REPLACES for every agent"
            fields[f"Saved today on {rail}"] = Text(replaced, "bold yellow")
    return fields


def statement_fields(statement: PayeeRequestStatement) -> dict[str, object]:
    return {
        "Payee": f"{statement.payee}, which is {'saved already' if statement.payee_seq else 'new'}",
        "Agent": statement.agent,
        **_asked_fields(statement.name, statement.category, statement.new, statement.old),
        "Account": statement.account,
        "Valid until": statement.expires_at,
    }


def briefing_fields(briefing: Json) -> dict[str, object]:
    """What the account knows, and no statement holds."""
    saved = briefing["saved"] or {}
    alike = "\n".join(visible(_lookalike(each)) for each in briefing["lookalikes"])
    return {
        "Name saved today": _quoted(saved["name"]) if saved else None,
        "Category saved today": saved.get("category"),
        "In the policy of": saved.get("paid_by") or None,
        "Looks like": Text(alike, "bold yellow") if alike else "no other payee",
        "Rejected before": Text("a request for this ID or destination was", "bold yellow")
        if briefing["follows_rejection"]
        else None,
    }


def _lookalike(other: Json) -> str:
    because = " and ".join(_LIKENESSES.get(each, each) for each in other["because"])
    where = _by_rail(other["destinations"])
    return f"{other['payee']}, by {because}: {_quoted(other['name'])}, paid at {where}"


def _signatures(request: Json) -> str:
    so_far = ", ".join(request["approved_by"]) or "nobody"
    return f"{people(request['approvals_required'])} required; signed so far: {so_far}"


def print_request(request: Json) -> None:
    briefing, is_waiting = request["briefing"], request["status"] == "awaiting_approval"
    old = briefing["saved"]["destinations"] if briefing and briefing["saved"] else {}
    asked = _asked_fields(request["name"], request["category"], request["destinations"], old)
    if request["status"] == "approved":
        del asked["Unverified"]
    output.print_fields(
        {
            "Payee": request["id"],
            "Status": output.state(request["status"]),
            "Agent": request["agent"],
            **asked,
            **(briefing_fields(briefing) if briefing else {}),
            "Signatures": _signatures(request) if is_waiting or request["approved_by"] else None,
            "Rejection note": request["rejection_note"],
            "Answer by": request["expires_at"] if is_waiting else None,
            "Next step": f"paylatch payee requests approve {request['id']}, or reject"
            if briefing
            else request["next_step"],
        }
    )


def outcome_in_words(request: Json) -> str:
    if request["status"] == "approved":
        return f"Saved payee {request['id']}. {request['agent']} may now pay it."
    if request["status"] == "awaiting_approval":
        return f"Signed, and nothing is saved yet: {_signatures(request)}."
    return f"The request for {request['id']} is {request['status']}. Nothing was saved."
