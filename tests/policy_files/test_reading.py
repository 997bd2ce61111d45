"""However a person types a policy, it is the same policy or an error that says why not."""

import json

import pytest

from paylatch_common.errors import PaylatchError
from paylatch_common.policy_files import canonical_text, policy_json, read_policy
from paylatch_schemas.documents.policy import PolicyDocument

BASE = "currency: EUR\nper_payment: 150\npayees: [nord]\n"
TYPED = """\
# Für die Disposition
currency: eur
per_payment: 150.5
daily: 90071992547409.91
payees: [no, 007, 1e3]
categories:
  - café 🍰
hours:
  from: 9:00
  to: 22:00
valid_until: 2027-01-31T10:00:00+01:00
min_confidence: 80%
risk: yes
refunds: {approval_above: 0}
recovery: Manual
"""
MEANT = {
    "currency": "EUR",
    "per_payment": "150.50",
    "daily": "90071992547409.91",
    "payees": ["no", "007", "1e3"],
    "categories": ["café 🍰"],
    "hours": {"from": "09:00", "to": "22:00"},
    "valid_until": "2027-01-31T09:00:00Z",
    "min_confidence": 80,
    "risk": {
        "review_at": 40,
        "deny_at": 80,
        "high_risk_categories": ["crypto", "gambling", "gift-cards", "money-transfer"],
    },
    "refunds": {"approval_above": "0.00"},
    "recovery": "manual",
}


@pytest.fixture
def read(tmp_path):
    def read(content):
        path = tmp_path / "policy"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_policy(path)

    return read


@pytest.fixture
def errors(read):
    def errors(content):
        with pytest.raises(PaylatchError) as refused:
            read(content)
        return [line.partition("/policy")[2][2:] for line in str(refused.value).splitlines()]

    return errors


