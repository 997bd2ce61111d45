import io
import random
from datetime import UTC, date, datetime

import fastavro
import pytest
from fastavro.read import SchemaResolutionError
from fastavro.validation import validate

from paylatch_schemas import avro
from paylatch_schemas.avro.details import details_in

ALERT = {"event_id": "a", "kind": "k", "at": 0, "observed": 1, "threshold": 1, "window_s": 1}
PRIMITIVES = {"null": None, "boolean": True, "int": 1, "long": 1, "double": 0.5, "string": "a"}

# Consumers hold these. A change to a schema is a new file, and a new line here.
RELEASED = {
    ("alert", 1): "80d8cc412cc7a852",
    ("approval", 1): "97ec3f5a17fa8861",
    ("attempt", 1): "9a277637aab66cd4",
    ("callback", 1): "b6f2391438df82e5",
    ("decision", 1): "e5bb1ce212f7a855",
    ("intent", 1): "db01adeeef80a127",
    ("intent", 2): "0de97933e2cd9d39",
    ("result", 1): "15d562d692bc34df",
    ("run", 1): "873f163cd62fa62b",
    ("settlement", 1): "ddb20e66577a0f5d",
}


def test_released_schemas_never_change():
    found = {(each.subject, each.version): each.fingerprint.hex() for each in avro.releases()}
    assert found == RELEASED


def samples(schema):
    """Values that between them take every branch of every union, and every symbol."""
    match schema:
        case list(branches):
            return [value for branch in branches for value in samples(branch)]
        case {"type": "record", "fields": fields}:
            choices = {field["name"]: samples(field["type"]) for field in fields}
            first = {name: values[0] for name, values in choices.items()}
            return [first | {name: value} for name, values in choices.items() for value in values]
        case {"type": "enum", "symbols": symbols}:
            return symbols
        case {"type": "array", "items": items}:
            return [samples(items)]
        case {"type": "map", "values": values}:
            return [{"key": value} for value in samples(values)]
        case {"type": primitive}:
            return samples(primitive)
    return [PRIMITIVES[schema]]


def read_all(writer, reader):
    for record in samples(writer):
        body = io.BytesIO()
        fastavro.schemaless_writer(body, writer, record)
        fastavro.schemaless_reader(io.BytesIO(body.getvalue()), writer, reader)


@pytest.mark.parametrize("release", avro.releases(), ids=lambda r: f"{r.subject}-{r.version}")
def test_every_schema_reads_all_its_released_versions(release):
    for earlier in avro.releases():
        if earlier.subject == release.subject and earlier.version <= release.version:
            read_all(earlier.schema, release.schema)

    body = io.BytesIO()
    fastavro.schemaless_writer(body, release.parsed, samples(release.schema)[0])
    record = avro.decode(release.subject, avro.MARKER + release.fingerprint + body.getvalue())
    assert list(record) == [f["name"] for f in avro.latest(release.subject).schema["fields"]]


def next_result_schema(field):
    schema = avro.latest("result").schema
    others = [each for each in schema["fields"] if each["name"] != field["name"]]
    return schema | {"fields": [*others, field]}


@pytest.mark.parametrize(
    "field",
    [
        {"name": "added_without_default", "type": "string"},
        {"name": "offset", "type": "int"},
        {"name": "cause", "type": "string"},
        {"name": "cause", "type": ["null", "long"]},
        {"name": "outcome", "type": {"type": "enum", "name": "Outcome", "symbols": ["accepted"]}},
    ],
)
def test_an_incompatible_next_version_would_be_caught(field):
    with pytest.raises(SchemaResolutionError):
        read_all(avro.latest("result").schema, next_result_schema(field))


def test_a_new_field_with_a_default_would_pass():
    added = {"name": "added", "type": ["null", "string"], "default": None}
    read_all(avro.latest("result").schema, next_result_schema(added))


MISFITS = [None, True, 1.0, 12.7, 2**31, 2**63, -(2**63) - 1, "", "1", "\ud800", b"a", [], [1], {}]


def random_value(schema, dice):
    if dice.random() < 0.01:
        return dice.choice(MISFITS)
    match schema:
        case list(branches):
            return random_value(dice.choice(branches), dice)
        case {"type": "record", "fields": fields}:
            given = [
                each for each in fields if dice.random() < (0.8 if "default" in each else 0.99)
            ]
            dice.shuffle(given)
            return {each["name"]: random_value(each["type"], dice) for each in given}
        case {"type": "array", "items": items}:
            return [random_value(items, dice) for _ in range(dice.choice([0, 1, 2, 2, 70]))]
        case {"logicalType": kind} if dice.random() < 0.1:
            return date(2027, 1, 31) if kind == "date" else datetime(2027, 1, 31, tzinfo=UTC)
        case "int" | "long" | {"type": "int" | "long"}:
            bits = 31 if "int" in (schema, isinstance(schema, dict) and schema["type"]) else 63
            edge = 2 ** dice.randint(0, bits)
            return dice.choice([edge - 1, -edge, dice.randrange(edge)])
        case "string":
            return dice.choice("a\0ü付💶") * dice.choice([0, 1, 21, 63, 64, 255, 256, 9000])
    return dice.choice(samples(schema))


def as_fastavro_writes(release, record):
    """None if it does not fit."""
    body = io.BytesIO()
    try:
        if not validate(record, release.parsed, raise_errors=False):
            return None
        fastavro.schemaless_writer(body, release.parsed, record)
    except (ValueError, OverflowError):
        return None
    return avro.MARKER + release.fingerprint + body.getvalue()


@pytest.mark.parametrize("subject", sorted({subject for subject, _ in RELEASED}))
def test_what_is_written_and_what_is_refused_are_as_with_fastavro(subject):
    release, dice, fitting = avro.latest(subject), random.Random(subject), 0
    for _ in range(600):
        if not isinstance(record := random_value(release.schema, dice), dict):
            continue
        if (expected := as_fastavro_writes(release, record)) is None:
            with pytest.raises(avro.AvroError):
                avro.encode(subject, record)
        else:
            assert avro.encode(subject, record) == expected
            fitting += 1
    assert 200 < fitting < 590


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


@pytest.mark.parametrize("values", [[b"[]"], [b'{"a": "\xff"}'], [b""], [None], [b"{}", b"{}"]])
def test_a_damaged_header_is_not_taken_for_no_header(values):
    with pytest.raises(ValueError, match="details"):
        details_in(("details", value) for value in values)
