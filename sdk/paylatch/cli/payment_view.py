"""A payment, and its record in the journal, as a person reads them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Final

from rich.text import Text

from paylatch.cli import output
from paylatch.cli.briefing import briefing_fields
from paylatch.cli.times import with_local
from paylatch_common.delivery import delivery_in_words
from paylatch_common.http import Json
from paylatch_common.text import visible
from paylatch_schemas.money import format_amount

_WAITS: Final = {"due_date": "its due date", "capture": "its capture", "hours": "the hours"}


def money(payment: Json) -> str:
    return f"{payment['amount']} {payment['currency']}"


def amount(payment: Json) -> str:
    """A hold's amount is only the most, until its final price is captured."""
    is_most = payment.get("hold_amount") and not payment.get("captured_amount")
    return f"up to {money(payment)}" if is_most else money(payment)


def counterparty(payment: Json) -> str | None:
    if charge := payment.get("refund_of"):
        return f"refund of {charge}"
    if original := payment.get("reverses"):
        return f"reversal of {original}"
    return payment.get("payee")


def status(payment: Json) -> Text:
    text = output.state(payment["status"])
    if payment["frozen"]:
        text.append(", frozen")
    if wait := payment.get("waits_for"):
        text.append(f", waits for {_WAITS.get(wait) or visible(wait)}", "yellow")
    purchase = payment.get("purchase")
    if purchase and payment["status"] == "settled" and not purchase["delivered"]:
        is_reported = purchase["delivered"] is not None
        text.append(", not delivered" if is_reported else ", no delivery recorded", "yellow")
    return text


def _purchase_fields(payment: Json) -> dict[str, object]:
    if not (purchase := payment.get("purchase")):
        return {}
    is_paid, delivered = payment["status"] == "settled", purchase["delivered"]
    told = delivery_in_words(
        is_paid=is_paid, delivered=delivered, status=purchase["response_status"]
    )
    return {
        "Request": f"{purchase['method']} {purchase['url']}",
        "Recipient": purchase["recipient"],
        "Delivery": told if is_paid or payment["attempts"] else None,
    }


def _wait_fields(payment: Json) -> dict[str, object]:
    """Of a payment, or of a dry run's plan."""
    due, until = payment.get("execute_at"), payment.get("waits_until")
    if payment.get("waits_for") == "capture":
        return {"Due": with_local(due), "Capture by": with_local(until)}
    return {"Due": with_local(due), "Will be sent": None if until == due else with_local(until)}


def _metadata(payment: Json) -> Text | None:
    pairs = [visible(f"{key}={value}") for key, value in payment.get("metadata", {}).items()]
    return Text("\n".join(pairs)) if pairs else None


def people(count: int) -> str:
    return "1 person" if count == 1 else f"{count} different people"


def _signatures(payment: Json) -> str | None:
    """Names, not a count: the list also holds signatures from before a payment was asked anew."""
    if not payment["approvals_required"]:
        return None
    approvers = (each["approver"] for each in payment["approvals"] if each["verdict"] == "approve")
    so_far = ", ".join(dict.fromkeys(approvers)) or "nobody"
    return f"{people(payment['approvals_required'])} required; signed so far: {so_far}"


def print_dry_run(trial: Json) -> None:
    fields: dict[str, object] = {
        "Is already" if trial["exists"] else "Would be": output.state(trial["status"]),
        "Reason": trial["reason"],
        "May duplicate": trial["duplicate_of"],
    }
    if plan := trial["plan"]:
        fields |= {
            "Amount": f"up to {money(plan)}" if plan["waits_for"] == "capture" else money(plan),
            **_wait_fields(plan),
            "Payee": f"{plan['payee']} ({plan['payee_name']})",
            "Destination": f"{plan['destination']} on {plan['rail']}",
            "Funding": plan["funding"],
            "Reference": plan["reference"],
            "Signatures": people(count) if (count := plan["approvals_required"]) else None,
        }
    output.print_fields(fields | {"Next step": trial["next_step"]})
    _print_checks(trial["checks"])


def _print_checks(checks: Iterable[Json], *, indent: int = 0) -> None:
    output.heading("Checks", indent=indent)
    rows = ((check["rule"], output.state(check["outcome"]), check["detail"]) for check in checks)
    output.print_rows(("Rule", "Outcome", "Detail"), rows, indent=indent)


