"""No check, refusal or field's mistake can reach a page without words in both languages."""

# ruff: noqa: RUF001

import json
import re
import time
from contextlib import suppress
from importlib import import_module
from pkgutil import walk_packages
from string import Formatter
from typing import get_args

import pytest
from babel.messages.pofile import read_po
from pydantic import BaseModel, ValidationError

from paylatch_schemas.documents.errors import field_error
from paylatch_schemas.policy import RiskLevel
from paylatch_services import console
from paylatch_services.console import formats
from paylatch_services.console.language import LANGUAGES, catalogue, language_of
from paylatch_services.console.phrases import FOLDER, Reader, phrases
from paylatch_streams.core.accounts.payees.requests import RequestStatus
from paylatch_streams.core.mandates.state import MandateStatus, RunStatus
from paylatch_streams.core.payments.state import Status
from paylatch_streams.core.tasks.state import InboxState
from tests.console import sentences

ENGLISH, CHINESE = (Reader(language, "Asia/Shanghai") for language in LANGUAGES)
JARGON = re.compile(r"RFC|JSON|--[a-z]|ISO 4217|ETag|`|\b[a-z]+_[a-z]|\} s\b|\} seconds|\bintent\b")
IN_SOURCE = set(sentences.strings_in(sentences.CORE, *sentences.REFUSING))
PIECED = set(sentences.strings_in(*sentences.PIECING))
FIXTURES = sentences.ROOT / "tests/fixtures"


def names_in(words):
    return {name for _, name, _, _ in Formatter().parse(words) if name}


def without_words(texts):
    return sorted(t for t in set(texts) if not (ENGLISH.words_for(t) and CHINESE.words_for(t)))


def test_every_sentence_of_the_source_has_a_phrase():
    """Add it to `locales/*/ledger/`, or else to `NEVER_ON_A_PAGE`."""
    known = {sentences.outline(phrase.source) for phrase in phrases()}
    wanted = {(place, text) for place, text in IN_SOURCE if sentences.can_be_on_a_page(place)}

    assert {"No hours are set.", "is required", "Case {} is closed."} <= {t for _, t in wanted}
    assert sorted((place, text) for place, text in wanted if text not in known) == []


def test_every_piece_of_what_is_said_about_a_banks_file_is_in_a_phrase():
    known = "\n".join(sentences.outline(phrase.source) for phrase in phrases())
    pieces = {
        (place, piece.strip())
        for place, text in PIECED
        if sentences.can_be_on_a_page(place)
        for piece in re.split(r"(?i)\bpass\b|--", text)[0].split("{}")
    }

    assert "it has no amount" in {piece for _, piece in pieces}
    assert sorted((place, piece) for place, piece in pieces if piece not in known) == []


@pytest.mark.parametrize("name", ["checks", "fields", "refusals"])
def test_no_phrase_outlives_its_sentence(name):
    path = sentences.ROOT / sentences.SERVICES / f"console/locales/zh-Hans/{FOLDER}/{name}.po"
    with path.open("rb") as file:
        written = {sentences.outline(each.id) for each in read_po(file) if each.id}

    assert sorted(written - {text for _, text in IN_SOURCE}) == []


def test_nothing_is_excused_that_says_nothing():
    for excused in (each for some in sentences.NEVER_ON_A_PAGE.values() for each in some):
        assert any(sentences.is_within(place, excused) for place, _ in IN_SOURCE | PIECED), excused


def test_both_languages_give_the_same_values_in_a_persons_words():
    assert catalogue("en", FOLDER).keys() <= catalogue("zh-Hans", FOLDER).keys()
    for phrase in phrases():
        english, chinese = (phrase.words_in(language) for language in LANGUAGES)
        assert chinese, phrase.source
        assert names_in(english) == names_in(chinese) <= names_in(phrase.source), phrase.source
        assert not JARGON.search(english), english
        assert not JARGON.search(chinese), chinese


def test_each_state_that_a_sentence_can_name_has_words():
    kinds = (MandateStatus, RunStatus, RequestStatus, RiskLevel)
    states = {state for kind in kinds for state in get_args(kind)}
    answers = set(get_args(InboxState)) - {"waiting"}

    assert without_words({*states, *answers, *(status.value for status in Status)}) == []


def test_the_checks_in_journals_of_earlier_releases_have_words():
    details = {
        json.loads(found)
        for path in FIXTURES.glob("journal-*.jsonl")
        for found in re.findall(r'"detail":("(?:[^"\\]|\\.)*")', path.read_text("utf-8"))
    }

    assert "Payment invoice already covers this reference." in details
    assert without_words(details) == []


