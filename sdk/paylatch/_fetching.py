"""Takes one intent ID through `POST /v1/fetch`, for the clients, the transports and the command."""

import math
import time
from typing import Final

from paylatch_common.errors import PaylatchError
from paylatch_common.flow import Flow
from paylatch_common.http import Call, Json, NoAnswer, OutcomeUnknown, Problem, route
from paylatch_common.waiting import UNDER_WAY, put_off_s

_HELD_S: Final = 90.0  # A gateway answers within a minute, even if the seller has not.
_POLL_S: Final = 0.25
_POLL_FOR_PERSON_S: Final = 1.0
_LONGEST_POLL_S: Final = 4.0
_TRIES_FOR_A_NONCE: Final = 3


def needs_person(payment: Json) -> bool:
    return bool(payment["frozen"]) or payment["status"] == "awaiting_approval"


def must_wait(payment: Json) -> bool:
    """For a person, or for the policy's hours."""
    return needs_person(payment) or put_off_s(payment) is not None


def is_unsent(payment: Json) -> bool:
    return payment["status"] in ("awaiting_approval", "authorized")


def may_yet_deliver(payment: Json) -> bool:
    """A fast chain can settle a purchase while its seller is still answering."""
    is_live = payment["status"] in (*UNDER_WAY, "awaiting_approval", "settled")
    return is_live and payment["purchase"]["delivered"] is None


def is_unpaid(payment: Json) -> bool:
    return payment["retry"] != "same_id" and payment["status"] in ("denied", "failed", "cancelled")


def may_go_on(payment: Json) -> bool:
    """Whether it is certain that nothing moved, nothing came, and nobody stopped it on purpose."""
    purchase = payment.get("purchase")
    was_withdrawn = (payment["status"], payment["reason"]) == ("cancelled", "withdrawn")
    is_empty_handed = purchase is not None and not purchase["delivered"]
    return payment["retry"] == "new_id" and is_empty_handed and not was_withdrawn


def fetch(
    document: Json, wait_s: float, *, for_person: bool = False, deadline: float = math.inf
) -> Flow[Json]:
    """Asks again for `wait_s` while a response may come. Only `deadline` cuts a request short."""
    until = min(time.monotonic() + wait_s, deadline)
    path = route("payments", document["intent_id"])
    answer = yield from _ask(document, deadline)
    poll_s = _POLL_S
    try:
        while answer["response"] is None and may_yet_deliver(payment := answer["payment"]):
            is_held = must_wait(payment)
            pause_s = _POLL_FOR_PERSON_S if is_held else poll_s
            if needs_person(payment) and not for_person:
                break
            if time.monotonic() + max(pause_s, put_off_s(payment) or 0) >= until:
                break
            yield pause_s
            if is_held:  # Reading the payment is cheaper than a fetch.
                answer = {**answer, "payment": (yield Call("GET", path, deadline=deadline))}
            elif is_unsent(payment):  # As with a node down. Each try troubles the seller.
                poll_s = min(2 * poll_s, _LONGEST_POLL_S)
            if not must_wait(answer["payment"]):
                answer = yield from _ask(document, deadline)
    except PaylatchError as error:
        if isinstance(error, Problem) and is_unsent(answer["payment"]):
            raise
        raise _not_known(document) from error
    return answer


def _ask(document: Json, deadline: float) -> Flow[Json]:
    call = Call("POST", route("fetch"), document, held_s=_HELD_S, deadline=deadline)
    tries, in_doubt = 0, False
    while True:
        tries += 1
        try:
            return (yield call)
        except Problem as problem:
            # An earlier copy that got no answer may still be running, and may yet pay.
            in_doubt |= problem.after_doubt or problem.status == 500
            if problem.code == "nonce_taken" and tries < _TRIES_FOR_A_NONCE:
                yield _POLL_S
            elif in_doubt and problem.code != "intent_conflict":
                raise _not_known(document, problem) from problem
            else:
                raise
        except PaylatchError as error:
            if type(error) is NoAnswer and not in_doubt:
                raise
            raise _not_known(document, error) from error


def _not_known(document: Json, cause: PaylatchError | None = None) -> OutcomeUnknown:
    why = str(cause or "").partition("The outcome is not known")[0].strip()
    return OutcomeUnknown(
        f"{why} It is not known whether {document['intent_id']!r} was bought. "
        "Repeat the same request: that buys nothing twice.".lstrip()
    )
