"""What a public topic is: a function from one fact of the journal to one event, or to none."""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

from paylatch_schemas import avro
from paylatch_schemas.entry import Entry
from paylatch_schemas.events import Event, PaymentFact
from paylatch_schemas.times import parse_time
from paylatch_streams.core.account import Account
from paylatch_streams.core.payment import Payment
from paylatch_streams.kafka.topics import Topic

Fields = dict[str, Any]

_CODE: Final = re.compile(r"[A-Za-z0-9._:-]{1,64}")


@dataclass(frozen=True)
class Moment:
    """One fact, with its account as it stood just after the fact's entry."""

    fact: Event
    entry: Entry
    account: Account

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
    derive: Callable[[Moment], Fields | None]
    keyed_by: str = "intent_id"  # The field that follows the account in a record's key.


class PublicEvent(NamedTuple):
    feed: Feed
    fields: Fields

    @property
    def id(self) -> str:
        return str(self.fields["event_id"])

    @property
    def key(self) -> str:
        return f"{self.fields['account']}/{self.fields[self.feed.keyed_by]}"

    def encode(self) -> bytes:
        return avro.encode(self.feed.subject, self.fields)


def events_of(entry: Entry, account: Account, feeds: Iterable[Feed]) -> Iterator[PublicEvent]:
    """Call it after applying `entry` and before applying the next, which may change the account."""
    for feed in feeds:
        for index, fact in enumerate(entry.events):
            moment = Moment(fact, entry, account)
            if (fields := feed.derive(moment)) is not None:
                envelope = {
                    "event_id": f"{feed.subject}-{entry.hash[:32]}-{index}",
                    "account": entry.account,
                    "seq": entry.seq,
                    "recorded_at": moment.at_ms,
                }
                yield PublicEvent(feed, envelope | fields)


def as_code(providers_words: str | None) -> str | None:
    """Prose may name a person, and these topics are kept for ever."""
    if providers_words is None or _CODE.fullmatch(providers_words):
        return providers_words
    return "other"
