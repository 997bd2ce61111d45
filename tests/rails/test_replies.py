import json

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from paylatch_schemas.record import canonical
from paylatch_schemas.settling import Answer
from paylatch_services.rails.replies import translate_reply
from tests.rails.samples import KEY

PAID = {
    "key": KEY,
    "status": "succeeded",
    "provider_ref": "tr_1",
    "amount_minor": 120_00,
    "currency": "EUR",
}


def hear(**changes):
    return translate_reply("send", KEY, 200, json.dumps(PAID | changes).encode())


@pytest.mark.parametrize("action", ["send", "inquire", "fence"])
def test_only_three_error_codes_mean_anything(action):
    meanings = {
        ("send", 408): "not_run",
        ("send", 429): "not_run",
        ("inquire", 404): "not_found",
        (action, 200): "succeeded",
    }
    for code in range(100, 600):
        answer = translate_reply(action, KEY, code, json.dumps(PAID).encode())
        assert answer.result == meanings.get((action, code), "no_answer")


def test_extra_fields_are_ignored():
    assert hear(fee={"minor": 1.5}) == Answer("succeeded", "tr_1", 120_00, "EUR")


@pytest.mark.parametrize("blank", [None, "", " "])
def test_a_doubtful_success_is_left_for_the_ledger_to_judge(blank):
    assert hear(provider_ref=blank, amount_minor=1) == Answer("succeeded", None, 1, "EUR")


@pytest.mark.parametrize(
    "change",
    [
        {"key": "ANOTHER"},
        {"key": None},
        {"status": "paid"},
        {"status": "not_run"},
        {"status": "not_found"},
        {"amount_minor": 12000.0},
        {"amount_minor": True},
        {"amount_minor": "12000"},
        {"amount_minor": -1},
        {"amount_minor": 2**53},
        {"provider_ref": 7},
        {"provider_ref": "x" * 257},
        {"provider_ref": "tr\x00_1"},
        {"currency": "\ud800"},
    ],
)
def test_a_result_of_the_wrong_shape_is_no_answer_with_its_cause(change):
    answer = hear(**change)
    assert answer.result == "no_answer"
    assert next(iter(change)) in answer.reason


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"<html>",
        b"[]",
        b"[" * 50_000,
        json.dumps(PAID).encode()[:-1],
        json.dumps(PAID).encode()[:-1] + b', "status": "failed"}',
    ],
    ids=["empty", "html", "list", "deep", "cut", "contradictory"],
)
def test_a_body_that_is_not_one_result_is_no_answer(body):
    assert translate_reply("inquire", KEY, 200, body).result == "no_answer"


def test_a_reason_is_cleaned_and_cut():
    answer = hear(status="failed", reason="no\r\nfunds\ud800" + "x" * 300)
    assert answer.reason == "no  funds " + "x" * 246


def test_a_reason_in_another_encoding_does_not_hide_the_result():
    body = f'{{"key": "{KEY}", "status": "failed", "reason": "gesperrt für"}}'.encode("latin-1")
    assert translate_reply("send", KEY, 200, body) == Answer("failed", reason="gesperrt f r")


ANY_TEXT = st.text(st.characters(exclude_categories=()) | st.just("\ud800"))


@given(
    st.dictionaries(
        st.sampled_from([*PAID, "reason"]),
        st.none() | st.booleans() | st.integers() | st.floats() | ANY_TEXT,
        max_size=2,
    )
)
def test_every_answer_survives_the_journal(changes):
    answer = hear(**changes)
    assert msgspec.json.decode(canonical(answer), type=Answer) == answer
