"""What a public topic is: a function from one fact of the journal to its events, if any."""

import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Final, NamedTuple

from msgspec import Struct

from paylatch_schemas import avro
from paylatch_schemas.avro.details import headers_with
from paylatch_schemas.entry import Entry
from paylatch_schemas.events import Event, MandateRevoked, MandateSuspended, PaymentFact
from paylatch_schemas.times import parse_time
from paylatch_streams.core.account import Account
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.details import labels_and_hold_of

Fields = dict[str, Any]
Derive = Callable[[Any, "Moment"], Fields | list[Fields] | None]  # Given a fact, and its moment.

_HALTING: Final = frozenset((MandateSuspended, MandateRevoked))
_CODE: Final = re.compile(r"[A-Za-z0-9._:-]{1,64}")


class Moment(Struct, gc=False):
    """One fact, with its account as it stood just after the fact's entry."""

    fact: Event
    entry: Entry
    at_ms: int
    account: Account
    open_runs_before: Mapping[str, list[str]]  # Of each mandate that the entry halts.

    @property
    def payment(self) -> Payment:
        if not isinstance(self.fact, PaymentFact):
            raise LookupError(f"{type(self.fact).__name__} is not about a payment")
        return self.account.payments[self.fact.intent_id]


class Feed(NamedTuple):
    topic: Topic
    subject: str
    derive: Mapping[type, Derive]  # By kind of fact. Each gives new dicts, which gain the envelope.
    keyed_by: str = "intent_id"  # The field that follows the account in a record's key.
    details_of: Callable[[Payment], Fields] = labels_and_hold_of


class PublicEvent(Struct, gc=False):
    feed: Feed
    fields: Fields
    details: Fields

    @property
    def id(self) -> str:
        return str(self.fields["event_id"])

    @property
    def key(self) -> str:
        """A correction that belongs to no payment has nothing after the slash."""
        return f"{self.fields['account']}/{self.fields[self.feed.keyed_by] or ''}"

    def encode(self) -> bytes:
        return avro.encode(self.feed.subject, self.fields)

    def headers(self) -> dict[str, bytes]:
        return headers_with(self.details)


class Feeds:
    """Asks about a fact only the feeds that tell of its kind."""

    def __init__(self, *feeds: Feed) -> None:
        self._feeds = feeds
        self.by_kind: dict[type, list[tuple[Feed, Derive]]] = {}
        for feed in feeds:
            for kind, derive in feed.derive.items():
                self.by_kind.setdefault(kind, []).append((feed, derive))

    def __iter__(self) -> Iterator[Feed]:
        return iter(self._feeds)


def apply_and_derive(replica: Replica, entry: Entry, feeds: Feeds) -> list[PublicEvent]:
    """Moves the replica past `entry`. A duplicate entry gives nothing."""
    is_halting = not _HALTING.isdisjoint(map(type, entry.events))
    open_runs_before = _open_runs_at_stake(entry, replica) if is_halting else {}
    if not replica.apply(entry):
        return []
    account, at_ms, events = replica.account(entry.account), parse_time(entry.at), []
    for index, fact in enumerate(entry.events):
        for feed, derive in feeds.by_kind.get(type(fact), ()):
            moment = Moment(fact, entry, at_ms, account, open_runs_before)
            if (derived := derive(fact, moment)) is None:
                continue
            event_id = f"{feed.subject}-{entry.hash[:32]}-{index}"
            if isinstance(derived, dict):
                events.append(_event(feed, event_id, derived, moment))
            else:
                for number, fields in enumerate(derived):
                    events.append(_event(feed, f"{event_id}-{number}", fields, moment))
    return events


def _open_runs_at_stake(entry: Entry, replica: Replica) -> dict[str, list[str]]:
    """The journal does not list the runs that a suspension or a revocation cancels."""
    account = replica.account(entry.account)
    return {
        mandate.id: sorted(mandate.open_runs, key=lambda run: account.runs[run].number)
        for fact in entry.events
        if isinstance(fact, (MandateSuspended, MandateRevoked))
        and (mandate := account.mandates.get(fact.mandate)) is not None
    }


def _event(feed: Feed, event_id: str, fields: Fields, moment: Moment) -> PublicEvent:
    fields["event_id"], fields["recorded_at"] = event_id, moment.at_ms
    fields["account"], fields["seq"] = moment.entry.account, moment.entry.seq
    details = feed.details_of(moment.payment) if isinstance(moment.fact, PaymentFact) else {}
    return PublicEvent(feed, fields, details)


def as_code(providers_words: str | None) -> str | None:
    """Prose may name a person, and these topics are kept for ever."""
    if providers_words is None or _CODE.fullmatch(providers_words):
        return providers_words
    return "other"
