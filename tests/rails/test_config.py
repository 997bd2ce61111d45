import json
import traceback

import pytest

from paylatch_schemas.settling import RailProfile
from paylatch_services.rails.config import load_rails
from tests.rails.samples import SECRET

FIELDS = {"kind": "http", "url": "http://127.0.0.1:9000/", "secret": SECRET}
YAML = f"bank:\n  kind: http\n  url: http://127.0.0.1:9000\n  secret: {SECRET}\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        path = tmp_path / "rails.yaml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_rails(path)

    return load


def test_declared_guarantees_become_the_profile(load):
    declared = {"key_retention_s": 86400, "can_cancel": True, "timeout_s": 0.25}
    rails = load(json.dumps({"bank": FIELDS | declared | {"inquire_after_s": 1.5}}))
    assert rails["bank"].profile("bank") == RailProfile("bank", 86400_000, True, 250, 1500, 900_000)


def test_an_undeclared_guarantee_is_not_relied_on(load):
    profile = load(YAML)["bank"].profile("bank")
    assert (profile.key_retention_ms, profile.can_fence) == (0, False)


def test_cancels_that_last_for_ever_can_be_declared(load):
    profile = load(YAML + "  can_cancel: true\n  key_retention_s: 0")["bank"].profile("bank")
    assert (profile.key_retention_ms, profile.can_fence) == (0, True)


def test_a_tiny_retention_does_not_become_a_rail_whose_lookups_last(load):
    assert load(YAML + "  key_retention_s: 0.0001")["bank"].profile("bank").key_retention_ms == 1


@pytest.mark.parametrize(
    "content",
    [
        YAML.encode("utf-8-sig"),
        YAML.encode("utf-16"),
        YAML.encode("utf-16-be"),
        YAML.replace("\n", "\r\n"),
        YAML.replace(": ", ":\xa0"),
        ("# Zürich\n" + YAML).encode("cp1252"),
        YAML + '  timeout_s: "10"\n  can_cancel: no\n',
        json.dumps({"bank": FIELDS}, indent="\t"),
        json.dumps({"bank": FIELDS}, separators=(",", ":")).replace("/", "\\/"),
    ],
)
def test_the_way_a_file_was_saved_does_not_matter(load, content):
    assert load(content) == load(YAML)


def test_a_rail_can_inherit_from_another(load):
    rails = load(YAML.replace("bank:", "bank: &bank") + "slow:\n  <<: *bank\n  timeout_s: 30\n")
    assert (rails["slow"].url, rails["slow"].timeout_s) == (rails["bank"].url, 30)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "at least one rail"),
        (json.dumps(FIELDS), "rail 'kind': put its fields under its name"),
        (YAML + "  can_cancle: true", "line 5: rail 'bank': unknown field 'can_cancle'; did you"),
        (YAML + f"  secret: {SECRET}", "line 5: rail 'bank': field 'secret' is also on line 4"),
        (YAML + YAML, "line 5: rail 'bank' is also on line 1"),
        (YAML + "  timeout_s: 0", "'timeout_s' is not valid; give seconds"),
        (YAML + "  timeout_s: true", "'timeout_s' is not valid"),
        (YAML + "  key_retention_s: -1", "'key_retention_s' is not valid"),
        (YAML + "  key_retention_s: NaN", "'key_retention_s' is not valid"),
        (YAML + "  can_cancel: true", "line 5: rail 'bank': 'can_cancel' needs 'key_retention_s'"),
        (YAML + "  can_cancel: maybe", "give true or false"),
        (YAML.replace("  kind: http\n", ""), "'kind' is missing"),
        (YAML.replace("bank", "my bank"), "rail 'my bank': name it with"),
        (YAML.replace("http://", ""), "'url' is not valid"),
        (YAML.replace("9000", "port"), "'url' is not valid"),
        (YAML.replace("//", f"//me:{SECRET}@"), "'url' is not valid"),
        (YAML.replace(SECRET, f"{SECRET} x"), "'secret' is not valid"),
        (YAML.replace(SECRET, "whsec_…"), "'secret' is not valid"),
        (YAML.replace(SECRET, f'"{SECRET}'), "line 4: not valid JSON or YAML"),
        (f"bank: {{kind: http, secret:{SECRET}}}", "unknown field 'secret…'"),
        (f"```yaml\n{YAML}```", "line 1: not valid JSON or YAML; remove the Markdown fence"),
        (b"PK\x03\x04\x14\x00", "not JSON or YAML text"),
    ],
)
def test_a_mistake_is_named_and_the_secret_is_not(load, content, message):
    with pytest.raises(ValueError, match=r"rails\.yaml") as raised:
        load(content)
    assert message in str(raised.value)
    assert SECRET[6:14] not in "".join(traceback.format_exception(raised.value))


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ValueError, match=r"absent\.json: cannot read"):
        load_rails(tmp_path / "absent.json")


def test_a_config_does_not_show_its_secret(load):
    assert SECRET not in repr(load(YAML))