def print_summary(payment: Json, *, indent: int = 0) -> None:
    objections = [check["detail"] for check in payment["checks"] if check["outcome"] != "pass"]
    is_explained = payment["status"] in ("denied", "awaiting_approval")
    is_certain = payment.get("reason") == "duplicate_reference"
    was_rejected = payment.get("reason") == "previously_rejected"
    likeness = "Duplicate of" if is_certain else "Rejected before" if was_rejected else "Looks like"
    fields = {
        "Payment": payment["intent_id"],
        "Status": status(payment),
        "Reason": payment.get("reason"),
        "Why": Text("\n".join(map(visible, objections))) if is_explained else None,
        likeness: payment.get("duplicate_of"),
        **briefing_fields(payment),
        "Rejection note": payment.get("rejection_note"),
        "Amount": amount(payment),
        "Hold": (held := payment.get("hold_amount")) and f"{held} {payment['currency']}",
        **_wait_fields(payment),
        "Invoice total": payment.get("invoice_total"),
        "Payee": payment.get("payee"),
        **_purchase_fields(payment),
        "Refund of charge": payment.get("refund_of"),
        "Reverses payment": payment.get("reverses"),
        "Agent": payment["agent"],
        "Delegation": payment.get("delegation"),
        "Reference": payment.get("reference"),
        "Metadata": _metadata(payment),
        "Run": payment.get("run"),
        "Task": payment.get("task"),
        "Description": payment.get("description"),
        "Expires": payment.get("expires_at"),
        "Signatures": _signatures(payment),
        "Approve by": payment.get("approval_expires_at"),
        "Case": payment.get("case"),
        "Provider's reference": payment.get("provider_ref"),
        "Provider's message": payment.get("provider_message"),
        "Next step": payment["next_step"],
    }
    output.print_fields(fields, indent=indent)


def print_record(payment: Json, entries: Iterable[Json] | None, *, indent: int = 0) -> None:
    print_summary(payment, indent=indent)
    if evidence := payment.get("evidence"):
        output.heading("The agent's own account, unchecked", indent=indent)
        told = {name.replace("_", " ").capitalize(): text for name, text in evidence.items()}
        output.print_fields(told, indent=indent)
    _print_checks(payment["checks"], indent=indent)
    if entries is not None:
        output.heading("Journal", indent=indent)
        history = (
            (entry["seq"], entry["at"], _describe(entry, event, payment["currency"]))
            for entry in entries
            for event in entry["events"]
            if "intent_id" in event
        )
        output.print_rows(("Seq", "At", "What happened"), history, indent=indent)


def _describe(entry: Json, event: Json, currency: str) -> str:
    happened: str = event["type"].replace("_", " ")
    if event["type"] == "payment_captured":
        price = format_amount(event["amount_minor"], currency)
        return f"{happened}: {price} {currency} ({entry['actor']})"
    if details := _DETAILS.get(event["type"]):
        return f"{happened}: {details(event)}"
    if reason := event.get("reason"):
        return f"{happened}: {reason} ({entry['actor']})"
    return happened


def _proposal(event: Json) -> str:
    return f"by {event['terms']['agent']}, under policy {event['decision']['policy_version']}"


def _signing(event: Json) -> str:
    signed, word = event["signed"], event.get("verdict") or event["finding"]
    return f"{word}, by {signed['approver']} on {signed['device']}"


def _send(event: Json) -> str:
    order = event["order"]
    way = f"undoing {ref}" if (ref := order.get("refund_of")) else f"to {order.get('destination')}"
    return f"on {event['rail']['name']} {way}, key {order['key']}"


def _evidence(event: Json) -> str:
    return f"{event['evidence']['answer']['result']} ({event['evidence']['source']})"


_DETAILS: Final[Mapping[str, Callable[[Json], str]]] = {
    "payment_proposed": _proposal,
    "approval_requested": lambda event: ", ".join(c["rule"] for c in event["escalations"]),
    "approval_signed": _signing,
    "send_permitted": _send,
    "evidence_recorded": _evidence,
    "response_reported": lambda event: f"HTTP {s}" if (s := event["status"]) else "none came",
    "payment_settled": lambda event: event["provider_ref"],
    "case_opened": lambda event: f"{event['cause']}, for {event['owner']}",
    "case_assigned": lambda event: f"to {event['owner']}",
    "finding_signed": _signing,
}
