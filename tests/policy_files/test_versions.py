import pytest

from paylatch_common.errors import PaylatchError
from paylatch_common.policy_files import policy_json
from paylatch_common.policy_files.reading import read_with_version
from paylatch_common.policy_files.versions import FileVersion, policy_yaml
from paylatch_schemas.documents.policy import PolicyDocument

VERSION = FileVersion("acme", "ops:1", 7, "0fa3")
AWKWARD = {
    "currency": "EUR",
    "per_payment": "1",
    "payees": ["null", "no", "007", "-", "a:", "1.500"],
    "categories": [],
    "blocked_categories": ["赌博", 'a, "b"', "x # paylatch-version: y", "no\xa0break", "🎰"],
    "origins": [
        "https://*.a.example",
        {"origin": "https://b.example", "recipient": "0x" + "1" * 40},
    ],
    "other_currencies": [{"currency": "USDC", "per_payment": "0.01"}],
    "hours": {"from": "9:00", "to": "18:00"},
    "valid_until": "2099-01-01T00:00:00Z",
    "risk": True,
    "refunds": {},
}
POLICY = policy_json(PolicyDocument.of(PolicyDocument.model_validate(AWKWARD).to_policy()))
TEXT = policy_yaml(POLICY, VERSION)


def read(tmp_path, text, encoding="utf-8"):
    (tmp_path / "ops.yaml").write_text(text, encoding)
    policy, version = read_with_version(tmp_path / "ops.yaml")
    return policy_json(policy), version


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text",
    [
        TEXT,
        TEXT.replace("\n", " \r\n"),
        "# A note of mine\n---\n" + TEXT,
        TEXT.replace("version: ", "version:\n# ", 1),
        "\n".join([*TEXT.splitlines()[1:], TEXT.splitlines()[0]]),
    ],
    ids=["as written", "Windows", "with a heading", "reflowed", "moved"],
)
def test_a_policy_and_its_version_survive_an_editor(tmp_path, text, encoding):
    assert read(tmp_path, text, encoding) == (POLICY, VERSION)


@pytest.mark.parametrize(
    "text", [TEXT.replace("/7/", "/"), f"# paylatch-version: {VERSION._replace(number=8)}\n{TEXT}"]
)
def test_a_damaged_version_is_not_passed_over(tmp_path, text):
    with pytest.raises(PaylatchError, match="damaged, or there are several"):
        read(tmp_path, text)


@pytest.mark.slow
def test_one_payee_too_many_is_named(tmp_path):
    payees = "".join(f"- p{number}\n" for number in range(5001))

    with pytest.raises(PaylatchError, match=r"line 3: payees: .*5000"):
        read(tmp_path, f"currency: EUR\nper_payment: 1\npayees:\n{payees}")
