"""Which intents are one debt, and what a person must be told before it is paid again.

Agents here write an invoice's number once, with any words, zeros and signs around it.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Final

from paylatch_schemas import events as e
from paylatch_schemas.payments import Terms
from paylatch_services.proving.simulator.model.intent import Intent

_LOOKALIKE_WINDOW_MS: Final = 600_000
_DAY_MS: Final = 86_400_000


def _spelling(intent: Intent) -> str:
    text = (intent.terms.reference or "").replace("\u2013", "-")
    return text.replace(" ", "").lstrip("#").lower()


def _number(intent: Intent) -> int | None:
    found = re.search(r"\d+", intent.terms.reference or "")
    return int(found[0]) if found else None


def _amounts(terms: Terms) -> set[tuple[int, str]]:
    return {
        (each, terms.currency) for each in (terms.amount_minor, terms.invoice_total_minor) if each
    }


def _are_equal(one: Intent, other: Intent) -> bool:
    """A repeat of a hold could be for its quote, or for its final price."""
    ours, prices = one.terms, (other.terms.amount_minor, other.proposed.amount_minor)
    return ours.currency == other.terms.currency and ours.amount_minor in prices


def _are_parts(one: Intent, other: Intent) -> bool:
    total = one.terms.invoice_total_minor
    agree = (total, _spelling(one)) == (other.terms.invoice_total_minor, _spelling(other))
    return total is not None and agree


class Debts:
    def __init__(self) -> None:
        self._addresses: dict[str, tuple[str, str]] = {}
        self._last_paid_at: dict[str, tuple[str, str]] = {}
        self._signed: set[str] = set()
        self._signed_since_paid: dict[str, tuple[str, str]] = {}
        self._last_saving_moved = False
        self._by_counterparty: defaultdict[str, list[Intent]] = defaultdict(list)

    def see(self, event: e.PayeeSaved | e.PayeeChangeSigned | e.PayeeRequestGranted) -> None:
        if isinstance(event, e.PayeeRequestGranted) and not self._last_saving_moved:
            return  # Its signer was shown no change.
        if not isinstance(event, e.PayeeSaved):
            self._signed.add(event.payee)
            self._signed_since_paid[event.payee] = self._addresses[event.payee]
            return
        address = (event.destinations[0].rail, event.destinations[0].address)
        self._last_saving_moved = self._addresses.get(event.payee) != address
        if self._last_saving_moved:
            self._signed.discard(event.payee)
        self._addresses[event.payee] = address
        self._last_paid_at.setdefault(event.payee, address)

    def see_permit(self, intent: Intent) -> None:
        if (payee := intent.terms.payee) and intent.terms.purchase is None:
            self._last_paid_at[payee] = self._addresses[payee]
            self._signed_since_paid.pop(payee, None)

    def add(self, intent: Intent) -> None:
        counterparty = "" if intent.terms.payee else intent.terms.counterparty
        self._by_counterparty[counterparty].append(intent)

    def knows(self, payee: str) -> bool:
        return payee in self._addresses

    def address_of(self, intent: Intent) -> str | None:
        if intent.terms.purchase is not None:
            return intent.terms.purchase.recipient
        return self._addresses[intent.terms.payee][1] if intent.terms.payee else None

    def peers(self, intent: Intent) -> list[Intent]:
        """The other intents to the same counterparty, or that undo the same thing."""
        if intent.terms.purchase is not None:  # It is no invoice. See `purchases.py`.
            return []
        if intent.terms.payee is None:
            return [o for o in self._by_counterparty[intent.terms.counterparty] if o is not intent]
        ours = self._addresses[intent.terms.payee]
        return [
            other
            for other in self._by_counterparty[""]
            if other is not intent
            and (
                self._addresses[other.terms.payee or ""] == ours
                or (other.route and (other.route.rail, other.route.destination) == ours)
            )
        ]

    def is_certain_duplicate(self, intent: Intent) -> bool:
        same = [o for o in self._standing(intent) if _spelling(o) == _spelling(intent)]
        parts = [other for other in same if _are_parts(intent, other)]
        paid_minor = sum(each.terms.amount_minor for each in (intent, *parts))
        return paid_minor > (intent.terms.invoice_total_minor or paid_minor) or any(
            _are_equal(intent, other) for other in same if other not in parts
        )

    def sum_of_parts(self, intent: Intent) -> int:
        parts = [o for o in self._standing(intent) if _are_parts(intent, o) and o.seq < intent.seq]
        return sum(each.terms.amount_minor for each in (intent, *parts))

    def warnings(self, intent: Intent, now_ms: int) -> set[str]:
        """What a person must be told, and approve, before this intent is sent."""
        payee = intent.terms.payee
        found = {
            "destination_changed": payee is not None and self._has_moved_unsigned(payee),
            "previously_rejected": any(self._rejections(intent, now_ms)),
            "possible_duplicate": any(_may_be_one_debt(intent, o) for o in self._standing(intent))
            or any(other.is_unpaid_on_word for other in self._same_number(intent))
            or (intent.state == "proposed" and self.has_lookalike(intent, now_ms)),
        }
        return {reason for reason, applies in found.items() if applies}

    def follows_a_finding(self, intent: Intent) -> bool:
        """If so a person may be asked: the model cannot always tell if a rail bore it out."""
        return any(
            other.found_by_a_person and other.state == "stopped"
            for other in (*self._same_number(intent), *self._lookalikes(intent))
        )

    def check_at_bank(self, intent: Intent) -> None:
        """By the bank's own record: a debt is paid again only if a person who was told says so."""
        for other in self._same_number(intent):
            there = (
                other.route and intent.route and other.route.destination == intent.route.destination
            )
            is_known_to_be_one = there or other.terms.payee == intent.terms.payee
            if (
                is_known_to_be_one
                and other.at_bank("pending", "succeeded")
                and _may_be_one_debt(intent, other)
            ):
                was_asked = "possible_duplicate" in intent.told | other.told
                intent.require(was_asked, "never twice", f"paid the same invoice as {other}")

    def _has_moved_unsigned(self, payee: str) -> bool:
        address = self._addresses[payee]
        known = {self._last_paid_at[payee], self._signed_since_paid.get(payee, address)}
        return payee not in self._signed and known != {address}

    def _comparable(self, intent: Intent) -> Iterator[Intent]:
        for other in self.peers(intent):
            is_another_run = other.mandate == intent.mandate and other.terms.run != intent.terms.run
            if not (intent.mandate and is_another_run):
                yield other

    def _same_number(self, intent: Intent) -> list[Intent]:
        number = _number(intent)
        return [o for o in self._comparable(intent) if number is not None and _number(o) == number]

    def _standing(self, intent: Intent) -> list[Intent]:
        return [
            other
            for other in self._same_number(intent)
            if other.state in ("sent", "settled") or (other.stands and other.seq < intent.seq)
        ]

    def _rejections(self, intent: Intent, now_ms: int) -> Iterator[Intent]:
        rejected = [other for other in self.peers(intent) if other.rejected_at_ms is not None]
        same_number = self._same_number(intent) if rejected else []
        for other in rejected:
            is_alike = _number(intent) is not None and _number(other) == _number(intent)
            binds = is_alike and (other in same_number or not self._is_overruled(other, intent))
            is_recent = now_ms < (other.rejected_at_ms or 0) + _DAY_MS
            is_unasked = other.terms.agent == intent.terms.agent and intent.approval_ends_ms is None
            if intent.id not in other.shown and (binds or (is_recent and is_unasked)):
                yield other

    def _is_overruled(self, rejected: Intent, intent: Intent) -> bool:
        """A person who was told of it has since let another run of the mandate pay."""
        return any(
            (later.mandate, _spelling(later)) == (intent.mandate, _spelling(intent))
            and later.terms.run != intent.terms.run
            and later.seq > rejected.seq
            and later.state in ("sent", "settled")
            and "previously_rejected" in later.told
            for later in self.peers(intent)
        )

    def _lookalikes(self, intent: Intent) -> list[Intent]:
        return [
            other
            for other in self._comparable(intent)
            if _are_equal(intent, other)
            and other.terms.agent == intent.terms.agent
            and not (other.terms.reference and intent.terms.reference)
        ]

    def has_lookalike(self, intent: Intent, now_ms: int) -> bool:
        for other in self._lookalikes(intent):
            has_one = other.terms.reference or intent.terms.reference
            window_ms = 90 * _DAY_MS if has_one else _LOOKALIKE_WINDOW_MS
            if other.is_open or now_ms < (other.settled_at_ms or 0) + window_ms:
                return True
        return False


def _may_be_one_debt(one: Intent, other: Intent) -> bool:
    """For two intents that bear the same number."""
    if _are_parts(one, other):
        return _are_equal(one, other)
    theirs = _amounts(other.terms) | _amounts(other.proposed)
    return _spelling(one) == _spelling(other) or bool(_amounts(one.terms) & theirs)
