"""An account's purchases: what sellers asked, what the wallet signed, and what the chain ran."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import Final, NamedTuple

from paylatch_schemas import events as e
from paylatch_schemas.payments import Terms
from paylatch_schemas.policy import Policy
from paylatch_schemas.purchases import Checkout
from paylatch_schemas.settling import Order
from paylatch_services.proving.simulator.model.intent import Intent

_DAY_MS: Final = 86_400_000
_ABANDONED_AFTER_MS: Final = 900_000


class Signature(NamedTuple):
    """Whoever holds it can move the order's amount to the order's destination."""

    order: Order
    payer: str
    nonce: str
    valid_before_s: int


@dataclass(slots=True)
class _Sale:
    # As the sellers tell it, for each checkout.
    offers: dict[Checkout, Terms] = field(default_factory=dict)
    # As the journal tells it.
    checkout: Checkout | None = None  # Open, and not yet used by a permit.
    deadline_s: int = 0  # Of the latest permit's signature.
    turn: int = 0  # Its latest permit's place among those of the account's purchases.
    is_delivered: bool = False
    is_made_good: bool = False  # A later purchase of the same request was delivered.
    told_of: set[str] = field(default_factory=set)  # The losses that its approvers could know of.
    # As the wallet and the chain tell it.
    is_signed: bool = False
    is_on_chain: bool = False  # In any block, final or not.
    is_cancelled: bool = False


class Purchases:
    def __init__(self) -> None:
        self._sales: defaultdict[str, _Sale] = defaultdict(_Sale)
        self._intents: list[Intent] = []
        self._nonces: dict[str, str] = {}
        self._turns = 0

    def add(self, intent: Intent) -> None:
        self._intents.append(intent)

    def see_offer(self, intent_id: str, checkout: Checkout, terms: Terms) -> None:
        self._sales[intent_id].offers[checkout] = terms

    def follow(self, intent: Intent, event: e.Event, now_ms: int) -> None:
        """Called before the checks that every payment gets."""
        sale = self._sales[intent.id]
        match event:
            case e.ApprovalRequested():
                self._see_request(intent, {check.rule for check in event.escalations})
            case e.CheckoutOpened(checkout=checkout):
                sale.checkout = checkout
                if checkout.nonce is not None:
                    self._nonces.setdefault(checkout.nonce, intent.id)
            case e.SendPermitted():
                self._see_permit(intent, event.order, now_ms)
            case e.ResponseReported(status=int(status)) if status < 400:
                sale.is_delivered = True
                for other in self._same_request(intent):
                    earlier = self._sales[other.id]
                    earlier.is_made_good |= earlier.turn < sale.turn
            case e.PaymentFailed() | e.PaymentCancelled() | e.SendsRuledOut():
                intent.require(not sale.is_on_chain, "never guess", "is given up, but on the chain")
                is_spendable = sale.is_signed and not self.has_expired(intent, now_ms)
                intent.require(not is_spendable, "never guess", "is given up, but can be spent")

    def see_signature(self, intent: Intent) -> None:
        sale = self._sales[intent.id]
        intent.require(not sale.is_signed, "never twice", "is signed a second time")
        sale.is_signed = True

    def see_transfer(self, intent: Intent, signature: Signature) -> None:
        sale, order = self._sales[intent.id], signature.order
        intent.require(not sale.is_on_chain, "never twice", "is transferred a second time")
        intent.require(intent.state == "sent", "never guess", f"was spent while {intent.state}")
        moved = (order.amount_minor, order.destination)
        is_decided = moved == _price_and_recipient(intent.terms)
        intent.require(is_decided, "never outside the box", f"moves {moved}, which nobody allowed")
        sale.is_on_chain = True

    def see_transfer_undone(self, intent: Intent) -> None:
        self._sales[intent.id].is_on_chain = False

    def see_final_cancellation(self, intent: Intent) -> None:
        self._sales[intent.id].is_cancelled = True

    def has_expired(self, intent: Intent, now_ms: int) -> bool:
        """Whether no block can take the signature of its latest permit any more."""
        sale = self._sales[intent.id]
        return sale.is_cancelled or 0 < sale.deadline_s * 1000 <= now_ms

    def is_nonce_anothers(self, intent_id: str, checkout: Checkout | None) -> bool:
        nonce = checkout.nonce if checkout else None
        return self._nonces.get(nonce or "", intent_id) != intent_id

    def has_offer_changed(self, intent: Intent) -> bool:
        return any(terms != intent.terms for terms in self._sales[intent.id].offers.values())

    def warnings(self, intent: Intent, now_ms: int) -> set[str]:
        """What a person must be told, and approve, before this purchase is signed."""
        found = {
            "possible_duplicate": bool(self._losses(intent)),
            "previously_rejected": intent.approval_ends_ms is None
            and any(_warns_against(other, intent, now_ms) for other in self._intents),
        }
        return {reason for reason, applies in found.items() if applies}

    def _see_request(self, intent: Intent, rules: set[str]) -> None:
        if "possible_duplicate" in rules:
            losses = self._losses(intent)
            has_ground = losses or "possible_duplicate" in intent.told
            intent.require(has_ground, "never stuck in silence", "is wrongly taken for a duplicate")
            self._sales[intent.id].told_of |= losses

    def _see_permit(self, intent: Intent, order: Order, now_ms: int) -> None:
        sale, checkout = self._sales[intent.id], order.checkout
        intent.require(intent.state == "ready", "never twice", "may be signed a second time")
        is_open = checkout and checkout == sale.checkout and now_ms < checkout.open_until_ms
        intent.require(is_open, "never stale", "may be signed without an open checkout")
        if checkout is not None:
            is_same = sale.offers[checkout] == intent.terms
            intent.require(is_same, "never stale", "may be signed for an offer that has changed")
            sale.deadline_s = checkout.valid_before_s
        for other in sorted(self._losses(intent) - sale.told_of):
            intent.require(False, "never twice", f"may be signed, and nobody knew of {other}")
        self._turns += 1
        sale.checkout, sale.turn, sale.is_made_good = None, self._turns, False

    def _same_request(self, intent: Intent) -> list[Intent]:
        return [o for o in self._intents if o is not intent and _asked(o) == _asked(intent)]

    def _losses(self, intent: Intent) -> set[str]:
        """The same request, paid or in doubt, for which its agent has got nothing."""
        return {
            other.id
            for other in self._same_request(intent)
            if other.state in ("sent", "settled")
            and not (self._sales[other.id].is_delivered or self._sales[other.id].is_made_good)
        }


def patience_ms(intent: Intent, policy: Policy) -> int:
    """How long an authorized purchase waits for its agent, if no pause stops its clock."""
    was_approved = intent.approval_ends_ms is not None
    return max(_ABANDONED_AFTER_MS, policy.approval_ttl_s * 1000 * was_approved)


def _asked(intent: Intent) -> tuple[str, str | None]:
    purchase = intent.terms.purchase
    return intent.terms.agent, purchase.request if purchase else None


def _price_and_recipient(terms: Terms) -> tuple[int, str | None]:
    return terms.amount_minor, terms.purchase.recipient if terms.purchase else None


def _warns_against(other: Intent, intent: Intent, now_ms: int) -> bool:
    if other.rejected_at_ms is None or now_ms >= other.rejected_at_ms + _DAY_MS:
        return False
    ours, theirs = intent.terms, other.terms
    is_one_recipient = _price_and_recipient(ours)[1] == _price_and_recipient(theirs)[1]
    is_one_seller = ours.payee == theirs.payee or is_one_recipient
    return is_one_seller and ours.agent == theirs.agent and intent.id not in other.shown
