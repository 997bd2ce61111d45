"""The ways in which the test bank can mishandle a send, as data."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Final, Literal

from msgspec import Meta, Struct

from paylatch_schemas.record import Count
from paylatch_services.sandbox.books import Status


class Fault(StrEnum):
    DROP_ANSWER = "drop_answer"
    TIMEOUT_BEFORE = "timeout_before"
    TIMEOUT_AFTER = "timeout_after"
    COMMIT_AFTER_CHECK = "commit_after_check"
    COMMIT_LATE = "commit_late"
    ERROR_BEFORE = "error_before"
    ERROR_AFTER = "error_after"
    ERROR_THEN_COMMIT = "error_then_commit"
    RATE_LIMITED = "rate_limited"
    UNAVAILABLE = "unavailable"
    DUPLICATE_DELIVERY = "duplicate_delivery"
    CHANGED_SHAPE = "changed_shape"
    NO_REFERENCE = "no_reference"
    WRONG_AMOUNT = "wrong_amount"
    DECLINE = "decline"
    PENDING = "pending"
    RETURN_LATER = "return_later"
    KEY_EXPIRED = "key_expired"
    FORGET_KEY = "forget_key"


class Arming(Struct, frozen=True, forbid_unknown_fields=True):
    """A fault for the next `count` sends, of one intent or of any."""

    fault: Fault
    count: Annotated[int, Meta(ge=1)] = 1
    intent_id: str | None = None
    delay_ms: Count = 1000  # Until a late commit, a pending payment's success or a return.


@dataclass(frozen=True)
class Handling:
    """When a send runs, with what outcome, and what its caller hears. A number is a status code."""

    runs: Literal["now", "twice", "after_check", "after_delay", "never"] = "now"
    outcome: Status = "succeeded"
    changes_after_delay: bool = False
    key: Literal["kept", "hidden_until_expired", "forgotten"] = "kept"
    reply: (
        Literal["result", "dropped", "silent", "reshaped", "no_reference", "wrong_amount"] | int
    ) = "result"


HANDLING: Final[Mapping[Fault, Handling]] = {
    Fault.DROP_ANSWER: Handling(reply="dropped"),
    Fault.TIMEOUT_BEFORE: Handling(runs="never", reply="silent"),
    Fault.TIMEOUT_AFTER: Handling(reply="silent"),
    Fault.COMMIT_AFTER_CHECK: Handling(runs="after_check", reply="dropped"),
    Fault.COMMIT_LATE: Handling(runs="after_delay", reply="dropped"),
    Fault.ERROR_BEFORE: Handling(runs="never", reply=500),
    Fault.ERROR_AFTER: Handling(reply=500),
    Fault.ERROR_THEN_COMMIT: Handling(runs="after_delay", reply=500),
    Fault.RATE_LIMITED: Handling(runs="never", reply=429),
    Fault.UNAVAILABLE: Handling(runs="never", reply=503),
    Fault.DUPLICATE_DELIVERY: Handling(runs="twice"),
    Fault.CHANGED_SHAPE: Handling(reply="reshaped"),
    Fault.NO_REFERENCE: Handling(reply="no_reference"),
    Fault.WRONG_AMOUNT: Handling(reply="wrong_amount"),
    Fault.DECLINE: Handling(outcome="failed"),
    Fault.PENDING: Handling(outcome="pending", changes_after_delay=True),
    Fault.RETURN_LATER: Handling(changes_after_delay=True),
    Fault.KEY_EXPIRED: Handling(key="hidden_until_expired", reply="dropped"),
    Fault.FORGET_KEY: Handling(key="forgotten", reply="dropped"),
}
