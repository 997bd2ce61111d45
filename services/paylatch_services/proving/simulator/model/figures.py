"""Counts what happens in a world, so that a run shows which situations it really met."""

from collections import Counter
from collections.abc import Iterator

from paylatch_schemas import events as e
from paylatch_services.proving.simulator.model.box import Box
from paylatch_services.proving.simulator.model.excuses import why_a_person_is_needed
from paylatch_services.proving.simulator.model.intent import Intent


def count(tally: Counter[str], box: Box, event: e.Event, now_ms: int) -> None:
    if isinstance(event, e.PaymentFact):
        intent = box.intents[event.intent_id]
        labels = [*_of_any(box, intent, event, now_ms), *_of_waits(box, intent, event, now_ms)]
        labels += _of_purchase(event) if intent.terms.purchase else ()
        labels += _of_stops(box, intent, event)
    else:
        labels = list(_of_account(box, event))
    for label in labels:
        tally[label.replace(" ", "_")] += 1
    if isinstance(event, e.PolicySet):
        is_new = box.hours[event.agent].set_at_ms == now_ms
        change = "change_of_hours" if is_new else "change_of_policy"
        count_waits_through(tally, box, change, now_ms, event.agent)
    elif isinstance(event, e.AgentPaused):
        count_waits_through(tally, box, "pause", now_ms, event.agent)


def count_waits_through(
    tally: Counter[str], box: Box, what: str, now_ms: int, agent: str | None = None
) -> None:
    for intent in box.unsent.values():
        is_affected = intent.state == "ready" and agent in (None, intent.terms.agent)
        if is_affected and box.waits_for(intent, now_ms):
            tally[f"waited_through.{what}"] += 1


def _of_any(box: Box, intent: Intent, event: e.Event, now_ms: int) -> Iterator[str]:
    match event:
        case e.SendPermitted():
            yield f"send.{event.basis}"
        case e.ApprovalRequested():
            yield from (f"asked.{check.rule}" for check in event.escalations)
        case e.CaseOpened():
            yield f"case.{event.cause}"
        case e.FindingSigned():
            yield f"person_needed.{why_a_person_is_needed(box, intent, now_ms) or 'no_longer'}"
            yield f"finding.{event.finding}"
        case e.PaymentDenied() | e.PaymentCancelled():
            yield f"stopped.{event.reason}"
            if event.reason == "mandate":
                yield f"barred_by_mandate.{box.mandate_obstacle(intent, now_ms)}"
            elif event.reason in ("delegation", "key_revoked", "expired"):
                step = "denied" if isinstance(event, e.PaymentDenied) else "cancelled"
                if obstacle := box.delegation_obstacle(intent, now_ms):
                    yield f"{step}_by_delegation.{obstacle}"
        case e.PaymentFailed():
            yield "stopped.failed"
        case e.PaymentSettled():
            if delegation := box.delegations.of(intent):
                yield f"settled_by_delegate.level_{len(delegation.lineage)}"


def _of_waits(box: Box, intent: Intent, event: e.Event, now_ms: int) -> Iterator[str]:
    match event:
        case e.SendPermitted(basis="first"):
            yield from (f"sent_after.{wait}" for wait in intent.waited_for)
            if intent.waited_for and box.day_of(intent.received_at_ms) != box.day_of(now_ms):
                yield "sent_after.midnight"
        case e.PaymentDenied() if intent.due_day > box.day_of(now_ms):
            yield f"denied_for_a_later_day.{event.reason}"
        case e.PaymentCancelled() if intent.waited_for:
            yield f"cancelled_after_a_wait.{event.reason}"
            if intent.awaits_capture and event.reason == "expired":
                is_a_week_old = now_ms >= intent.authorized_at_ms + 7 * 86_400_000
                yield "hold.expired_after_a_week" if is_a_week_old else "hold.expired"
        case e.PaymentCaptured():
            yield (
                "hold.captured_in_full"
                if intent.terms == intent.proposed
                else "hold.captured_lower"
            )
            if intent.signed_minor:
                yield "hold.captured_after_approval"
            if intent.has_unseen_equal:
                yield "hold.captured_at_anothers_price"


def _of_stops(box: Box, intent: Intent, event: e.Event) -> Iterator[str]:
    stops = (stop.replace("'", "") for stop, holds in box.standing.stops(intent).items() if holds)
    match event:
        case e.PaymentDenied(reason="agent_paused" | "payee_not_allowed"):
            yield from (f"denied_after.{stop}" for stop in stops)
        case e.PaymentCancelled(reason="key_revoked" | "payee_not_allowed"):
            yield from (f"cancelled_after.{stop}" for stop in stops)
        case e.PaymentReturned() if box.standing.state == "closed":
            yield "after_closing.returned"
        case e.FindingSigned() if box.standing.has_been_closed:
            yield "after_closing.finding"


def _of_purchase(event: e.Event) -> Iterator[str]:
    match event:
        case e.PaymentDenied() | e.PaymentCancelled() | e.PaymentFailed():
            yield f"purchase_ended.{event.reason}"
        case e.PaymentSettled():
            yield "purchase_ended.settled"
        case e.ApprovalRequested():
            yield from (f"purchase_asked.{check.rule}" for check in event.escalations)
        case e.SendPermitted():
            yield f"purchase_permit.{event.basis}"


def _of_account(box: Box, event: e.Event) -> Iterator[str]:
    match event:
        case e.MandateSet():
            yield "mandate.amended" if event.version > 1 else "mandate.registered"
        case e.MandateSuspended() | e.MandateResumed() | e.MandateRevoked() | e.MandateExpired():
            yield f"mandate.{type(event).__name__.removeprefix('Mandate').lower()}"
        case e.RunOpened():
            trigger = box.triggers.mandates[event.mandate].terms.trigger
            yield f"opened_by.{type(trigger).__name__.lower()}"
        case (
            e.AccountSuspended() | e.AccountUnsuspended() | e.AccountClosed() | e.AccountReopened()
        ):
            yield f"account.{type(event).__name__.removeprefix('Account').lower()}"
        case e.AgentRetired() | e.PayeeRetired():
            yield f"retired.{type(event).__name__.removesuffix('Retired').lower()}"
        case e.PolicyPayeeSet():
            yield "one_payee.allowed" if event.allowed else "one_payee.removed"
        case e.Delegated():
            yield "work.delegations"
        case e.PayeeRequested():
            yield "payee_request.made"
        case e.PayeeRequestSigned():
            yield (
                "payee_request.approved" if event.verdict == "approve" else "payee_request.rejected"
            )
