"""Rules against paying one debt under two intent IDs, and against getting round a "no".

They are asked at the recheck too: a payment that had failed may since have turned out to be paid.
A detail goes into this payment's receipt, so it names the other payment and gives no figure of it.
"""

from collections.abc import Iterator

from paylatch_schemas.money import format_money
from paylatch_schemas.payments import Check, Terms
from paylatch_streams.core.payments.duplicates.references import read_reference
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.policy.rules.base import Decided, Rule, Subject
from paylatch_streams.core.policy.rules.mandates import earlier_run_in_doubt
from paylatch_streams.core.restore.lost_payments import lost_payment_like, may_be_lost_purchase

# Another payment, and what to say of it after its name.
_Match = tuple[Payment, str]


def _is_same_amount(terms: Terms, other: Payment) -> bool:
    amounts = (other.terms.amount_minor, other.hold_minor)
    return terms.currency == other.terms.currency and terms.amount_minor in amounts


def _news_seq(other: Payment) -> int:
    """Purchases are compared only once they have left, which need not be in their order."""
    return max(other.news_seq, other.left_seq)


def _ask_about(rule: Rule, subject: Subject, matches: list[_Match]) -> Check | None:
    """Prefers one that the approvers were not told of, then an equal one, then one that left."""
    if not matches:
        return None
    approval = subject.payment.approval if subject.payment else None
    told_seq = approval.told_seq(rule.name) if approval else -1

    def interest(match: _Match) -> tuple[bool, bool, bool, int]:
        other = match[0]
        is_equal = _is_same_amount(subject.terms, other)
        return _news_seq(other) > told_seq, is_equal, other.has_left, -other.seq

    other, said = max(matches, key=interest)
    cause_seq = max(_news_seq(each) for each, _ in matches)
    return rule.escalate(f"Payment {other.intent_id} {said}.", other.intent_id, cause_seq)


class DuplicateReference(Rule):
    name = "duplicate_reference"
    label = "Duplicate reference"
    rank = 90

    def judge(self, subject: Subject) -> Check | None:
        terms, parts = subject.terms, subject.earlier.other_parts
        for other in subject.earlier.with_same_reference:
            if _is_same_amount(terms, other) and other not in parts:
                detail = f"Payment {other.intent_id} has the same reference and amount."
                return self.deny(detail, other.intent_id)
        total = terms.invoice_total_minor
        if total and terms.amount_minor + sum(part.terms.amount_minor for part in parts) > total:
            return self.deny(
                f"{subject.amount} is more than is left of the invoice's total of "
                f"{format_money(total, terms.currency)}.",
                parts[-1].intent_id if parts else None,
            )
        return None

    def explain_pass(self, decided: Decided) -> str:
        if not read_reference(decided.terms.reference).folded:
            return "There is no reference to compare."
        if decided.terms.invoice_total_minor is not None:
            return "The parts so far are within the invoice's total."
        return "No open or settled payment had this reference and amount."


class PreviouslyRejected(Rule):
    name = "previously_rejected"
    label = "Earlier rejection"
    rank = 190
    why_asked = "A person rejected an earlier payment to this payee."
    since_version = 2

    def judge(self, subject: Subject) -> Check | None:
        earlier = subject.earlier
        if rejected := earlier.rejected():
            said = "had the same reference or numbers, and a person rejected it"
        # One that a person is asked about anyway cannot slip past them.
        elif subject.payment is None or subject.payment.approval is None:
            rejected = earlier.lately_rejected()
            said = "of this agent to the same counterparty was rejected within the last day"
        else:
            return None
        if not rejected:
            return None
        return _ask_about(self, subject, [(other, said) for other in rejected])

    def explain_pass(self, decided: Decided) -> str:
        return "No person had rejected a payment like it."


class PossibleDuplicate(Rule):
    name = "possible_duplicate"
    label = "Possible duplicate"
    rank = 220
    why_asked = "It may duplicate another payment."

    def judge(self, subject: Subject) -> Check | None:
        lookalikes = list(subject.earlier.lookalikes())
        matches = self._matches(subject)
        for equal in filter(None, lookalikes):
            said = "is equal, and no reference tells them apart"
            matches.append((subject.account.payments[equal], said))
        check = _ask_about(self, subject, matches)
        # The newest cause is the one to give, since an earlier approval cannot have covered it.
        for after_restore in self._lost_in_a_restore(subject):
            if check is None or check.cause_seq < after_restore.cause_seq:
                check = after_restore
        if check is not None:
            return check
        if lookalikes:
            detail = "It equals an open payment, and no reference tells them apart."
            return self.escalate(detail, cause_seq=subject.account.head.seq)
        if (other := earlier_run_in_doubt(subject)) is not None:
            return self.escalate(f"Payment {other}, of an earlier run, is still unknown.", other)
        return None

    def _lost_in_a_restore(self, subject: Subject) -> Iterator[Check]:
        if lost := lost_payment_like(subject.account, subject.terms, subject.now_ms):
            detail = (
                f"The bank paid the same amount on {lost.line.booked_on}, and a restore lost the "
                f"record of that payment (see {lost.case.id})."
            )
            yield self.escalate(detail, cause_seq=lost.seq)
        if restore_seq := may_be_lost_purchase(subject.account, subject.terms, subject.route):
            detail = (
                "A restore may have lost this purchase, and the chain cannot be asked about it, "
                "because its seller sets the nonce. The wallet has yet to be reconciled."
            )
            yield self.escalate(detail, cause_seq=restore_seq)

    def _matches(self, subject: Subject) -> list[_Match]:
        earlier, matches = subject.earlier, []
        for other in earlier.with_same_reference:
            is_part, is_equal = other in earlier.other_parts, _is_same_amount(subject.terms, other)
            if is_part and is_equal:
                matches.append((other, "is an equal part of the same invoice"))
            elif not (is_part or is_equal):
                matches.append((other, "has the same reference, and another amount"))
        for other in earlier.with_same_numbers():
            if other not in earlier.with_same_reference:
                said = "has the same amount or total, and the same numbers in its reference"
                matches.append((other, said))
        for other in earlier.in_doubt():
            said = "looks the same, and no rail has confirmed that it was not paid"
            matches.append((other, said))
        for other in earlier.undelivered():
            said = "made the same request, may have paid for it, and has not been delivered"
            matches.append((other, said))
        if matches or not earlier.beyond_the_index:
            return matches
        return [
            (other, "is one of more payments with such a reference than are compared")
            for other in earlier.beyond_the_index
        ]

    def explain_pass(self, decided: Decided) -> str:
        return "No other payment looked like the same debt."
