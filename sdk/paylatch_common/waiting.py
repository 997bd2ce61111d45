"""Follows a payment until its rail has answered."""

import math
import time
from typing import Final

from paylatch_common.flow import Flow, drive
from paylatch_common.http import Api, Call, Json, route
from paylatch_schemas.times import parse_time

UNDER_WAY: Final = ("authorized", "processing", "unknown")

_HELD_BY_GATEWAY: Final = ("authorized", "processing")
_LONGEST_HOLD_S: Final = 20
_POLL_S: Final = 0.2
_POLL_FOR_PERSON_S: Final = 1.0


def wait_for_outcome(api: Api, payment: Json, timeout_s: float) -> Json:
    """The payment once it has ended or cannot end in time, or as it is when time runs out."""
    return drive(api, follow(payment, timeout_s))


def put_off_s(payment: Json) -> float | None:
    """How long until it may be sent, if it waits for its due date, its hours or its capture."""
    if (wait := payment.get("waits_for")) is None:
        return None
    if wait not in ("due_date", "hours"):
        return math.inf
    return parse_time(payment["waits_until"]) / 1000 - time.time()


def follow(payment: Json, timeout_s: float, *, for_person: bool = False) -> Flow[Json]:
    deadline = time.monotonic() + timeout_s
    while (left_s := deadline - time.monotonic()) > 0:
        hold_s = min(int(left_s), _LONGEST_HOLD_S)
        if payment["frozen"] or payment["status"] == "awaiting_approval":
            if not for_person:
                break
            yield min(_POLL_FOR_PERSON_S, left_s)
        elif payment["status"] not in UNDER_WAY:
            break
        elif (due_in_s := put_off_s(payment)) is not None:
            if due_in_s >= left_s:
                break
            # It may be withdrawn meanwhile, and our clock may be ahead of the gateway's.
            yield min(max(due_in_s, _POLL_S), _POLL_FOR_PERSON_S)
            hold_s = 0
        elif payment["status"] not in _HELD_BY_GATEWAY or not hold_s:
            yield _POLL_S
        path = route("payments", payment["intent_id"])
        payment = yield Call("GET", path, query={"wait": hold_s}, held_s=hold_s)
    return payment
