from types import SimpleNamespace
from typing import get_args

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from lxml import html

from paylatch_common.policy_files import policy_json
from paylatch_schemas.documents.fields import Document
from paylatch_schemas.documents.policy import BudgetDocument, PolicyDocument
from paylatch_schemas.origins import AllowedOrigin
from paylatch_schemas.policy import MAX_SECONDS, Budget, Hours, Policy, Rate, Refunds, Risk
from paylatch_schemas.times import MAX_MS, parse_time
from paylatch_services.console.policy_form import Form, fields_in, form_of, unclear_in
from paylatch_services.console.rendering import templates
from tests.system.api import POLICY, ok

ZONE = "Europe/Amsterdam"
VISIT = SimpleNamespace(timezone=ZONE, language="en")
ADDRESS = "0x" + "a1" * 20
ORIGINS = (AllowedOrigin("https://*.example.org"), AllowedOrigin("http://[::1]:8402", ADDRESS))
FULL = Policy(
    "EUR", 15_000, tuple(f"p{n}" for n in range(250, 0, -1)), 50_000, 600_000, 0, 90, "manual",
    Refunds(0), 2, (), ("a, b", " c "), Hours(0, 1440), Rate(3, 3600), 0, 0, 86_400, Risk(1, 1, ()),
    parse_time("2026-10-25T01:30:00Z"), MAX_MS, Rate(5, 600), True, True, ("<b>\u202e\u2028&amp;",),
    ORIGINS, (Budget("USDC", 1, 2_000_000, 3, 0, 5), Budget("JPY", 7)),
    may_request_payees=True,
)  # fmt: skip


def maybe(strategy):
    return st.none() | strategy


@st.composite
def policies(draw):
    amounts, thresholds = st.integers(1, 10**12), maybe(st.integers(0, 10**6))
    seconds = st.integers(1, MAX_SECONDS) | st.sampled_from([60, 3600, 86_400, 90_000])
    rates = maybe(st.builds(Rate, st.integers(1, 10_000), seconds))
    line = st.text(st.characters(exclude_categories=("Cc", "Cs", "Cn")), max_size=6)
    lines = st.lists(line.filter(str.strip), max_size=3).map(tuple)
    hours = st.builds(Hours, st.integers(0, 1439), st.integers(0, 1440))
    start = draw(st.integers(0, 10**8)) * draw(st.sampled_from([1, 60_000]))
    above = draw(thresholds)
    others = st.sampled_from(["USDC", "CHF"])
    budgets = st.builds(Budget, others, amounts, *[maybe(amounts)] * 2, thresholds, thresholds)
    return Policy(
        currency=draw(st.sampled_from(["EUR", "JPY", "KWD"])),
        per_payment_minor=draw(amounts),
        payees=tuple(draw(st.lists(st.text("aZ0._:-", min_size=1, max_size=3), unique=True))),
        daily_minor=draw(maybe(amounts)),
        monthly_minor=draw(maybe(amounts)),
        approval_above_minor=above,
        approval_ttl_s=draw(seconds),
        recovery=draw(st.sampled_from(["auto", "manual"])),
        refunds=draw(maybe(st.builds(Refunds, thresholds))),
        approvals_required=draw(st.integers(1, 10)),
        categories=draw(maybe(lines)),
        blocked_categories=draw(lines),
        hours=draw(maybe(hours.filter(lambda each: each.from_minute != each.to_minute))),
        rate=draw(rates),
        min_confidence=draw(maybe(st.integers(0, 100))),
        new_payee_cap_minor=draw(thresholds),
        split_window_s=None if above is None else draw(maybe(seconds)),
        risk=draw(maybe(st.builds(Risk, st.integers(1, 40), st.integers(40, 1000), lines))),
        valid_from_ms=draw(maybe(st.just(start))),
        valid_until_ms=draw(maybe(st.integers(start + 1, MAX_MS))),
        auto_pause=draw(rates),
        require_run=draw(st.booleans()),
        require_task=draw(st.booleans()),
        may_request_payees=draw(st.booleans()),
        cosmetic_fields=draw(maybe(lines)),
        origins=tuple(draw(st.lists(st.sampled_from(ORIGINS), unique=True))),
        other_currencies=tuple(draw(st.lists(budgets, unique_by=lambda each: each.currency))),
    )


def rendered(policy):
    form = form_of(PolicyDocument.of(policy), ZONE)
    payees = dict.fromkeys([*form.getlist("payees"), "not-ticked"])
    fields = templates("en").get_template("policies/fields.html")
    text = fields.render(form=form, mistakes={}, payees=payees, visit=VISIT)
    return html.fromstring(f"<form>{text}</form>")


def leaves(document, prefix=""):
    for name, field in zip(document.field_names(), document.model_fields.values(), strict=True):
        kinds = [kind for kind in get_args(field.annotation) if isinstance(kind, type)]
        inner = next((kind for kind in kinds if issubclass(kind, Document)), None)
        yield from leaves(inner, f"{prefix}{name}.") if inner else [prefix + name]


@pytest.mark.slow
@settings(max_examples=60)
@given(policies())
@example(FULL)
def test_an_untouched_form_gives_the_same_policy(policy):
    sent = Form(
        [(name, text.replace("\n", "\r\n")) for name, text in rendered(policy).form_values()]
    )

    assert unclear_in(sent, ZONE) == {}
    assert PolicyDocument.model_validate(fields_in(sent, ZONE)).to_policy() == policy


