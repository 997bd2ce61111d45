"""What a rail's answer proves. Nothing else in Paylatch draws conclusions from one.

A payment ends only on proof, and returns to the recheck only on proof that nothing ran. Whatever
else is heard, or not heard, leaves it `unknown` with its budget held.
"""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import CaseCause, Event
from paylatch_schemas.settling import Evidence
from paylatch_streams.core.account import Account
from paylatch_streams.core.declarations import APPLY, Command
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.key_history import (
    CLAIMS_PAYMENT,
    KeyHistory,
    contradicts,
    last_said,
    proving_ref,
)
from paylatch_streams.core.payments.orders import key_of
from paylatch_streams.core.payments.own_case import close_if_answered, open_case
from paylatch_streams.core.payments.state import OPEN, SENT, UNSENT, Observation, Payment, Status
from paylatch_streams.core.policy.recheck import needs_person_to_resend
from paylatch_streams.core.refusals import Refusal, not_found
from paylatch_streams.core.restore.lookups import unmatched_case_of
from paylatch_streams.core.restore.lost_captures import with_lost_capture
from paylatch_streams.core.restore.lost_signatures import may_be_paid_under_a_lost_nonce
from paylatch_streams.core.settlement import outcomes
from paylatch_streams.core.settlement.preparing import weigh_preparation

# Who may report each source of evidence. Nobody may report a timer: only the ledger has those.
_WITNESS: Final = {
    "prepare": "settler",
    "send": "settler",
    "inquire": "settler",
    "fence": "settler",
    "callback": "rail",
}


def report_evidence(
    account: Account, command: commands.ReportEvidence, envelope: Envelope
) -> list[Event]:
    evidence = command.evidence
    if _WITNESS.get(evidence.source) != envelope.authority:
        detail = f"The {envelope.authority} role may not report a {evidence.source}."
        raise Refusal("forbidden", "forbidden", detail)
    intent_id = account.intent_of_key.get(evidence.key)
    payment = account.payments[intent_id] if intent_id else None
    if payment is None or payment.routed.rail != evidence.rail:
        raise not_found("provider key", evidence.key[:64])
    answer = evidence.answer
    payment, capture = with_lost_capture(payment, answer.amount_minor, answer.currency)
    follows = _report(account, payment, evidence, envelope.now_ms)
    return follows and [*capture, *follows]


def _report(account: Account, payment: Payment, evidence: Evidence, now_ms: int) -> list[Event]:
    if evidence.source == "prepare":
        return weigh_preparation(payment, evidence)
    is_lookup = evidence.is_lookup_after_restore
    if is_lookup and payment.watch is not None and payment.watch.key == evidence.key:
        return weigh(account, payment, evidence, now_ms)
    if evidence.answer.result not in CLAIMS_PAYMENT and is_lookup:
        return _lookup_found_no_payment(account, payment, evidence, now_ms)
    if evidence.answer.result not in CLAIMS_PAYMENT and not _names_its_permit(payment, evidence):
        detail = f"No permit {evidence.permit} was given under this key."
        raise Refusal("invalid", "unknown_permit", detail, "permit")
    if _concerns_a_checkout_that_is_over(payment, evidence):
        return []
    return weigh(account, payment, evidence, now_ms)


def weigh(account: Account, payment: Payment, evidence: Evidence, now_ms: int) -> list[Event]:
    """Journals evidence that is new, with whatever follows from it."""
    if not _is_news(payment, evidence):
        return []
    if evidence.answer.result in CLAIMS_PAYMENT:
        follows = _money_moved(account, payment, evidence, now_ms)
    elif payment.status in OPEN:
        follows = _no_sign_of_payment(account, payment, evidence, now_ms)
    elif _disputes_ending(payment, evidence):
        follows = open_case(account, payment, "conflicting_evidence", now_ms)
    else:
        follows = []
    if _is_first_name_mismatch(payment, evidence):
        follows = _with_case(follows, open_case(account, payment, "name_mismatch", now_ms))
    return [events.EvidenceRecorded(payment.intent_id, evidence), *follows]


def is_surprising(payment: Payment, key: str) -> bool:
    """Whether the ledger had been led to believe that this key would never pay."""
    if payment.lookup is not None:
        return payment.status is not Status.AUTHORIZED
    return payment.status not in SENT or key != KeyHistory(payment).key


def _concerns_a_checkout_that_is_over(payment: Payment, evidence: Evidence) -> bool:
    """An inquiry that was overtaken by the news that its permit gave no signature.

    Each checkout has its own deadline, so its `failed` says nothing of a later one's signature.
    And the chain calls any unused nonce `pending`, signed or not.
    """
    if payment.terms.purchase is None or evidence.source != "inquire":
        return False
    if evidence.answer.result in CLAIMS_PAYMENT or evidence.permit is None:
        return False
    is_latest = payment.status in SENT and evidence.permit == payment.attempts[-1].permit
    return not is_latest and evidence.permit not in KeyHistory(payment).may_have_run


