"""An agent's intent: its decision, its idempotent replay, and its withdrawal."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.origins import seller_of
from paylatch_schemas.payments import Claims, Decision, Terms
from paylatch_schemas.policy import MAX_SECONDS
from paylatch_streams.core.account import Account, find_payment
from paylatch_streams.core.declarations import APPLY, Command
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.duplicates.earlier import Earlier
from paylatch_streams.core.payments.duplicates.references import read_reference
from paylatch_streams.core.payments.own_case import cancel
from paylatch_streams.core.payments.purchases import is_same_request
from paylatch_streams.core.payments.routing import route_for
from paylatch_streams.core.payments.state import NOTHING_MOVED, UNSENT
from paylatch_streams.core.policy import rules
from paylatch_streams.core.policy.checkout import (
    check_checkout,
    end_if_unsent,
    open_checkout,
    reopen_checkout,
)
from paylatch_streams.core.policy.figures import figures_for
from paylatch_streams.core.policy.recheck import request_approval
from paylatch_streams.core.policy.rules.base import Subject
from paylatch_streams.core.refusals import Refusal, check_currency, intent_conflict, invalid
from paylatch_streams.core.restore.holding import refuse_to_deny
from paylatch_streams.core.restore.lookups import refuse_if_paid_before, refuse_until_looked_up


def propose_payment(
    account: Account, command: commands.ProposePayment, envelope: Envelope
) -> list[Event]:
    intent_id, terms = command.intent_id, command.terms
    if (terms.agent, terms.delegation) != (envelope.agent, envelope.delegation):
        raise Refusal("forbidden", "forbidden", "An agent can propose only its own payments.")
    check_checkout(terms, command.checkout)
    earlier = account.payments.get(intent_id)
    if earlier is not None:
        if earlier.proposed_terms == terms:
            return reopen_checkout(account, earlier, command.checkout, envelope.now_ms)
        if is_same_request(earlier.terms, terms):
            return end_if_unsent(account, earlier)
        raise intent_conflict(intent_id)

    check_terms(terms)
    _check_times(terms, command.claims, envelope.now_ms)
    refuse_if_paid_before(account, intent_id)
    if 0 < envelope.most_open <= account.spend_of(terms.agent, terms.currency).open_count:
        raise Refusal(
            "too_many",
            "too_many_open",
            f"This agent has reached its limit of {envelope.most_open} open payments, so "
            f"{intent_id!r} was not taken. Wait until some have ended, or withdraw some; then "
            "retry it under the same ID.",
        )
    subject = Subject(
        policy=account.policy_for(terms),
        terms=terms,
        claims=command.claims,
        route=route_for(account, terms),
        figures=figures_for(account, terms, envelope.now_ms),
        account=account,
        earlier=Earlier(account, terms, envelope.now_ms),
        credential=envelope.credential,
        now_ms=envelope.now_ms,
        received_at_ms=command.received_at_ms,
    )
    objections = rules.objections_to(subject)
    policy_version = account.agents[terms.agent].policy_version
    proposed = events.PaymentProposed(
        intent_id,
        terms,
        envelope.credential,
        command.received_at_ms,
        Decision(rules.RULES_VERSION, policy_version, subject.figures, objections),
        command.claims,
        subject.route,
    )
    if not objections:
        checkout = open_checkout(
            account, intent_id, subject.route, command.checkout, subject.now_ms
        )
        return [proposed, events.PaymentAuthorized(intent_id), *checkout]
    if denials := rules.denials(objections):
        refuse_to_deny(account, intent_id, denials[0].rule)
        return [proposed, events.PaymentDenied(intent_id, denials[0].rule)]
    return [proposed, request_approval(subject, intent_id, 1, rules.escalations(objections))]


def cancel_payment(
    account: Account, command: commands.CancelPayment, envelope: Envelope
) -> list[Event]:
    payment = find_payment(account, command.intent_id, envelope.agent, envelope.delegation)
    if payment.status in UNSENT:
        refuse_until_looked_up(account, payment)
        return cancel(payment, "withdrawn")
    if payment.status in NOTHING_MOVED:
        return []
    raise Refusal(
        "conflict",
        "too_late",
        f"Payment {payment.intent_id!r} is {payment.status}: it has been sent to the rail and "
        "can no longer be withdrawn.",
    )


def check_terms(terms: Terms) -> None:
    check_currency(terms.currency)
    if (terms.payee, terms.refund_of, terms.reverses).count(None) != 2:
        raise invalid("payee", "give exactly one of payee, refund_of and reverses")
    if terms.invoice_total_minor is not None and not read_reference(terms.reference).folded:
        raise invalid("invoice_total", "give the invoice's reference too, which ties its parts")
    if terms.purchase is not None and terms.payee != seller_of(terms.purchase.origin):
        raise invalid("payee", "the payee of a purchase is its seller")
    if terms.purchase is not None and (terms.is_hold or terms.execute_at_ms is not None):
        raise invalid("purchase", "it is paid at once, so it has no due date and no hold")
    if terms.is_hold and terms.payee is None:
        raise invalid("capture", "only a payment to a payee can be held")


def _check_times(terms: Terms, claims: Claims, now_ms: int) -> None:
    """Either would keep its part of the account's budget for as long as it liked."""
    latest_ms = now_ms + MAX_SECONDS * 1000
    if (terms.execute_at_ms or 0) > latest_ms:
        raise invalid("execute_at", "give a time within 366 days")
    if terms.is_hold and (claims.expires_at_ms or 0) > latest_ms:
        raise invalid("expires_at", "a hold lasts 366 days at most")


COMMANDS: Final = (
    Command(commands.ProposePayment, propose_payment, roles={"agent", "delegate"},
            emits=(events.PaymentProposed, events.PaymentAuthorized, events.PaymentDenied,
                   events.ApprovalRequested, events.CheckoutOpened, events.PaymentCancelled,
                   events.CaseClosed), when_late=APPLY, is_stop=False),
    Command(commands.CancelPayment, cancel_payment, roles={"owner", "agent", "delegate"},
            emits=(events.PaymentCancelled, events.CaseClosed), when_late=APPLY, is_stop=False),
)  # fmt: skip
