"""Who is signed in, and signing them out."""

from playwright.sync_api import expect

from tests.cli import terminal
from tests.console.browser import Browser
from tests.console.chromium import press
from tests.console.signing import add_passkey, passkeys
from tests.replay.journals import replayed, save
from tests.system.api import ok

SIGN_IN = "/console/sign-in"


def test_a_phone_whose_passkey_is_revoked_is_signed_out_while_it_looks(page, account):
    ok(account.owner.post(f"/v1/approvers/{next(iter(passkeys(account)))}/revoke"))

    expect(page.get_by_role("button", name="Sign in with a passkey")).to_be_visible()
    press(page, "Sign in with a passkey")
    expect(page.get_by_role("alert")).to_contain_text("unknown or revoked")


def test_sessions_are_listed_and_ended_by_their_person_an_owner_or_a_new_link(
    account, owner, li, tmp_path
):
    second, third = li.beside(), li.beside()
    [newest, middle, _] = account.owner.items("/v1/people")[0]["sessions"]
    listed = owner.open("people").part("sessions")
    assert (listed.count("Phone"), listed.count("Passkey"), listed.count("Invitation")) == (3, 2, 2)
    assert li.open("devices").part("sessions").count("End session") == 2

    li.submit(li.open("devices"), f"{newest['id']}/end")
    assert (third.open("devices").path, second.open("devices").path) == (
        SIGN_IN,
        "/console/devices",
    )
    owner.submit(owner.open("people"), f"{middle['id']}/end")
    assert (second.open("devices").path, li.open("devices").path) == (SIGN_IN, "/console/devices")
    owner.submit(owner.open("people/li/invite"), "invite")
    assert li.open("devices").path == SIGN_IN

    journal = save(tmp_path, account.export().splitlines())
    assert replayed("--file", journal, "--redecide")["findings"] == []
    terminal.ok("audit", "verify", journal)


def test_an_owner_sees_the_new_link_that_they_make_for_themselves(owner):
    assert "/console/join/" in owner.submit(owner.open("people/maria/invite"), "invite").part(
        "link"
    )


def test_the_only_owner_keeps_the_role(account, owner):
    add_passkey(owner)

    refused = owner.submit(owner.open("people/maria/invite"), "invite", role="auditor")

    assert (refused.status, "You are the only owner" in refused.text) == (409, True)
    assert [each["role"] for each in account.owner.items("/v1/people")] == ["owner"]


def test_the_command_line_lists_and_ends_a_session(stack, account):
    li = Browser(stack).join(account, "li", "approver")
    add_passkey(li, "Tablet")
    at = ("--url", stack.url, "--token", account.owner.token)
    [listed] = terminal.as_json("people", "sessions", *at)["items"]
    assert (listed["began_with"], listed["devices"]) == ("invitation", ["Tablet"])
    assert listed["id"] in terminal.ok("people", "sessions", *at)

    terminal.ok("people", "end-session", listed["id"], *at)

    assert li.open("devices").path == SIGN_IN
