"""Passkeys that may approve, for the tests that need one."""

from tests.system.api import ok


def add_passkey(browser, device="Phone"):
    return browser.submit(browser.open("devices"), "devices", device=device)


def endorse(account, passkey_id):
    """By Dana's device key, as the command line does."""
    text = ok(account.owner.get(f"/v1/passkeys/{passkey_id}/statement"))["statement"]
    body = {"endorsement": account.dana.sign(text)}
    ok(account.owner.post(f"/v1/passkeys/{passkey_id}/enrol", body))


def able_to_sign(account, browser):
    add_passkey(browser)
    endorse(account, browser.passkey.approver)
    return browser


def passkeys(account):
    return {
        key["id"]: key for each in account.owner.items("/v1/people") for key in each["passkeys"]
    }
