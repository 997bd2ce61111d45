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