def _is_first_name_mismatch(payment: Payment, evidence: Evidence) -> bool:
    """If the payment failed over it, its reason tells the owner, and no money is at risk."""
    if not evidence.answer.name_mismatch or evidence.answer.result in ("failed", "cancelled"):
        return False
    return not any(seen.evidence.answer.name_mismatch for seen in payment.observations)


def _with_case(follows: list[Event], opening: list[Event]) -> list[Event]:
    if not opening or any(isinstance(event, events.CaseOpened) for event in follows):
        return follows
    return [*(event for event in follows if not isinstance(event, events.CaseClosed)), *opening]


def _lookup_found_no_payment(
    account: Account, payment: Payment, evidence: Evidence, now_ms: int
) -> list[Event]:
    answer, intent_id = evidence.answer, payment.intent_id
    if payment.lookup is None or evidence.key != key_of(account, payment):
        return []
    heard = (seen.evidence for seen in payment.observations)
    was_accepted = any(
        (each.key, each.answer.result) == (evidence.key, "pending") for each in heard
    )
    has_forgotten = was_accepted and answer.result == "not_found"
    was_seen = has_forgotten or unmatched_case_of(account, intent_id) or payment.booked_lines
    if was_seen or contradicts(answer, payment.terms) or KeyHistory(payment).claimed_paid:
        return open_case(account, payment, "conflicting_evidence", now_ms)
    ending: list[Event]
    match answer.result:
        case "not_found":
            ending = [events.LookupCleared(intent_id, evidence.key)]
        case "cancelled":  # Entries that a restore lost fenced it. The next key may be paid.
            ending = [events.KeyFenced(intent_id)]
        case "failed":
            failed = events.PaymentFailed(intent_id, answer.reason or answer.result)
            ending = [failed, *close_if_answered(payment)]
        # For a purchase it means only that the chain cannot tell yet, so `not_found` may follow.
        case "pending" if not was_accepted and payment.terms.purchase is None:
            ending = []
        case _:
            return []
    return [events.EvidenceRecorded(intent_id, evidence), *ending]


def back_to_recheck(
    account: Account, payment: Payment, history: KeyHistory, now_ms: int
) -> list[Event] | None:
    """What follows if it is proved that nothing ran; None if it is not."""
    event: Event
    if history.fenced:
        event = events.KeyFenced(payment.intent_id)
    elif history.none_ran and payment.status in SENT:
        event = events.SendsRuledOut(payment.intent_id)
    else:
        return None
    if needs_person_to_resend(account, payment) and payment.status in SENT:
        return open_case(account, payment, "manual_recovery", now_ms)
    return [event]


def _is_news(payment: Payment, evidence: Evidence) -> bool:
    if {evidence.answer.result, last_said(payment, evidence.key)} == {"pending", "not_found"}:
        return True  # Also if it was said before: the rail has lost the key, or found it again.
    return all(_gist(seen.evidence) != _gist(evidence) for seen in payment.observations)


def _gist(evidence: Evidence) -> tuple[object, ...]:
    """Two reports that differ only in the provider's wording are the same evidence."""
    answer = evidence.answer
    facts = (answer.result, answer.provider_ref, answer.amount_minor, answer.currency)
    return (evidence.source, evidence.key, evidence.permit, answer.name_mismatch, *facts)


def _names_its_permit(payment: Payment, evidence: Evidence) -> bool:
    """A report on a permit that is yet to be given would later pass for its answer."""
    if evidence.source == "callback":
        return evidence.permit is None
    return any((a.key, a.permit) == (evidence.key, evidence.permit) for a in payment.attempts)


def _disputes_ending(payment: Payment, evidence: Evidence) -> bool:
    """Whether the rail contradicts how the payment ended. A person must then be told."""
    found_unpaid = payment.status is Status.FAILED and payment.reason == "found_not_paid"
    if payment.status is Status.CANCELLED or found_unpaid:
        key = payment.watch.key if payment.watch else KeyHistory(payment).key
        return (evidence.answer.result, evidence.key) == ("pending", key)
    return (evidence.answer.result, evidence.key) == ("failed", payment.paid_key)


def _in_doubt(account: Account, payment: Payment, now_ms: int) -> list[Event]:
    if payment.status is Status.UNKNOWN:
        return []
    return [
        events.OutcomeUnknown(payment.intent_id, outcomes.day_to_book(account, payment, now_ms))
    ]


