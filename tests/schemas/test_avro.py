import io

import fastavro
import pytest
from fastavro.utils import generate_one

from paylatch_schemas import avro

ALERT = {"event_id": "a", "kind": "k", "at": 0, "observed": 1, "threshold": 1, "window_s": 1}

# Consumers hold these. A change to a schema is a new file, and a new line here.
RELEASED = {
    ("alert", 1): "80d8cc412cc7a852",
    ("approval", 1): "97ec3f5a17fa8861",
    ("attempt", 1): "9a277637aab66cd4",
    ("callback", 1): "b6f2391438df82e5",
    ("decision", 1): "e5bb1ce212f7a855",
    ("run", 1): "873f163cd62fa62b",
    ("settlement", 1): "ddb20e66577a0f5d",
}


def test_released_schemas_never_change():
    found = {(each.subject, each.version): each.fingerprint.hex() for each in avro.releases()}
    assert found.items() >= RELEASED.items()


@pytest.mark.parametrize("release", avro.releases(), ids=lambda r: f"{r.subject}-{r.version}")
def test_the_latest_schema_reads_every_released_version(release):
    body = io.BytesIO()
    fastavro.schemaless_writer(body, release.parsed, generate_one(release.parsed))
    record = avro.decode(release.subject, avro.MARKER + release.fingerprint + body.getvalue())
    assert list(record) == [f["name"] for f in avro.latest(release.subject).schema["fields"]]


def test_a_fee_needs_no_payment():
    envelope = {"event_id": "f", "account": "acme", "seq": 1, "recorded_at": 0}
    fee = envelope | {"kind": "fee", "amount_minor": 25, "currency": "EUR", "postings": []}
    read = avro.decode("settlement", avro.encode("settlement", fee))
    assert [read[name] for name in ("intent_id", "agent", "rail", "funding")] == [None] * 4


@pytest.mark.parametrize("mistake", [{"observed": 12.7}, {"observed": True}, {"acount": "a"}])
def test_a_record_that_does_not_fit_is_refused_by_field(mistake):
    with pytest.raises(avro.AvroError, match=next(iter(mistake))):
        avro.encode("alert", ALERT | mistake)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda value: b"{}", "C3 01"),
        (lambda value: value[:2] + bytes(8) + value[10:], "fingerprint 0000"),
        (lambda value: value[:-2], "cut short"),
        (lambda value: value + b"x", "more than one"),
    ],
)
def test_unreadable_bytes_name_their_cause(spoil, cause):
    with pytest.raises(avro.AvroError, match=cause):
        avro.decode("alert", spoil(avro.encode("alert", ALERT)))
