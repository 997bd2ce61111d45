"""Judges each step that the journal records for a payment, and each that the bank takes."""

import json
from math import inf
from typing import Final

from msgspec.structs import replace

from paylatch_schemas import events as e
from paylatch_schemas.times import format_time
from paylatch_services.proving.simulator.model import waits
from paylatch_services.proving.simulator.model.box import Box
from paylatch_services.proving.simulator.model.intent import Intent, Promise
from paylatch_services.proving.simulator.model.purchases import patience_ms
from paylatch_services.sandbox.books import Payment

_PROMISE_BEHIND: Final[dict[str, Promise]] = {
    "closing": "never stale",
    "suspension": "never stale",
    "agent's retirement": "never stale",
    "payee's retirement": "never stale",
    "removal": "never stale",
    "agent_paused": "never stale",
    "expired": "never stale",
    "key_revoked": "never stale",
    "delegation: expired": "never stale",
    "delegation: revoked": "never stale",
    "delegation: revoked above": "never stale",
    "delegation: key rotated": "never stale",
    "duplicate_reference": "never twice",
    "possible_duplicate": "never twice",
    "mandate: run taken": "never twice",
    "mandate: run paid": "never twice",
    "mandate: revoked": "never stale",
    "mandate: suspended": "never stale",
}


def follow(box: Box, intent: Intent, event: e.Event, actor: str, now_ms: int) -> None:
    is_purchase = intent.terms.purchase is not None
    box.delegations.check_reach(intent, actor)
    if is_purchase:
        box.purchases.follow(intent, event, now_ms)
    match event:
        case e.PaymentDenied():
            _check_refusal(intent, event.reason, box.objections(intent, now_ms))
            box.move(intent, "stopped", now_ms)
        case e.ApprovalRequested():
            if intent.state == "proposed":
                _check_allowed(box, intent, "is reserved", now_ms)
            needed = intent.approval_ends_ms or _may_ask(box, intent, now_ms)
            intent.require(needed, "never stuck in silence", "waits for a person needlessly")
            intent.verdict, intent.route = None, event.route
            intent.told = {check.rule for check in event.escalations}
            intent.has_unseen_equal &= "possible_duplicate" not in intent.told
            intent.shown = {check.duplicate_of or "" for check in event.escalations}
            intent.approval_ends_ms = now_ms + event.ttl_ms
            box.move(intent, "waiting", now_ms)
        case e.ApprovalSigned():
            _read_statement(intent, event.signed.statement)
            intent.verdict = event.verdict
            intent.rejected_at_ms = now_ms if event.verdict == "reject" else None
        case e.PaymentAuthorized():
            if intent.state == "proposed":
                _check_allowed(box, intent, "is authorized", now_ms)
                _check_warned(box, intent, "is authorized", now_ms)
            _check_signed(box, intent, now_ms)
            box.move(intent, "ready", now_ms)
            intent.active_since_ms = intent.authorized_at_ms = now_ms
        case e.PaymentCaptured():
            _capture(box, intent, event.amount_minor, now_ms)
        case e.PaymentCancelled():
            _check_refusal(intent, event.reason, _grounds_to_cancel(box, intent, actor, now_ms))
            intent.require(intent.state != "sent", "never guess", "is cancelled while it may pay")
            _check_nothing_moved(intent, "cancelled")
            box.move(intent, "stopped", now_ms)
        case e.SendPermitted():
            _permit(box, intent, event, now_ms)
        case e.OutcomeUnknown():
            intent.is_unknown = True
        case e.SendsRuledOut() | e.KeyFenced():
            _check_nothing_moved(intent, "back at the recheck")
            if intent.state == "sent":
                box.move(intent, "ready", now_ms)
        case e.PaymentSettled():
            paid = [run.provider_ref for run in intent.at_bank("succeeded", "returned")]
            intent.require(event.provider_ref in paid, "never guess", "is settled, but not paid")
            box.move(intent, "settled", now_ms)
            intent.settled_at_ms = now_ms
        case e.PaymentFailed():
            _check_nothing_moved(intent, "failed")
            proved = intent.at_bank("failed") or intent.found_by_a_person
            proved = proved or (is_purchase and box.purchases.has_expired(intent, now_ms))
            intent.require(proved, "never guess", "is failed, but the bank never declined it")
            box.move(intent, "stopped", now_ms)
        case e.PaymentReturned():
            intent.require(intent.at_bank("returned"), "never guess", "is returned, but not so")
            box.move(intent, "returned", now_ms)
        case e.FindingSigned():
            intent.found_by_a_person = True
            is_unproved = intent.state == "sent" and intent.case == "unresolved"
            intent.is_unpaid_on_word = is_unproved and not intent.runs
        case e.CaseOpened():
            sound = event.owner and event.due_at_ms
            intent.require(sound, "never stuck in silence", "has a case with no owner or due time")
            if intent.state == "ready" and event.cause == "unresolved":
                is_late = waits.has_had_its_chance(box, intent, waits.CASE_AFTER_MS, now_ms)
                intent.require(is_late, "never stuck in silence", "has a case for merely waiting")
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
    _check_amount(intent, run.order.amount_minor, "was paid")
    if delegation := box.delegations.of(intent):
        delegation.check_at_bank(intent)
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


