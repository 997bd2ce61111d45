"""What an agent is told to do next: whether money moved, and what is safe."""

from collections.abc import Mapping
from typing import Final, Literal

from paylatch_schemas.times import format_time
from paylatch_services.operations.payments.purchase import awaits_response, is_checking_out
from paylatch_streams.core.engine.snapshots import Snapshot
from paylatch_streams.core.payments.state import NOTHING_MOVED, OPEN, SENT, Payment, Status
from paylatch_streams.core.payments.waiting import Wait
from paylatch_streams.ledger.clock import wall_ms

Retry = Literal["same_id", "new_id", "never"]

_BY_STATUS: Final[Mapping[Status, str]] = {
    Status.DENIED: "No money moved: the policy denied it ({reason}), so tell the user, do not "
    "split or reword it, and use a new intent ID only once the cause is gone.",
    Status.AWAITING_APPROVAL: "No money has moved yet: a person must approve it, so tell the "
    "user and check this same intent ID later.",
    Status.AUTHORIZED: "No money has moved yet, but it will be sent: check this same intent ID "
    "for the outcome and do not propose it again.",
    Status.PROCESSING: "It was sent and money may have moved: check this same intent ID for the "
    "outcome and do not propose it again.",
    Status.UNKNOWN: "Money may have moved, so report neither success nor failure: check this same "
    "intent ID until it resolves, because a new ID could pay twice.",
    Status.SETTLED: "The money moved and the payment is complete: do not propose it again.",
    Status.FAILED: "No money moved: the provider refused it, and if it is still wanted you may "
    "propose it under a new intent ID.",
    Status.CANCELLED: "No money moved: it was cancelled ({reason}), and if it is still wanted "
    "you may propose it under a new intent ID.",
    Status.RETURNED: "The money moved and then came back: tell the user, and do not pay again "
    "unless a person asks you to.",
}

# Nothing moved, and yet the payment must not be proposed again.
_FINAL_WORD: Final = {
    "duplicate_reference": "No money moved for this intent: it duplicates the payment in "
    "`duplicate_of`, so tell the user, and do not propose it again in any "
    "spelling unless that one ends unpaid.",
    "rejected": "No money moved: a person rejected it, so tell the user, with any "
    "`rejection_note`, and do not propose it again, in parts or at another amount.",
}
_BEYOND_TOTAL: Final = (
    "No money moved for this intent: it duplicates a payment, or is more than the open and "
    "settled parts leave of `invoice_total`, so tell the user, and use a new intent ID only if you "
    "gave a wrong total or another part has ended unpaid, such as a copy that you withdrew."
)

# By the first of these rules that asked for a person.
_WHILE_WAITING: Final = {
    "previously_rejected": "No money has moved yet: a person rejected the payment in "
    "`duplicate_of`, so this one needs their approval too; tell the user, do not split or reword "
    "it, and check this same intent ID later.",
    "possible_duplicate": "No money has moved yet for this intent: it may duplicate another "
    "payment (see `duplicate_of`), so a person must approve it; withdraw it if it is the same "
    "debt, or else tell the user and check this same intent ID later.",
    "destination_changed": "No money has moved yet: the payee's destination has changed, so a "
    "person must approve it; tell the user and check this same intent ID later.",
}

_WHILE_AUTHORIZED: Final[Mapping[Wait, str]] = {
    "due_date": "No money has moved yet: it will be checked again and sent at {until}, unless you "
    "withdraw it, so do not propose it again, and check this same intent ID after that.",
    "capture": "No money has moved, and none will until you capture the final price under this "
    "same intent ID: do so before {until}, or withdraw it.",
    "hours": "No money has moved yet: it waits for the policy's hours, and will be sent at "
    "{until}, so do not propose it again, and check this same intent ID after that.",
}
_EXPIRES_FIRST: Final = (
    "No money has moved, and as things stand none will: it expires at {until}, before it may be "
    "sent, so tell the user, and check this same intent ID after that."
)
_PURCHASE_OUTSIDE_HOURS: Final = (
    "No money has moved yet: it waits for the policy's hours, so repeat this same fetch under the "
    "same intent ID at {until}."
)
_ASK_FOR_THE_PAYEE: Final = (
    "No money moved: the policy does not list this payee, so check its ID or, if it is new, ask "
    "for it with a payee request (`request_payee`, or POST /v1/payee-requests), and once a person "
    "has approved that, use a new intent ID."
)
_BEYOND_THE_DELEGATION: Final = (
    "No money moved: its delegation has ended or does not allow it, as the `delegation` check "
    "says, so report that, and do not split or reword it."
)

