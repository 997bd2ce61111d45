"""After a restore, lost entries may have sent any payment, even one that looks new.

So the rail is asked about each key before the payment is sent or cancelled.
"""

from typing import Final

from msgspec.structs import replace

from paylatch_schemas import events
from paylatch_schemas.events import Event
from paylatch_schemas.identifiers import provider_key
from paylatch_streams.core.account import Account
from paylatch_streams.core.declarations import OnEvent, Rechecks
from paylatch_streams.core.payments.evolve import about_payment
from paylatch_streams.core.payments.orders import key_of, order_for
from paylatch_streams.core.payments.state import UNSENT, Payment
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.core.tables import Stamp
from paylatch_streams.core.wallets.watches import wallet_at_restore

_GENERATIONS_SEARCHED: Final = 32

_Lookup = events.LookupRequested | events.LookupCleared


def bank_may_know_more(account: Account) -> bool:
    restore = account.setup.restore
    return restore is not None and bool(restore.uncovered_from)


def unmatched_case_of(account: Account, intent_id: str) -> str | None:
    """The case about a bank's line that shows a send of this intent which a restore lost."""
    if account.setup.restore is not None and account.setup.has_unmatched_lines:
        for generation in range(_GENERATIONS_SEARCHED):
            key = provider_key(account.ledger_id, account.id, intent_id, generation)
            if case := account.case_of_unmatched_key.get(key):
                return case
    return None


def needs_lookup(account: Account, payment: Payment) -> bool:
    restore = account.setup.restore
    if restore is None or payment.status not in UNSENT:
        return False
    key = key_of(account, payment)
    if payment.cleared is not None and payment.cleared[0] == key:
        return payment.cleared[1] < restore.seq
    # A payment that was open at the restore may have been sent under later keys, and a bank
    # statement cannot show whose those are. So it is looked up even once statements cover it.
    is_older = payment.seq < restore.seq
    return bool(restore.uncovered_from) or is_older or payment.lookup is not None


def awaits_lookup(account: Account, payment: Payment) -> bool:
    return payment.lookup is not None and payment.lookup.key == key_of(account, payment)


def request_lookup(account: Account, payment: Payment) -> list[Event]:
    order = order_for(account, payment)
    if payment.terms.purchase is not None and account.setup.restore is not None:
        at_ms, wallet = (
            account.setup.restore.at_ms,
            wallet_at_restore(account, payment.routed.funding),
        )
        order = replace(order, checkout=None, restored_at_ms=at_ms, wallet=wallet)
    elif payment.order is not None and payment.order.key == order.key:
        order = payment.order  # It may have the ID that the rail gave it.
    return [events.LookupRequested(payment.intent_id, order)]


def refuse_if_paid_before(account: Account, intent_id: str) -> None:
    """An intent that lost entries sent, and whose key a statement has since shown."""
    if case := unmatched_case_of(account, intent_id):
        raise Refusal(
            "conflict",
            "paid_before_restore",
            f"The bank's statement shows that {intent_id!r} was sent before the ledger was "
            f"restored (see {case}). Do not pay it again, under any ID.",
            "intent_id",
        )


def refuse_until_looked_up(account: Account, payment: Payment) -> None:
    refuse_if_paid_before(account, payment.intent_id)
    if needs_lookup(account, payment):
        raise Refusal(
            "conflict",
            "being_looked_up",
            f"The ledger was restored, and is asking the rail whether {payment.intent_id!r} was "
            "sent before that. Retry this request in a moment.",
        )


def _evolve(account: Account, payment: Payment, event: _Lookup, stamp: Stamp) -> None:
    if isinstance(event, events.LookupRequested):
        payment.lookup = event.order
        account.intent_of_key.put(event.order.key, payment.intent_id)
    else:
        payment.lookup, payment.cleared = None, (event.key, stamp.seq)


EVENTS: Final = (OnEvent(_Lookup, about_payment(_evolve), rechecks=Rechecks.ITS_PAYMENT),)
