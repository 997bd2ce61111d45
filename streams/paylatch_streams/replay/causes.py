"""Which command an entry must have come from, if it widens or ends authority, or names a price."""

from collections.abc import Mapping, Sequence
from typing import Final

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_schemas.payments import Signature
from paylatch_streams.core.account import Account, find_delegation
from paylatch_streams.core.envelope import Envelope

_COMMAND_OF_STATE: Final[Mapping[type, c.AccountCommand]] = {
    e.AccountSuspended: c.SuspendAccount(),
    e.AccountUnsuspended: c.UnsuspendAccount(),
    e.AccountClosed: c.CloseAccount(),
    e.AccountReopened: c.ReopenAccount(),
}
_ALWAYS_BY_COMMAND: Final = (
    e.PayeeRequestFact,
    e.DelegationFact,
    e.PaymentCaptured,
    e.PolicyPayeeSet,
    e.AgentRetired,
    *_COMMAND_OF_STATE,
)


def needs_its_command(fact: e.Event, envelope: Envelope) -> bool:
    if isinstance(fact, e.PayeeSaved | e.PolicySet):
        return envelope.authority == "approver"  # Who can cause it only by granting a request.
    return isinstance(fact, _ALWAYS_BY_COMMAND)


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
        case [e.PolicyPayeeSet() as step, *_]:
            return (c.AllowPayee if step.allowed else c.DisallowPayee)(step.agent, step.payee)
        case [e.AgentRetired() as retired, *_]:
            return c.RetireAgent(retired.agent)
    return _COMMAND_OF_STATE.get(type(facts[0]))


def as_presented(kept: Signature) -> c.Signed:
    return c.Signed(kept.approver, kept.statement, kept.signature, kept.assertion)
