"""Rules against paying for the same thing under two intent IDs."""

from paylatch_schemas.payments import Check
from paylatch_streams.core.repeats import (
    comparable,
    lookalikes,
    lookalikes_paid_since,
    with_same_reference,
)
from paylatch_streams.core.rules.base import Decided, Rule, Subject
from paylatch_streams.core.rules.mandates import earlier_run_in_doubt


class DuplicateReference(Rule):
    """Asked at the gate too: a payment that had failed may since have turned out to be paid."""

    name = "duplicate_reference"

    def judge(self, subject: Subject) -> Check | None:
        for other in with_same_reference(subject.account, subject.terms):
            if subject.payment is None or other != subject.payment.intent_id:
                return self.deny(f"Payment {other} already covers this reference.", other)
        return None

    def explain_pass(self, decided: Decided) -> str:
        if not comparable(decided.terms.reference):
            return "There is no reference to compare."
        return "No open or settled payment had this reference."


class PossibleDuplicate(Rule):
    name = "possible_duplicate"

    def judge(self, subject: Subject) -> Check | None:
        for other in (
            lookalikes(subject.account, subject.terms, subject.now_ms)
            if subject.payment is None
            else lookalikes_paid_since(subject.account, subject.payment)
        ):
            return self.escalate(
                f"It equals {f'payment {other}' if other else 'an open payment'}, and no "
                "reference tells them apart.",
                other,
            )
        if (other := earlier_run_in_doubt(subject)) is not None:
            return self.escalate(f"Payment {other}, of an earlier run, is still unknown.", other)
        return None

    def explain_pass(self, decided: Decided) -> str:
        return "No open or recent payment looked the same."
