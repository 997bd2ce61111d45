"""Checks a signed finding against its case, its payment and the outcome that follows it."""

from collections.abc import Callable
from typing import Any, Final

from msgspec.structs import replace

from paylatch_common.audit.lines import Flaw
from paylatch_common.audit.payments import Payment, Payments
from paylatch_common.audit.signed_statements import amount_as_in, require_same
from paylatch_schemas import events as e
from paylatch_schemas.books import StatementLine
from paylatch_schemas.entry import Entry
from paylatch_schemas.signed_statements import Clearing, FindingStatement

_STATE_AFTER: Final[dict[type, str]] = {
    e.PaymentSettled: "paid",
    **dict.fromkeys(
        (e.PaymentDenied, e.PaymentCancelled, e.PaymentFailed, e.PaymentReturned), "not_paid"
    ),
}


class Findings:
    """A case can be opened on a payment that ended long ago, so payments are kept on disk."""

    def __init__(self) -> None:
        self._payment_of_open_case: dict[str, str] = {}
        self._line_of_open_case: dict[str, StatementLine] = {}
        self._line_of_closed_case: dict[str, StatementLine] = {}
        self._payments = Payments()
        self._steps: dict[type, Callable[[Any], None]] = {
            e.PaymentProposed: self._propose,
            e.PaymentCaptured: self._capture,
            e.SendPermitted: self._count_send,
            e.CaseOpened: self._open_case,
            e.StrayLineFound: self._open_unmatched_case,
            e.StrayCaseReopened: self._reopen_unmatched_case,
            e.CaseClosed: self._close_case,
            e.ReceiptIssued: self._check_receipt,
            **dict.fromkeys(_STATE_AFTER, self._end),
        }

    def close(self) -> None:
        self._payments.close()

    def follow(self, event: e.Event) -> None:
        if step := self._steps.get(type(event)):
            step(event)

    def _propose(self, event: e.PaymentProposed) -> None:
        self._payments.add(Payment.of(event.intent_id, event.terms))

    def _capture(self, event: e.PaymentCaptured) -> None:
        payment, name = self._payments.get(event.intent_id), repr(event.intent_id)
        if payment is None or not payment.is_hold:
            raise Flaw(f"it captures {name}, which is no hold")
        if payment.captured_minor is not None:
            raise Flaw(f"it captures {name} a second time")
        if not 0 < event.amount_minor <= payment.proposed_minor:
            raise Flaw(f"it captures an amount that the hold of {name} does not cover")
        payment.captured_minor = event.amount_minor

    def _count_send(self, event: e.SendPermitted) -> None:
        if payment := self._payments.get(event.intent_id):
            payment.sends += 1

    def _end(self, event: e.PaymentFact) -> None:
        if payment := self._payments.get(event.intent_id):
            payment.state = _STATE_AFTER[type(event)]

    def _open_case(self, event: e.CaseOpened) -> None:
        self._payment_of_open_case[event.case] = event.intent_id

    def _open_unmatched_case(self, event: e.StrayLineFound) -> None:
        self._line_of_open_case[event.case] = event.line

    def _reopen_unmatched_case(self, event: e.StrayCaseReopened) -> None:
        if (line := self._line_of_closed_case.pop(event.earlier, None)) is None:
            raise Flaw(f"there is no closed case {event.earlier!r} at this point")
        self._line_of_open_case[event.case] = line

    def _close_case(self, event: e.CaseClosed) -> None:
        self._payment_of_open_case.pop(event.case, None)

    def _check_receipt(self, event: e.ReceiptIssued) -> None:
        payment = self._payments.get(event.intent_id)
        stated = Payment.of(event.intent_id, event.terms)
        stated.captured_minor = event.captured_minor
        if (
            payment is None
            or payment != replace(stated, sends=payment.sends, state=payment.state)
            or (payment.state == "paid") != (event.status == "settled")
        ):
            raise Flaw(f"its receipt does not state payment {event.intent_id!r} as it stands")

    def check(self, entry: Entry, event: e.FindingSigned, statement: FindingStatement) -> None:
        payment = self._payments.get(event.intent_id)
        if payment is None or self._payment_of_open_case.get(event.case) != event.intent_id:
            raise Flaw(f"payment {event.intent_id!r} has no open case {event.case!r} at this point")
        require_same(
            statement,
            entry,
            case=event.case,
            intent_id=event.intent_id,
            sends=payment.sends,
            amount=amount_as_in(statement.amount, payment.amount_minor, payment.currency),
            currency=payment.currency,
            finding=event.finding,
            provider_ref=event.provider_ref,
            returned=_returned(entry, payment, statement),
            clear_to=statement.clear_to,
            clearings=_clearings(entry, statement),
        )
        _check_outcome(entry, event, payment.state)

    def check_unmatched(self, entry: Entry, case: str, statement: FindingStatement) -> None:
        if (line := self._line_of_open_case.pop(case, None)) is None:
            raise Flaw(f"there is no open case {case!r} at this point")
        self._line_of_closed_case[case] = line
        require_same(
            statement,
            entry,
            case=case,
            intent_id=line.key,
            sends=statement.sends,
            amount=amount_as_in(statement.amount, line.amount_minor, line.currency),
            currency=line.currency,
            finding=statement.finding,
            provider_ref=statement.provider_ref,
            returned=statement.returned,
            clear_to=statement.clear_to,
            clearings=_clearings(entry, statement),
        )


