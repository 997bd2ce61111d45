"""A payment's story in sentences, told from its journaled state alone."""

from collections.abc import Mapping
from typing import Final

from pydantic import BaseModel, Field

from paylatch_common.delivery import delivery_in_words
from paylatch_schemas.events import SendBasis
from paylatch_schemas.money import format_money
from paylatch_schemas.settling import Result
from paylatch_schemas.times import format_time
from paylatch_services.operations.payments.view import PublicStatus
from paylatch_streams.core.cases.state import SignedFinding
from paylatch_streams.core.engine.snapshots import Snapshot
from paylatch_streams.core.payments.key_history import CLAIMS_PAYMENT
from paylatch_streams.core.payments.state import Attempt, Observation, Payment, Status
from paylatch_streams.ledger.clock import wall_ms

_WHY_ALLOWED: Final[Mapping[SendBasis, str]] = {
    "first": "It was the first send",
    "none_ran": "Every earlier request under this key provably did not run",
    "fenced": "The rail cancelled the earlier key, which never ran and never will",
    "key_honoured": "The rail did not find the key and still honoured it, so a retry could not "
    "pay twice",
}
_WITNESS: Final = {
    "prepare": "The request to prepare it",
    "send": "The reply to the send",
    "inquire": "An inquiry",
    "fence": "A request to cancel",
    "callback": "A signed callback",
    "statement": "The bank's statement",
    "timer": "Waiting for the settler's report",
}
_SAID: Final[Mapping[Result, str]] = {
    "succeeded": "showed it paid",
    "failed": "showed it failed",
    "pending": "showed it pending",
    "returned": "showed it returned",
    "cancelled": "showed the key cancelled",
    "not_found": "did not find the key, which proves nothing",
    "not_run": "proved that this request did not run",
    "no_answer": "gave no usable answer",
}
_UNDECIDED: Final = {
    Status.AWAITING_APPROVAL: "Nothing has moved. It waits for a person.",
    Status.AUTHORIZED: "Nothing has moved. It waits to be sent.",
    Status.PROCESSING: "It was sent, and the rail has not yet given a final answer.",
    Status.UNKNOWN: "Money may have moved. Nothing proves either outcome, so the budget is held.",
}
_UNDECIDED_PURCHASE: Final = {
    **_UNDECIDED,
    Status.AUTHORIZED: "Nothing has moved. It is sent only while its agent is asking for it.",
    Status.PROCESSING: "Its signature was released, and no final block has yet shown the outcome.",
}
_BEING_LOOKED_UP: Final = (
    "Money may have moved. The ledger was restored, and waits for the rail to say whether this "
    "was sent before that."
)
_UNCONFIRMED: Final = "The rail has not confirmed that."
_HELD: Final = "The ledger was restored, and sends nothing until its operator releases the account."


class EvidenceView(BaseModel):
    at: str
    source: str
    key: str
    result: Result
    provider_ref: str | None
    says: str
    message: str | None = Field(description="The provider's own words. Not for agents.")


class ExplainedAttempt(BaseModel):
    permit: int
    at: str
    key: str
    basis: SendBasis
    allowed_because: str
    evidence: list[EvidenceView]


class FindingView(BaseModel):
    case: str
    at: str
    says: str
    note: str | None


class Explanation(BaseModel):
    intent_id: str
    status: PublicStatus
    proposed: str
    authority: list[str]
    attempts: list[ExplainedAttempt]
    lookups: list[EvidenceView] = Field(description="Evidence that follows no journaled send.")
    findings: list[FindingView]
    outcome: str
    proof: list[EvidenceView]


_AWAITED: Final = {"due_date": "its due date", "capture": "its capture", "hours": "the hours"}