def _money_moved(
    account: Account, payment: Payment, evidence: Evidence, now_ms: int
) -> list[Event]:
    answer = evidence.answer
    provider_ref = proving_ref(answer, payment.terms)
    if payment.paid_key is not None:
        return _after_settlement(account, payment, evidence, now_ms)

    if payment.lookup is not None and provider_ref is None:
        # Lost entries may have paid other terms under this ID.
        return open_case(account, payment, "conflicting_evidence", now_ms)
    surprising = is_surprising(payment, evidence.key)
    if provider_ref is None:
        doubt = _in_doubt(account, payment, now_ms) if payment.status in OPEN else []
        case = open_case(account, payment, "conflicting_evidence", now_ms) if surprising else []
        return [*doubt, *case]

    ending = [outcomes.settled(account, payment, evidence.key, provider_ref, now_ms)]
    cause: CaseCause | None = "late_payment" if surprising else None
    if answer.result == "returned":
        ending.append(outcomes.returned(account, payment, answer.reason))
        cause = cause or "returned"
    elif any(seen.evidence.answer.result == "returned" for seen in payment.observations):
        cause = cause or "conflicting_evidence"  # Some of it came back before it was proved paid.
    if cause is None:
        return [*ending, *close_if_answered(payment)]
    return [*ending, *open_case(account, payment, cause, now_ms)]


def _names_the_same(payment: Payment, provider_ref: str | None) -> bool:
    if provider_ref in (None, payment.provider_ref):
        return True
    # A bank statement or a person may know the payment under another reference than its provider
    # does. If they settled it, the provider's first reference is taken to name the same payment.
    heard = [seen.evidence for seen in payment.observations]
    providers = {each.answer.provider_ref for each in heard if each.source != "statement"}
    was_found = any(each.provider_ref == payment.provider_ref for each in payment.findings)
    is_hearsay = was_found or any(each.source == "statement" for each in heard)
    return is_hearsay and providers <= {None, provider_ref}


def _after_settlement(
    account: Account, payment: Payment, evidence: Evidence, now_ms: int
) -> list[Event]:
    answer = evidence.answer
    if evidence.key != payment.paid_key or not _names_the_same(payment, answer.provider_ref):
        return open_case(account, payment, "paid_twice", now_ms)
    if contradicts(answer, payment.terms):
        return open_case(account, payment, "conflicting_evidence", now_ms)
    if answer.result != "returned" or payment.status is Status.RETURNED:
        return []
    if proving_ref(answer, payment.terms) is None:
        return open_case(account, payment, "conflicting_evidence", now_ms)
    return [
        outcomes.returned(account, payment, answer.reason),
        *open_case(account, payment, "returned", now_ms),
    ]


def _was_open_at_restore(account: Account, payment: Payment) -> bool:
    return account.setup.restore is not None and payment.seq < account.setup.restore.seq


def _no_sign_of_payment(
    account: Account, payment: Payment, evidence: Evidence, now_ms: int
) -> list[Event]:
    history = KeyHistory(payment, Observation(evidence, now_ms))
    if evidence.key != history.key or payment.lookup is not None:
        return []  # A report about an earlier key can only show that money moved.
    if (released := back_to_recheck(account, payment, history, now_ms)) is not None:
        return released

    answer = evidence.answer
    doubt = _in_doubt(account, payment, now_ms)
    if contradicts(answer, payment.terms):
        return doubt
    match answer.result:
        case "cancelled" if history.may_have_been_fenced:
            return [*doubt, *open_case(account, payment, "late_fence", now_ms)]
        case "cancelled" if _was_open_at_restore(account, payment) and not history.claimed_paid:
            # Entries that the restore lost fenced this key, so the next key is looked up now.
            return [events.KeyFenced(payment.intent_id)]
        case "failed" | "cancelled":
            # An error on a resend says nothing about the request before it.
            is_resend = evidence.source == "send" and history.may_have_run != {evidence.permit}
            if is_resend or history.claimed_paid:
                return doubt
            if may_be_paid_under_a_lost_nonce(account, payment):
                return doubt
            failed = events.PaymentFailed(payment.intent_id, answer.reason or answer.result)
            return [failed, *close_if_answered(payment)]
        case "pending":
            return doubt if payment.status in UNSENT else []
        case _:
            about_latest_send = evidence.permit == history.attempts[-1].permit
            return doubt if payment.status in SENT and about_latest_send else []


COMMANDS: Final = (
    Command(commands.ReportEvidence, report_evidence, roles={"settler", "rail"},
            emits=(events.EvidenceRecorded, events.PaymentPrepared, events.LookupCleared,
                   events.OutcomeUnknown, events.SendsRuledOut, events.KeyFenced,
                   events.PaymentSettled, events.PaymentFailed, events.PaymentReturned,
                   events.PaymentCaptured, events.CaseOpened, events.CaseClosed),
            when_late=APPLY, is_stop=False),
)  # fmt: skip
