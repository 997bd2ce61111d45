"""How long a payment may stay as it is: neither given up too soon, nor left for too long."""

from collections.abc import Iterator
from typing import Final

from paylatch_services.proving.simulator.model.box import Box
from paylatch_services.proving.simulator.model.intent import Intent
from paylatch_services.proving.simulator.model.purchases import patience_ms

CASE_AFTER_MS: Final = 900_000

_HOLD_LIFE_MS: Final = 7 * 86_400_000

_Deadline = tuple[int, str]  # A time, and what is wrong if the payment is unchanged after it.


def expiry_ms(box: Box, intent: Intent) -> int | None:
    """When an unsent payment runs out of time, whether or not its agent is paused."""
    times = [intent.claims.expires_at_ms]
    if times == [None] and intent.awaits_capture and intent.state == "ready":
        times.append(max(intent.authorized_at_ms, intent.due_ms) + _HOLD_LIFE_MS)
    if delegation := box.delegations.of(intent):
        times.append(delegation.expires_at_ms)
    return min((time for time in times if time is not None), default=None)


def has_had_its_chance(box: Box, intent: Intent, span_ms: int, now_ms: int) -> bool:
    """Whether it was free to go so long ago, and the hours have been open since that passed."""
    if intent.state != "ready" or intent.awaits_capture:
        return False
    agent, free_ms = intent.terms.agent, _free_ms(box, intent, intent.authorized_at_ms)
    if box.paused_at_ms.get(agent, 0) <= free_ms < box.resumed_at_ms.get(agent, 0):
        free_ms = _free_ms(box, intent, box.resumed_at_ms[agent])
    return now_ms >= box.hours[agent].next_open_ms(free_ms + span_ms)


def next_deadline(box: Box, intent: Intent) -> _Deadline | None:
    deadlines = [*_to_end(box, intent), *_to_go(box, intent)]
    if intent.state == "sent" and intent.case is None:
        deadlines.append((intent.active_since_ms + CASE_AFTER_MS, "is late and has no case"))
    return min(deadlines, default=None)


def _to_end(box: Box, intent: Intent) -> Iterator[_Deadline]:
    if not intent.is_unsent:
        return
    agent = intent.terms.agent
    if (expires_ms := expiry_ms(box, intent)) is not None:
        yield max(expires_ms, intent.moved_at_ms), "has run out of time and is not cancelled"
    if intent.key:  # One that a rail gave back may last until its next try.
        return
    delegation = box.delegations.of(intent)
    policy_ends_ms = None
    if agent not in box.frozen and (until_ms := box.policies[agent].valid_until_ms) is not None:
        policy_ends_ms = max(until_ms, box.resumed_at_ms.get(agent, 0))  # It may yet be extended.
    for ends_ms in (
        delegation.stopped_at_ms if delegation else None,
        box.delegations.keys_revoked_at_ms.get(intent.credential),
        box.standing.payee_lost_at_ms(intent),
        policy_ends_ms,
    ):
        if ends_ms is not None:
            yield max(ends_ms, intent.moved_at_ms), "has lost its authority and is not cancelled"


def _to_go(box: Box, intent: Intent) -> Iterator[_Deadline]:
    """A pause stops the clock of what has not been sent."""
    agent = intent.terms.agent
    if intent.state != "ready" or intent.awaits_capture or agent in box.frozen:
        return
    hours = box.hours[agent]
    free_ms = _free_ms(box, intent, max(intent.active_since_ms, box.resumed_at_ms.get(agent, 0)))
    span_ms, overdue = CASE_AFTER_MS, "is late and has no case"
    if intent.terms.purchase is not None:
        span_ms = patience_ms(intent, box.policies[agent])
        overdue = "is abandoned and has not expired"
    elif intent.key is None and hours.stay_open(free_ms, free_ms + span_ms):
        # No outage here lasts so long. A case would not excuse a payment that was forgotten.
        yield free_ms + span_ms, "is free to go and has not been sent"
    if intent.case is None:
        # If the hours close on it, it gets the next window too.
        second_chance_ms = span_ms if hours.hours else 0
        yield hours.next_open_ms(free_ms + span_ms) + second_chance_ms, overdue


def _free_ms(box: Box, intent: Intent, since_ms: int) -> int:
    hours = box.hours[intent.terms.agent]
    return hours.next_open_ms(max(since_ms, intent.due_ms, hours.set_at_ms))
