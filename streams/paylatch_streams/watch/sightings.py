"""The little that the watch needs of a public event, addressed to one agent or one rail."""

import io
from collections.abc import Mapping
from typing import Any, Final, Literal, cast

import fastavro
import msgspec

from paylatch_schemas import avro
from paylatch_schemas.times import to_ms

Kind = Literal["denial", "spend", "send"]

_RAIL_ERRORS: Final = ("no_answer", "not_run")  # A decline is an answer, from a rail that works.


class Subject(msgspec.Struct, frozen=True, gc=False):
    """An account's agent or, without an account, a rail."""

    account: str | None
    name: str

    @property
    def key(self) -> str:
        return f"{self.account or ''}/{self.name}"

    @classmethod
    def from_key(cls, key: str) -> "Subject":
        account, _, name = key.partition("/")
        return cls(account or None, name)


class AutoPause(msgspec.Struct, frozen=True):
    count: int
    per_s: int
    since_seq: int


class Sighting(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """Sightings of one `source` arrive in order of `seq`, which is how a duplicate is known."""

    kind: Kind
    subject: Subject
    source: str
    seq: int
    at_ms: int
    auto_pause: AutoPause | None = None
    amount_minor: int = 0
    currency: str = ""
    is_error: bool = False
    latency_ms: int | None = None


class _Skimmer:
    """Decodes only the events that hold `telltale`, and only as far as the field `up_to`."""

    def __init__(self, subject: str, telltale: bytes = b"", up_to: str | None = None) -> None:
        release = avro.latest(subject)
        self._subject, self._telltale = subject, telltale
        self._header = avro.MARKER + release.fingerprint
        self._start = None
        if up_to is not None:
            fields = release.schema["fields"]
            wanted = fields[: [field["name"] for field in fields].index(up_to) + 1]
            self._start = fastavro.parse_schema(release.schema | {"fields": wanted})

    def read(self, value: bytes) -> Mapping[str, Any] | None:
        if value.startswith(self._header):
            if self._telltale not in value:
                return None
            if self._start is not None:
                body = io.BytesIO(value[len(self._header) :])
                try:
                    return cast("dict[str, Any]", fastavro.schemaless_reader(body, self._start))
                except (EOFError, ValueError, LookupError, OverflowError, MemoryError):
                    pass  # Decoding it whole says what is wrong.
        return avro.decode(self._subject, value)


# Avro writes a string as twice its length, and then its bytes.
_DECISIONS: Final = _Skimmer("decision", b"\x0cdenied")
_ATTEMPTS: Final = _Skimmer("attempt", b"\x08send", up_to="latency_ms")
_SETTLEMENTS: Final = _Skimmer("settlement", up_to="currency")


def denial_in(value: bytes, partition: int) -> Sighting | None:
    """Like the two that follow, it raises AvroError."""
    event = _DECISIONS.read(value)
    if event is None or event["status"] != "denied" or event["reason"] == "agent_paused":
        return None
    agent, opt_in = Subject(event["account"], event["agent"]), event["auto_pause"]
    return _sighting("denial", agent, event, partition, auto_pause=opt_in and AutoPause(**opt_in))


def send_in(value: bytes, partition: int) -> Sighting | None:
    event = _ATTEMPTS.read(value)
    if event is None or event["source"] != "send":
        return None
    rail, failed = Subject(None, event["rail"]), event["result"] in _RAIL_ERRORS
    return _sighting(
        "send", rail, event, partition, is_error=failed, latency_ms=event["latency_ms"]
    )


def spend_in(value: bytes, partition: int) -> Sighting | None:
    event = _SETTLEMENTS.read(value)
    if event is None or event["kind"] not in ("payment", "refund") or event["agent"] is None:
        return None
    agent, minor = Subject(event["account"], event["agent"]), event["amount_minor"]
    return _sighting(
        "spend", agent, event, partition, amount_minor=minor, currency=event["currency"]
    )


def _sighting(
    kind: Kind, subject: Subject, event: Mapping[str, Any], partition: int, **details: Any
) -> Sighting:
    source = f"{kind}/{partition}/{event['account']}"
    return Sighting(kind, subject, source, event["seq"], to_ms(event["recorded_at"]), **details)
