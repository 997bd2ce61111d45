"""The recheck: just before every send, a payment is judged again under the present policy."""

from typing import Final

from paylatch_schemas import events
from paylatch_schemas.events import Event
from paylatch_schemas.payments import Check
from paylatch_streams.core.account import Account
from paylatch_streams.core.payments.duplicates.earlier import Earlier
from paylatch_streams.core.payments.own_case import cancel
from paylatch_streams.core.payments.routing import route_for
from paylatch_streams.core.payments.state import MOST_ATTEMPTS, Payment, Status
from paylatch_streams.core.payments.waiting import Timetable, hold_ends_ms
from paylatch_streams.core.policy import rules
from paylatch_streams.core.policy.approvals import approvals_needed, people_approving
from paylatch_streams.core.policy.figures import figures_for
from paylatch_streams.core.policy.rules.base import Subject
from paylatch_streams.core.policy.rules.delegations import WithinDelegation
from paylatch_streams.core.policy.rules.doubts import DestinationChanged
from paylatch_streams.core.policy.rules.eligibility import (
    AgentPaused,
    KeyRevoked,
    OriginNotAllowed,
    PayeeNotAllowed,
)
from paylatch_streams.core.policy.rules.mandates import WithinMandate

# The rules that say who may pay whom. They cancel a payment also while it is frozen.
_OF_AUTHORITY: Final = frozenset(
    rule.name
    for rule in (KeyRevoked, PayeeNotAllowed, OriginNotAllowed, WithinDelegation, WithinMandate)
)


def request_approval(
    subject: Subject, intent_id: str, number: int, escalations: tuple[Check, ...]
) -> Event:
    if subject.route is None:
        raise ValueError(f"payment {intent_id} has no route to approve")
    policy_version = subject.account.agents[subject.terms.agent].policy_version
    ttl_ms = subject.policy.approval_ttl_s * 1000
    if (payment := subject.payment) is not None:  # What was promised can wait for its own time.
        needed_ms = max(payment.terms.execute_at_ms or 0, hold_ends_ms(payment) or 0)
        ttl_ms = max(ttl_ms, needed_ms - subject.now_ms)
    return events.ApprovalRequested(
        intent_id,
        number,
        escalations,
        subject.route,
        ttl_ms,
        policy_version,
        subject.policy.approvals_required,
    )


def next_round(subject: Subject, payment: Payment, objections: tuple[Check, ...]) -> Event:
    """Asks about these, and about all that the round before was about."""
    approval = payment.approval
    asked = approval.escalations if approval else ()
    number = approval.number + 1 if approval else 1
    escalations = rules.escalations((*asked, *objections))
    return request_approval(subject, payment.intent_id, number, escalations)


def needs_person_to_resend(account: Account, payment: Payment) -> bool:
    return payment.was_unknown and account.policy_of(payment.terms.agent).recovery == "manual"


def subject_of(account: Account, payment: Payment, now_ms: int, *, sending: bool) -> Subject:
    terms = payment.terms
    return Subject(
        policy=account.policy_for(terms),
        terms=terms,
        claims=payment.claims,
        route=route_for(account, payment.proposed_terms),  # A lower price chooses no other rail.
        figures=figures_for(account, terms, now_ms, payment),
        account=account,
        earlier=Earlier(account, terms, now_ms, payment),
        credential=payment.credential,
        now_ms=now_ms,
        received_at_ms=now_ms,
        payment=payment,
        sending=sending,
    )


def recheck(account: Account, payment: Payment, now_ms: int, *, sending: bool) -> list[Event]:
    """Nothing if the payment may go on as it is; else what cancels it or asks a person again."""
    subject = subject_of(account, payment, now_ms, sending=sending)
    objections = rules.objections_to(subject)
    objections += _rerouted_while_waiting(subject, payment, objections)
    if denials := rules.denials(objections) or _own_denials(subject, payment, objections):
        return cancel(payment, denials[0].rule, denials)
    return _ask_again(subject, payment, objections)


def recheck_frozen(account: Account, payment: Payment, now_ms: int) -> list[Event]:
    """A pause cancels nothing itself, and hides no loss of authority either.

    Caps, dates and routes wait for the resume, since the owner may yet put them right.
    """
    subject = subject_of(account, payment, now_ms, sending=False)
    objections = tuple(it for it in rules.objections_to(subject) if it.rule != AgentPaused.name)
    objections += _rerouted_while_waiting(subject, payment, objections)
    denials = rules.denials(objections) or _own_denials(subject, payment, objections)
    if lost := tuple(check for check in denials if check.rule in _OF_AUTHORITY):
        return cancel(payment, lost[0].rule, lost)
    if denials:  # Only its signatures are counted. A new round must not give it a denied route.
        subject.route, objections = payment.route, ()
    return _ask_again(subject, payment, objections)


def _ask_again(subject: Subject, payment: Payment, objections: tuple[Check, ...]) -> list[Event]:
    approval = payment.approval
    if approval is None and not objections:
        return []
    was_told = approval is not None and all(map(approval.covers, objections))
    if subject.route == payment.route and was_told and _holds(subject.account, payment):
        return []
    return [next_round(subject, payment, objections)]


def _rerouted_while_waiting(
    subject: Subject, payment: Payment, objections: tuple[Check, ...]
) -> tuple[Check, ...]:
    """Its agent has moved on and would not propose it again, so a person is asked instead."""
    if subject.route in (None, payment.route) or payment.approval or _names_change(objections):
        return ()
    terms = payment.terms
    wait = Timetable.of(subject.account, terms.agent).waits_for(payment, subject.now_ms)
    if not (wait or terms.is_hold or terms.execute_at_ms):
        return ()
    detail = "The destination or the funding source changed while it waited."
    return (DestinationChanged().escalate(detail, cause_seq=subject.account.head.seq),)


def _names_change(objections: tuple[Check, ...]) -> bool:
    return any(check.rule == DestinationChanged.name for check in objections)


def _holds(account: Account, payment: Payment) -> bool:
    if payment.status is Status.AWAITING_APPROVAL:
        return True
    return len(people_approving(account, payment)) >= approvals_needed(account, payment)


def _own_denials(
    subject: Subject, payment: Payment, objections: tuple[Check, ...]
) -> tuple[Check, ...]:
    """What only the recheck can object to, since it concerns the payment's past."""
    if needs_person_to_resend(subject.account, payment):
        detail = "The policy lets nothing be sent again after an unknown outcome."
        return (Check("recovery", "deny", detail),)
    if len(payment.attempts) >= MOST_ATTEMPTS:
        detail = f"It was sent {MOST_ATTEMPTS} times, and the rail ran none of the requests."
        return (Check("too_many_attempts", "deny", detail),)
    route = subject.route
    if route is None or route == payment.route:
        return ()
    # Another rail is another intent. Another destination is for an approver to confirm.
    # An order that the rail has prepared keeps the destination that it was prepared with.
    is_prepared = payment.preparing_key or (payment.order and payment.order.prepared_id)
    is_asked = payment.approval or _names_change(objections)
    if route.rail != payment.routed.rail or not is_asked or is_prepared:
        detail = "The destination or the funding source changed after the decision."
        return (Check("no_route", "deny", detail),)
    return ()
