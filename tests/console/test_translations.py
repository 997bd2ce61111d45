import re
from collections import Counter
from pathlib import Path

import pytest
from babel.messages.pofile import read_po

from paylatch_schemas.documents.policy import POLICY_FIELDS
from paylatch_schemas.operator_acts import OPERATOR_DID
from paylatch_services import console
from paylatch_services.console.language import catalogue, choose_language
from paylatch_services.console.phrases import FOLDER
from paylatch_streams.core.policy.rules import RULES

SERVICES = Path(console.__file__).parents[1]
MARKED = re.compile(r"""\b(?:N?_|plain)\(\s*((?:"(?:[^"\\]|\\.)*"\s*)+|'[^']*')""")


def marked_messages():
    paths = [*SERVICES.glob("console/**/*.html"), *SERVICES.glob("**/*.py")]
    found = (match for path in paths for match in MARKED.findall(path.read_text("utf-8")))
    return {
        "".join(part[1:-1] for part in re.findall(r""""[^"]*"|'[^']*'""", each)) for each in found
    }


def declared_messages():
    """The words that rules, policy fields and the operator's acts carry themselves."""
    fields = POLICY_FIELDS.values()
    parts = [*fields, *(part for field in fields for part in field.parts.values())]
    of_parts = {w for p in parts for w in (p.label, p.hint, p.switch, *p.choices.values())}
    of_rules = {w for rule in RULES for w in (rule.label, rule.why_asked)}
    return (of_parts | of_rules | {w.capitalize() for w in OPERATOR_DID.values()}) - {"", None}


def test_every_message_is_in_chinese_with_the_same_placeholders():
    chinese, wanted = catalogue("zh-Hans"), marked_messages() | declared_messages()

    assert {"Sign in", "You are signed out."} <= wanted
    assert sorted(wanted - chinese.keys()) == []
    assert sorted(chinese.keys() - wanted) == []
    for message, translated in chinese.items():
        assert translated, message
        assert set(re.findall(r"%\(\w+\)s", translated)) == set(re.findall(r"%\(\w+\)s", message))


@pytest.mark.parametrize("folder", ["", FOLDER])
def test_a_message_is_translated_in_one_file_only(folder):
    counts = Counter()
    for path in (SERVICES / "console/locales/zh-Hans" / folder).glob("*.po"):
        with path.open("rb") as file:
            counts.update(each.id for each in read_po(file) if each.id)

    assert counts
    assert [message for message, count in counts.items() if count > 1] == []


def test_a_chosen_language_comes_before_the_browsers():
    assert choose_language(None, "de, zh-CN;q=0.9, en;q=0.8") == "zh-Hans"
    assert choose_language("en", "zh-CN") == "en"
    assert choose_language("klingon", "") == "en"