_BEYOND_THE_RAIL: Final = (
    "No money moved: the rail can never carry this, and the `rail_limit` check says why; if only "
    "your reference is at fault, keep its numbers, correct it and use a new intent ID, or else "
    "tell the user, and do not split it."
)

_UNPAID_ON_WORD: Final = (
    "A person found that no money moved, and the provider has not confirmed it: tell the user, "
    "and if it is still wanted propose it under a new intent ID, which a person must approve."
)
_PENDING_AFTER_END: Final = (
    "Money may yet move: it had ended unpaid, but the provider says that it is pending, so tell "
    "the user and check this same intent ID later, because a new ID could pay twice."
)
_CLAIMED_AFTER_END: Final = (
    "Money may have moved: it had ended unpaid, but the provider or the bank now reports a payment "
    "that a person must look into, so tell the user and check this same intent ID later, because "
    "a new ID could pay twice."
)
_FOUND_UNPAID: Final = (
    "No money moved: a person found that it was not paid, and if it is still wanted you may "
    "propose it under a new intent ID."
)

_FROZEN: Final = (
    "No money has moved: it is on hold while {cause}, so check this same intent ID "
    "later and do not propose it again."
)
_BEING_LOOKED_UP: Final = (
    "Money may have moved: the ledger was restored and is asking the rail whether this was sent "
    "before, so check this same intent ID until it resolves, because a new ID could pay twice."
)
_HELD: Final = (
    "No money has moved: the ledger was restored and sends nothing until its operator releases "
    "it, so check this same intent ID later and do not propose it again."
)


_PURCHASE: Final[Mapping[Status, str]] = {
    Status.AWAITING_APPROVAL: "No money has moved yet: a person must approve it, so tell the user, "
    "and repeat this same fetch under the same intent ID once they have.",
    Status.AUTHORIZED: "No money has moved yet, and none will until you repeat this same fetch "
    "under the same intent ID.",
    Status.FAILED: "No money moved, and none can now ({reason}): if it is still wanted you may "
    "fetch it under a new intent ID.",
    Status.PROCESSING: "It is not delivered, and money may have moved: repeat this same fetch "
    "under the same intent ID until the chain shows whether it was paid, because a new ID could "
    "pay twice.",
    Status.SETTLED: "It was paid, but not delivered: this same fetch returns any response that "
    "came, and if it gives none, tell the user, who may have to ask the seller; a new intent ID "
    "would pay again, so a person must approve that.",
}
_DELIVERED: Final = (
    "It was delivered, and {money}: repeating this fetch under the same intent ID returns the "
    "response for as long as it is kept, and a new ID buys it again."
)
NO_LONGER_KEPT: Final = (
    "It was delivered, but its response is no longer kept, so repeating this fetch is of no use: "
    "tell the user, because a new intent ID would pay again."
)
_UNDER_WAY: Final = (
    "It is being bought, and {money}: repeat this same fetch under the same intent ID for the "
    "response, because a new ID could pay twice."
)
_PURCHASE_FROZEN: Final = (
    "No money has moved: it is on hold while {cause}, so repeat this same fetch under "
    "the same intent ID later."
)
_BOUGHT_BEFORE: Final = (
    "No money has moved yet for this intent: the purchase in `duplicate_of` made the same request "
    "and may be paid, so a person must approve this one; withdraw it and repeat that fetch under "
    "its own intent ID, or else tell the user, and repeat this one once they have approved it."
)
_OFFER_CHANGED: Final = (
    "No money moved: the seller's price or recipient changed after the decision, and if it is "
    "still wanted you may fetch it under a new intent ID."
)


