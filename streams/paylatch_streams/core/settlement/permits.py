"""Permission to send: the first time, and every time after."""

from typing import Final

from msgspec.structs import replace

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event, SendBasis
from paylatch_schemas.times import MAX_MS
from paylatch_streams.core.account import Account
from paylatch_streams.core.declarations import APPLY, Command
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.key_history import KeyHistory
from paylatch_streams.core.payments.orders import order_for
from paylatch_streams.core.payments.own_case import open_case
from paylatch_streams.core.payments.purchases import lacks_checkout
from paylatch_streams.core.payments.state import Payment, Status
from paylatch_streams.core.payments.waiting import Timetable
from paylatch_streams.core.policy.recheck import recheck
from paylatch_streams.core.restore.lookups import needs_lookup, unmatched_case_of

PERMIT_LIFE_MS: Final = 5_000


def permit_send(account: Account, command: commands.PermitSend, envelope: Envelope) -> list[Event]:
    payment = account.payments[command.intent_id]
    now_ms, rail = envelope.now_ms, command.rail
    not_after_ms = min(now_ms + PERMIT_LIFE_MS + rail.timeout_ms, MAX_MS)
    basis: SendBasis

    if account.setup.is_held or needs_lookup(account, payment):
        return []
    if unmatched_case_of(account, payment.intent_id):
        return open_case(account, payment, "conflicting_evidence", now_ms)
    if Timetable.of(account, payment.terms.agent).ready_ms(payment, now_ms) != now_ms:
        return []
    if payment.status is Status.AUTHORIZED:
        if account.is_frozen(payment) or lacks_checkout(payment, now_ms):
            return []
        if stopped := recheck(account, payment, now_ms, sending=True):
            return stopped
        basis, order = _fresh_basis(payment), order_for(account, payment)
        if rail.prepares:
            if payment.order is None or payment.order.key != order.key:
                return [events.PreparationRequested(payment.intent_id, order)]
            if payment.preparing_key is not None:
                return []
            order = payment.order
    elif payment.terms.purchase is not None:
        return []  # Its signature may be out. It is the only one, whatever becomes of it.
    elif payment.status is Status.UNKNOWN and payment.order is not None:
        history = KeyHistory(payment)
        if rail.can_fence or history.awaits_report or not history.not_found:
            return []
        if history.was_accepted:  # A rail that has lost the key cannot honour it.
            return []
        not_after_ms = min(not_after_ms, history.resend_deadline_ms(rail.key_retention_ms))
        # An objection only stops the resend. The first send may yet pay, so nothing is cancelled.
        if not_after_ms <= now_ms or recheck(account, payment, now_ms, sending=True):
            return []
        basis, order = "key_honoured", payment.order
    else:
        return []

    return [
        events.SendPermitted(
            payment.intent_id,
            permit=len(payment.attempts) + 1,
            basis=basis,
            # The rails file may change, so the journal says where to look for the outcome.
            order=replace(order, wallet=rail.wallet_named(order.source)),
            rail=replace(rail, wallets=()),
            not_after_ms=not_after_ms,
            day=account.today(now_ms),
            policy_version=account.agents[payment.terms.agent].policy_version,
        )
    ]


def permit_life_ms(payment: Payment) -> int:
    """The latest permit's life. It ends before the intent lapses and before the rail's deadline."""
    attempt = payment.attempts[-1]
    ends_ms = min(attempt.not_after_ms, payment.claims.expires_at_ms or attempt.not_after_ms)
    return max(0, min(PERMIT_LIFE_MS, ends_ms - attempt.at_ms))


def _fresh_basis(payment: Payment) -> SendBasis:
    if not payment.attempts:
        return "first"
    return "none_ran" if payment.attempts[-1].generation == payment.generation else "fenced"


COMMANDS: Final = (
    Command(commands.PermitSend, permit_send, roles={"ledger"},
            emits=(events.SendPermitted, events.PreparationRequested, events.ApprovalRequested,
                   events.PaymentCancelled, events.CaseOpened, events.CaseClosed),
            when_late=APPLY, is_stop=False),
)  # fmt: skip
