"""A payment's story, told from proved entries and texts alone."""

from dataclasses import dataclass
from typing import Final, NamedTuple

from paylatch_common.delivery import delivery_in_words
from paylatch_common.receipts.proof import Proved
from paylatch_common.receipts.rules import RULES_OF_VERSION
from paylatch_common.receipts.sentences import covered, money, proposal, sentence
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.policy import Hours
from paylatch_schemas.policy_versions import rebuild
from paylatch_schemas.purchases import is_delivery
from paylatch_schemas.times import format_minute, format_time, parse_time

Section = dict[str, str | None]

_ENDINGS: Final[dict[type, str]] = {
    e.PaymentDenied: "denied",
    e.PaymentCancelled: "cancelled",
    e.PaymentSettled: "settled",
    e.PaymentFailed: "failed",
    e.PaymentReturned: "returned",
}
_TURNS: Final = (
    e.PaymentAuthorized,
    e.ApprovalRequested,
    e.SendPermitted,
    e.OutcomeUnknown,
    *_ENDINGS,
)
_TEXTS: Final = {
    "url": "Whole URL",
    "description": "Description",
    "instruction": "User's instruction",
    "reasoning": "Agent's reasoning",
    "tool_calls_json": "Tool calls",
    "note": "Note, not signed",
}
_SAID: Final = {
    "approve": "approved it",
    "reject": "rejected it",
    "paid": "signed that it was paid",
    "not_paid": "signed that it was not paid",
}
_BASES: Final = {
    "first": "as the account's first approver",
    "same_key": "again, with the same key",
    "operator_recovery": "by the operator, and nobody endorsed it",
}


@dataclass(frozen=True)
class Outcome:
    """As of the receipt's last entry. The other fields are set if it was ever settled."""

    status: str
    amount: str | None = None
    rail: str | None = None
    provider_ref: str | None = None


def outcome_of(proved: Proved) -> Outcome:
    amount = money(proved.captured_minor or proved.terms.amount_minor, proved.terms.currency)
    if (stated := proved.stated) is not None:
        status = stated.status if stated.status in _ENDINGS.values() else "open"
        if stated.provider_ref is None or stated.route is None:
            return Outcome(status)
        return Outcome(status, amount, stated.route.rail, stated.provider_ref)
    _, proposed = proved.proposal
    status, settled, rail = "open", None, proposed.route.rail if proposed.route else None
    rail_of_key: dict[str, str] = {}
    for _, event in proved.each(e.PaymentFact):
        status = _ENDINGS.get(type(event), status)
        if isinstance(event, e.PaymentSettled):
            settled = event
        elif isinstance(event, e.PaymentFailed):  # A finding can void a settlement.
            settled = None
        elif isinstance(event, e.ApprovalRequested):
            rail = event.route.rail
        elif isinstance(event, e.SendPermitted):
            rail_of_key[event.order.key] = event.rail.name
    if settled is None:
        return Outcome(status)
    return Outcome(status, amount, rail_of_key.get(settled.key, rail), settled.provider_ref)


class Delivery(NamedTuple):
    delivered: bool | None  # None if no response is recorded.
    response_status: int | None


def delivery_of(proved: Proved) -> Delivery | None:
    """None unless the payment is a purchase."""
    if (stated := proved.stated) is not None:
        return Delivery(stated.delivered, stated.response_status) if stated.terms.purchase else None
    if proved.proposal[1].terms.purchase is None:
        return None
    statuses = [response.status for _, response in proved.each(e.ResponseReported)]
    return Delivery(is_delivery(statuses[-1]), statuses[-1]) if statuses else Delivery(None, None)


def other_payments_named(proved: Proved) -> list[str]:
    """A hashed line cannot be redacted, so whoever passes the receipt on should know."""
    if (stated := proved.stated) is not None:
        return sorted(filter(None, (stated.terms.reverses, stated.terms.refund_of)))
    _, proposed = proved.proposal
    checks = [
        *proposed.decision.objections,
        *(check for _, asked in proved.each(e.ApprovalRequested) for check in asked.escalations),
        *(check for _, stopped in proved.each(e.PaymentCancelled) for check in stopped.denials),
    ]
    named = {proposed.terms.reverses, proposed.terms.refund_of, *(c.duplicate_of for c in checks)}
    return sorted(filter(None, named))