def _about_purchase(payment: Payment, now_ms: int) -> str | None:
    is_paid = payment.status is Status.SETTLED
    if payment.is_delivered and payment.status is Status.FAILED:
        return _DELIVERED.format(money="the seller did not take the money")
    if payment.is_delivered and payment.has_left:
        money = "paid" if is_paid else "the chain has yet to confirm the payment"
        return _DELIVERED.format(money=money)
    if is_checking_out(payment, now_ms) or awaits_response(payment, now_ms):
        return _UNDER_WAY.format(money="it is paid" if is_paid else "money may have moved")
    if (payment.status, payment.reason) == (Status.CANCELLED, "offer_changed"):
        return _OFFER_CHANGED
    if payment.status is Status.AWAITING_APPROVAL and payment.approval is not None:
        asked = {check.rule: check for check in payment.approval.escalations}
        if "previously_rejected" in asked:
            return None
        if "possible_duplicate" in asked and asked["possible_duplicate"].duplicate_of:
            return _BOUGHT_BEFORE
    advice = _PURCHASE.get(Status.PROCESSING if payment.status in SENT else payment.status)
    return advice and advice.format(reason=payment.reason)


def _final_word(payment: Payment) -> str | None:
    if payment.status not in (Status.DENIED, Status.CANCELLED):  # Any reason is a provider's.
        return None
    if payment.reason == "duplicate_reference" and payment.terms.invoice_total_minor:
        return _BEYOND_TOTAL
    return _FINAL_WORD.get(payment.reason or "")


def retry(payment: Payment) -> Retry:
    if payment.status in OPEN or payment.is_disputed:
        return "same_id"
    return "new_id" if payment.status in NOTHING_MOVED and not _final_word(payment) else "never"


def next_step(snapshot: Snapshot) -> str:
    payment = snapshot.payment
    if snapshot.being_looked_up:
        return _BEING_LOOKED_UP
    if snapshot.held and payment.status is Status.AUTHORIZED:
        return _HELD
    if snapshot.frozen:
        told = _FROZEN if payment.terms.purchase is None else _PURCHASE_FROZEN
        stopped = "the account is suspended" if snapshot.suspended else "the agent is paused"
        return told.format(cause=stopped)
    if payment.is_disputed:
        return _CLAIMED_AFTER_END if payment.claimed_after_end else _PENDING_AFTER_END
    if payment.is_unpaid_on_word:
        return _UNPAID_ON_WORD
    if payment.findings and (payment.status, payment.reason) == (Status.FAILED, "found_not_paid"):
        return _FOUND_UNPAID
    if (wait := snapshot.waits_for(now_ms := wall_ms())) is not None:
        told = _PURCHASE_OUTSIDE_HOURS if payment.terms.purchase else _WHILE_AUTHORIZED[wait]
        if snapshot.expires_first(now_ms):
            told = _EXPIRES_FIRST
        return told.format(until=format_time(snapshot.waits_until_ms(now_ms) or now_ms))
    if payment.terms.purchase is not None and (advice := _about_purchase(payment, now_ms)):
        return advice
    if payment.status is Status.AWAITING_APPROVAL and payment.approval is not None:
        asked = {check.rule for check in payment.approval.escalations}
        if advice := next((text for rule, text in _WHILE_WAITING.items() if rule in asked), None):
            return advice
    advice = _about_rule(snapshot) or _final_word(payment)
    return advice or _BY_STATUS[payment.status].format(reason=payment.reason)


def _about_rule(snapshot: Snapshot) -> str | None:
    payment = snapshot.payment
    if payment.status not in (Status.DENIED, Status.CANCELLED):
        return None
    may_ask = snapshot.may_request_payees and payment.terms.delegation is None
    return {
        "rail_limit": _BEYOND_THE_RAIL,
        "delegation": _BEYOND_THE_DELEGATION,
        "payee_not_allowed": _ASK_FOR_THE_PAYEE if may_ask else None,
    }.get(payment.reason or "")
