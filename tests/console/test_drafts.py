"""The answer to a form can be reloaded, gone back to and translated, and changes nothing then."""

import re

import pytest
import redis
from playwright.sync_api import expect

from tests.console.browser import Page
from tests.console.chromium import press
from tests.console.signing import add_passkey
from tests.system.api import Account, Api, ok

FORMS = {
    "agents-new": {"id": "bot", "payees": "nord", "step": "create", "once": "n"},
    "people/invite": {"id": "li", "name": "Li", "role": "auditor"},
}


def secret_on(page):
    return re.search(r"plt_\w+", page.text)[0]


def again(browser, page):
    return Page(browser.http.get(page.response.url))


@pytest.mark.parametrize("path", FORMS)
def test_a_token_or_link_stays_the_same_on_a_reload_or_a_second_tap(account, owner, path):
    form = owner.fill(owner.open(path), path, **FORMS[path])
    shown = owner.post(*form)
    journal = account.export()

    assert shown.response.request.method == "GET"
    assert secret_on(again(owner, shown)) == secret_on(owner.post(*form)) == secret_on(shown)
    assert account.export() == journal


def test_a_draft_is_for_its_own_session_while_that_lasts(stack, account, owner):
    shown = owner.submit(owner.open("agents-new"), "agents-new", **FORMS["agents-new"])
    ok(Api(stack.url, token := secret_on(shown)).get("/v1/whoami"))

    with redis.Redis.from_url(stack.redis) as store:
        [name] = store.keys(f"*:drafts:{account.id}/*")
        assert token.encode() not in b"".join(store.lrange(name, 0, -1))
    add_passkey(owner)
    elsewhere = owner.beside()
    assert again(elsewhere, shown).status == 410
    ok(account.owner.post("/v1/people/maria/remove"))
    assert again(owner, shown).path == "/console/sign-in"


@pytest.mark.parametrize("role", ["approver", "auditor"])
def test_a_draft_does_not_outlive_its_readers_role(account, owner, role):
    add_passkey(owner)
    phone = owner.beside()  # A session that a passkey opened outlasts a change of role.
    shown = phone.submit(phone.open("agents-new"), "agents-new", **FORMS["agents-new"])

    ok(account.owner.put("/v1/people/maria", {"name": "Maria", "role": role}))

    assert (again(phone, shown).status, "plt_" in again(phone, shown).text) == (410, False)


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("agents-new", {"id": "bot", "payees": "nord", "step": "create"}),
        ("tokens-new", {"id": "books"}),
    ],
)
def test_another_form_for_the_same_id_does_not_endanger_an_unused_token(
    stack, account, owner, path, fields
):
    first = owner.submit(owner.open(path), path, **fields, once="one tab")
    journal = account.export()

    second = owner.submit(owner.open(path), path, **fields, once="another")

    assert (second.status, "This ID is taken" in second.text) == (422, True)
    assert account.export() == journal
    ok(Api(stack.url, secret_on(first)).get("/v1/whoami"))


def test_a_new_payees_form_can_be_sent_twice(account, owner):
    fields = {"id": "sud", "name": "Sud", "destinations.sandbox": "XX02"}
    form = owner.fill(owner.open("payees-new"), "payees-new", **fields)

    assert ["The payee is added" in owner.post(*form).text for _ in range(2)] == [True, True]
    assert [each["payee"] for each in account.events("payee_saved")] == ["nord", "sud"]


def test_a_link_for_another_account_does_not_show_this_ones_payment(stack, account, owner):
    other = Account(stack)
    ok(account.agent.propose("inv-1", "120.00"))

    assert "120.00" in owner.open("approvals/inv-1", account=account.id).text
    elsewhere = owner.open("approvals/inv-1", account=other.id)

    assert "120.00" not in elsewhere.text
    assert f"Sign in to {other.id}" in elsewhere.text
    assert elsewhere.form("sign-in").fields["next"].endswith(f"inv-1?account={other.id}")


def test_what_is_typed_outlasts_a_reload_a_translation_and_back(page):
    page.goto(f"{page.root}/payees-new")
    name = page.locator("[name=name]")
    name.fill("Sud Freight")
    page.reload()
    expect(name).to_have_value("Sud Freight")
    press(page, "简体中文")
    expect(page.locator("html")).to_have_attribute("lang", "zh-Hans")
    expect(name).to_have_value("Sud Freight")

    page.locator("[name=id]").fill("not an ID")
    page.locator("main button.primary").click()
    expect(page.locator("#mistake-id")).to_be_visible()
    press(page, "English")
    expect(page.get_by_text("Correct the marked fields")).to_be_visible()
    press(page, "Menu")
    page.get_by_role("link", name="Payments").click()
    page.wait_for_url("**/payments")
    page.go_back()
    expect(page.locator("#mistake-id")).to_be_visible()
    expect(name).to_have_value("Sud Freight")

    page.goto(f"{page.root}/payees-new")
    expect(name).to_have_value("")


def test_a_draft_that_is_reloaded_does_not_overwrite_a_newer_change(account, page):
    page.goto(f"{page.root}/payees/nord/edit")
    page.locator("[name=category]").fill("freight")
    renamed = {"name": "Nord BV", "destinations": {"sandbox": "NL01"}}
    ok(account.owner.put("/v1/payees/nord", renamed))

    page.reload()
    press(page, "Save the payee")

    expect(page.get_by_text("changed after you opened the form")).to_be_visible()
    assert ok(account.owner.get("/v1/payees/nord"))["name"] == "Nord BV"


def test_an_answer_that_is_shown_again_says_that_it_is_old(page):
    page.goto(f"{page.root}/tokens-new")
    page.locator("[name=id]").fill("books")
    page.locator("main button.primary").click()
    expect(page.locator("#token")).to_be_visible()
    expect(page.locator("#kept")).to_be_hidden()

    page.get_by_role("link", name="I have copied the token").click()
    page.wait_for_url("**/tokens")
    page.go_back()

    expect(page.get_by_text("Things may have changed since")).to_be_visible()


def test_a_tick_that_says_i_have_read_this_is_not_kept(account, page):
    ok(account.owner.post("/v1/account/pause"))
    page.goto(f"{page.root}/account/resume")
    (tick := page.get_by_label("I have read what will happen")).check()
    ok(account.owner.post("/v1/account/pause"))

    page.reload()

    expect(tick).not_to_be_checked()
    tick.check()
    press(page, "Resume everything")
    expect(page.get_by_text("The account is resumed")).to_be_visible()