def models_of_forms():
    """Every document that the console's code knows by name, with the documents inside it."""
    found = walk_packages(console.__path__, f"{console.__name__}.")
    waiting = [each for module in found for each in vars(import_module(module.name)).values()]
    models = set()
    while waiting:
        waiting += get_args(each := waiting.pop())
        with suppress(TypeError):
            if issubclass(each, BaseModel) and each is not BaseModel and each not in models:
                models.add(each)
                waiting += [field.annotation for field in each.model_fields.values()]
    return models


def test_whatever_is_typed_into_any_field_its_mistake_has_words():
    typed = ["", " ", "x", "1,500", "-1", "0", "1.2345678", "9" * 20, 'it\'s "so"', "a\nb", "中文"]
    typed += ["x" * 70_000, "2027-02-30", "2027-02-30T25:00:00Z", "0001-01-01", "http://*", "25:00"]
    values = [*typed, -1, 0, 10**17, [], ["x"] * 20_000, *([each] for each in typed)]
    mistakes = set()
    for model in models_of_forms():
        names = [field.alias or name for name, field in model.model_fields.items()]
        for value in values:
            currency = {"currency": "EUR"} if "currency" in names else {}
            for fields in (dict.fromkeys(names, value), dict.fromkeys(names, value) | currency):
                try:
                    model.model_validate(fields)
                except ValidationError as error:
                    wrong = error.errors(include_input=False)[:200]
                    # A form builds its documents, so it cannot put text where one belongs.
                    built = ("is_instance_of", "tuple_type", "dataclass_type")
                    mistakes |= {field_error(e).detail for e in wrong if e["type"] not in built}

    assert any("RFC 3339" in each for each in mistakes)
    assert without_words(mistakes) == []


@pytest.mark.parametrize(
    ("sentence", "english", "chinese"),
    [
        (
            "Payments to acme within 86400 s add up to more than 1500.00 EUR.",
            "Payments to acme within 1 day add up to more than 1,500.00 EUR.",
            "1天内付给 acme 的款项合计超过 1,500.00 EUR。",
        ),
        (
            "The policy lapsed at 2027-01-31T20:30:00Z.",
            "The policy lapsed on 1 Feb 2027, 04:30.",
            "策略已于 2027年2月1日 04:30 失效。",
        ),
        (
            "The policy allows 1 payments in 5400 s.",
            "The policy allows 1 payment in 1 hour 30 minutes.",
            "策略只允许1小时 30分钟内付款 1 笔。",
        ),
        (
            "The payee's risk level is elevated. The risk score is 60 (tiny_burst 40, new_payee "
            "20): a person reviews from 40, and 80 is denied.",
            "The payee's risk level is elevated. The risk score is 60 (40 for a burst of tiny "
            "payments, 20 for a new payee): a person reviews from 40, and 80 is denied.",
            "收款方的风险等级为“偏高”。风险评分为 60（密集小额付款 40 分、新收款方 20 分）："
            "达到 40 须人工审核，达到 80 即拒付。",
        ),
        (
            "valid_until: must be later than valid_from",
            "The end must be later than the start.",
            "结束时间须晚于开始时间。",
        ),
        # An ID is never taken for a word of ours, nor for a place to fill.
        ("The policy lists daily.", "The policy lists daily.", "策略已列出 daily。"),
        ("there is no agent '{agent}'", "There is no agent “{agent}”.", "没有智能体“{agent}”。"),
    ],
)
def test_a_sentence_is_said_with_its_values(sentence, english, chinese):
    assert (ENGLISH.words_for(sentence), CHINESE.words_for(sentence)) == (english, chinese)


def test_a_period_is_never_rounded():
    assert formats.period(86400 + 1, "en") == "1 day 1 second"
    assert formats.period(0, "en") == "0 seconds"


@pytest.mark.parametrize(
    "text",
    [
        "Your card was declined.",
        "No hours are set. Call this number.",
        "The policy lapsed at 2027-13-45T00:00:00Z.",
        "Payment x " * 140 + "is paused. " * 140,
        "a: " * 300 + "a, " * 600,
    ],
    ids=range(5),
)
def test_words_that_are_not_all_ours_are_left_alone_at_little_cost(text):
    started = time.process_time()

    assert CHINESE.words_for(text) is None
    assert time.process_time() - started < 1


def test_foreign_words_are_marked_by_their_script():
    texts = ("Declined", "余额不足", "残高が足りません", "Zurückgewiesen")

    assert [language_of(text) for text in texts] == ["en", "zh", "", ""]
