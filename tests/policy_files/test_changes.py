import json
from itertools import pairwise
from pathlib import Path

import pytest

from paylatch_common.policy_files import policy_json, read_policy
from paylatch_common.policy_files.categories import near_misses
from paylatch_common.policy_files.changes import changes
from paylatch_common.policy_files.schema import policy_schema
from paylatch_common.policy_files.starters import Starter
from paylatch_schemas.documents.policy import PolicyDocument

BASE = {"currency": "EUR", "per_payment": "150", "payees": ["nord"]}
EARLY, LATE = "2027-01-01T00:00:00Z", "2027-01-01T00:00:00.500Z"


def effects(before, after):
    base = BASE | ({"approval_above": "100"} if "split_window_s" in before else {})
    old, new = (policy_json(PolicyDocument.model_validate(base | each)) for each in (before, after))
    return {change.field: change.effect for change in changes(old, new)}


def hours(start, end):
    return {"from": start, "to": end}


def rate(count, per_s):
    return {"count": count, "per_s": per_s}


def usdc(**caps):
    return [{"currency": "USDC", "per_payment": "1", **caps}]


FROM_TIGHT_TO_LOOSE = {
    "origins": [None, ["https://a.example.org"], ["https://*.example.org"]],
    "other_currencies": [None, usdc(daily="1"), usdc(daily="1.000001"), usdc()],
    "per_payment": ["9", "10"],
    "daily": ["9", "10", None],
    "monthly": ["9", "10", None],
    "approval_above": ["0", "10", None],
    "new_payee_cap": ["0", "10", None],
    "payees": [[], ["a"], ["b", "a"]],
    "categories": [[], ["food"], ["Food", "rides"], None],
    "blocked_categories": [["a", "b"], ["A"], None],
    "hours": [hours("23:00", "24:00"), hours("23:00", "01:00"), hours("22:00", "06:00"), None],
    "rate": [rate(1, 3600), rate(1, 60), rate(60, 3600), rate(61, 3600), None],
    "valid_from": [LATE, EARLY, None],
    "valid_until": [EARLY, LATE, None],
    "approvals_required": [2, 1],
    "approval_ttl_s": [60, 61],
    "split_window_s": [61, 60, None],
    "require_run": [True, False],
    "require_task": [True, False],
    "cosmetic_fields": [[], ["scroll"], ["scroll", "zoom"], None],
    "min_confidence": [80, 0, None],
    "risk": [{"review_at": 20}, True, {"deny_at": 90}, False],
    "refunds": [None, {"approval_above": "0"}, {"approval_above": "5"}, {}],
    "recovery": ["manual", "auto"],
    "auto_pause": [rate(1, 1), rate(2, 600), rate(2, 60), rate(3, 60), None],
}


@pytest.mark.parametrize("field", FROM_TIGHT_TO_LOOSE)
def test_each_step_loosens_and_each_step_back_tightens(field):
    for tight, loose in pairwise(FROM_TIGHT_TO_LOOSE[field]):
        assert effects({field: tight}, {field: loose}) == {field: "loosens"}
        assert effects({field: loose}, {field: tight}) == {field: "tightens"}


@pytest.mark.parametrize(
    ("field", "before", "after"),
    [
        ("currency", "EUR", "USD"),
        ("payees", ["a"], ["b"]),
        ("hours", hours("09:00", "22:00"), hours("22:00", "09:00")),
        ("rate", rate(1, 60), rate(10, 3600)),
        ("risk", True, {"review_at": 20, "high_risk_categories": []}),
    ],
)
def test_a_change_can_go_both_ways(field, before, after):
    assert effects({field: before}, {field: after}) == {field: "both"}


def test_a_smaller_number_in_another_currency_is_not_called_tighter():
    assert effects({}, {"currency": "KWD", "per_payment": "100"})["per_payment"] == "both"


def test_a_field_that_this_version_does_not_know_may_loosen():
    (change,) = changes(BASE | {"from_a_later_version": 1}, BASE)

    assert change.may_loosen


def test_order_and_a_categorys_case_change_nothing():
    before = {"payees": ["a", "b"], "categories": ["Food"]}

    assert effects(before, {"payees": ["b", "a"], "categories": ["food"]}) == {}


@pytest.mark.parametrize(
    ("blocked", "in_use", "found"),
    [
        (["gambilng"], ["Gambling", "food"], {"gambilng": "gambling"}),
        (["gift cards"], ["gift-cards"], {"gift cards": "gift-cards"}),
        (["crypto gambling"], ["crypto"], {"crypto gambling": "crypto"}),
        (["GAMBLING"], ["gambling", "gaming"], {}),
        (["gift cards", "gift-cards"], ["gift-cards"], {}),
        (["crypto"], ["food"], {}),
    ],
)
def test_a_blocked_category_is_suspect_when_it_just_misses_a_payees(blocked, in_use, found):
    assert near_misses(blocked, in_use) == found


def test_the_starters_score_risk_and_only_ever_widen_trust(tmp_path):
    for starter in Starter:
        (tmp_path / starter).write_text(starter.text)
    policies = [policy_json(read_policy(tmp_path / starter)) for starter in Starter]

    assert all("risk" in policy for policy in policies)
    for earlier, later in pairwise(policies):
        assert {change.effect for change in changes(earlier, later)} == {"loosens"}


def test_the_published_schema_is_current():
    published = Path(__file__).parents[2] / "schemas" / "policy.schema.json"

    assert json.loads(published.read_text()) == policy_schema(), (
        "Run: paylatch policy schema > schemas/policy.schema.json"
    )
