"""Inviting and removing people, and which of their keys may approve."""

import secrets
from types import SimpleNamespace

import pytest

from tests.cli import terminal
from tests.console.browser import Browser, Page
from tests.console.signing import able_to_sign, add_passkey, passkeys
from tests.system.api import Account, Api, ok


@pytest.fixture
def li(stack, account):
    browser = Browser(stack).join(account, "li", "approver")
    add_passkey(browser)
    return browser


@pytest.fixture
def keyless(stack):
    """An account that has no approver yet."""
    funding = [{"id": "main", "rail": "sandbox", "source": "keyless"}]
    opening = {"id": f"new-{secrets.token_hex(4)}", "timezone": "UTC", "funding": funding}
    token = ok(Api(stack.url, stack.operator_token).post("/v1/accounts", opening))["token"]
    return SimpleNamespace(id=opening["id"], owner=Api(stack.url, token))


def may_approve(account, browser):
    return passkeys(account)[browser.passkey.approver]["may_approve"]


def test_only_an_owners_passkey_becomes_the_first_key_by_itself(stack, keyless):
    roles = {"li": "approver", "maria": "owner", "jonas": "owner"}
    browsers = [Browser(stack).join(keyless, person, role) for person, role in roles.items()]

    for browser in browsers:
        add_passkey(browser)

    assert [may_approve(keyless, browser) for browser in browsers] == [False, True, False]


def test_an_owner_endorses_the_fingerprint_that_its_holder_sees(account, owner, li):
    path = f"people/keys/{li.passkey.approver}/endorse"
    unsigned = {"csrf": owner.open(path).form("sign-out").fields["csrf"]}
    assert owner.post(f"/console/{path}", unsigned).status == 422
    page = able_to_sign(account, owner).open(path)
    fingerprint = page.tree.find_class("fingerprint")[0].text
    assert fingerprint in li.open("devices").text
    assert fingerprint not in owner.open("devices").text
    assert not may_approve(account, li)

    owner.submit(page, "endorse")

    assert may_approve(account, li)


def test_an_invitations_link_is_shown_once_and_a_mistake_comes_back(stack, account, owner):
    form = owner.open("people/invite")
    wrong = owner.submit(form, "invite", id="maria", name="<b>Li\u202e", email="li@")
    invalid = wrong.tree.xpath("//*[@aria-invalid]/@name")
    assert (wrong.status, {"id", "email"} <= set(invalid)) == (422, True)
    assert wrong.form("invite").fields["name"] == "<b>Li\u202e"

    page = owner.submit(form, "invite", id="li", name="<b>Li", role="auditor")

    link, li = page.tree.get_element_by_id("link").text, Browser(stack)
    assert li.submit(Page(li.http.get(link)), link[-10:]).path == "/console/devices"
    listed = owner.open("people")
    assert ("<b>Li" in listed.text, link[-20:] in listed.response.text) == (True, False)
    assert [each["role"] for each in account.owner.items("/v1/people")] == ["auditor", "owner"]


def test_a_new_link_keeps_the_email_and_an_auditor_approves_no_more(stack, account, owner):
    li = able_to_sign(account, Browser(stack).join(account, "li", email="li@example.com"))
    li.submit(li.open("sign-in"), "sign-in")
    page = owner.open("people/li/invite")
    assert page.form("invite").fields["email"] == "li@example.com"

    owner.submit(page, "invite", role="auditor")

    assert (may_approve(account, li), li.open("approvals").status) == (False, 403)


def test_removing_a_person_signs_them_out_but_the_only_owner_stays(account, owner, li):
    owner.submit(owner.open("people/li/remove"), "remove")

    assert (li.open("devices").path, passkeys(account)) == ("/console/sign-in", {})
    assert owner.submit(owner.open("people/maria/remove"), "remove").status == 409


def test_anyone_revokes_their_own_key_and_only_an_owner_anothers(account, owner, li):
    path, values = li.fill(li.open(f"devices/{li.passkey.approver}/revoke"), "revoke")
    assert li.open("devices/dana/revoke").status == 404
    assert li.post("/console/devices/dana/revoke", values).status == 403

    li.post(path, values)
    asked = owner.open("people/keys/dana/revoke")
    owner.submit(asked, "revoke")

    assert "only the operator can then enrol" in asked.text
    assert passkeys(account) == {}
    assert [each["revoked"] for each in account.owner.items("/v1/approvers")] == [True]


def test_another_accounts_people_and_keys_are_not_found(stack, li):
    stranger, key = Browser(stack).join(Account(stack)), li.passkey.approver

    for path in ("li/remove", "li/invite", f"keys/{key}/endorse", f"keys/{key}/revoke"):
        assert stranger.open(f"people/{path}").status == 404


def test_the_command_line_invites_endorses_recovers_and_removes(stack, keyless, tmp_path):
    at = ("--url", stack.url, "--token", keyless.owner.token)
    key = ("--key", tmp_path / "device.key")
    terminal.ok("approver", "enrol", "maria", *key, *at)
    link, li = terminal.ok("people", "invite", "li", "--role", "approver", *at), Browser(stack)
    li.submit(Page(li.http.get(link)), link[-10:])
    page, id = add_passkey(li), li.passkey.approver
    fingerprint = page.tree.find_class("address")[0].text
    assert fingerprint in terminal.ok("people", "list", *at)

    assert fingerprint in terminal.refused("approver", "endorse", id, *key, *at, typed="n\n")
    assert not may_approve(keyless, li)
    terminal.ok("approver", "endorse", id, *key, *at, typed="y\n")
    assert may_approve(keyless, li)

    add_passkey(jonas := Browser(stack).join(keyless, "jonas"))
    operator = ("--account", keyless.id, "--url", stack.url, "--token", stack.operator_token)
    terminal.ok("approver", "recover", jonas.passkey.approver, *operator)
    terminal.ok("people", "remove", "li", *at)
    assert [(k["person"], k["may_approve"]) for k in passkeys(keyless).values()] == [
        ("jonas", True)
    ]
    assert "needs both" in terminal.refused("approver", "endorse", "li", *key, *at)
