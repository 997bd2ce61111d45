"""What an agent is told to do next: whether money moved, and what is safe."""

from collections.abc import Mapping
from typing import Final, Literal

from paylatch_streams.core.payment import NOTHING_MOVED, OPEN, Payment, Status
from paylatch_streams.core.snapshots import Snapshot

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
    "duplicate_reference": "No money moved for this intent: the payment in `duplicate_of` already "
    "covers this reference, so follow that one and do not propose it again.",
    "rejected": "No money moved: a person rejected it, so tell the user and do not propose it "
    "again.",
}

_FROZEN: Final = (
    "No money has moved: it is on hold while the agent is paused, so check this same intent ID "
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


def _final_word(payment: Payment) -> str | None:
    is_ours = payment.status in (Status.DENIED, Status.CANCELLED)  # Not a provider's wording.
    return _FINAL_WORD.get(payment.reason or "") if is_ours else None


def retry(payment: Payment) -> Retry:
    if payment.status in OPEN:
        return "same_id"
    return "new_id" if payment.status in NOTHING_MOVED and not _final_word(payment) else "never"


def next_step(snapshot: Snapshot) -> str:
    payment = snapshot.payment
    if snapshot.being_looked_up:
        return _BEING_LOOKED_UP
    if snapshot.held and payment.status is Status.AUTHORIZED:
        return _HELD
    if snapshot.frozen:
        return _FROZEN
    return _final_word(payment) or _BY_STATUS[payment.status].format(reason=payment.reason)
