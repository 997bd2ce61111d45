"""Rules for a payment that names a run. A mandate narrows the policy and never widens it."""

from paylatch_schemas.money import format_money
from paylatch_schemas.payments import Check
from paylatch_streams.core.mandates.state import Mandate, Run
from paylatch_streams.core.policy.rules.base import Decided, Rule, Subject


def _run_and_mandate(subject: Subject) -> tuple[Run, Mandate] | None:
    run = subject.account.runs.get(subject.terms.run) if subject.terms.run else None
    if run is None or run.agent != subject.terms.agent:
        return None
    return run, subject.account.mandates[run.mandate]


def earlier_run_in_doubt(subject: Subject) -> str | None:
    found, payment = _run_and_mandate(subject), subject.payment
    for intent_id in found[1].unknown_intents if found else ():
        if payment is None or subject.account.payments[intent_id].seq < payment.seq:
            return intent_id
    return None


class WithinMandate(Rule):
    name = "mandate"
    label = "Terms of the mandate"
    rank = 100

    def judge(self, subject: Subject) -> Check | None:
        if subject.terms.run is None:
            required = subject.policy.require_run
            return self.deny("The policy allows payments only through a run.") if required else None
        if (found := _run_and_mandate(subject)) is None:
            return self.deny(f"This agent has no run {subject.terms.run}.")
        obstacle = self._not_in_force(subject, *found) or self._outside_terms(subject, found[1])
        return self.deny(obstacle) if obstacle else None

    def _not_in_force(self, subject: Subject, run: Run, mandate: Mandate) -> str | None:
        if mandate.status != "active":
            return f"Mandate {mandate.id} is {mandate.status}."
        if not mandate.terms.valid_from_ms <= subject.now_ms < mandate.terms.valid_until_ms:
            return f"Mandate {mandate.id} is not valid now."
        if run.status != "open":
            return f"Run {run.id} is {run.status}."
        if subject.now_ms >= (run.expires_at_ms or 0):
            return f"Run {run.id} is expired."
        if (subject.terms.execute_at_ms or 0) >= (run.expires_at_ms or 0):
            return f"Run {run.id} expires before the payment is due."
        for other in run.counted_intents:
            if subject.payment is None or other != subject.payment.intent_id:
                return f"Run {run.id} already has payment {other}."
        return None

    def _outside_terms(self, subject: Subject, mandate: Mandate) -> str | None:
        terms, allowed = subject.terms, mandate.terms
        if terms.payee not in allowed.payees:
            return f"Mandate {mandate.id} does not list this payee."
        if terms.currency != allowed.currency:
            return f"Mandate {mandate.id} is in {allowed.currency}."
        if terms.amount_minor > allowed.per_run_minor:
            cap = format_money(allowed.per_run_minor, allowed.currency)
            return f"{subject.amount} is over the mandate's {cap} a run."
        total = mandate.spent_minor + (0 if subject.payment else terms.amount_minor)
        if allowed.total_minor is not None and total > allowed.total_minor:
            cap = format_money(allowed.total_minor, allowed.currency)
            return f"{subject.amount} would pass the mandate's total of {cap}."
        return None

    def explain_pass(self, decided: Decided) -> str:
        run = decided.terms.run
        return f"Run {run} was open, and its mandate allowed it." if run else "No run is needed."


class PriceChanged(Rule):
    name = "price_changed"
    label = "Price change"
    rank = 270
    why_asked = "The price is not the one that was agreed."

    def judge(self, subject: Subject) -> Check | None:
        if (found := _run_and_mandate(subject)) is None:
            return None
        allowed = found[1].terms
        expected = allowed.expected_minor
        if expected is None or allowed.currency != subject.terms.currency:
            return None
        # A hold is judged once, on its quote. Its final price can only be lower.
        terms = subject.payment.proposed_terms if subject.payment else subject.terms
        drift = abs(terms.amount_minor - expected)
        if drift * 10_000 <= expected * allowed.tolerance_basis_points:
            return None
        return self.escalate(
            f"{subject.amount} is further from the expected "
            f"{format_money(expected, allowed.currency)} than the mandate tolerates."
        )

    def explain_pass(self, decided: Decided) -> str:
        if decided.terms.run is None:
            return "No price was expected."
        return "The price was within any tolerance that the mandate sets."
