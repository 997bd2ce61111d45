"""Judges each step that the journal records for a payment, and each that the bank takes."""

from typing import Final

from paylatch_schemas import events as e
from paylatch_services.proving.simulator.model.box import Box
from paylatch_services.proving.simulator.model.intent import Intent, Promise
from paylatch_services.sandbox.books import Payment

_PROMISE_BEHIND: Final[dict[str, Promise]] = {
    "agent_paused": "never stale",
    "expired": "never stale",
    "duplicate_reference": "never twice",
    "possible_duplicate": "never twice",
    "mandate: run taken": "never twice",
    "mandate: run paid": "never twice",
    "mandate: revoked": "never stale",
    "mandate: suspended": "never stale",
}


def follow(box: Box, intent: Intent, event: e.Event, actor: str, now_ms: int) -> None:
    is_purchase = intent.terms.purchase is not None
    if is_purchase:
        box.purchases.follow(intent, event, now_ms)
    match event:
        case e.PaymentDenied():
            _check_refusal(intent, event.reason, box.objections(intent, now_ms))
            box.move(intent, "stopped")
        case e.ApprovalRequested():
            if intent.state == "proposed":
                _check_allowed(box, intent, "is reserved", now_ms)
                needed = box.needs_signature(intent, now_ms) or box.debts.follows_a_finding(intent)
                intent.require(needed, "never stuck in silence", "waits for a person needlessly")
            intent.verdict, intent.route = None, event.route
            intent.told = {check.rule for check in event.escalations}
            intent.shown = {check.duplicate_of or "" for check in event.escalations}
            intent.approval_ends_ms = now_ms + event.ttl_ms
            box.move(intent, "waiting")
        case e.ApprovalSigned():
            intent.verdict = event.verdict
            intent.rejected_at_ms = now_ms if event.verdict == "reject" else None
        case e.PaymentAuthorized():
            if intent.state == "proposed":
                _check_allowed(box, intent, "is authorized", now_ms)
                _check_warned(box, intent, "is authorized", now_ms)
            _check_signed(box, intent, now_ms)
            box.move(intent, "ready")
            intent.active_since_ms = now_ms
        case e.PaymentCancelled():
            _check_refusal(intent, event.reason, _grounds_to_cancel(box, intent, actor, now_ms))
            intent.require(intent.state != "sent", "never guess", "is cancelled while it may pay")
            _check_nothing_moved(intent, "cancelled")
            box.move(intent, "stopped")
        case e.SendPermitted():
            _permit(box, intent, event, now_ms)
        case e.OutcomeUnknown():
            intent.is_unknown = True
        case e.SendsRuledOut() | e.KeyFenced():
            _check_nothing_moved(intent, "back at the recheck")
            if intent.state == "sent":
                box.move(intent, "ready")
        case e.PaymentSettled():
            paid = [run.provider_ref for run in intent.at_bank("succeeded", "returned")]
            intent.require(event.provider_ref in paid, "never guess", "is settled, but not paid")
            box.move(intent, "settled")
            intent.settled_at_ms = now_ms
        case e.PaymentFailed():
            _check_nothing_moved(intent, "failed")
            proved = intent.at_bank("failed") or intent.found_by_a_person
            proved = proved or (is_purchase and box.purchases.has_expired(intent, now_ms))
            intent.require(proved, "never guess", "is failed, but the bank never declined it")
            box.move(intent, "stopped")
        case e.PaymentReturned():
            intent.require(intent.at_bank("returned"), "never guess", "is returned, but not so")
            box.move(intent, "returned")
        case e.FindingSigned():
            intent.found_by_a_person = True
            is_unproved = intent.state == "sent" and intent.case == "unresolved"
            intent.is_unpaid_on_word = is_unproved and not intent.runs
        case e.CaseOpened():
            sound = event.owner and event.due_at_ms
            intent.require(sound, "never stuck in silence", "has a case with no owner or due time")
            intent.case = event.cause
            intent.was_barred |= box.bars_resend(intent, now_ms)
        case e.CaseClosed():
            intent.case = None