def payees_granted(proved: Proved) -> list[str]:
    """The entry that set a policy may also save a payee, with its destinations."""
    return sorted({granted.payee for _, granted in proved.each(e.PayeeRequestGranted)})


def tell(proved: Proved) -> dict[str, dict[str, str]]:
    """Titled sections of labelled texts."""
    outcome = outcome_of(proved)
    sections: dict[str, Section] = {
        **(_in_brief(proved, proved.stated) if proved.stated else _in_full(proved)),
        "Outcome": {
            "Status": outcome.status,
            "Waits for": _wait(proved),
            "Settled amount": outcome.amount,
            "Rail": outcome.rail,
            "Rail's reference": outcome.provider_ref,
            "Delivery": _delivery(proved, outcome),
        },
    }
    return {
        title: {label: text for label, text in section.items() if text is not None}
        for title, section in sections.items()
        if section
    }


def _wait(proved: Proved) -> str | None:
    """As of its last entry. A wait for the hours turns on a time zone, which no receipt holds."""
    if (stated := proved.stated) is not None:
        is_authorized = stated.status == "authorized"
    else:
        turns = (event for _, event in proved.each(e.PaymentFact) if isinstance(event, _TURNS))
        is_authorized = isinstance([None, *turns][-1], e.PaymentAuthorized)
    if not is_authorized:
        return None
    if proved.terms.is_hold and proved.captured_minor is None:
        return "Its capture"
    is_early = parse_time(proved.entries[-1].at) < (proved.terms.execute_at_ms or 0)
    return "Its due date" if is_early else None


def _delivery(proved: Proved, outcome: Outcome) -> str | None:
    if (delivery := delivery_of(proved)) is None:
        return None
    delivered, status = delivery
    return delivery_in_words(
        is_paid=outcome.status == "settled", delivered=delivered, status=status
    )


def _in_full(proved: Proved) -> dict[str, Section]:
    entry, proposed = proved.proposal
    return {
        "Request": _request(proved, entry) | _texts(proved, entry),
        "Metadata": {f'"{key}"': f'"{value}"' for key, value in proposed.claims.metadata},
        "Checks": _checks(proved),
        "Signers": _signers(proved),
        "What happened": _timeline(proved),
    }


def _in_brief(proved: Proved, stated: e.ReceiptIssued) -> dict[str, Section]:
    [entry], route = proved.entries, stated.route
    reason = f" ({stated.reason})" if stated.reason else ""
    steps = [
        (stated.proposed_at_ms, proposal(stated.terms)),
        *((word.at_ms, _signed(word)) for word in stated.signatures),
        (stated.changed_at_ms, f"By then it was {stated.status.replace('_', ' ')}{reason}."),
    ]
    happened: Section = {}
    for at_ms, told in steps:
        at = format_time(at_ms)
        happened[at] = f"{happened.get(at) or ''} {told}".lstrip()
    return {
        "Request": {
            **_request(proved, entry),
            "From": route.source if route else None,
            "To": route.destination if route and not stated.terms.purchase else None,
        },
        "What happened": {**happened, _when(entry): "The ledger issued this receipt."},
    }


def _signed(word: e.PersonsWord) -> str:
    said = _SAID[word.said] + (covered(word.signed) if word.said in ("approve", "reject") else "")
    return f'{word.signed.approver} ("{word.name}", on "{word.signed.device}") {said}.'


def _amount(proved: Proved) -> str:
    terms, captured_minor = proved.terms, proved.captured_minor
    amount = money(terms.amount_minor, terms.currency)
    if captured_minor is not None:
        return f"Held up to {amount}, captured {money(captured_minor, terms.currency)}"
    return f"Held up to {amount}, with no capture recorded" if terms.is_hold else amount


