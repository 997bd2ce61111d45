"""`paylatch case`."""

from http import HTTPStatus
from typing import Annotated, Final

import typer
from rich.text import Text

from paylatch._reviews import read_statement
from paylatch.cli import output, signing
from paylatch.cli.arguments import given
from paylatch.cli.option_groups import Commands
from paylatch.cli.payment_view import money, print_summary
from paylatch.cli.session import Columns, Session, cells
from paylatch_common.http import Api, Json, Problem, route
from paylatch_common.text import visible
from paylatch_schemas.identifiers import tag_of_provider_key
from paylatch_schemas.signed_statements import FindingStatement

app = Commands()

CaseId = Annotated[str, typer.Argument(help="The case's ID, such as case-17.")]

_MEANINGS: Final = {
    "unresolved": "The payment has not ended in the time that its rail allows.",
    "manual_recovery": "Nothing ran, and the policy lets only a person act on that.",
    "late_fence": "The rail cancelled the key, but may have paid it and forgotten.",
    "late_payment": "Money moved after the rail had said that it would not.",
    "conflicting_evidence": "The rail contradicts itself or the payment's terms.",
    "paid_twice": "The rail or a statement reports a second payment.",
    "amount_differs": "A statement shows another amount. The difference is in suspense.",
    "missing_at_bank": "A statement should list the payment, and does not.",
    "unknown_to_us": "A statement has a key of this account that the journal does not.",
    "ambiguous_line": "A statement's line could be about any of several payments.",
    "foreign_transfer": "Money left a wallet, but not for a purchase. Its key may be stolen.",
    "returned": "The provider undid the payment.",
    "name_mismatch": "The payee's bank knows the account under another name.",
    "reopened": "A person reopened it, or money came back after its suspense was cleared.",
}


def _due(case: Json) -> Text:
    due = Text(visible(case["due_at"]))
    return due.append(" OVERDUE", "bold red") if case["overdue"] else due


def _in_suspense(case: Json) -> str | None:
    return ", ".join(map(money, case["in_suspense"])) or None


def _how_closed(case: Json) -> str:
    if (found := case["finding"]) is None:
        return f"replaced by {case['replaced_by']}" if case["replaced_by"] else "by evidence"
    parts = (
        f"paid, as {found['provider_ref']}" if found["finding"] == "paid" else "not paid",
        found["returned"] and f"{found['returned']} came back",
        found["cleared_to"] and f"cleared to {found['cleared_to']}",
        f"signed by {found['approver']}",
    )
    return "; ".join(filter(None, parts))


_FIELDS: Columns = {
    "Case": "id",
    "Payment": "intent_id",
    "Status": lambda case: output.state(case["status"]) if case["status"] else None,
    "Cause": "cause",
    "Owner": "owner",
    "Due": _due,
}
_CLOSED_FIELDS: Columns = {
    **{name: _FIELDS[name] for name in ("Case", "Payment", "Cause")},
    "Closed": "closed_at",
    "How": _how_closed,
    "In suspense": _in_suspense,
    "Note": lambda case: (case["finding"] or {}).get("note"),
}


@app.command("list")
def list_cases(
    session: Session,
    closed: Annotated[
        bool, typer.Option("--closed", help="List closed cases, the latest first.")
    ] = False,
) -> None:
    """List open cases, the earliest due first."""
    state, fields = ("closed", _CLOSED_FIELDS) if closed else ("open", _FIELDS)
    session.show_list(session.api.items(route("cases"), {"state": state}), f"{state} cases", fields)


@app.command()
def show(session: Session, case: CaseId) -> None:
    """Show why a case needs a person, or how it was closed."""
    session.show(session.api.get(route("cases", case)), _print_case)


@app.command()
def reopen(session: Session, case: CaseId) -> None:
    """Open a new case about the same payment or line, to correct a finding or clear suspense."""
    session.show(session.api.post(route("cases", case, "reopen")), _print_case)


@app.command()
def match(
    session: Session,
    case: CaseId,
    intent_ids: Annotated[list[str], typer.Argument(metavar="INTENT...")],
) -> None:
    """Say which payments an ambiguous line is about."""
    matched = session.api.post(route("cases", case, "match"), {"intent_ids": intent_ids})
    clear_to = f"funding:{matched['line']['funding']}"
    then = f"The line is booked as theirs. Now close {case} with --clear-to {clear_to}."
    session.show_done(matched, then)