def explain(snapshot: Snapshot, notes: Mapping[str, str | None]) -> Explanation:
    payment = snapshot.payment
    proof = _proof(payment)
    return Explanation(
        intent_id=payment.intent_id,
        status=payment.status.value,
        proposed=_proposed(payment),
        authority=_authority(snapshot),
        attempts=[_attempt(payment, attempt) for attempt in payment.attempts],
        lookups=[_evidence(s) for s in payment.observations if _permit_of(payment, s) is None],
        findings=[
            FindingView(
                case=found.case,
                at=format_time(found.at_ms),
                says=_finding(found),
                note=notes.get(found.case),
            )
            for found in payment.findings
        ],
        outcome=_outcome(snapshot, proof),
        proof=proof,
    )


def without_messages(told: Explanation) -> Explanation:
    """A provider's words may name an account's holder, or tell why a card was refused."""
    for evidence in (*told.lookups, *told.proof, *(e for a in told.attempts for e in a.evidence)):
        evidence.message = None
    return told


def _proposed(payment: Payment) -> str:
    terms, route = payment.proposed_terms, payment.route
    money = format_money(terms.amount_minor, terms.currency)
    what = f"{'a hold of up to ' * terms.is_hold}{money} to {terms.payee}"
    if terms.refund_of is not None:
        what = f"a refund of {money} of charge {terms.refund_of}"
    elif terms.reverses is not None:
        what = f"a reversal of {money} of payment {terms.reverses}"
    elif (purchase := terms.purchase) is not None:
        what = f"{money} to {purchase.recipient} for {purchase.method} {purchase.url}"
    way = f", from {route.funding} over {route.rail}" if route else ""
    due = "" if terms.execute_at_ms is None else f", due at {format_time(terms.execute_at_ms)}"
    who = terms.agent + (f", through delegation {terms.delegation}," if terms.delegation else "")
    return f"At {format_time(payment.created_at_ms)}, {who} proposed {what}{way}{due}."


def _authority(snapshot: Snapshot) -> list[str]:
    payment = snapshot.payment
    policy = f"Version {payment.decision.policy_version} of the policy"
    told = [
        f"{policy} {'denied it' if check.outcome == 'deny' else 'asked a person'}: {check.detail}"
        for check in payment.decision.objections
    ] or [f"{policy} passed it on every rule, so nobody was asked."]
    if payment.approval is not None:
        told += [
            f"The check before the send asked a person: {check.detail}"
            for check in payment.approval.escalations
            if check not in payment.decision.objections
        ]
    for signing in payment.signings:
        verb = "approved" if signing.verdict == "approve" else "rejected"
        signed, at = signing.signed, format_time(signing.at_ms)
        told.append(f"At {at}, {signed.approver} {verb} it on {signed.device}.")
    if (minor := payment.captured_minor) is not None:
        told.append(f"The hold was captured at {format_money(minor, payment.terms.currency)}.")
    denials = (check.detail for check in payment.recheck_denials)
    return told + [f"The check before the send stopped it: {detail}" for detail in denials]


def _is_lookup(seen: Observation) -> bool:
    return (seen.evidence.source, seen.evidence.permit) == ("inquire", 0)


def _permit_of(payment: Payment, seen: Observation) -> int | None:
    """A callback names no permit, so it is told under the send that it followed."""
    sent = [a for a in payment.attempts if a.key == seen.evidence.key and a.at_ms <= seen.at_ms]
    return seen.evidence.permit or (sent[-1].permit if sent and not _is_lookup(seen) else None)


def _attempt(payment: Payment, attempt: Attempt) -> ExplainedAttempt:
    recheck = (
        f"the check before the send passed under version {attempt.policy_version} of the policy"
    )
    return ExplainedAttempt(
        permit=attempt.permit,
        at=format_time(attempt.at_ms),
        key=attempt.key,
        basis=attempt.basis,
        allowed_because=f"{_WHY_ALLOWED[attempt.basis]}, and {recheck}.",
        evidence=[
            _evidence(s) for s in payment.observations if _permit_of(payment, s) == attempt.permit
        ],
    )


