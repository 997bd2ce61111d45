"""Makes a payment's row, and keeps its indexes true whichever subject's event changes it."""

from collections.abc import Callable
from typing import Final, TypeVar

from paylatch_schemas import events as e
from paylatch_schemas.entry import BrokenJournal
from paylatch_streams.core.account import Account
from paylatch_streams.core.declarations import OnEvent, Rechecks
from paylatch_streams.core.delegations.standing import lineage_of
from paylatch_streams.core.payments.purchases import note_left
from paylatch_streams.core.payments.state import COUNTED, UNSENT, Payment, Status
from paylatch_streams.core.tables import Stamp

E = TypeVar("E", bound=e.PaymentFact)


def about_payment(
    change: Callable[[Account, Payment, E, Stamp], None],
) -> Callable[[Account, E, Stamp], None]:
    """Wraps a subject's change to a payment in what every such change entails."""

    def evolve(account: Account, event: E, stamp: Stamp) -> None:
        payment = account.payments.edit(event.intent_id)
        payment.updated_at_ms = stamp.at_ms
        was_live, was_counted = payment.is_live(), payment.status in COUNTED
        disputes = payment.pending_after_end + payment.claimed_after_end
        was_unpaid_purchase = payment.terms.purchase is not None and not payment.may_be_paid

        change(account, payment, event, stamp)

        is_newly_disputed = payment.pending_after_end + payment.claimed_after_end > disputes
        if (
            payment.was_rejected if was_counted else payment.status in COUNTED
        ) or is_newly_disputed:
            payment.news_seq = stamp.seq
        if was_unpaid_purchase and payment.may_be_paid:
            note_left(account, payment, stamp.seq)
        if payment.status not in UNSENT:
            payment.lookup = None
        if account.decides and payment.is_live() != was_live:
            _index_liveness(account, payment, is_live=not was_live)

    return evolve


def _index_liveness(account: Account, payment: Payment, *, is_live: bool) -> None:
    is_in_run_or_task = payment.terms.run is not None or payment.terms.task is not None
    for index in (account.live, account.in_run_or_task) if is_in_run_or_task else (account.live,):
        if is_live:
            index.put(payment.intent_id, True)
        else:
            index.delete(payment.intent_id)


def _proposed(account: Account, event: e.PaymentProposed, stamp: Stamp) -> None:
    if account.payments.get(event.intent_id) is not None:
        raise BrokenJournal(f"payment {event.intent_id} of account {account.id} is proposed twice")
    payment = Payment(
        event.intent_id,
        event.terms,
        event.claims,
        event.credential,
        event.decision,
        seq=stamp.seq,
        created_at_ms=stamp.at_ms,
        updated_at_ms=stamp.at_ms,
        status=Status.PROPOSED,
        route=event.route,
        attachment=stamp.attachment,
    )
    if event.terms.delegation is not None:
        payment.lineage = tuple(each.id for each in lineage_of(account, event.terms.delegation))
    account.payments.put(event.intent_id, payment)


EVENTS: Final = (OnEvent(e.PaymentProposed, _proposed, rechecks=Rechecks.ITS_PAYMENT),)