def test_every_field_of_the_document_has_a_control_a_title_and_a_sample():
    sample, names = policy_json(PolicyDocument.of(FULL)), set(PolicyDocument.field_names())
    words = templates("en").get_template("policies/words.html").make_module({"visit": VISIT})

    assert {"hours.from", "risk.deny_at"} <= set(leaves(PolicyDocument))
    in_rows = set(leaves(BudgetDocument, "other_currencies.1."))
    wanted = set(leaves(PolicyDocument)) - {"other_currencies"} | in_rows
    assert wanted <= set(rendered(FULL).inputs.keys())
    assert names == sample.keys()
    shown = html.fromstring(str(words.terms(sample)))
    assert len(shown.xpath("//dd[normalize-space()]")) == len(names)
    assert len({each.text_content() for each in shown.xpath("//dt")}) == len(names)
    assert not shown.xpath("//b")
    assert "\u202e" not in shown.text_content()


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("2027-01-31", "2027-01-30T23:00:00Z"), ("2027-07-01 09:00", "2027-07-01T07:00:00Z")],
)
def test_a_time_without_an_offset_is_in_the_accounts_zone(typed, meant):
    assert fields_in(Form(valid_until=typed), ZONE)["valid_until"] == meant


def test_mistakes_come_back_beside_their_fields_unfolded(owner):
    typed = {"daily": "1,000", "rate.count": "3", "valid_until": "2027-02-30"}

    page = owner.submit(owner.open("agents/ops/policy"), "/review", **typed)

    assert page.status == 422
    wrong = {each.name: each.value for each in page.tree.xpath("//*[@aria-invalid]")}
    assert wrong == {"daily": "1,000", "rate.per_s": "", "valid_until": "2027-02-30"}
    assert "read in two ways" in page.tree.get_element_by_id("mistake-daily").text_content()
    assert page.tree.xpath("//details[@open]/summary/text()") == ["When and how often"]


def test_what_was_reviewed_is_saved_unless_the_policy_changed_meanwhile(account, owner):
    ok(account.agent.propose("a", "45"))
    form = owner.open("agents/ops/policy")
    assert "Nothing would change" in owner.submit(form, "/review").text

    review = owner.submit(form, "/review", daily="900", approval_above="40")
    assert "Most in a day Looser 500.00 EUR 900.00 EUR" in review.text
    assert "A person signs above Tighter 100.00 EUR 40.00 EUR" in review.text
    assert "1 of 1 would have been decided otherwise" in review.text
    assert owner.submit(review, "/edit").form("/review").fields["daily"] == "900.00"
    before = ok(account.owner.get("/v1/agents/ops/policy"))
    assert before["daily"] == "500.00"

    assert "The policy is saved" in owner.submit(review, "/policy").text
    saved = ok(account.owner.get("/v1/agents/ops/policy"))
    assert saved == before | {"daily": "900.00", "approval_above": "40.00"}

    ok(account.owner.put("/v1/agents/ops/policy", POLICY))
    assert owner.submit(review, "/policy").status == 409
    assert ok(account.owner.get("/v1/agents/ops/policy")) == before
    assert "Someone saved this policy while" in owner.submit(form, "/review").text


def test_a_mistake_in_an_origin_or_a_budget_comes_back_at_its_own_input(owner):
    typed = {
        "origins": "https://api.example.com\r\nhttps://b.example.com 0x12",
        "other_currencies.3.currency": "usdc",
        "other_currencies.3.per_payment": "0.0000001",
    }

    page = owner.submit(owner.open("agents/ops/policy"), "/review", **typed)

    wrong = {each.name for each in page.tree.xpath("//*[@aria-invalid]")}
    assert wrong == {"origins", "other_currencies.3.per_payment"}
    assert "“https://b.example.com 0x12”: Write an address as 0x" in page.text
    assert "USDC has 6 decimals" in page.text


def test_origins_and_budgets_are_reviewed_and_outlast_other_changes(account, owner):
    def save(**typed):
        review = owner.submit(owner.open("agents/ops/policy"), "/review", **typed)
        assert "The policy is saved" in owner.submit(review, "/policy").text
        return review.text, ok(account.owner.get("/v1/agents/ops/policy"))

    row = {"other_currencies.0.currency": "USDC", "other_currencies.0.per_payment": "0.005"}
    review, added = save(origins=f"https://API.example.com/ {ADDRESS}", **row)

    assert f"Looser None at all https://api.example.com Only to {ADDRESS}" in review
    assert "Most in one payment: 0.005 USDC A person signs above: No such rule" in review
    assert added["origins"] == [{"origin": "https://api.example.com", "recipient": ADDRESS}]
    assert added["other_currencies"] == [{"currency": "USDC", "per_payment": "0.005000"}]
    assert save(daily="400")[1] == added | {"daily": "400.00"}
    assert "other_currencies" not in save(**dict.fromkeys(row, ""))[1]


def test_a_new_agents_starter_holds_in_its_other_currency_too(account, owner):
    row = {"other_currencies.0.currency": "USDC", "other_currencies.0.per_payment": "0.05"}
    typed = {"id": "buyer", "origins": "https://api.example.com", **row}

    review = owner.submit(owner.open("agents-new"), "/agents-new", **typed)
    assert "Up to 0.05 USDC, it waits for a person" in review.text
    assert owner.submit(review, "/agents-new", step="create").status == 201

    policy = ok(account.owner.get("/v1/agents/buyer/policy"))
    [usdc] = policy["other_currencies"]
    assert (policy["payees"], policy["origins"]) == ([], ["https://api.example.com"])
    assert (usdc["per_payment"], usdc["approval_above"]) == ("0.050000", "0.000000")
    assert "0.00 USDC of" in owner.open("agents").text
    assert "Budget · USDC" in owner.open("agents/buyer").text
