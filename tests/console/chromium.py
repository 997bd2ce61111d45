"""Real Chromium, with a virtual authenticator in place of a phone's fingerprint reader."""

import os
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

PHONE, DESKTOP = {"width": 390, "height": 844}, {"width": 1280, "height": 800}

_QUIET = ("--disable-quic", "--disable-background-networking", "--disable-component-update")
_AUTHENTICATOR = {
    "protocol": "ctap2",
    "transport": "internal",
    "hasResidentKey": True,
    "hasUserVerification": True,
    "isUserVerified": True,
    "automaticPresenceSimulation": True,
}


@contextmanager
def chromium(*args):
    named = (os.environ.get("CHROMIUM", ""), "chromium", "chromium-browser", "google-chrome")
    if (path := next(filter(None, map(shutil.which, named)), None)) is None:
        pytest.skip("Chromium is not on PATH; install it, or name it in CHROMIUM")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=[*_QUIET, *args])
        try:
            yield browser
        finally:
            browser.close()


def new_page(browser, viewport=PHONE, locale="en-GB"):
    """A fresh profile. What its scripts or its security policy complain of is in `complaints`."""
    page = browser.new_context(viewport=viewport, locale=locale).new_page()
    page.set_default_timeout(60_000)
    page.complaints = []
    page.on("pageerror", lambda error: page.complaints.append(error))
    page.on("console", lambda m: "Security Policy" in m.text and page.complaints.append(m.text))
    page.cdp = page.context.new_cdp_session(page)
    page.cdp.send("WebAuthn.enable")
    added = page.cdp.send("WebAuthn.addVirtualAuthenticator", {"options": _AUTHENTICATOR})
    page.authenticator_id = added["authenticatorId"]
    return page


def press(page, name):
    page.get_by_role("button", name=name).click()
