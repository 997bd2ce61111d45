"""What an account remembers of its purchases: which went undelivered, and each seller's record."""

from typing import Final

from paylatch_schemas.payments import Route, Terms
from paylatch_schemas.purchases import LONGEST_SIGNATURE_LIFE_S, Checkout
from paylatch_streams.core.account import Account
from paylatch_streams.core.payments.state import Payment, Response, Seller, Status

_MOST_UNDELIVERED: Final = 20  # Of one request. A person has signed each but the first.
_CLOCK_SKEW_S: Final = 5


def is_same_request(one: Terms, other: Terms) -> bool:
    """Whether the agent asked for the same, whatever the seller's offer was each time."""

    def asked(terms: Terms) -> tuple[object, ...]:
        return _request_key(terms), terms.currency, terms.run, terms.task, terms.delegation

    return one.purchase is not None and asked(one) == asked(other)


def _request_key(terms: Terms) -> str:
    return f"{terms.agent}/{terms.purchase.request}" if terms.purchase else ""


def nonce_key(route: Route, nonce: str) -> str:
    """It names no funding source, since two of them may be one wallet."""
    return f"{route.rail}/{nonce}"


def lacks_checkout(payment: Payment, now_ms: int) -> bool:
    """Whether it is a purchase whose signature nobody would carry."""
    if payment.terms.purchase is None:
        return False
    return payment.checkout is None or not is_open(payment.checkout, now_ms)


def is_open(checkout: Checkout, now_ms: int) -> bool:
    return now_ms < min(checkout.open_until_ms, checkout.valid_before_s * 1000)


def latest_deadline_s(opened_at_ms: int) -> int:
    """No checkout that is opened by then can give its signature a later deadline."""
    return opened_at_ms // 1000 + LONGEST_SIGNATURE_LIFE_S + _CLOCK_SKEW_S


def undelivered_like(account: Account, terms: Terms) -> list[Payment]:
    """The agent's purchases of the same request that are paid or in doubt, and not delivered."""
    if terms.purchase is None:
        return []
    listed = map(account.payments.__getitem__, account.undelivered.get(_request_key(terms)) or ())
    return [each for each in listed if each.may_be_paid]


def note_left(account: Account, payment: Payment, seq: int) -> None:
    """Mostly by a send. But a lookup after a restore, or late evidence, can show the same."""
    payment.left_seq = seq
    if account.decides and not payment.is_delivered:
        listed = (each.intent_id for each in undelivered_like(account, payment.terms))
        others = [intent_id for intent_id in listed if intent_id != payment.intent_id]
        latest = [*others, payment.intent_id][-_MOST_UNDELIVERED:]
        account.undelivered.put(_request_key(payment.terms), latest)


def note_response(account: Account, payment: Payment, status: int | None) -> None:
    payment.response = Response(status)
    if not payment.is_delivered:
        return
    if payment.status is Status.SETTLED:  # The chain was quicker than the gateway.
        _seller_of(account, payment).undelivered -= 1
    if account.decides:
        # The agent now has what it asked for, so the losses before this one are no longer news.
        key = _request_key(payment.terms)
        listed = account.undelivered.get(key) or []
        if later := [each for each in listed if account.payments[each].left_seq > payment.left_seq]:
            account.undelivered.put(key, later)
        elif listed:
            account.undelivered.delete(key)


def count_for_seller(account: Account, payment: Payment, before: Status) -> None:
    if settling := (payment.status is Status.SETTLED) - (before is Status.SETTLED):
        seller = _seller_of(account, payment)
        seller.paid += settling
        seller.undelivered += settling * (not payment.is_delivered)


def _seller_of(account: Account, payment: Payment) -> Seller:
    return account.sellers.edit(payment.terms.payee or "", Seller)