def require_finding(entry: Entry, event: e.MovementBooked | e.StrayLineCleared) -> None:
    """A clearing or a void is made only on a person's signed word."""
    if isinstance(event, e.StrayLineCleared):
        closed = (each.case for each in entry.events if isinstance(each, e.StrayCaseClosed))
        is_ordered = event.case in closed
    else:
        is_ordered = event.kind in ("fee", "correction") or any(
            isinstance(each, e.FindingSigned)
            and each.intent_id == event.intent_id
            and (event.kind == "clearing" or each.finding == "not_paid")
            for each in entry.events
        )
    if not is_ordered:
        raise Flaw("it books a movement that needs a signed finding, and has none")


def _clearings(entry: Entry, statement: FindingStatement) -> tuple[Clearing, ...]:
    moved = [
        (event.line.currency if isinstance(event, e.StrayLineCleared) else event.currency, event)
        for event in entry.events
        if isinstance(event, e.StrayLineCleared)
        or (isinstance(event, e.MovementBooked) and event.kind == "clearing")
    ]
    signed_amounts = {each.currency: each.amount for each in statement.clearings}
    clearings = []
    for currency, event in moved:
        amounts = [each.amount_minor for each in event.postings]
        if len(amounts) != 2 or sum(amounts) != 0:
            raise Flaw("its clearing is not one debit and one credit of the same amount")
        credit, debit = sorted(event.postings, key=lambda each: each.amount_minor)
        amount = amount_as_in(signed_amounts.get(currency, ""), debit.amount_minor, currency)
        clearings.append(Clearing(debit.account, credit.account, amount, currency))
    return tuple(clearings)


def _returned(entry: Entry, payment: Payment, statement: FindingStatement) -> str | None:
    lines = (event for event in entry.events if isinstance(event, e.StatementLineBooked))
    if not any(event.outcome == "returned" for event in lines):
        return None
    back_minor = payment.amount_minor
    for event in entry.events:
        if isinstance(event, e.MovementBooked) and event.kind == "fee":
            back_minor -= max((each.amount_minor for each in event.postings), default=0)
    return amount_as_in(statement.returned or "", back_minor, payment.currency)


def _check_outcome(entry: Entry, finding: e.FindingSigned, state: str) -> None:
    following = entry.events[entry.events.index(finding) + 1 :]
    for event in following:
        if isinstance(event, e.PaymentFact) and event.intent_id == finding.intent_id:
            state = _STATE_AFTER.get(type(event), state)
            given = finding.provider_ref
            if isinstance(event, e.PaymentSettled) and given not in (None, event.provider_ref):
                raise Flaw("it settles the payment with a reference that the finding does not give")
    if state != finding.finding:
        raise Flaw(f"its finding is {finding.finding!r}, but it leaves the payment {state!r}")
    if e.CaseClosed(finding.intent_id, finding.case) not in following:
        raise Flaw(f"its finding does not close {finding.case!r}")
