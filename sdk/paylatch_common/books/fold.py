"""The books as a fold over one account's entries. It reads no clock, file or network."""

from collections.abc import Iterator
from datetime import UTC, date, timedelta, tzinfo
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from paylatch_common.books import movements
from paylatch_common.books.balance import TrialBalance, draw_up
from paylatch_common.books.movements import (
    Listing,
    Movement,
    MovingFact,
    Particulars,
    UnmatchedLineFact,
)
from paylatch_schemas import events as e
from paylatch_schemas.entry import GENESIS, Entry
from paylatch_schemas.money import decimals
from paylatch_schemas.payments import Terms
from paylatch_schemas.times import parse_time, to_datetime, zone_named


class Booking(NamedTuple):
    """A movement, with its place in the journal and in the calendar."""

    id: str  # Its `event_id` on the topic `settlements`.
    seq: int
    day: str
    movement: Movement
    payee_name: str | None


class _Recorded(Struct):
    """Kept as a fact, since a bank statement can date a movement much later."""

    id: str
    seq: int
    day: str
    fact: MovingFact
    turn: int = 0
    voided: Movement | None = None  # Kept as it was when voided, whatever is listed later.
    locked: Booking | None = None


class _Journey(Struct):
    """From a send until the payment settles, or is known not to have left."""

    intent_id: str
    first_day: str
    terms: Terms  # As they were on its days.
    end: _Recorded | str | None = None  # Its settlement, or the day when it ended without one.


