"""A purchase whose latest permit had given no signature yet when the backup was taken.

Entries that the restore lost may have ruled that permit out and given another, with a later
deadline. So the end of the deadline that the journal knows proves nothing.
"""

from msgspec.structs import replace

from paylatch_schemas.settling import Order
from paylatch_streams.core.account import Account
from paylatch_streams.core.payments.key_history import KeyHistory
from paylatch_streams.core.payments.purchases import latest_deadline_s
from paylatch_streams.core.payments.state import Payment


def may_have_been_signed_again(account: Account, payment: Payment) -> bool:
    restore = account.setup.restore
    if restore is None or payment.terms.purchase is None or not payment.attempts:
        return False
    return payment.left_seq < restore.seq and not KeyHistory(payment).was_signed


def order_to_ask_about(account: Account, payment: Payment, order: Order) -> Order:
    """With the latest deadline that any signature of it can have."""
    restore = account.setup.restore
    if restore and order.checkout and may_have_been_signed_again(account, payment):
        checkout = replace(order.checkout, valid_before_s=latest_deadline_s(restore.at_ms))
        return replace(order, checkout=checkout)
    return order


def may_be_paid_under_a_lost_nonce(account: Account, payment: Payment) -> bool:
    """The chain is asked by nonce, and its seller may have set another. So a person must look."""
    purchase = payment.terms.purchase
    sets_nonce = purchase is not None and purchase.seller_sets_nonce
    return sets_nonce and may_have_been_signed_again(account, payment)
