"""What makes /openapi.json fit to generate types from. A new route is held to the same."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest

from paylatch_services.gateway.openapi.names import public_names
from paylatch_services.gateway.openapi.references import names_used_by, objects_in
from tests.openapi.published import as_published, document, fits, schemas

pytestmark = pytest.mark.slow

FIXTURES = Path(__file__).parents[1] / "fixtures"
# What an agent or Avro defines, and whichever fields a change touched.
SHAPELESS = {"Grounds.tool_calls", "ReleasedSchema.schema", "Change.before", "Change.after"}


def operations():
    return [each for path in document()["paths"].values() for each in path.values()]


def has_no_shape(schema):
    if "anyOf" in schema:
        return any(map(has_no_shape, schema["anyOf"]))
    if schema.get("type") == "array":
        return any(map(has_no_shape, schema.get("prefixItems") or [schema["items"]]))
    if schema.get("type") == "object" and "properties" not in schema:
        values = schema.get("additionalProperties")
        return not isinstance(values, dict) or has_no_shape(values)
    return not schema.keys() & {"type", "enum", "$ref", "oneOf"}


def test_every_schema_has_a_plain_name_and_is_used():
    """If two classes want one name, rename one, or give it a row in `openapi/names.py`."""
    awkward = [name for name in schemas() if re.search(r"[\W_]|View|Document|^[a-z]", name)]
    used = names_used_by([document()["paths"], document()["webhooks"]], schemas())

    assert (awkward, schemas().keys() - used) == ([], set())


def test_two_classes_never_share_a_name():
    names = public_names(["CaseView", "Case", "PayeeView", "PayeeDocument"], {"CaseView", "Case"})

    assert len(set(names.values())) == 4


def test_every_operation_has_an_id_of_its_own():
    uses = Counter(each["operationId"] for each in operations())

    assert [name for name, count in uses.items() if count > 1] == []


def test_a_request_tells_its_defaults_in_words_and_demands_none_of_them():
    in_requests = names_used_by([each.get("requestBody") for each in operations()], schemas())
    policy = schemas()["PolicyInput"]

    assert not any("default" in each for n in in_requests for each in objects_in(schemas()[n]))
    assert policy["required"] == ["currency", "per_payment"]
    assert policy["properties"]["recovery"]["description"].endswith('By default `"auto"`.')


def test_every_answer_and_every_field_has_a_shape():
    answers = [
        operation["operationId"]
        for operation in operations()
        for response in operation["responses"].values()
        for content in response.get("content", {}).values()
        if has_no_shape(content.get("schema", {}))
    ]
    fields = {
        f"{name}.{field}"
        for name, schema in schemas().items()
        for field, described in schema.get("properties", {}).items()
        if has_no_shape(described)
    }

    assert (answers, fields) == ([], SHAPELESS)


def test_every_refusal_is_a_problem():
    problem = {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}}

    for operation in operations():
        if "registry" in operation["operationId"]:  # Confluent's clients need Confluent's errors.
            continue
        refusals = [r for status, r in operation["responses"].items() if status >= "400"]
        assert refusals and all(each["content"] == problem for each in refusals), operation


@pytest.mark.parametrize("journal", sorted(FIXTURES.glob("journal-*.jsonl")), ids=lambda f: f.stem)
def test_the_entries_of_every_release_fit(journal):
    entries = [json.loads(line) for line in journal.read_bytes().splitlines()]

    assert [entry["seq"] for entry in entries if not fits(entry, "JournalEntry")] == []


@pytest.mark.parametrize(
    ("version", "name", "other"),
    [(1, "FullReceipt", "ShortReceipt"), (2, "ShortReceipt", "FullReceipt")],
)
def test_a_kept_receipt_fits_its_own_format_only(version, name, other):
    receipt = json.loads((FIXTURES / f"receipt-version-{version}.json").read_bytes())

    assert (fits(receipt, "Receipt"), fits(receipt, name)) == (True, True)
    assert not fits(receipt, other)
    for proved in receipt["entries"]:
        as_published(json.loads(proved["line"]), "JournalEntry")
