"""Invitations, sessions, and what keeps other sites and other credentials out."""

import httpx
import pytest

from paylatch_schemas.identifiers import account_tag
from tests.console.browser import Browser, Page
from tests.system.api import ok


def is_signed_in(browser):
    return browser.open("").path != "/console/sign-in"


def test_an_invitation_survives_being_opened_and_then_works_once(stack, account):
    link = ok(account.owner.put("/v1/people/li", {"name": "Li", "role": "approver"}))["link"]
    first, second = Browser(stack, "zh-CN"), Browser(stack)
    pages = [Page(browser.http.get(link)) for browser in (first, second)]
    assert "接受邀请" in pages[0].text

    first.submit(pages[0], link[-10:])
    late = second.submit(pages[1], link[-10:])

    assert (is_signed_in(first), is_signed_in(second)) == (True, False)
    assert (late.status, "has been used" in late.text) == (401, True)


def test_signing_out_ends_the_session_for_a_copy_of_the_cookie_too(stack, owner):
    thief = Browser(stack)
    thief.http.cookies.update(owner.http.cookies)
    assert is_signed_in(thief)

    assert "You are signed out." in owner.submit(owner.open("devices"), "sign-out").text

    assert not is_signed_in(thief)


def test_no_token_signs_in(stack, account):
    for token in (account.agent.token, account.owner.token, stack.operator_token):
        browser = Browser(stack)
        browser.http.headers["Authorization"] = f"Bearer {token}"
        for cookie in (token, f"{account_tag(account.id)}.{token}"):
            browser.http.cookies.set("paylatch_session", cookie)
            assert not is_signed_in(browser)
        assert browser.open(f"join/{token}").status == 401


@pytest.mark.parametrize(
    ("token", "origin"),
    [("", None), ("0" * 64, None), (None, "http://localhost:1"), (None, "null")],
)
def test_a_form_from_another_site_does_nothing(owner, token, origin):
    path, values = owner.fill(owner.open("devices"), "sign-out")
    values |= {} if token is None else {"csrf": token}

    answer = owner.http.post(path, data=values, headers={"Origin": origin or owner.origin})

    assert (answer.status_code, is_signed_in(owner)) == (403, True)


@pytest.mark.parametrize("path", ["sign-in", "nothing-here", "static/console.js", "agents"])
def test_every_answer_forbids_framing_and_foreign_scripts(stack, path):
    response = Browser(stack).http.get(f"/console/{path}", follow_redirects=False)

    policy = response.headers["content-security-policy"]
    assert "default-src 'none'" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy
    for cookie in response.headers.get_list("set-cookie"):
        assert "HttpOnly" in cookie
        assert "SameSite=lax" in cookie


def test_no_link_leads_out_of_the_console(stack):
    browser = Browser(stack)
    path, values = browser.fill(browser.open("sign-in"), "language", next="//localhost:1/console/")

    answer = browser.http.post(path, data=values, follow_redirects=False)

    assert answer.headers["location"] == "/console/"


def test_the_loopback_address_leads_to_localhost_where_passkeys_work(stack):
    answer = httpx.get(f"{stack.url}/console/sign-in", trust_env=False)

    assert answer.headers["location"] == f"{Browser(stack).origin}/console/sign-in"


def test_a_passkey_signs_in_and_leads_back_to_the_page_that_was_wanted(owner):
    saved = owner.submit(owner.open("devices"), "devices", device="Phone")
    assert "The passkey is saved." in saved.text
    owner.http.cookies.clear()

    page = owner.submit(owner.open("devices", x="1"), "sign-in")

    assert (page.response.url.raw_path, "Phone" in page.text) == (b"/console/devices?x=1", True)
