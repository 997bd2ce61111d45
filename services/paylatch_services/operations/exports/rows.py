"""A payment's row in an export. The books work out its money, so the two cannot disagree."""

import string
from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import date, datetime, time
from operator import attrgetter
from typing import Final

from msgspec import Struct

from paylatch_common.books.fold import Booking, Books
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.payments import Metadata, Terms
from paylatch_schemas.times import parse_time, to_datetime, to_ms, zone_named
from paylatch_services.operations.exports.job import Job
from paylatch_streams.archive.frozen import FrozenAccount, Standing
from paylatch_streams.core.cases.state import FEES
from paylatch_streams.core.payments.state import NOTHING_MOVED, OPEN, Status

# Money that leaves is positive. Those before `net` add up to it.
FIGURES: Final = (
    "paid",
    "refunded",
    "reversed",
    "returned",
    "fees",
    "differences",
    "net",
    "open",
    "in_doubt",
)

_SEQ: Final = attrgetter("seq")
_FIGURE_OF_KIND: Final = {"payment": "paid", "refund": "refunded", "reversal": "reversed"}
_SMALL_LETTERS: Final = str.maketrans(string.ascii_uppercase, string.ascii_lowercase)
_DAY_MS: Final = 86_400_000


class Row(Struct, kw_only=True):
    day: str
    intent_id: str
    kind: str
    status: str
    reason: str | None
    terms: Terms  # Of a captured hold, with its final price.
    currency: str  # Not that of the terms, if the bank took something in another.
    figures: dict[str, int]
    payee: str | None
    payee_name: str | None
    description: str | None
    metadata: Metadata
    proposed_at: datetime  # On the account's clock.
    settled_on: str | None
    on_statement: bool | None
    funding: str | None
    provider_ref: str | None


class RowReader:
    """Folds the books over one payment at a time, so its memory does not grow with their number."""

    def __init__(self, account: FrozenAccount, job: Job) -> None:
        self._account, self._job = account, job
        self._opening = account.entry(1)
        [self.timezone] = (f.timezone for f in self._opening.events if type(f) is e.AccountOpened)
        self._zone = zone_named(self.timezone)
        self._locks = list(account.entries_with("period_locked"))
        self._payee_names = {
            fact.payee: fact.name
            for entry in account.entries_with("payee_saved")
            for fact in entry.events
            if isinstance(fact, e.PayeeSaved)
        }

    def rows(self) -> Iterator[Row]:
        """In the order of their proposals."""
        standings = self._account.standings()
        if (first_day := self._job.first_day) is not None:
            midnight = datetime.combine(date.fromisoformat(first_day), time(), self._zone)
            # A day early, since a clock that is put back can pass midnight twice.
            standings = self._account.standings_with_news(to_ms(midnight) - _DAY_MS, first_day)
        return (row for each in standings for row in self._rows_of(each) if self._fits(row))

    def _fits(self, row: Row) -> bool:
        """Unlike the archive, this knows a reversal by its original's payee and metadata."""
        labels = {key: value.translate(_SMALL_LETTERS) for key, value in row.metadata}
        wanted = self._job.wanted
        return wanted.payee in (None, row.payee) and all(
            labels.get(key) == value.translate(_SMALL_LETTERS) for key, value in wanted.metadata
        )

    def _books_of(self, entries: list[Entry], terms: Terms) -> Books:
        original = self._account.entries_of(terms.reverses)[:1] if terms.reverses else []
        # Of the locks before its proposal, only the last can matter.
        locks = self._locks[max(0, bisect(self._locks, entries[0].seq, key=_SEQ) - 1) :]
        books = Books()
        for entry in sorted((self._opening, *original, *locks, *entries), key=_SEQ):
            books.apply(entry)
        return books

    def _rows_of(self, standing: Standing) -> Iterator[Row]:
        entries = self._account.entries_of(standing.intent_id)
        facts = [fact for entry in entries for fact in entry.events]
        proposal = next(fact for fact in facts if isinstance(fact, e.PaymentProposed))
        proposed_at = to_datetime(parse_time(entries[0].at)).astimezone(self._zone)
        proposed_on = proposed_at.date().isoformat()
        is_proposed_within = self._job.covers(proposed_on)
        by_proposal = self._job.dated_by == "proposal"
        if by_proposal and not is_proposed_within:
            return

        books = self._books_of(entries, proposal.terms)
        known = books.particulars(standing.intent_id)  # None if it was denied.
        terms = known.terms if known else proposal.terms
        payee = known.payee if known else terms.payee
        kind = "refund" if terms.refund_of else "reversal" if terms.reverses else "payment"
        bookings = list(books.bookings())
        unfinished = _unfinished(standing, terms) if is_proposed_within else {}
        counted: defaultdict[str, list[Booking]] = defaultdict(list)
        if unfinished or (is_proposed_within and not bookings):
            counted[terms.currency] = []
        for booking in bookings:
            if by_proposal or self._job.covers(booking.day):
                counted[booking.movement.currency].append(booking)

        for currency, its in counted.items():
            yield Row(
                day=proposed_on if by_proposal or not its else min(each.day for each in its),
                intent_id=standing.intent_id,
                kind=kind,
                status=standing.status.value,
                reason=_reason(standing.status, facts),
                terms=terms,
                currency=currency,
                figures=_moved(its, kind) | (unfinished if currency == terms.currency else {}),
                payee=payee,
                payee_name=self._payee_names.get(payee or "", payee if terms.purchase else None),
                description=self._description(entries[0]),
                metadata=known.metadata if known else proposal.claims.metadata,
                proposed_at=proposed_at.replace(tzinfo=None, microsecond=0),
                settled_on=_settled_on(standing.status, bookings, kind),
                on_statement=all(each.movement.booked_on for each in its) if its else None,
                funding=known.route.funding if known else None,
                provider_ref=known.provider_ref if known else None,
            )

    def _description(self, proposal: Entry) -> str | None:
        digest = proposal.attachment
        texts = self._account.attachment(proposal.account, digest) if digest else None
        return texts.description if texts else None


def _moved(bookings: list[Booking], kind: str) -> dict[str, int]:
    """By the account of each posting, so a difference that was cleared to `fees` is a fee."""
    figures = Counter[str]()
    for movement in (each.movement for each in bookings):
        own = "returned" if movement.kind == "return" else _FIGURE_OF_KIND[kind]
        for posting in movement.postings:
            if (family := posting.account.partition(":")[0]) == "funding":
                figures["net"] -= posting.amount_minor
            else:
                name = {"payee": own, "charge": own, FEES: "fees"}.get(family, "differences")
                figures[name] += posting.amount_minor
    return dict(figures)


def _unfinished(standing: Standing, terms: Terms) -> dict[str, int]:
    leaving = -terms.amount_minor if terms.reverses else terms.amount_minor
    if standing.status is Status.UNKNOWN or standing.is_disputed:
        return {"in_doubt": leaving}
    return {"open": leaving} if standing.status in OPEN else {}


def _settled_on(status: Status, bookings: list[Booking], kind: str) -> str | None:
    days = [each.day for each in bookings if each.movement.kind == kind]
    return days[-1] if days and status not in NOTHING_MOVED else None


def _reason(status: Status, facts: list[e.Event]) -> str | None:
    endings = e.PaymentDenied | e.PaymentFailed | e.PaymentCancelled | e.PaymentReturned
    if status not in NOTHING_MOVED and status is not Status.RETURNED:
        return None
    return next((fact.reason for fact in reversed(facts) if isinstance(fact, endings)), None)
