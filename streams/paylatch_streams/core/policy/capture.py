"""A hold reserves up to an amount. Its capture names the final price, and frees the rest."""

from typing import Final

from msgspec.structs import replace

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.money import format_money
from paylatch_schemas.payments import Terms
from paylatch_streams.core.account import Account, find_payment
from paylatch_streams.core.accounts.rail_limits import obstacle_on
from paylatch_streams.core.declarations import APPLY, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.duplicates.earlier import Earlier
from paylatch_streams.core.payments.evolve import about_payment
from paylatch_streams.core.payments.reservations import reduce_to
from paylatch_streams.core.payments.state import Payment, Status
from paylatch_streams.core.payments.waiting import hold_ends_ms
from paylatch_streams.core.policy import rules
from paylatch_streams.core.policy.recheck import request_approval, subject_of
from paylatch_streams.core.policy.rules.duplicates import PossibleDuplicate
from paylatch_streams.core.refusals import Refusal, invalid
from paylatch_streams.core.restore.lookups import refuse_until_looked_up
from paylatch_streams.core.tables import Stamp


def capture_payment(
    account: Account, command: commands.CapturePayment, envelope: Envelope
) -> list[Event]:
    payment = find_payment(account, command.intent_id, envelope.agent, envelope.delegation)
    name, held = f"Payment {payment.intent_id!r}", payment.proposed_terms
    if not held.is_hold:
        detail = f'{name} is no hold: it was not proposed with `capture: "manual"`.'
        raise Refusal("conflict", "not_a_hold", detail)
    if command.amount_minor > held.amount_minor:
        most = format_money(held.amount_minor, held.currency)
        raise invalid("amount", f"give at most the {most} that is held")
    if not payment.awaits_capture:
        if command.amount_minor == payment.terms.amount_minor:
            return []
        captured = format_money(payment.terms.amount_minor, held.currency)
        detail = f"{name} was captured at {captured}. A hold is captured once."
        raise Refusal("conflict", "already_captured", detail, "amount")
    _check_is_open(payment, envelope.now_ms)
    refuse_until_looked_up(account, payment)
    final = replace(held, amount_minor=command.amount_minor)
    if obstacle := obstacle_on(account, payment.routed.rail, final):
        raise invalid("amount", obstacle.rstrip("."))
    captured_at = events.PaymentCaptured(payment.intent_id, command.amount_minor)
    if final == held:
        return [captured_at]
    return [captured_at, *_ask_if_paid_already(account, payment, final, envelope.now_ms)]


def _check_is_open(payment: Payment, now_ms: int) -> None:
    name = f"Payment {payment.intent_id!r}"
    if payment.status is Status.AWAITING_APPROVAL:
        detail = f"{name} waits for a person's approval. Capture it once it is authorized."
        raise Refusal("conflict", "awaiting_approval", detail)
    if (ends_ms := hold_ends_ms(payment)) is None or now_ms >= ends_ms:
        state = "expired" if ends_ms else payment.status
        raise Refusal("conflict", "too_late", f"{name} is {state}, so nothing is held any more.")


def _ask_if_paid_already(
    account: Account, payment: Payment, final: Terms, now_ms: int
) -> list[Event]:
    """The final price is new, so it meets the equal payments that a new intent would meet."""
    equals = list(Earlier(account, final, now_ms).lookalikes())
    if not equals:
        return []
    subject = subject_of(account, payment, now_ms, sending=False)
    subject.route = payment.route  # If that has changed, the recheck says so.
    detail = "Its final price equals another payment, and no reference tells them apart."
    doubt = PossibleDuplicate().escalate(detail, equals[0], account.head.seq)
    asked = payment.approval.escalations if payment.approval else ()
    number = payment.approval.number + 1 if payment.approval else 1
    escalations = rules.escalations((*asked, doubt))
    return [request_approval(subject, payment.intent_id, number, escalations)]


def _captured(
    account: Account, payment: Payment, event: events.PaymentCaptured, stamp: Stamp
) -> None:
    reduce_to(account, payment, event.amount_minor)
    payment.note_authorized(account.agents[payment.terms.agent], stamp.at_ms)


COMMANDS: Final = (
    Command(commands.CapturePayment, capture_payment, roles={"owner", "agent", "delegate"},
            emits=(events.PaymentCaptured, events.ApprovalRequested),
            when_late=APPLY, is_stop=False),
)  # fmt: skip

EVENTS: Final = (
    OnEvent(events.PaymentCaptured, about_payment(_captured), rechecks=Rechecks.ITS_PAYMENT),
)