def _may_ask(box: Box, intent: Intent, now_ms: int) -> bool:
    return (
        box.needs_signature(intent, now_ms)
        or box.debts.follows_a_finding(intent)
        or box.debts.has_lookalike(intent, now_ms)
        or box.has_moved(intent)
        or intent.has_unseen_equal
    )


def _read_statement(intent: Intent, statement: str) -> None:
    """A person is shown when it will be paid, and whether the amount is only the most."""
    shown = json.loads(statement)
    due = format_time(intent.due_ms) if intent.due_ms else None
    is_whole = (shown.get("execute_at"), "covers" in shown) == (due, intent.awaits_capture)
    intent.require(is_whole, "never outside the box", "is signed without its due date or its hold")
    intent.signed_minor = int(shown["amount"].replace(".", ""))


def _capture(box: Box, intent: Intent, amount_minor: int, now_ms: int) -> None:
    intent.require(intent.awaits_capture, "never twice", "is captured, but is no open hold")
    intent.require(intent.state == "ready", "never stale", f"is captured while {intent.state}")
    held_minor = intent.proposed.amount_minor
    intent.require(
        amount_minor <= held_minor, "never outside the box", "is captured above its hold"
    )
    intent.terms, intent.is_captured = replace(intent.terms, amount_minor=amount_minor), True
    intent.active_since_ms = intent.authorized_at_ms = now_ms
    is_lower, since_ms = amount_minor < held_minor, intent.proposed_at_ms
    intent.has_unseen_equal = is_lower and box.debts.has_lookalike(intent, since_ms)


def _check_amount(intent: Intent, amount_minor: int, step: str) -> None:
    most_minor = intent.signed_minor or intent.proposed.amount_minor
    is_right = amount_minor == intent.terms.amount_minor <= most_minor
    wrong = f"{step} {amount_minor}, which is not its price, or is more than was signed"
    intent.require(is_right, "never outside the box", wrong)


def _permit(box: Box, intent: Intent, event: e.SendPermitted, now_ms: int) -> None:
    intent.require(intent.state in ("ready", "sent"), "never twice", f"is sent as {intent.state}")
    wait = box.waits_for(intent, now_ms)
    intent.require(not wait, "never outside the box", f"may be sent while it waits for {wait}")
    intent.require(not intent.has_unseen_equal, "never twice", "is captured at another's price")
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
        intent.key, intent.rail, intent.key_has_waited = order.key, event.rail, False
        intent.key_expires_ms = now_ms + retention_ms * 3 // 4 if retention_ms else None
    elif (
        not box.hours[terms.agent].stay_open(intent.active_since_ms, now_ms)
        or "hours" in intent.waited_for
    ):
        intent.key_has_waited = True
    intent.unused_permits[event.permit] = (now_ms, order)
    intent.active_since_ms = now_ms
    box.move(intent, "sent", now_ms)
    box.book(intent, now_ms)
    box.debts.see_permit(intent)
    if run := box.run_of(intent):
        run.see_permit()


def _check_allowed(box: Box, intent: Intent, step: str, now_ms: int) -> None:
    for reason in box.objections(intent, now_ms):
        if reason == "mandate":
            reason = f"mandate: {box.mandate_obstacle(intent, now_ms)}"
        elif reason == "delegation":
            reason = f"delegation: {box.delegation_obstacle(intent, now_ms)}"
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
    is_for_later = intent.terms.is_hold or intent.due_ms or box.waits_for(intent, now_ms)
    patience = patience_ms(intent, policy)
    is_unanswered = intent.state == "waiting" and now_ms >= (intent.approval_ends_ms or now_ms)
    grounds = {
        "withdrawn": actor != "ledger",
        "rejected": intent.verdict == "reject",
        "expired": is_unanswered
        or now_ms >= (waits.expiry_ms(box, intent) or inf)
        or (is_purchase and waits.has_had_its_chance(box, intent, patience, now_ms)),
        "offer_changed": is_purchase and purchases.has_offer_changed(intent),
        "recovery": intent.key and policy.recovery == "manual",
        "no_route": box.has_moved(intent) and not is_for_later,
    }
    return [reason for reason, holds in grounds.items() if holds] + box.objections(intent, now_ms)


def _check_nothing_moved(intent: Intent, outcome: str) -> None:
    moved = intent.at_bank("pending", "succeeded", "returned")
    intent.require(not moved, "never guess", f"is {outcome}, but the bank has run it")