@app.command()
def assign(
    session: Session,
    case: CaseId,
    owner: Annotated[str, typer.Argument(help="Who looks into it.")],
    due: Annotated[
        str | None, typer.Option(metavar="TIME", help="In RFC 3339. Default: unchanged.")
    ] = None,
) -> None:
    """Give a case to someone."""
    assigned = session.api.post(route("cases", case, "assign"), given(owner=owner, due_at=due))
    session.show(assigned, _print_case)


@app.command()
def close(
    session: Session,
    case: CaseId,
    note: Annotated[str, typer.Option(help="How you know. Kept outside the journal.")],
    paid: Annotated[
        str | None, typer.Option(metavar="REF", help="It was paid, with this provider's reference.")
    ] = None,
    not_paid: Annotated[bool, typer.Option("--not-paid", help="It was not paid.")] = False,
    clear_to: Annotated[
        str | None,
        typer.Option(
            metavar="ACCOUNT",
            help="Move what it has in suspense to fees, losses, payee:ID or funding:ID.",
        ),
    ] = None,
    key: signing.KeyFile = None,
    yes: signing.Yes = False,
) -> None:
    """Close a case with a finding, signed with your device key."""
    if (paid is not None) == not_paid:
        raise typer.BadParameter("give either --paid REF or --not-paid")
    if not note.strip():
        raise typer.BadParameter("say how you know", param_hint="--note")
    api, device_key = session.api, signing.existing_key(key)
    asked = {"finding": "not_paid" if not_paid else "paid", "provider_ref": paid}
    asked["clear_to"] = clear_to
    text = api.get(route("cases", case, "statement"), asked)["statement"]
    statement = read_statement(text, FindingStatement, case=case, **asked)
    approver = signing.approver_holding(session.client, device_key)
    says = {
        "Finding": statement.finding.replace("_", " "),
        "Provider's reference": statement.provider_ref,
        "Amount": f"{statement.amount} {statement.currency}",
        "Came back": statement.returned and f"{statement.returned}, and the rest is a fee",
        "Clears": "; ".join(map(str, statement.clearings)) or None,
        "Intent": statement.intent_id,
        "Sends so far": statement.sends,
        "Case": statement.case,
        "Account": statement.account,
        "Valid until": statement.expires_at,
    }
    question = (
        "Sign that it was not paid? It can then be paid again under a new ID."
        if not_paid
        else "Sign that it was paid?"
    )
    signing.obtain_consent(says, question, yes=yes)
    session.show(_submit(api, statement, device_key.signed(approver, text), note), _print_ending)
    if not session.as_json and (left := _in_suspense(api.get(route("cases", case)))):
        output.remark(
            f"Still in suspense: {left}. To clear it, run `paylatch case reopen {case}`, and "
            "close the new case with --clear-to.",
            "yellow",
        )


def _submit(api: Api, statement: FindingStatement, signed: Json, note: str) -> Json:
    is_unmatched = statement.sends == 0 and tag_of_provider_key(statement.intent_id) is not None
    try:
        return api.post(route("cases", statement.case, "findings"), {**signed, "note": note})
    except Problem as problem:
        # A case closes once, so a retry after a lost answer is refused though it worked.
        if (
            problem.status == HTTPStatus.CONFLICT
            and not is_unmatched
            and any(
                event["type"] == "finding_signed"
                and event["signed"]["signature"] == signed["signature"]
                for entry in api.items(route("payments", statement.intent_id, "entries"))
                for event in entry["events"]
            )
        ):
            return api.get(route("payments", statement.intent_id))
        raise


def _print_ending(subject: Json) -> None:
    if "intent_id" in subject:
        print_summary(subject)
    else:
        output.print_fields({"Closed": _describe(subject)})


def _describe(line: Json) -> str:
    keys = " and ".join((line["key"], *line["other_keys"]))
    if line.get("recipient"):
        return "{amount} {currency} to {recipient} on {booked_on}, key ".format_map(line) + keys
    return "{direction} of {amount} {currency} on {booked_on}, key ".format_map(line) + keys


def _print_case(case: Json) -> None:
    line = case.get("line")
    more = {
        "Opened": case["opened_at"],
        "Why": _MEANINGS.get(case["cause"]),
        "Evidence": _describe(line) if line else f"paylatch explain {case['intent_id']}",
        "In suspense": _in_suspense(case),
    }
    if case["closed_at"]:
        more |= cells({name: _CLOSED_FIELDS[name] for name in ("Closed", "How", "Note")}, case)
    output.print_fields(cells(_FIELDS, case) | more)