def _request(proved: Proved, entry: Entry) -> Section:
    terms = proved.terms
    total, purchase, due_ms = terms.invoice_total_minor, terms.purchase, terms.execute_at_ms
    return {
        "Payment": proved.intent_id,
        "Account": entry.account,
        "Agent": terms.agent,
        "Delegation": terms.delegation,
        "Amount": _amount(proved),
        "Due": None if due_ms is None else format_time(due_ms),
        "Payee": terms.payee,
        "For the request": f"{purchase.method} {purchase.url}" if purchase else None,
        "Recipient": purchase.recipient if purchase else None,
        "Refund of": terms.refund_of,
        "Reverses": terms.reverses,
        "Reference": terms.reference,
        "Invoice total": money(total, terms.currency) if total else None,
        "Run": terms.run,
        "Task": terms.task,
    }


def _texts(proved: Proved, entry: Entry) -> Section:
    if entry.attachment is None:
        return {}
    if (attachment := proved.attachments[entry.attachment]) is None:
        return {"Free text": "Erased, or withheld from this receipt."}
    texts = {label: getattr(attachment, field) for field, label in _TEXTS.items()}
    return {label: f'"{text}"' for label, text in texts.items() if text is not None}


def _checks(proved: Proved) -> Section:
    decision = proved.proposal[1].decision
    version = decision.policy_version
    policy, entries = rebuild(proved.entries, proved.terms.agent, version)
    policy = policy.in_currency(proved.proposal[1].terms.currency)
    limits = {
        "a payment": policy.per_payment_minor,
        "a day": policy.daily_minor,
        "a month": policy.monthly_minor,
        "without a signature": policy.approval_above_minor,
    }
    objections = {check.rule: f"{check.outcome}: {check.detail}" for check in decision.objections}
    asked = RULES_OF_VERSION.get(decision.rules_version)
    passed = (
        ", ".join(rule for rule in asked if rule not in objections)
        if asked
        else f"every other rule of version {decision.rules_version}; upgrade Paylatch to list them"
    )
    return {
        "Policy": f"Version {version}, set {_by(entries[-1])}",
        "Last set whole": _by(entries[0]) if len(entries) > 1 else None,
        "Limits": ", ".join(
            f"{money(minor, policy.currency)} {what}"
            for what, minor in limits.items()
            if minor is not None
        ),
        "Hours": _hours(policy.hours) if policy.hours else None,
        **objections,
        "Passed (inferred)": passed,
    }


def _by(entry: Entry) -> str:
    return f"at {entry.at} by {entry.actor} (entry {entry.seq})"


def _hours(hours: Hours) -> str:
    span = f"{format_minute(hours.from_minute)} to {format_minute(hours.to_minute)}"
    return f"{span} in the account's time zone"


def _signers(proved: Proved) -> Section:
    told: Section = {}
    for entry, event in proved.each(e.Fact):
        if isinstance(event, e.ApproverRevoked):
            told[_when(entry)] = f"{event.approver} was revoked."
        elif isinstance(event, e.ApproverEnrolled):
            endorser = event.endorsement.approver if event.endorsement else None
            how = _BASES.get(event.basis, f"on the endorsement of {endorser}")
            told[_when(entry)] = f'{event.approver} was enrolled on "{event.device}" {how}.'
    return told


def _timeline(proved: Proved) -> Section:
    told: Section = {}
    enrolled: dict[str, e.ApproverEnrolled] = {}
    terms = proved.terms
    for entry in proved.entries:
        enrolled |= {f.approver: f for f in entry.events if isinstance(f, e.ApproverEnrolled)}
        if entry.intent_id == proved.intent_id:
            told[_when(entry)] = " ".join(sentence(each, enrolled, terms) for each in entry.events)
            if entry is not proved.proposal[0]:
                texts = _texts(proved, entry)
                told |= {f"{label} (entry {entry.seq})": text for label, text in texts.items()}
    return told


def _when(entry: Entry) -> str:
    return f"{entry.at} (entry {entry.seq})"
