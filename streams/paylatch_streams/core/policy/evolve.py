"""Applies what the policy and the approvers decide about a payment."""

from typing import Final, assert_never

from paylatch_schemas import events as e
from paylatch_streams.core.account import Account
from paylatch_streams.core.declarations import OnEvent, Rechecks
from paylatch_streams.core.payments.evolve import about_payment
from paylatch_streams.core.payments.reservations import move
from paylatch_streams.core.payments.state import Payment, Signing, Status
from paylatch_streams.core.policy.rounds import open_round
from paylatch_streams.core.tables import Stamp

_Decision = (
    e.PaymentDenied
    | e.PaymentAuthorized
    | e.ApprovalRequested
    | e.ApprovalSigned
    | e.PaymentCancelled
)


def _evolve(account: Account, payment: Payment, event: _Decision, stamp: Stamp) -> None:
    match event:
        case e.PaymentDenied():
            move(account, payment, Status.DENIED, event.reason)
        case e.PaymentAuthorized():
            payment.note_authorized(account.agents[payment.terms.agent], stamp.at_ms)
            move(account, payment, Status.AUTHORIZED)
        case e.ApprovalRequested():
            open_round(account, payment, event, stamp.at_ms)
            move(account, payment, Status.AWAITING_APPROVAL, event.escalations[0].rule)
        case e.ApprovalSigned():
            number = payment.approval.number if payment.approval else 0
            signing = Signing(number, event.verdict, event.signed, stamp.at_ms, stamp.attachment)
            payment.signings += (signing,)
        case e.PaymentCancelled():
            payment.recheck_denials = event.denials
            move(account, payment, Status.CANCELLED, event.reason)
        case _:
            assert_never(event)


EVENTS: Final = (OnEvent(_Decision, about_payment(_evolve), rechecks=Rechecks.ITS_PAYMENT),)
