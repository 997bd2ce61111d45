"""The account's caps, tokens, keys, webhooks, charges and erasure, from the console."""

from typing import get_args

import pytest
from playwright.sync_api import expect

from paylatch_services.operations.tokens import NewToken
from tests.console.browser import Browser
from tests.console.chromium import press
from tests.notify.listener import Listener
from tests.system.api import Api, Device, ok
from tests.system.world import remove_webhooks
from tests.waiting import eventually


def send(browser, path, **fields):
    return browser.submit(browser.open(path), path, **fields)


def wrong_fields(page):
    return page.tree.xpath("//*[@aria-invalid]/@name")


def works(account, token):
    return Api(account.url, token).get("/v1/whoami").is_success


def test_caps_that_are_typed_hold_for_all_agents(account, owner):
    wrong = send(owner, "account/caps", **{"0.daily": "1,500", "1.currency": "", "1.daily": "5"})
    assert wrong_fields(wrong) == ["0.daily", "1.currency"]
    twice = send(owner, "account/caps", **{"0.daily": "5", "1.currency": "eur", "1.daily": "6"})
    assert wrong_fields(twice) == ["1.currency"]

    saved = send(owner, "account/caps", **{"0.daily": "50,00"})

    assert "0.00 EUR of 50.00 EUR" in saved.part("caps")
    assert ok(account.agent.propose("a", "60.00"))["status"] == "denied"


def test_an_old_form_does_not_lift_a_newer_cap(account, owner):
    old = owner.open("account/caps")
    ok(account.owner.put("/v1/account/caps", {"caps": [{"currency": "EUR", "daily": "5.00"}]}))

    assert owner.submit(old, "account/caps").status == 409
    assert account.owner.items("/v1/account/budget")[0]["daily"]["limit"] == "5.00"


@pytest.mark.parametrize("kind", ["token", "key"])
def test_a_token_is_made_replaced_and_revoked(account, owner, kind):
    if kind == "token":
        first, path = send(owner, "tokens-new", id="books").part("token"), "tokens/books"
    else:
        first, path = account.agent.token, "agents/ops/keys/first"
    assert works(account, first)
    old_tab = owner.open(f"{path}/replace")

    replacing = owner.fill(owner.open(f"{path}/replace"), "/replace")
    second = owner.post(*replacing).part("token")

    assert owner.post(*replacing).part("token") == second
    assert owner.submit(old_tab, "/replace").status == 409
    assert (works(account, first), works(account, second)) == (False, True)
    assert "Revoked" in send(owner, f"{path}/revoke").part("tokens")
    assert not works(account, second)


def test_replacing_an_owners_token_says_which_others_end(account, owner):
    ok(account.owner.post("/v1/tokens", {"id": "omar", "role": "owner"}))

    assert "stop working too: omar" in owner.open("tokens/owner/replace").text
    send(owner, "tokens/owner/replace")
    assert "Needs replacing" in owner.open("tokens").part("tokens")


def test_an_agent_gets_one_more_key_however_often_the_form_is_sent(account, owner):
    adding = owner.fill(owner.open("agents/ops/keys"), "/keys")
    token = owner.post(*adding).part("token")
    assert owner.post(*adding).part("token") == token
    assert wrong_fields(send(owner, "agents/ops/keys", public_key="abc")) == ["public_key"]
    assert "Signing key" in send(owner, "agents/ops/keys", public_key=Device("k").public_key).text

    assert works(account, token)
    assert len(account.owner.items("/v1/agents/ops/keys")) == 3


@pytest.mark.parametrize("language", ["en", "zh-Hans"])
def test_the_list_shows_tokens_of_every_role_issuer_and_state(stack, account, language):
    owner, roles = (
        Browser(stack, language).join(account),
        get_args(NewToken.__annotations__["role"]),
    )
    for role in roles:
        send(owner, "tokens-new", id=f"by-maria-{role}", role=role)
        ok(account.owner.post("/v1/tokens", {"id": f"by-token-{role}", "role": role}))
    ok(account.owner.post("/v1/tokens/by-token-monitor/revoke"))
    account.delegate("helper")
    ok(account.owner.post("/v1/people/maria/remove"))  # Which ends the owner's token that she made.

    page = Browser(stack, language).join(account, "li").open("tokens")

    listed = page.tree.xpath("//*[@id='tokens']/tbody//th/text()")
    assert listed == [each["id"] for each in account.owner.items("/v1/tokens")]
    assert len(listed) == 2 * len(roles) + 1


def test_an_auditor_reads_the_tokens_and_is_offered_no_change(stack, account):
    auditor = Browser(stack).join(account, "tax", "auditor")

    for path in ("account", "tokens", "agents/ops/keys", "charges"):
        page = auditor.open(path)
        assert page.status == 200
        assert page.tree.xpath("//main//form | //main//a[contains(@href, 'revoke')]") == []


@pytest.fixture
def listener(account):
    listening = Listener(204)
    yield listening
    remove_webhooks(account.owner)
    listening.close()


def test_a_webhook_is_set_changed_and_removed(account, owner, listener):
    adding = owner.fill(owner.open("webhooks-new"), "webhooks-new", id="desk", url=listener.url)
    secret = owner.post(*adding).part("secret")
    assert owner.post(*adding).part("secret") == secret
    assert wrong_fields(send(owner, "webhooks-new", id="desk", url=listener.url)) == ["id"]
    assert wrong_fields(send(owner, "webhooks-new", id="other", url="ftp://x")) == ["url"]
    old_tab = owner.open("webhooks/desk")

    rotated = send(owner, "webhooks/desk", subjects="pauses", rotate="on").part("secret")
    assert owner.submit(old_tab, "webhooks/desk").status == 409
    ok(account.owner.post("/v1/agents/ops/pause"))

    assert rotated != secret
    assert listener.awaits(rotated, "agent.paused")
    assert "No webhooks" in send(owner, "webhooks/desk/remove").text


def test_a_webhook_that_fails_says_so(account, owner, listener):
    listener.status = 500
    send(owner, "webhooks-new", id="desk", url=listener.url)
    ok(account.owner.post("/v1/agents/ops/pause"))

    assert eventually(lambda: "Not delivered since" in owner.open("webhooks").text)


def test_a_charge_is_registered_and_corrected_and_not_by_an_old_form(account, owner):
    given = {"provider_ref": f"ch-{account.id}", "amount": "12,50", "currency": "eur"}
    assert "12.50 EUR" in send(owner, "charges-new", id="order-7", **given).part("charges")
    old_tab = owner.open("charges/order-7")

    send(owner, "charges/order-7", amount="10")

    assert owner.submit(old_tab, "charges/order-7").status == 409
    assert send(owner, "charges-new", id="order-7", **given).status == 409
    assert ok(account.owner.get("/v1/charges/order-7"))["amount"] == "10.00"


def test_the_accounts_text_is_erased(account, owner):
    ok(account.agent.propose("a", "120.00", description="For Mrs Jansen"))

    assert "is erased" in send(owner, "account/erase").text
    assert account.owner.payment("a")["description"] is None


def test_a_leaked_key_is_replaced_on_a_phone_and_a_reload_changes_nothing(account, page):
    page.goto(f"{page.root}/agents/ops/keys")
    page.get_by_role("link", name="Replace first").click()
    press(page, "Replace")
    token, journal = page.locator("#token").inner_text(), account.export()

    page.reload()

    expect(page.locator("#token")).to_have_text(token)
    assert account.export() == journal
    assert (works(account, account.agent.token), works(account, token)) == (False, True)
