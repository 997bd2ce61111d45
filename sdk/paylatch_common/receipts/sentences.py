"""One sentence for each thing that can happen to a payment."""

from collections.abc import Iterable, Mapping

from paylatch_common.delivery import delivery_in_words
from paylatch_schemas import events as e
from paylatch_schemas.money import format_money
from paylatch_schemas.payments import Check, Signature, Terms
from paylatch_schemas.purchases import is_delivery
from paylatch_schemas.settling import Evidence
from paylatch_schemas.signed_statements import ApprovalStatement, parse_signed_statement
from paylatch_schemas.times import format_time

Enrolments = Mapping[str, e.ApproverEnrolled]


def money(minor: int, currency: str | None) -> str:
    try:
        return format_money(minor, currency or "")
    except ValueError:  # A rail may name any currency, and ISO 4217 withdraws some.
        return f"{minor} minor units of {currency or 'no named currency'}"


def sentence(event: e.Event, enrolled: Enrolments, terms: Terms) -> str:
    if isinstance(event, e.PaymentCaptured):
        return f"Captured at {money(event.amount_minor, terms.currency)}."
    return _on_authority(event, enrolled) or _on_settling(event) or _by_name(event)


def proposal(terms: Terms) -> str:
    who = f"Delegate {terms.delegation} of {terms.agent}" if terms.delegation else terms.agent
    how = " as a hold" if terms.is_hold else ""
    due_ms = terms.execute_at_ms
    when = "" if due_ms is None else f", to be sent no earlier than {format_time(due_ms)}"
    return f"{who} proposed it{how}{when}."


def _on_authority(event: e.Event, enrolled: Enrolments) -> str | None:
    match event:
        case e.PaymentProposed():
            return proposal(event.terms)
        case e.PaymentDenied():
            return f"Denied ({event.reason})."
        case e.ApprovalRequested():
            people = "1 person" if event.required == 1 else f"{event.required} people"
            return (
                f"Version {event.policy_version} of the policy asked {people} to sign."
                f"{_details(event.escalations)}"
            )
        case e.ApprovalSigned():
            verb = "approved" if event.verdict == "approve" else "rejected"
            return f"{_signer(event.signed, enrolled)} {verb} it{covered(event.signed)}."
        case e.PaymentAuthorized():
            return "Authorized."
        case e.PaymentCancelled():
            return f"Cancelled ({event.reason}).{_details(event.denials)}"
        case e.CaseOpened():
            return f"Case {event.case} ({event.cause}) went to {event.owner}."
        case e.FindingSigned():
            what = f"paid, as {event.provider_ref}" if event.finding == "paid" else "not paid"
            return f"{_signer(event.signed, enrolled)} signed that it was {what}."
    return None


def covered(signed: Signature) -> str:
    """What a verified approval says of a hold, in its own words."""
    covers = parse_signed_statement(signed.statement, ApprovalStatement).covers
    return f", for {covers}" if covers else ""


def _on_settling(event: e.Event) -> str | None:
    match event:
        case e.SendPermitted(order=order):
            return (
                f"Send {event.permit} was permitted ({event.basis}) under version "
                f"{event.policy_version} of the policy: {money(order.amount_minor, order.currency)}"
                f" to {order.destination or order.refund_of} over {event.rail.name}, "
                f"with key {order.key}."
            )
        case e.EvidenceRecorded():
            return _evidence(event.evidence)
        case e.CheckoutOpened():
            return "A gateway was ready to carry its signature to the seller."
        case e.ResponseReported(status=status):
            return delivery_in_words(is_paid=False, delivered=is_delivery(status), status=status)
        case e.SendsRuledOut():
            return "No request under the key ran."
        case e.KeyFenced():
            return "The key never ran and never will."
        case e.PaymentSettled():
            return f"Settled as {event.provider_ref}."
        case e.PaymentFailed():
            return f"Failed ({event.reason})."
        case e.PaymentReturned():
            return f"Returned ({event.reason or 'no reason given'})."
        case e.StatementLineBooked(line=line):
            return (
                f"The bank's statement has a {line.direction} of "
                f"{money(line.amount_minor, line.currency)} on {line.booked_on} ({event.outcome})."
            )
        case e.MovementBooked():
            debits = sum(max(0, posting.amount_minor) for posting in event.postings)
            return f"A {event.kind} of {money(debits, event.currency)} was booked."
    return None


def _by_name(event: e.Event) -> str:
    return f"{e.snake_case(type(event).__name__).replace('_', ' ').capitalize()}."


def _details(checks: Iterable[Check]) -> str:
    return "".join(f" {check.detail}" for check in checks)


def _signer(signed: Signature, enrolled: Enrolments) -> str:
    return f'{signed.approver} ("{enrolled[signed.approver].name}", on "{signed.device}")'


def _evidence(evidence: Evidence) -> str:
    answer, amount = evidence.answer, evidence.answer.amount_minor
    said = (
        answer.result,
        answer.provider_ref and f'reference "{answer.provider_ref}"',
        None if amount is None else money(amount, answer.currency),
        answer.reason and f'"{answer.reason}"',
        answer.message and f'"{answer.message}"',
    )
    about = f"send {evidence.permit}" if evidence.permit else f"key {evidence.key}"
    return f"Evidence on {about} ({evidence.source}): {', '.join(filter(None, said))}."