class Books:
    """Give `apply` every entry of one account, in order. It does not check their chain."""

    def __init__(self) -> None:
        self.account = ""
        self.seq = 0
        self.head = GENESIS
        self.locked_through: str | None = None
        self._first_open_day = ""
        self._zone: tzinfo = UTC
        self._payee_names: dict[str, str] = {}
        self._payments: dict[str, Particulars] = {}
        self._journeys: list[_Journey] = []
        self._in_transit: dict[str, _Journey] = {}
        self._settlements: dict[str, _Recorded] = {}
        self._returns: dict[str, _Recorded] = {}
        self._recorded: list[_Recorded] = []

    def apply(self, entry: Entry) -> None:
        """Raises ValueError or LookupError for an entry that no ledger would write."""
        for index, fact in enumerate(entry.events):
            self._follow(fact)
            recorded = self._record(fact, entry, index) if isinstance(fact, MovingFact) else None
            self._follow_journey(fact, entry, recorded)
        self.account, self.seq, self.head = entry.account, entry.seq, entry.hash

    def bookings(self) -> Iterator[Booking]:
        """In the journal's order."""
        return map(self._booking, self._recorded)

    def particulars(self, intent_id: str) -> Particulars | None:
        """None for a payment that was denied."""
        return self._payments.get(intent_id)

    def period(self, first_day: str, last_day: str) -> list[Booking]:
        """By day, and within a day in the journal's order."""
        within = (each for each in self.bookings() if first_day <= each.day <= last_day)
        return sorted(within, key=lambda booking: booking.day)

    def trial_balance(self, as_of: str | None = None) -> list[TrialBalance]:
        """One for each currency, in alphabetical order. `as_of` is the last day that counts."""
        last_day = as_of or date.max.isoformat()
        is_locked = last_day < self._first_open_day
        # A bank statement may list a movement after its day was locked. A locked day's
        # balance must not change, so it shows the movement as it was at the lock.
        moved = (
            booking.movement if is_locked else self._movement(each)
            for each in self._recorded
            if (booking := self._booking(each)).day <= last_day
        )
        under_way = (each for each in self._journeys if self._is_under_way(each, last_day))
        return draw_up(
            moved, (replace(self._payments[each.intent_id], terms=each.terms) for each in under_way)
        )

    def _booking(self, recorded: _Recorded) -> Booking:
        """It is dated by the bank, or else by its entry, but never in a period locked before."""
        if recorded.locked is not None:
            return recorded.locked
        movement = self._movement(recorded)
        day = max(movement.booked_on or recorded.day, self._first_open_day)
        name = self._payee_names.get(movement.payee or "")
        return Booking(recorded.id, recorded.seq, day, movement, name)

    def _is_under_way(self, journey: _Journey, day: str) -> bool:
        end = journey.end
        last_day = self._booking(end).day if isinstance(end, _Recorded) else end
        return journey.first_day <= day and (last_day is None or day < last_day)

    def _lock(self, last_day: str) -> None:
        for recorded in self._recorded:
            if (booking := self._booking(recorded)).day <= last_day:
                recorded.locked = booking
        self.locked_through = last_day
        self._first_open_day = (date.fromisoformat(last_day) + timedelta(1)).isoformat()

    def _follow_journey(self, fact: e.Event, entry: Entry, recorded: _Recorded | None) -> None:
        match fact:
            case e.SendPermitted() | e.OutcomeUnknown() if fact.intent_id not in self._in_transit:
                self._begin_journey(fact.intent_id, self._day_of(entry))
            case e.PaymentCaptured() if journey := self._in_transit.get(fact.intent_id):
                # A restore lost the capture. The final price counts on all days but locked ones.
                journey.end = max(journey.first_day, self._first_open_day)
                self._begin_journey(fact.intent_id, journey.end)
            case e.SendsRuledOut() | e.KeyFenced() | e.PaymentFailed() | e.PaymentSettled():
                if (ended := self._in_transit.pop(fact.intent_id, None)) is not None:
                    ended.end = recorded or self._day_of(entry)

    def _begin_journey(self, intent_id: str, day: str) -> None:
        journey = _Journey(intent_id, day, self._payment(intent_id).terms)
        self._in_transit[intent_id] = journey
        self._journeys.append(journey)

    def _follow(self, fact: e.Event) -> None:
        match fact:
            case e.AccountOpened():
                self._zone = zone_named(fact.timezone)
            case e.PayeeSaved():
                self._payee_names[fact.payee] = fact.name
            case e.PaymentProposed(terms=terms) if fact.route is not None:
                decimals(terms.currency)
                if terms.purchase and terms.payee:  # A seller is not saved, and goes by its host.
                    self._payee_names.setdefault(terms.payee, terms.payee)
                original = self._payments.get(terms.reverses or "")
                payee = original.payee if original else terms.payee
                # A reversal keeps its original's labels, so that sums by label come out net.
                labels = dict((*(original.metadata if original else ()), *fact.claims.metadata))
                self._payments[fact.intent_id] = Particulars(
                    terms, fact.route, payee, metadata=tuple(sorted(labels.items()))
                )
            case e.PaymentCaptured():
                held = self._payment(fact.intent_id).terms
                self._amend(fact.intent_id, terms=replace(held, amount_minor=fact.amount_minor))
            case e.PaymentDenied():
                self._payments.pop(fact.intent_id, None)
            case e.ApprovalRequested():
                self._amend(fact.intent_id, route=fact.route)
            case e.PeriodLocked():
                self._lock(fact.last_day)
            case e.PaymentSettled():
                self._amend(fact.intent_id, provider_ref=fact.provider_ref)
            case e.StatementLineBooked():
                earlier, bare = self._payment(fact.intent_id).listings, fact.line.without_fee()
                others = (each for each in earlier if each.line.without_fee() != bare)
                self._amend(fact.intent_id, listings=(*others, Listing(fact.line, fact.outcome)))

    def _record(self, fact: MovingFact, entry: Entry, index: int) -> _Recorded:
        if sum(posting.amount_minor for posting in fact.postings):
            raise ValueError("its postings do not sum to zero")
        event_id = f"settlement-{entry.hash[:32]}-{index}"
        recorded = _Recorded(event_id, entry.seq, self._day_of(entry), fact)
        decimals(self._movement(recorded).currency)
        if isinstance(fact, e.PaymentSettled):
            self._settle(fact.intent_id, recorded)
        elif isinstance(fact, e.PaymentReturned):
            recorded.turn = self._settlements[fact.intent_id].turn
            self._returns[fact.intent_id] = recorded
        elif isinstance(fact, e.MovementBooked) and fact.kind == "void":
            settlement = self._settlements.pop(fact.intent_id)
            settlement.voided, recorded.day = self._movement(settlement), settlement.day
        self._recorded.append(recorded)
        return recorded

    def _settle(self, intent_id: str, settlement: _Recorded) -> None:
        returned = self._returns.pop(intent_id, None)
        if returned is not None and self._movement(returned).booked_on is None:
            # No statement shows the return, and this undoes it. The first settlement counts.
            returned.voided, settlement.day = self._movement(returned), returned.day
            settlement.voided = replace(self._movement(settlement), booked_on=None)
            return
        settlement.turn = returned.turn + 1 if returned else 0
        self._settlements[intent_id] = settlement

    def _day_of(self, entry: Entry) -> str:
        return to_datetime(parse_time(entry.at)).astimezone(self._zone).date().isoformat()

    def _movement(self, recorded: _Recorded) -> Movement:
        if isinstance(fact := recorded.fact, UnmatchedLineFact):
            return movements.of_unmatched_line(fact)
        payment = self._payment(fact.intent_id)
        return recorded.voided or movements.of_payment(fact, payment, recorded.turn)

    def _payment(self, intent_id: str) -> Particulars:
        if (payment := self._payments.get(intent_id)) is None:
            raise LookupError(f"no earlier entry gives payment {intent_id!r} a route")
        return payment

    def _amend(self, intent_id: str, **changes: object) -> None:
        self._payments[intent_id] = replace(self._payment(intent_id), **changes)
