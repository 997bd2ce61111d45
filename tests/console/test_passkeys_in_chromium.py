"""Passkeys under a password manager, and endorsing a command-line key with one."""

import re

import pytest
from playwright.sync_api import expect

from tests.cli import terminal
from tests.console.chromium import new_page, press
from tests.console.signing import endorse, passkeys
from tests.system.api import Device, ok

WITHOUT_HELPERS = """
    delete PublicKeyCredential.parseCreationOptionsFromJSON;
    delete PublicKeyCredential.parseRequestOptionsFromJSON;
    delete PublicKeyCredential.prototype.toJSON;
"""
# A password manager answers with an object of its own, on which the browser's methods throw.
AS_A_PASSWORD_MANAGER = """
    const fail = () => { throw new TypeError("Illegal invocation"); };
    PublicKeyCredential.parseCreationOptionsFromJSON = fail;
    PublicKeyCredential.parseRequestOptionsFromJSON = fail;
    for (const ceremony of ["create", "get"]) {
      const real = navigator.credentials[ceremony].bind(navigator.credentials);
      navigator.credentials[ceremony] = async (options) => {
        const made = await real(options), response = {};
        for (const name in made.response) {
          const part = made.response[name];
          response[name] = part instanceof ArrayBuffer ? new Uint8Array(part) : fail;
        }
        const copy = { id: made.id, rawId: made.rawId, type: made.type, response };
        return Object.setPrototypeOf(copy, PublicKeyCredential.prototype);
      };
    }
"""


@pytest.mark.parametrize("script", [WITHOUT_HELPERS, AS_A_PASSWORD_MANAGER], ids=["old", "managed"])
def test_a_passkey_is_made_signs_in_and_approves_without_the_json_helpers(browser, account, script):
    page = new_page(browser)
    page.add_init_script(script)
    link = ok(account.owner.put("/v1/people/li", {"name": "Li", "role": "approver"}))["link"]
    page.goto(link)
    press(page, "Accept the invitation")
    page.get_by_label("Name of this device").fill("Phone")
    press(page, "Make a passkey")
    expect(page.get_by_text("Waits for endorsement")).to_be_visible()
    endorse(account, *passkeys(account))
    ok(account.agent.propose("a", "120.00"))

    press(page, "Sign out")
    press(page, "Sign in with a passkey")
    page.wait_for_url("**/console/")
    page.goto(f"{page.url}approvals/a")
    press(page, "Approve")

    account.agent.reaches("a", "settled")
    assert page.complaints == []
    page.context.close()


def test_an_owner_endorses_a_command_line_key_by_the_link_that_it_prints(page, account, tmp_path):
    at = ("--key", tmp_path / "key", "--url", account.url, "--token", account.owner.token)
    told = terminal.refused("approver", "enrol", "maria", "--device", "Laptop & co", *at)

    page.goto(re.search(r"http://\S+", told)[0])
    press(page, "Compare fingerprints")
    assert page.locator(".fingerprint").inner_text() in told
    page.get_by_label("The fingerprints are the same").check()
    press(page, "Endorse with my passkey")
    expect(page.get_by_text("The key may now approve.")).to_be_visible()

    ok(account.agent.propose("a", "120.00"))
    terminal.ok("approve", "a", "--yes", *at)
    [key] = (each for each in account.owner.items("/v1/approvers") if each["id"] == "maria")
    assert (key["person"], key["device"]) == ("maria", "Laptop & co")
    account.agent.reaches("a", "settled")


def test_a_new_key_replaces_none_and_belongs_to_someone_known(owner):
    form, key = owner.open("people/new-key"), {"id": "dana", "device": "PC", "person": "dana"}

    def wrong(**fields):
        page = owner.submit(form, "review", **key | fields)
        return page.status, page.tree.xpath("//*[@aria-invalid]/@name")

    assert wrong(public_key="AAAA") == (422, ["public_key"])
    assert wrong(public_key=Device("pc").public_key) == (422, ["id"])
    assert wrong(public_key=Device("pc").public_key, id="pc", person="nobody") == (422, [])
