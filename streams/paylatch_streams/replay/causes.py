"""Which command an entry must have come from, if it widens what may be paid or names a price."""

from collections.abc import Sequence

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_schemas.payments import Signature
from paylatch_streams.core.account import Account, find_delegation
from paylatch_streams.core.envelope import Envelope


def needs_its_command(fact: e.Event, envelope: Envelope) -> bool:
    if isinstance(fact, e.PayeeSaved | e.PolicySet):
        return envelope.authority == "approver"  # Who can cause it only by granting a request.
    return isinstance(fact, e.PayeeRequestFact | e.DelegationFact | e.PaymentCaptured)


def command_behind(account: Account, facts: Sequence[e.Event]) -> c.AccountCommand | None:
    """None if no such command begins an entry in this way."""
    match facts:
        case [e.PaymentCaptured(), e.EvidenceRecorded() as recorded, *_]:  # A restore lost it.
            return c.ReportEvidence(recorded.evidence)
        case [e.PaymentCaptured(), e.StatementLineBooked() as booked, *_]:
            return c.ReconcileLine(booked.line, account.payments[booked.intent_id].routed.funding)
        case [e.PaymentCaptured() as captured, *_]:
            return c.CapturePayment(captured.intent_id, captured.amount_minor)
        case [e.Delegated() as made, e.DelegateTokenAdded() as token, *_]:
            return c.Delegate(made.delegation, made.terms, token.token_digest)
        case [e.DelegateTokenAdded() as token, *_]:
            terms = find_delegation(account, token.delegation).terms
            return c.Delegate(token.delegation, terms, token.token_digest)
        case [e.DelegationRevoked() as revoked, *_]:
            return c.RevokeDelegation(revoked.delegation)
        case [e.PayeeRequested() as asked, *_]:
            return c.RequestPayee(asked.payee, asked.name, asked.destinations, asked.category)
        case [e.PayeeRequestSigned() as answer, *_]:
            return c.AnswerPayeeRequest(answer.payee, as_presented(answer.signed))
    return None


def as_presented(kept: Signature) -> c.Signed:
    return c.Signed(kept.approver, kept.statement, kept.signature, kept.assertion)