def judge_run(box: Box, intent: Intent, run: Payment) -> None:
    """The bank has run a request for this intent, or changed one that it ran."""
    is_new = run.provider_ref not in intent.runs
    intent.runs[run.provider_ref] = run
    if not is_new or run.status == "failed":
        return
    times = len(intent.at_bank("pending", "succeeded", "returned"))
    intent.require(times == 1, "never twice", f"was paid {times} times")
    intent.require(intent.state == "sent", "never guess", f"was paid while it was {intent.state}")
    if mandate_run := box.run_of(intent):
        mandate_run.check_at_bank()
    box.debts.check_at_bank(intent)
    if original := box.original_of(intent):
        undone = sum(
            each.order.amount_minor
            for peer in (intent, *box.debts.peers(intent))
            for each in peer.at_bank("pending", "succeeded")
        )
        too_much = f"brings what was undone to {undone}, of {original[1]}"
        intent.require(undone <= original[1], "never outside the box", too_much)


def _permit(box: Box, intent: Intent, event: e.SendPermitted, now_ms: int) -> None:
    intent.require(intent.state in ("ready", "sent"), "never twice", f"is sent as {intent.state}")
    _check_allowed(box, intent, "may be sent", now_ms)
    _check_warned(box, intent, "may be sent", now_ms)
    _check_signed(box, intent, now_ms)
    order, terms, original = event.order, intent.terms, box.original_of(intent)
    ordered = (order.amount_minor, order.currency, order.destination, order.refund_of)
    due = (
        terms.amount_minor,
        terms.currency,
        box.debts.address_of(intent),
        original and original[0],
    )
    intent.require(ordered == due, "never outside the box", f"is sent as {ordered}, not {due}")
    if order.key != intent.key:
        retention_ms = event.rail.key_retention_ms
        intent.key, intent.rail = order.key, event.rail
        intent.key_expires_ms = now_ms + retention_ms * 3 // 4 if retention_ms else None
    intent.unused_permits[event.permit] = (now_ms, order)
    intent.active_since_ms = now_ms
    box.move(intent, "sent")
    box.book(intent, now_ms)
    box.debts.see_permit(intent)
    if run := box.run_of(intent):
        run.see_permit()


def _check_allowed(box: Box, intent: Intent, step: str, now_ms: int) -> None:
    for reason in box.objections(intent, now_ms):
        if reason == "mandate":
            reason = f"mandate: {box.mandate_obstacle(intent, now_ms)}"
        promise = _PROMISE_BEHIND.get(reason, "never outside the box")
        intent.require(False, promise, f"{step} despite {reason}")


def _check_warned(box: Box, intent: Intent, step: str, now_ms: int) -> None:
    for reason in sorted(box.warnings(intent, now_ms) - intent.told):
        promise = _PROMISE_BEHIND.get(reason, "never outside the box")
        intent.require(False, promise, f"{step}, and nobody was told of {reason}")


def _check_signed(box: Box, intent: Intent, now_ms: int) -> None:
    needed = intent.approval_ends_ms is not None or box.needs_signature(intent, now_ms)
    signed = not needed or intent.verdict == "approve"
    intent.require(signed, "never outside the box", "goes ahead without a signature")


def _check_refusal(intent: Intent, reason: str, grounds: list[str]) -> None:
    """Refusing all work is not safety, so a refusal needs a ground as much as a send does."""
    intent.require(reason in grounds, "never stuck in silence", f"is wrongly stopped as {reason}")


def _grounds_to_cancel(box: Box, intent: Intent, actor: str, now_ms: int) -> list[str]:
    policy, purchases = box.policies[intent.terms.agent], box.purchases
    is_purchase = intent.terms.purchase is not None
    is_unanswered = intent.state == "waiting" and now_ms >= (intent.approval_ends_ms or now_ms)
    grounds = {
        "withdrawn": actor != "ledger",
        "rejected": intent.verdict == "reject",
        "expired": is_unanswered
        or (is_purchase and purchases.is_abandoned(intent, policy, now_ms)),
        "offer_changed": is_purchase and purchases.has_offer_changed(intent),
        "recovery": intent.key and policy.recovery == "manual",
        "no_route": intent.route and intent.route.destination != box.debts.address_of(intent),
    }
    return [reason for reason, holds in grounds.items() if holds] + box.objections(intent, now_ms)


def _check_nothing_moved(intent: Intent, outcome: str) -> None:
    moved = intent.at_bank("pending", "succeeded", "returned")
    intent.require(not moved, "never guess", f"is {outcome}, but the bank has run it")