def _evidence(seen: Observation) -> EvidenceView:
    evidence, answer = seen.evidence, seen.evidence.answer
    details = []
    if answer.result in CLAIMS_PAYMENT:
        details.append(f"reference {answer.provider_ref or 'missing'}")
        amount = f"{answer.amount_minor} minor units of {answer.currency or 'no named currency'}"
        details.append("amount missing" if answer.amount_minor is None else amount)
    if answer.reason:
        details.append(answer.reason)
    if answer.name_mismatch:
        details.append("the payee's bank knows the account under another name")
    detail = f" ({', '.join(details)})" if details else ""
    witness, said = _WITNESS[evidence.source], _SAID[answer.result]
    if _is_lookup(seen):
        witness = "An inquiry after the ledger's restore"
        said = "did not find the key" if answer.result == "not_found" else said
    return EvidenceView(
        at=format_time(seen.at_ms),
        source=evidence.source,
        key=evidence.key,
        result=answer.result,
        provider_ref=answer.provider_ref,
        says=f"{witness} {said}{detail}.",
        message=answer.message,
    )


def _finding(found: SignedFinding) -> str:
    what = f"paid, as {found.provider_ref}" if found.finding == "paid" else "not paid"
    return f"{found.signed.approver} signed, on {found.signed.device}, that it was {what}."


def _proof(payment: Payment) -> list[EvidenceView]:
    terms = payment.terms

    def proves(seen: Observation) -> bool:
        answer = seen.evidence.answer
        if payment.status is Status.FAILED:
            is_last_key = bool(payment.attempts) and seen.evidence.key == payment.attempts[-1].key
            gave_reason = payment.reason == (answer.reason or answer.result)
            is_before_any_send = _is_lookup(seen) or seen.evidence.source == "prepare"
            return gave_reason and (is_last_key or is_before_any_send)
        facts = (answer.provider_ref, answer.amount_minor, answer.currency)
        return (
            payment.paid_key == seen.evidence.key
            and answer.result in CLAIMS_PAYMENT
            and facts == (payment.provider_ref, terms.amount_minor, terms.currency)
        )

    return [_evidence(seen) for seen in payment.observations if proves(seen)]


def _outcome(snapshot: Snapshot, proof: list[EvidenceView]) -> str:
    payment = snapshot.payment
    if snapshot.being_looked_up:
        told = _BEING_LOOKED_UP
    elif wait := snapshot.waits_for(wall_ms()):
        told = f"It is authorized, and waits for {_AWAITED[wait]}. Nothing has been sent."
    elif payment.status in _UNDECIDED:
        undecided = _UNDECIDED_PURCHASE if payment.terms.purchase else _UNDECIDED
        told = undecided[payment.status] + (f" {_HELD}" if snapshot.held else "")
    elif payment.is_unpaid_on_word:
        told = f"It is {payment.status}. {_finding(payment.findings[-1])} {_UNCONFIRMED}"
    elif payment.status in (Status.DENIED, Status.CANCELLED):
        ran = "every send was proved not to have run" if payment.attempts else "it was never sent"
        told = f"It was {payment.status} ({payment.reason}). Nothing moved: {ran}."
    else:
        grounds = [each.says for each in proof] or map(_finding, payment.findings)
        told = " ".join([f"It is {payment.status}.", *grounds])
        if payment.paid_key not in (None, *(attempt.key for attempt in payment.attempts)):
            told += " The journal holds no send under the key that paid."
    if payment.terms.purchase is not None and (payment.has_left or payment.response):
        told += " " + delivery_in_words(
            is_paid=payment.status is Status.SETTLED,
            delivered=payment.is_delivered if payment.response else None,
            status=payment.response.status if payment.response else None,
        )
    if (case := payment.case) is not None:
        due = format_time(case.due_at_ms)
        told += f" Case {case.id} ({case.cause}) is with {case.owner}, due {due}."
    return told