SAVED = {
    "plain": TYPED,
    "BOM": TYPED.encode("utf-8-sig"),
    "UTF-16": TYPED.encode("utf-16"),
    "UTF-16 without a BOM": TYPED.encode("utf-16-be"),
    "CRLF": TYPED.replace("\n", "\r\n"),
    "trailing tabs": TYPED.replace("\n", "\t\n"),
    "no-break spaces": TYPED.replace(": ", ":\xa0"),
    "a comment in a code page": "# für\n".encode("cp1252") + TYPED.encode(),
    "a shorter time": TYPED.replace("T10:00:00+01:00", " 10:00 +0100"),
    "accents apart": TYPED.replace("é", "e\u0301"),
    "document markers": f"---\n{TYPED}---\n",
    "compact JSON": json.dumps(MEANT, separators=(",", ":")),
    "JSON with tabs": json.dumps(MEANT, indent="\t"),
    "JSON with numbers": json.dumps(MEANT).replace('"90071992547409.91"', "90071992547409.91"),
    "JSON with a null and a schema": json.dumps({"$schema": "x.json", "rate": None, **MEANT}),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_policy(read, way):
    policy = read(SAVED[way])

    assert MEANT.items() <= policy_json(policy).items()
    assert canonical_text(policy) == canonical_text(read(TYPED))


def test_the_canonical_text_reads_back_and_is_what_the_gateway_takes(read):
    policy = read(TYPED)

    assert read(canonical_text(policy)) == policy
    assert PolicyDocument.model_validate_json(canonical_text(policy)) == policy


@pytest.mark.parametrize(("currency", "amount"), [("JPY", "1500"), ("KWD", "1500.000")])
def test_amounts_get_the_currencys_decimals(read, currency, amount):
    assert read(f"{{per_payment: 1500, payees: [], currency: {currency}}}").per_payment == amount


@pytest.mark.parametrize(
    ("added", "error"),
    [
        ("daily: 1,500", "4: daily: '1,500' is ambiguous; for thousands write 1500"),
        ("daily: 1.500", "4: daily: '1.500' is ambiguous; for thousands write 1500"),
        ("daily: 12,50", "4: daily: '12,50' has a comma; write 12.50"),
        ("daily: 1e3", "4: daily: '1e3' is not an amount"),
        ("daily: 0", "4: daily: '0' must be more than zero"),
        ("refunds: {approval_above: 1,500}", "4: refunds.approval_above: '1,500' is ambiguous"),
        ("refunds:\n  approval_above: 0.505", "5: refunds.approval_above: '0.505' is too precise"),
        ("rate: {count: 3, per_s: 3,600}", "4: rate.per_s: '3,600' is ambiguous; write 3600"),
        ("categories: [1,500]", "4: categories: '1,500' is ambiguous"),
        ("min_confidence: 0.8", "4: min_confidence: '0.8' is ambiguous, since this is a perc"),
        ("min_confidence: 1.0", "4: min_confidence: '1.0' is ambiguous, since this is a perc"),
        ("approvals_required: 2%", "4: approvals_required: '2%' is not a whole number"),
        ("valid_until: 2027-01-31", "4: valid_until: '2027-01-31' is ambiguous without an offset"),
        ("daily:", "4: daily: is left empty"),
        ("refunds:\napproval_above: 5", "4: refunds: is left empty"),
        ("refunds: false", "4: refunds: must be fields"),
        ("risk: ture", "4: risk: 'ture' is neither true nor false"),
        ("---\ndaily: 5", "5: a second document"),
        ("daily: 5\ndaily: 500", "5: daily: is also on line 4"),
        ("risk: {deny_at: 50,\n  deny_at: 90}", "5: risk.deny_at: is also on line 4"),
        ("dialy: 5", "4: dialy: unknown field; did you mean 'daily'?"),
        ("hours: {form: 9:00, to: 22:00}", "4: hours.form: unknown field; did you mean 'from'?"),
        ("risk:\n  deny_at: 50\n  daily: 5", "6: risk.daily: unknown field; it belongs at the top"),
        ("risk: true\ndeny_at: 50", "5: deny_at: unknown field; indent it under 'risk'"),
        ("<<: {daily: 5}", "4: <<: unknown field; write the fields out"),
        ("daily:5\nmonthly: 9", "4: not valid JSON or YAML; put a space after the colon"),
        ("hours:\n  from: 9:00", "4: hours.to: is required"),
        ("hours:\n  from: 9\n  to: 22:00", "5: hours.from: '9' is not a time of day"),
        ("categories: [null]", "4: categories: must be a value"),
    ],
)
def test_a_mistake_is_named_with_its_line_field_and_cause(errors, added, error):
    (found,) = errors(BASE + added)

    assert found.startswith(f"line {error}")


@pytest.mark.parametrize(
    ("blocked", "cause"),
    [
        ("\n- gambling\n  - crypto", "runs on to line 6"),
        (" [gambling\n  crypto]", "runs on to line 5"),
        (' ["gambling,\n  crypto"]', "runs on to line 5"),
        ("\n- gambling, crypto", "several names"),
        ("\n- gambling# never", "comment"),
        ("\n- \u201cgambling\u201d", "quotation mark"),
        ("\n- gam\u200bbling", "invisible"),
        ("\n- !gambling", "tag"),
        ("\n- gambling\n- daily: 5", "indentation"),
        (" gambling", "must be a list"),
    ],
)
def test_a_slip_that_would_unblock_a_category_is_refused(errors, blocked, cause):
    (found,) = errors(f"{BASE}blocked_categories:{blocked}")

    assert cause in found


def test_a_name_in_a_code_page_is_not_guessed(errors):
    assert "as UTF-8" in errors(f"{BASE}blocked_categories: [café]".encode("cp1252"))[0]


def test_every_mistake_is_reported_at_once(errors):
    found = errors(
        "currency: EUR\nper_paymnet: 5\npayees:\n- a b\n- c\n- d/e\nrate: {count: 0, per: 1}\n"
        "valid_from: 2028-01-01T00:00:00Z\nvalid_until: 2027-01-01T00:00:00Z\n"
    )

    assert [": ".join(error.split(": ")[:2]) for error in found] == [
        "line 2: per_paymnet",
        "line 4: payees",
        "line 6: payees",
        "line 7: rate.per",
        "line 7: rate.count",
        "line 9: valid_until",
    ]


def test_an_alias_repeats_a_value(read):
    policy = read(BASE + "rate: &often {count: 3, per_s: 60}\nauto_pause: *often")

    assert policy.auto_pause == policy.rate


DOUBLINGS = "".join(f", &a{n + 1} [*a{n}, *a{n}]" for n in range(60))
EXCESSES = {
    "aliases that double": (f"categories: [&a0 [x]{DOUBLINGS}]", "must be a value"),
    "an alias in itself": ("risk: &r {high_risk_categories: *r}", "must be a list"),
    "a wide alias": (f"categories: [&a {'x' * 256}{', *a' * 4100}]", "over the 1 MiB"),
    "a long value": (f"categories: [{'x' * 257}]", "longer than 256"),
    "nesting": ("categories:\n" + "- " * 2000 + "x", "nested too deep"),
    "size": ("#" * 2 * 2**20, "at most 2 MiB"),
    "an escape beyond Unicode": ('daily: "\\UFFFFFFFF"', "not JSON or YAML"),
}


@pytest.mark.parametrize("excess", EXCESSES)
def test_a_file_past_a_limit_is_refused(errors, excess):
    added, cause = EXCESSES[excess]

    assert cause in errors(BASE + added)[0]


@pytest.mark.parametrize("content", ["", "# nothing", "[]"])
def test_a_file_without_fields_is_refused(errors, content):
    assert "at least currency" in errors(content)[0]
