"""What is typed into a policy applies, or is refused."""

import pytest
from pydantic import ValidationError

from paylatch_schemas.documents.policy import POLICY_FIELDS, PolicyDocument
from paylatch_schemas.policy import Policy
from paylatch_services.console.policy_form import Form, fields_in, unclear_in
from paylatch_services.console.typed_names import as_typed, names_in
from tests.console.test_policy_form import FULL, ZONE, rendered
from tests.system.api import ok

LEAST = Policy("EUR", 15_000, ("nord",))
SAMPLES = {
    "text": "GBP", "number": "7", "percent": "7", "seconds": "7", "amount": "9",
    "time": "2031-01-01", "time_of_day": "07:00", "payees": "other", "list": "other",
    "allow_list": "other", "origins": "https://other.example.com",
}  # fmt: skip


@pytest.mark.parametrize("separator", [*",;\t\n\u2028\uff0c\uff1b\u3001\u060c\u061b\u055d\u1363"])
def test_every_scripts_separator_parts_names_payees_and_origins(separator):
    typed = {
        "blocked_categories": f"crypto{separator} gift cards{separator}",
        "payees.more": f"nord{separator}sud",
        "origins": f"https://a.example{separator}https://b.example",
    }

    assert fields_in(Form(typed), ZONE) == {
        "blocked_categories": ["crypto", "gift cards"],
        "payees": ["nord", "sud"],
        "origins": ["https://a.example", "https://b.example"],
    }


@pytest.mark.parametrize(
    "text",
    [
        *("crypto gambling", "crypto and betting", "加密货币 赌博", "toys/games", "toys | games"),
        *("- gambling", "gambling.", "[toys, games]", '"toys, games', "gam\u200bbling", "'toys'"),
    ],
)
def test_what_may_be_several_names_or_a_slip_is_refused_unless_quoted(text):
    assert list(unclear_in(Form(blocked_categories=text), ZONE)) == ["blocked_categories"]
    assert names_in(f"{as_typed(text)}, \u201ca, b\u201d") == [text, "a, b"]


def each_with_one_input_changed(form):
    """A unit counts only beside a figure."""
    sent = form.form_values()
    for control in form.inputs:
        name, type = control.name, control.get("type")
        others = [pair for pair in sent if pair[0] != name]
        if type == "checkbox":
            pair = (name, control.get("value"))
            yield name, [each for each in sent if each != pair] if pair in sent else [*sent, pair]
        elif control.tag == "select":
            if not name.endswith(".unit") or dict(sent)[name.removesuffix(".unit")]:
                other = next(each for each in control.value_options if each != control.value)
                yield name, [*others, (name, other)]
        else:
            field = POLICY_FIELDS[name.partition(".")[0]]
            kind = field.parts.get(name.rpartition(".")[2], field).kind
            yield name, [*others, (name, SAMPLES[kind])]


@pytest.mark.parametrize("policy", [LEAST, FULL], ids=["least", "full"])
def test_no_input_of_the_policy_form_is_ever_ignored(policy):
    def is_ignored(sent):
        try:
            typed = PolicyDocument.model_validate(fields_in(sent, ZONE)).to_policy()
        except ValidationError:
            return False
        return typed == policy and not unclear_in(sent, ZONE)

    form = rendered(policy)
    changed = list(each_with_one_input_changed(form))

    assert is_ignored(Form(form.form_values()))
    assert {name.partition(".")[0] for name, _ in changed} == set(POLICY_FIELDS)
    assert [name for name, sent in changed if is_ignored(Form(sent))] == []


def test_no_input_of_the_new_agents_form_is_ever_ignored(owner):
    start = owner.submit(owner.open("agents-new"), "/agents-new", id="bot", step="edit")
    form, unchanged = start.form("/agents-new"), owner.submit(start, "/agents-new").text
    assert "The rules for bot" in unchanged

    for control in form.inputs:
        name, value = control.name, control.get("value")
        if control.get("type") == "hidden" or control.get("checked"):
            continue
        if control.get("type") is None:
            value = {"currency": "GBP", "origins": SAMPLES["origins"]}.get(name, "7")
        assert owner.submit(start, "/agents-new", **{name: value}).text != unchanged, name


def test_figures_without_their_box_and_lines_beside_none_come_back_marked(owner):
    typed = {"risk.deny_at": "50", "refunds.approval_above": "20", "categories": "food"}
    form = owner.open("agents/ops/policy")

    wrong = owner.submit(form, "/review", **typed, **{"categories.none": "on"})
    review = owner.submit(form, "/review", **typed, risk="on", refunds="on")

    assert {each.name: each.value for each in wrong.tree.xpath("//*[@aria-invalid]")} == typed
    assert "denied from 50. Risky categories: crypto gambling" in review.text
    assert "a person signs above 20.00 EUR" in review.text


def test_two_categories_on_one_line_are_both_blocked(account, owner):
    casino = {"name": "Nord", "category": "gambling", "destinations": {"sandbox": "NL01"}}
    ok(account.owner.put("/v1/payees/nord", casino))

    form = owner.open("agents/ops/policy")
    review = owner.submit(form, "/review", blocked_categories="crypto, gambling")
    owner.submit(review, "/policy")

    assert "every payment to them is denied: nord" in review.text
    assert ok(account.agent.propose("bet", "5"))["reason"] == "category"
