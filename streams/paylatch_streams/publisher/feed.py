"""What a public topic is: a function from one fact of the journal to its events, if any."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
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

_CODE: Final = re.compile(r"[A-Za-z0-9._:-]{1,64}")


class Moment(Struct, frozen=True, gc=False):
    """One fact, with its account as it stood just after the fact's entry."""

    fact: Event
    entry: Entry
    account: Account
    open_runs_before: Mapping[str, list[str]]  # Of each mandate that the entry halts.

    @property
    def at_ms(self) -> int:
        return parse_time(self.entry.at)

    @property
    def payment(self) -> Payment:
        if not isinstance(self.fact, PaymentFact):
            raise LookupError(f"{type(self.fact).__name__} is not about a payment")
        return self.account.payments[self.fact.intent_id]

    def about_payment(self, **fields: object) -> Fields:
        payment = self.payment
        return {"intent_id": payment.intent_id, "agent": payment.terms.agent, **fields}


class Feed(NamedTuple):
    topic: Topic
    subject: str
    derive: Callable[[Moment], Fields | list[Fields] | None]
    keyed_by: str = "intent_id"  # The field that follows the account in a record's key.
    details_of: Callable[[Payment], Fields] = labels_and_hold_of


class PublicEvent(NamedTuple):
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


def apply_and_derive(replica: Replica, entry: Entry, feeds: Iterable[Feed]) -> list[PublicEvent]:
    """Moves the replica past `entry`. A duplicate entry gives nothing."""
    open_runs_before = _open_runs_at_stake(entry, replica.account(entry.account))
    if not replica.apply(entry):
        return []
    account = replica.account(entry.account)
    moments = [Moment(fact, entry, account, open_runs_before) for fact in entry.events]
    return [
        event
        for feed in feeds
        for index, moment in enumerate(moments)
        if (derived := feed.derive(moment)) is not None
        for event in _events_of(moment, feed, derived, index)
    ]


def _open_runs_at_stake(entry: Entry, account: Account) -> dict[str, list[str]]:
    """The journal does not list the runs that a suspension or a revocation cancels."""
    return {
        mandate.id: sorted(mandate.open_runs, key=lambda run: account.runs[run].number)
        for fact in entry.events
        if isinstance(fact, (MandateSuspended, MandateRevoked))
        and (mandate := account.mandates.get(fact.mandate)) is not None
    }


def _events_of(
    moment: Moment, feed: Feed, derived: Fields | list[Fields], index: int
) -> Iterator[PublicEvent]:
    entry = moment.entry
    event_id = f"{feed.subject}-{entry.hash[:32]}-{index}"
    envelope = {"account": entry.account, "seq": entry.seq, "recorded_at": moment.at_ms}
    details = feed.details_of(moment.payment) if isinstance(moment.fact, PaymentFact) else {}
    if isinstance(derived, list):
        for number, fields in enumerate(derived):
            numbered = f"{event_id}-{number}"
            yield PublicEvent(feed, {"event_id": numbered, **envelope, **fields}, details)
    else:
        yield PublicEvent(feed, {"event_id": event_id, **envelope, **derived}, details)


def as_code(providers_words: str | None) -> str | None:
    """Prose may name a person, and these topics are kept for ever."""
    if providers_words is None or _CODE.fullmatch(providers_words):
        return providers_words
    return "other"
