"""Follows a payment until its rail has answered."""

import time
from typing import Final

from paylatch._http import Api, Json, route

UNDER_WAY: Final = ("authorized", "processing", "unknown")

_LONGEST_HOLD_S: Final = 20
_POLL_S: Final = 0.2


def wait_for_outcome(api: Api, payment: Json, timeout_s: float) -> Json:
    """The payment once it has ended or needs a person, or as it is when time runs out."""
    deadline = time.monotonic() + timeout_s
    while payment["status"] in UNDER_WAY and not payment["frozen"]:
        if (left_s := deadline - time.monotonic()) <= 0:
            break
        hold_s = min(int(left_s), _LONGEST_HOLD_S)
        if payment["status"] == "unknown" or not hold_s:  # The gateway would answer at once.
            time.sleep(_POLL_S)
        payment = api.get(route("payments", payment["intent_id"]), {"wait": hold_s}, held_s=hold_s)
    return payment
