"""The other payments that an intent could duplicate."""

from collections.abc import Iterator
from typing import Final

from paylatch_schemas.payments import Terms
from paylatch_schemas.rail_limits import NO_LIMITS
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.counterparty import Counterparty
from paylatch_streams.core.payments.duplicates.index import (
    lookalike_key,
    mandate_of,
    number_keys,
    recipient_name,
)
from paylatch_streams.core.payments.duplicates.references import are_alike, read_reference
from paylatch_streams.core.payments.duplicates.state import NO_MANDATE, Listing, Lookalikes
from paylatch_streams.core.payments.purchases import undelivered_like
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.tables import Table

LOOKALIKE_WINDOW_MS: Final = 600_000
# If only one of two equal payments has a reference, it may have been left out of the other.
OMISSION_WINDOW_MS: Final = 90 * 86_400_000
REJECTION_WINDOW_MS: Final = 86_400_000


class Earlier:
    """What came before a new intent or, when `payment` is set, before one that is rechecked.

    Another run of the same mandate is no duplicate, so it counts only if it was rejected.
    """

    def __init__(
        self, account: Account, terms: Terms, now_ms: int, payment: Payment | None = None
    ) -> None:
        self._account = account
        self._terms = terms
        self._now_ms = now_ms
        self._payment = payment
        self._reference = read_reference(terms.reference)
        self._mandate = mandate_of(account, terms)
        self._counterparty = Counterparty(account, terms)
        self.beyond_the_index: list[Payment] = []  # Filled as the indexes are read.
        spelt_alike = self._counted(account.by_reference, self._reference.folded)
        self.with_same_reference = spelt_alike and [*filter(self._has_same_reference, spelt_alike)]
        self.other_parts = spelt_alike and [*filter(self._is_part, self.with_same_reference)]
        self._turned_down: list[Payment] = []
        self._was_any_turned_down = any(map(account.ever_turned_down.get, self._counterparty.names))
        if self._was_any_turned_down:
            alike = filter(self._is_alike, self._all(account.turned_down, self._reference.key))
            self._turned_down += filter(self._counterparty.received, alike)
        # Equal prices at one seller are ordinary. A purchase is known by its request instead.
        self._equals = [] if terms.purchase else self._read_equals()

    def sum_of_parts(self) -> int:
        """What the invoice has cost with this part. A later one was judged on its own sum."""
        parts = filter(self._came_first, self.other_parts)
        return sum((other.terms.amount_minor for other in parts), self._terms.amount_minor)

    def with_same_numbers(self) -> list[Payment]:
        """Payments whose reference has the same numbers, for this amount or this invoice total."""
        found: list[Payment] = []
        for key in number_keys(self._terms, self._reference):
            found += self._counted(self._account.by_numbers, key)
        return found and [*filter(self._is_alike, found)]

    def rejected(self) -> list[Payment]:
        """A rejection in another run counts too, until a person lets a later run pay regardless."""
        rejected = self._turned_down and [*filter(self._was_rejected, self._turned_down)]
        if not rejected or not any(map(self._is_another_run, rejected)):
            return rejected
        runs = filter(
            self._is_another_run, self._all(self._account.by_reference, self._reference.folded)
        )
        overruled_seq = max((each.seq for each in runs if _overruled_a_rejection(each)), default=0)
        return [
            each for each in rejected if each.seq > overruled_seq or not self._is_another_run(each)
        ]

    def in_doubt(self) -> list[Payment]:
        """They ended unpaid, and yet their money may have moved."""
        if not (self._turned_down or self._equals):
            return []
        named = (intent_id for _, equal, _ in self._equals for intent_id in equal.in_doubt)
        equals = (self._account.payments[intent_id] for intent_id in named)
        recent = (each for each in equals if self._now_ms < each.updated_at_ms + OMISSION_WINDOW_MS)
        return [
            each
            for each in (*self._turned_down, *recent)
            if each.is_in_doubt and self._counts(each)
        ]

    def undelivered(self) -> list[Payment]:
        """Purchases of the same request that may have been paid for nothing."""
        same_request = undelivered_like(self._account, self._terms)
        return same_request and [*filter(self._counts, same_request)]

    def lately_rejected(self) -> list[Payment]:
        """This agent's, under any reference and in any run."""
        found: list[Payment] = []
        for name in self._counterparty.names if self._was_any_turned_down else ():
            found += filter(self._counterparty.received, self._lately_rejected_as(name))
        if (purchase := self._terms.purchase) is not None:
            found += self._lately_rejected_as(recipient_name(purchase))
        return found

    def _lately_rejected_as(self, name: str) -> Iterator[Payment]:
        latest = self._account.latest_rejections.get(f"{name}/{self._terms.agent}") or ()
        for other in map(self._account.payments.__getitem__, latest):
            if self._now_ms >= other.signings[-1].at_ms + REJECTION_WINDOW_MS:
                break
            if self._was_rejected(other):
                yield other

    def lookalikes(self) -> Iterator[str | None]:
        """Equal payments that no reference tells apart, open or lately settled.

        None stands for an open one that cannot be named, because only the latest is remembered.
        """
        for mandate, equal, window_ms in self._equals:
            if not self._is_own(mandate):
                yield from self._lookalikes_in(equal, window_ms)

    def _lookalikes_in(self, equal: Lookalikes, window_ms: int) -> Iterator[str | None]:
        ours = (each for each in equal.settled.values() if self._is_ours(each[1]))
        settled_at_ms, settled = max(ours, default=(0, None))
        if self._payment is not None:  # One that had failed may since have turned out to be paid.
            is_news = settled_at_ms >= self._payment.created_at_ms
            if settled and is_news and self._came_first(self._account.payments[settled]):
                yield settled
        elif equal.latest and self._is_ours(equal.latest):
            yield equal.latest
        elif settled and self._now_ms < settled_at_ms + window_ms:
            yield settled
        elif equal.open > (1 if equal.latest else 0):
            yield None

    def _is_ours(self, intent_id: str) -> bool:
        return self._counterparty.received(self._account.payments[intent_id])

    def _read_equals(self) -> list[tuple[str, Lookalikes, int]]:
        """This agent's payments of this amount, by mandate, and how long a settled one counts."""
        found = []
        for referenced in (False,) if self._reference.folded else (False, True):
            key = lookalike_key(self._terms, referenced=referenced)
            has_one = referenced or self._reference.folded
            window_ms = OMISSION_WINDOW_MS if has_one else LOOKALIKE_WINDOW_MS
            for name in self._counterparty.names:
                if by_mandate := self._account.lookalikes.get(f"{name}/{key}"):
                    found += [(*each, window_ms) for each in by_mandate.items()]
        return found

    def _counted(self, index: Table[Listing], key: str) -> list[Payment]:
        """The open or settled ones. Of two unsent payments, only the earlier hinders the other."""
        listed = self._all(index, key, without=self._payment)
        return listed and [
            other
            for other in listed
            if self._counts(other) and (self._came_first(other) or other.has_left)
        ]

    def _all(
        self, index: Table[Listing], key: str, without: Payment | None = None
    ) -> list[Payment]:
        payments, found = self._account.payments, []
        for name in self._counterparty.names if self._reference.folded else ():
            if listing := index.get(f"{name}/{key}"):
                for intent_id in listing.mandate_of_intent:
                    if without is None or intent_id != without.intent_id:
                        found.append(payments[intent_id])
                if listing.overflow:
                    older = map(payments.__getitem__, listing.overflow.values())
                    self.beyond_the_index += filter(self._counts, older)
        return found

    def _counts(self, other: Payment) -> bool:
        is_itself = self._payment is not None and other.intent_id == self._payment.intent_id
        return not (is_itself or self._is_another_run(other)) and self._counterparty.received(other)

    def _is_another_run(self, other: Payment) -> bool:
        is_ours = self._is_own(mandate_of(self._account, other.terms))
        return is_ours and other.terms.run != self._terms.run

    def _is_own(self, mandate: str) -> bool:
        return mandate != NO_MANDATE and mandate == self._mandate

    def _came_first(self, other: Payment) -> bool:
        return self._payment is None or other.seq < self._payment.seq

    def _is_part(self, other: Payment) -> bool:
        total = (self._terms.invoice_total_minor, self._terms.currency)
        return bool(total[0]) and (other.terms.invoice_total_minor, other.terms.currency) == total

    def _has_same_reference(self, other: Payment) -> bool:
        """Signs such as `_` and `-` are one only on a rail that sends them alike."""
        limits = self._account.setup.rail_limits.get(other.routed.rail, NO_LIMITS)
        written = read_reference(other.terms.reference).written
        return limits.alphabet == "sepa" or written == self._reference.written

    def _is_alike(self, other: Payment) -> bool:
        return are_alike(self._reference, read_reference(other.terms.reference))

    def _was_rejected(self, other: Payment) -> bool:
        """Whoever rejects a copy, having been shown the original, says nothing against that."""
        if not other.was_rejected or other.approval is None:
            return False
        shown = (check.duplicate_of for check in other.approval.escalations)
        return self._payment is None or self._payment.intent_id not in shown


def _overruled_a_rejection(payment: Payment) -> bool:
    asked = payment.approval.escalations if payment.approval else ()
    return payment.has_left and any(check.rule == "previously_rejected" for check in asked)
