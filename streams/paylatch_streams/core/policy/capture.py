"""A hold reserves up to an amount. Its capture names the final price, and frees the rest."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.money import format_money
from paylatch_streams.core.account import Account, find_payment
from paylatch_streams.core.accounts.rail_limits import obstacle_on
from paylatch_streams.core.declarations import APPLY, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.duplicates.earlier import Earlier
from paylatch_streams.core.payments.evolve import about_payment
from paylatch_streams.core.payments.reservations import reduce_to
from paylatch_streams.core.payments.state import Payment, Status
from paylatch_streams.core.payments.waiting import Timetable, hold_ends_ms
from paylatch_streams.core.policy.figures import figures_at_capture
from paylatch_streams.core.policy.recheck import next_round, subject_of
from paylatch_streams.core.policy.rules.duplicates import PossibleDuplicate
from paylatch_streams.core.policy.rules.limits import DailyLimit, MonthlyLimit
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
        price = format_money(payment.terms.amount_minor, held.currency)
        detail = f"{name} was captured at {price}. A hold is captured once."
        raise Refusal("conflict", "already_captured", detail, "amount")
    _check_is_open(payment, envelope.now_ms)
    refuse_until_looked_up(account, payment)
    captured = payment.captured_at(command.amount_minor)
    if obstacle := obstacle_on(account, payment.routed.rail, captured.terms):
        raise invalid("amount", obstacle.rstrip("."))
    _check_room_today(account, captured, envelope.now_ms)
    capture = events.PaymentCaptured(payment.intent_id, command.amount_minor)
    if captured.terms == held:
        return [capture]
    return [capture, *_ask_if_paid_already(account, captured, envelope.now_ms)]


def _check_is_open(payment: Payment, now_ms: int) -> None:
    name = f"Payment {payment.intent_id!r}"
    if payment.status is Status.AWAITING_APPROVAL:
        detail = f"{name} waits for a person's approval. Capture it once it is authorized."
        raise Refusal("conflict", "awaiting_approval", detail)
    if (ends_ms := hold_ends_ms(payment)) is None or now_ms >= ends_ms:
        state = "expired" if ends_ms else payment.status
        raise Refusal("conflict", "too_late", f"{name} is {state}, so nothing is held any more.")


def _check_room_today(account: Account, captured: Payment, now_ms: int) -> None:
    """Payments that fell due since may have filled the day. The recheck would end the hold."""
    if Timetable.of(account, captured.terms.agent).waits_for(captured, now_ms):
        return
    subject = subject_of(account, captured, now_ms, sending=True)
    subject.figures = figures_at_capture(account, account.payments[captured.intent_id], now_ms)
    for rule in (DailyLimit(), MonthlyLimit()):
        if check := rule.judge(subject):
            detail = f"{check.detail} The hold stays, so capture it once there is room."
            raise Refusal("conflict", rule.name, detail, "amount")


def _ask_if_paid_already(account: Account, captured: Payment, now_ms: int) -> list[Event]:
    """The final price is new, so it meets its equals from the whole life of the hold."""
    earlier = Earlier(account, captured.terms, captured.created_at_ms)
    # A later one that is unsent will meet this one at its own recheck.
    numbered = (it for it in earlier.with_same_numbers() if it.has_left or it.seq < captured.seq)
    alike = (*numbered, *earlier.in_doubt())
    price_minor = captured.terms.amount_minor
    equal = (each.intent_id for each in alike if each.terms.amount_minor == price_minor)
    if not (equals := [*earlier.lookalikes(), *equal]):
        return []
    subject = subject_of(account, captured, now_ms, sending=False)
    subject.route = captured.route  # If that has changed, the recheck says so.
    detail = "Its final price equals that of a payment which looks like the same debt."
    doubt = PossibleDuplicate().escalate(detail, equals[0], account.head.seq)
    return [next_round(subject, captured, (doubt,))]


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
