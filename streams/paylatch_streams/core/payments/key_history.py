"""What the journal knows about a payment's present provider key."""

from typing import Final

from paylatch_schemas.payments import Terms
from paylatch_schemas.settling import Answer, Evidence
from paylatch_streams.core.payments.state import Observation, Payment

CLAIMS_PAYMENT: Final = ("succeeded", "returned")


def contradicts(answer: Answer, terms: Terms) -> bool:
    other_amount = answer.amount_minor not in (None, terms.amount_minor)
    return other_amount or answer.currency not in (None, terms.currency)


def proving_ref(answer: Answer, terms: Terms) -> str | None:
    """The provider's reference, if the answer names exactly our amount and currency."""
    if (answer.amount_minor, answer.currency) == (terms.amount_minor, terms.currency):
        return answer.provider_ref or None
    return None


def is_last_word(evidence: Evidence) -> bool:
    """Whether the rail has ended the key. An error on a send says nothing of earlier sends."""
    result = evidence.answer.result
    return result in CLAIMS_PAYMENT or (
        result in ("failed", "cancelled") and evidence.source != "send"
    )


def last_said(payment: Payment, key: str) -> str | None:
    """What the rail last said of the key, leaving out silence."""
    for seen in reversed(payment.observations):
        evidence, result = seen.evidence, seen.evidence.answer.result
        if evidence.key == key and (result in ("pending", "not_found") or is_last_word(evidence)):
            return result
    return None


def is_pending(payment: Payment) -> bool:
    """Whether the rail says, of any of its keys, that it may yet pay."""
    heard = [seen.evidence for seen in payment.observations]
    undecided = {each.key for each in heard} - {each.key for each in heard if is_last_word(each)}
    return any(last_said(payment, key) == "pending" for key in undecided)


class KeyHistory:
    """Every question that recovery asks. `fresh` is evidence that is about to be journaled."""

    def __init__(self, payment: Payment, *fresh: Observation) -> None:
        observations = payment.observations + fresh
        self._terms = payment.terms
        self._can_fence = payment.rail is not None and payment.rail.can_fence
        self.attempts = [a for a in payment.attempts if a.generation == payment.generation]
        self.key = self.attempts[0].key if self.attempts else None
        self._seen: list[Observation] = []
        # Under any key: once a rail has claimed to have paid, only proof or a person ends it.
        self.claimed_paid = False
        for seen in observations:
            self.claimed_paid |= seen.evidence.answer.result in CLAIMS_PAYMENT
            if seen.evidence.key == self.key:
                self._seen.append(seen)

    def _evidence(self) -> list[Evidence]:
        return [seen.evidence for seen in self._seen]

    def _has(self, *results: str) -> bool:
        return any(evidence.answer.result in results for evidence in self._evidence())

    def _proves(self, evidence: Evidence, result: str) -> bool:
        """An answer about another amount is no ground for sending again."""
        return evidence.answer.result == result and not contradicts(evidence.answer, self._terms)

    @property
    def was_accepted(self) -> bool:
        return self._has("pending")

    @property
    def was_signed(self) -> bool:
        """Whether a purchase's signature is in the journal, where its gateway can read it."""
        return any(evidence.answer.sealed for evidence in self._evidence())

    @property
    def awaits_report(self) -> bool:
        """Whether the latest permit is still out with a settler."""
        if not (self.attempts and self._seen):
            return bool(self.attempts)
        return not any(
            evidence.source in ("send", "timer") and evidence.permit == self.attempts[-1].permit
            for evidence in self._evidence()
        )

    @property
    def may_have_run(self) -> set[int]:
        """The permits that are not proved to have had no effect."""
        ruled_out = {
            evidence.permit
            for evidence in self._evidence()
            if evidence.source == "send" and self._proves(evidence, "not_run")
        }
        return {attempt.permit for attempt in self.attempts if attempt.permit not in ruled_out}

    @property
    def none_ran(self) -> bool:
        if not self.attempts or self.claimed_paid or self._has("pending", "failed"):
            return False
        return not self.may_have_run

    @property
    def not_found(self) -> bool:
        """Whether the rail's last word, since the latest send, is that it has no such key."""
        answers = [e for e in self._evidence() if e.answer.result not in ("no_answer", "not_run")]
        return (
            bool(answers)
            and not self.claimed_paid
            and self._proves(answers[-1], "not_found")
            and answers[-1].permit == self.attempts[-1].permit
        )

    @property
    def may_have_been_fenced(self) -> bool:
        """A fence follows only a lookup that found nothing. Any other `cancelled` is the rail's."""
        answered_fence = any(evidence.source == "fence" for evidence in self._evidence())
        # A lookup after a restore comes before any send, so no fence follows it.
        missed = any(
            e.answer.result == "not_found" and not e.is_lookup_after_restore
            for e in self._evidence()
        )
        return answered_fence or (self._can_fence and missed)

    @property
    def fenced(self) -> bool:
        """A rail that has forgotten a paid key also answers `cancelled`, so time matters."""
        retentions = [a.key_retention_ms for a in self.attempts if a.key_retention_ms]
        return (
            self.may_have_been_fenced
            and not self.claimed_paid
            and any(
                self._proves(seen.evidence, "cancelled")
                and (not retentions or seen.at_ms < self.attempts[0].at_ms + min(retentions))
                for seen in self._seen
            )
        )

    def resend_deadline_ms(self, retention_now_ms: int) -> int:
        """A resend must arrive before this. The last quarter of the retention is the margin."""
        retention_ms = min(retention_now_ms, *(a.key_retention_ms for a in self.attempts))
        return self.attempts[0].at_ms + retention_ms * 3 // 4
