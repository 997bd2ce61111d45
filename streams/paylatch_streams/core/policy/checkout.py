"""A purchase is sent only while its agent is asking, through a gateway that read the offer."""

from typing import Final

from paylatch_schemas import events
from paylatch_schemas.events import Event
from paylatch_schemas.payments import Route, Terms
from paylatch_schemas.purchases import LONGEST_SIGNATURE_LIFE_S, Checkout, key_in_nonce
from paylatch_streams.core.account import Account
from paylatch_streams.core.declarations import OnEvent, Rechecks
from paylatch_streams.core.payments.evolve import about_payment
from paylatch_streams.core.payments.own_case import cancel
from paylatch_streams.core.payments.purchases import is_open, latest_deadline_s, nonce_key
from paylatch_streams.core.payments.state import UNSENT, Payment, Status
from paylatch_streams.core.payments.waiting import Timetable, late_ms
from paylatch_streams.core.refusals import Refusal, invalid
from paylatch_streams.core.restore.lookups import refuse_until_looked_up
from paylatch_streams.core.tables import Stamp

ABANDONED_AFTER_MS: Final = 900_000


def check_checkout(terms: Terms, checkout: Checkout | None) -> None:
    if checkout is None:
        return
    if terms.purchase is None:
        raise invalid("checkout", "only a purchase has one")
    # After a restore, the terms alone say whether the chain can be asked about the purchase.
    if terms.purchase.seller_sets_nonce != (checkout.nonce is not None):
        raise invalid("checkout", "give a nonce if the seller sets it, and only then")


def open_checkout(
    account: Account, intent_id: str, route: Route | None, checkout: Checkout | None, now_ms: int
) -> list[Event]:
    if checkout is None or route is None or not is_open(checkout, now_ms):
        return []
    if checkout.valid_before_s > latest_deadline_s(now_ms):
        detail = f"a signature lives {LONGEST_SIGNATURE_LIFE_S} s at most; check the clocks"
        raise invalid("checkout", detail)
    if (nonce := checkout.nonce) is not None:
        holder = account.intent_of_nonce.get(nonce_key(route, nonce))
        # A nonce that spells a provider key belongs to the purchase that has, or will have, it.
        if holder not in (None, intent_id) or key_in_nonce(nonce):
            raise nonce_taken()
    return [events.CheckoutOpened(intent_id, checkout)]


def nonce_taken() -> Refusal:
    return Refusal(
        "conflict",
        "nonce_taken",
        "The seller gave the same challenge to another purchase, and one transfer would pass for "
        "both. Nothing was signed. Repeat this request under the same ID.",
    )


def reopen_checkout(
    account: Account, payment: Payment, checkout: Checkout | None, now_ms: int
) -> list[Event]:
    """The agent has asked again, as after an approval. Once it has been sent, nothing follows."""
    if payment.status is not Status.AUTHORIZED or checkout is None:
        return []
    if Timetable.of(account, payment.terms.agent).waits_for(payment, now_ms):
        return []
    sent_with = payment.order.checkout if payment.order else None
    if checkout in (payment.checkout, sent_with):  # The gateway has repeated its command.
        return []
    if payment.checkout and checkout.open_until_ms < payment.checkout.open_until_ms:
        return []  # It was held up, and its agent has since asked through another gateway.
    return open_checkout(account, payment.intent_id, payment.route, checkout, now_ms)


def end_if_unsent(account: Account, payment: Payment) -> list[Event]:
    """The seller now asks another price or recipient than was decided, and perhaps signed."""
    if payment.status not in UNSENT:
        return []
    refuse_until_looked_up(account, payment)
    return cancel(payment, "offer_changed")


def abandoned_ms(account: Account, payment: Payment, now_ms: int) -> int | None:
    """When an authorized purchase expires, if its agent does not come back for it."""
    if payment.terms.purchase is None or payment.status is not Status.AUTHORIZED:
        return None
    policy = account.policy_of(payment.terms.agent)
    ttl_ms = policy.approval_ttl_s * 1000 if payment.approval else 0
    return late_ms(account, payment, max(ttl_ms, ABANDONED_AFTER_MS), now_ms)


def _opened(account: Account, payment: Payment, event: events.CheckoutOpened, _: Stamp) -> None:
    payment.checkout = event.checkout
    if (nonce := event.checkout.nonce) is not None:
        account.intent_of_nonce.put(nonce_key(payment.routed, nonce), payment.intent_id)


EVENTS: Final = (
    OnEvent(events.CheckoutOpened, about_payment(_opened), rechecks=Rechecks.ITS_PAYMENT),
)
