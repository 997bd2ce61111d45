"""The books as a fold over one account's entries. It reads no clock, file or network."""

from collections.abc import Iterator
from datetime import UTC, tzinfo
from importlib.resources import files
from typing import NamedTuple
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from paylatch._books import movements
from paylatch._books.balance import TrialBalance, draw_up
from paylatch._books.movements import Listing, Movement, MovingFact, Particulars
from paylatch_schemas import events as e
from paylatch_schemas.entry import GENESIS, Entry
from paylatch_schemas.money import decimals
from paylatch_schemas.times import parse_time, to_datetime


class Booking(NamedTuple):
    """A movement, with its place in the journal and in the calendar."""

    id: str  # Its `event_id` on the topic `settlements`.
    seq: int
    day: str
    movement: Movement
    payee_name: str | None


class _Recorded(NamedTuple):
    id: str
    seq: int
    day: str
    fact: MovingFact


class Books:
    """Give `apply` every entry of one account, in order. It does not check their chain."""

    def __init__(self) -> None:
        self.account = ""
        self.seq = 0
        self.head = GENESIS
        self._zone: tzinfo = UTC
        self._payee_names: dict[str, str] = {}
        self._payments: dict[str, Particulars] = {}
        self._in_transit: set[str] = set()
        # Kept as facts, since a statement can give a movement its date much later.
        self._recorded: list[_Recorded] = []

    def apply(self, entry: Entry) -> None:
        """Raises ValueError or LookupError for an entry that no ledger would write."""
        for index, fact in enumerate(entry.events):
            self._follow(fact)
            if isinstance(fact, MovingFact):
                self._record(fact, entry, index)
        self.account, self.seq, self.head = entry.account, entry.seq, entry.hash

    def bookings(self) -> Iterator[Booking]:
        """In the journal's order. Each is dated by the bank, or else by its entry."""
        for each in self._recorded:
            movement = self._movement(each.fact)
            name = self._payee_names.get(movement.payee or "")
            yield Booking(each.id, each.seq, movement.booked_on or each.day, movement, name)

    def period(self, first_day: str, last_day: str) -> list[Booking]:
        """By day, and within a day in the journal's order."""
        within = (each for each in self.bookings() if first_day <= each.day <= last_day)
        return sorted(within, key=lambda booking: booking.day)

    def trial_balance(self) -> list[TrialBalance]:
        """One for each currency, in alphabetical order."""
        return draw_up(
            (self._movement(each.fact) for each in self._recorded),
            (self._payments[intent_id] for intent_id in self._in_transit),
        )

    def _follow(self, fact: e.Event) -> None:
        match fact:
            case e.AccountOpened():
                self._zone = _zone(fact.timezone)
            case e.PayeeSaved():
                self._payee_names[fact.payee] = fact.name
            case e.PaymentProposed(terms=terms) if fact.route is not None:
                decimals(terms.currency)
                original = self._payments.get(terms.reverses or "")
                payee = original.payee if original else terms.payee
                self._payments[fact.intent_id] = Particulars(terms, fact.route, payee)
            case e.PaymentDenied():
                self._payments.pop(fact.intent_id, None)
            case e.ApprovalRequested():
                self._amend(fact.intent_id, route=fact.route)
            case e.SendPermitted() | e.OutcomeUnknown():
                self._payment(fact.intent_id)
                self._in_transit.add(fact.intent_id)
            case e.SendsRuledOut() | e.KeyFenced() | e.PaymentFailed():
                self._in_transit.discard(fact.intent_id)
            case e.PaymentSettled():
                self._in_transit.discard(fact.intent_id)
                self._amend(fact.intent_id, provider_ref=fact.provider_ref)
            case e.StatementLineBooked():
                earlier = self._payment(fact.intent_id).listings
                self._amend(fact.intent_id, listings=(*earlier, Listing(fact.line, fact.outcome)))

    def _record(self, fact: MovingFact, entry: Entry, index: int) -> None:
        if sum(posting.amount_minor for posting in fact.postings):
            raise ValueError("its postings do not sum to zero")
        decimals(self._movement(fact).currency)
        day = to_datetime(parse_time(entry.at)).astimezone(self._zone).date().isoformat()
        event_id = f"settlement-{entry.hash[:32]}-{index}"
        self._recorded.append(_Recorded(event_id, entry.seq, day, fact))

    def _movement(self, fact: MovingFact) -> Movement:
        if isinstance(fact, e.StrayLineFound):
            return movements.of_stray_line(fact)
        return movements.of_payment(fact, self._payment(fact.intent_id))

    def _payment(self, intent_id: str) -> Particulars:
        if (payment := self._payments.get(intent_id)) is None:
            raise LookupError(f"no earlier entry gives payment {intent_id!r} a route")
        return payment

    def _amend(self, intent_id: str, **changes: object) -> None:
        self._payments[intent_id] = replace(self._payment(intent_id), **changes)


def _zone(name: str) -> ZoneInfo:
    """From the package, as the ledger's is, so that midnight does not depend on the host."""
    if name not in files("tzdata").joinpath("zones").read_text("ascii").split():
        raise LookupError(f"the installed tzdata has no time zone {name!r}")
    with files("tzdata").joinpath(f"zoneinfo/{name}").open("rb") as source:
        return ZoneInfo.from_file(source, key=name)
