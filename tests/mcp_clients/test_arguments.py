"""The forms that clients give arguments, for every field of every tool."""

import json

import pytest
from pydantic import ValidationError

from paylatch_services.gateway.mcp.arguments import strict_arguments
from paylatch_services.gateway.mcp.schemas import plain_schema
from paylatch_services.gateway.mcp.tools import TOOLS
from paylatch_streams.core.refusals import Refusal

LATER = "2031-01-01T00:00:00Z"
REQUIRED = {
    **dict.fromkeys(("intent_id", "id", "context", "name", "summary"), "a"),
    **dict.fromkeys(("amount", "max_amount", "total"), "45"),
    "currency": "EUR",
    "url": "http://127.0.0.1/",
    "expires_at": LATER,
    "destinations": {"sandbox": "NL01"},
}
OPTIONAL = {
    "evidence": {"reasoning": "It is due", "tool_calls": [{"price": 1.5}, "[a note]"]},
    "metadata": {"centre": "4100", "empty": ""},
    "headers": ["Accept: text/plain"],
    "origins": ["https://example.org"],
    **{name: ["a", "b"] for name in ("payees", "cosmetic", "invalidating")},
    "confidence": 90.5,
    "offset": 12_000,
    "limit": 5,
    "invoice_total": "90",
    "per_payment": "0.1",
}
SCHEMAS = {name: plain_schema(tool.arguments) for name, tool in TOOLS.items()}
each_tool = pytest.mark.parametrize("tool", TOOLS)


def least(tool):
    needed = {name: REQUIRED[name] for name in SCHEMAS[tool].get("required", ())}
    is_an_intent = tool in ("propose_payment", "dry_run_payment")
    return needed | {"intent_id": "a", "payee": "nord"} if is_an_intent else needed


def fullest(tool):
    return least(tool) | {k: v for k, v in OPTIONAL.items() if k in SCHEMAS[tool]["properties"]}


def read(tool, arguments):
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    request = f'{{"params": {{"arguments": {text}}}}}'.encode()
    return TOOLS[tool].arguments.model_validate(strict_arguments(request, SCHEMAS[tool]))


def amount(number, currency):
    rest = f'"intent_id": "a", "payee": "nord", "currency": "{currency}"'
    return read("propose_payment", f'{{"amount": {number}, {rest}}}').amount


@each_tool
@pytest.mark.parametrize("blank", ["", None])
def test_a_blank_optional_argument_is_absent(tool, blank):
    filled_in = dict.fromkeys(SCHEMAS[tool]["properties"], blank) | least(tool)

    assert read(tool, filled_in) == TOOLS[tool].arguments.model_validate(least(tool))


@each_tool
def test_any_list_object_or_number_may_come_as_json_text(tool):
    as_text = {k: v if isinstance(v, str) else json.dumps(v) for k, v in fullest(tool).items()}
    kinds = {name: field["type"] for name, field in SCHEMAS[tool]["properties"].items()}

    assert read(tool, as_text) == TOOLS[tool].arguments.model_validate(fullest(tool))
    assert {name for name, kind in kinds.items() if kind != "string"} <= as_text.keys()


@each_tool
def test_any_amount_may_come_as_a_number(tool):
    amounts = {"amount", "max_amount", "total", "invoice_total", "per_payment"}
    as_numbers = {k: json.loads(v) if k in amounts else v for k, v in fullest(tool).items()}

    assert read(tool, as_numbers) == TOOLS[tool].arguments.model_validate(fullest(tool))


def test_the_same_forms_hold_inside_an_object():
    evidence = {"instruction": "", "reasoning": None, "tool_calls": '[{"a": ""}]'}
    given = {"evidence": json.dumps(evidence), "metadata": "null", "description": "null"}

    intent = read("propose_payment", least("propose_payment") | given)

    assert intent.evidence.model_dump(exclude_none=True) == {"tool_calls": [{"a": ""}]}
    assert (intent.metadata, intent.description) == (None, "null")


def test_an_empty_list_of_payees_is_not_read_as_all_of_them():
    for empty in ([], "[]"):
        assert (
            read("create_delegation", least("create_delegation") | {"payees": empty}).payees == []
        )


@pytest.mark.parametrize(
    ("number", "currency", "exactly"),
    [
        ("45", "EUR", "45.00"),
        ("19.99", "EUR", "19.99"),
        ("1.15", "EUR", "1.15"),  # As a float, times 100, it is 114.99999999999999.
        ("45.100", "EUR", "45.10"),
        ("1e2", "EUR", "100.00"),
        ("4500.0", "JPY", "4500"),
        ("1e-06", "USDC", "0.000001"),
        ("9999999999999.99", "EUR", "9999999999999.99"),
        ("9007199254740991", "JPY", "9007199254740991"),
    ],
)
def test_a_number_is_read_by_its_digits(number, currency, exactly):
    assert amount(number, currency) == exactly


@pytest.mark.parametrize(
    ("number", "currency", "cause"),
    [
        ("45.005", "EUR", "too precise"),
        ("45.5", "JPY", "too precise"),
        ("0.30000000000000004", "EUR", "too precise"),
        ("1e-7", "USDC", "too precise"),
        ("45.1000000000000001", "EUR", "too many digits"),
        ("90071992547409.9", "EUR", "too many digits"),  # What a client's float makes of ...409.91.
        ("1e-999999999", "EUR", "too many digits"),
        ("1e-99999999999999999999999", "EUR", "too many digits"),
        ("1e300", "EUR", "too many digits"),
        ("-45", "EUR", "more than zero"),
        ("0.0", "EUR", "more than zero"),
        ("true", "EUR", "write the amount as a string"),
    ],
)
def test_a_number_that_is_not_exactly_an_amount_is_refused(number, currency, cause):
    with pytest.raises((Refusal, ValidationError), match=cause):
        amount(number, currency)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"refrence": ""}, "did you mean 'reference'"),
        ({"intent_id": ""}, "an ID is 1 to 128"),
        ({"reference": 88}, "valid string"),  # It may have been "088".
        ({"confidence": "nan"}, "valid number"),
        ({"evidence": "It is due"}, "evidence: must be an object, or one as JSON text"),
        ({"evidence": '{"reasonin": "x"}'}, "did you mean 'reasoning'"),
        ({"metadata": '{"a": "1", "a": "2"}'}, "a appears twice"),
        ({"metadata": "[" * 5000}, "nested more than"),
    ],
)
def test_what_the_model_got_wrong_is_still_refused(given, cause):
    with pytest.raises((Refusal, ValidationError), match=cause):
        read("propose_payment", least("propose_payment") | given)
