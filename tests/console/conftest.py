import pytest
from playwright.sync_api import expect

from tests.console.browser import Browser
from tests.console.chromium import chromium, new_page, press
from tests.console.signing import able_to_sign, endorse, passkeys
from tests.system.api import Account, ok

expect.set_options(timeout=60_000)


@pytest.fixture
def account(stack):
    return Account(stack)


@pytest.fixture
def owner(stack, account):
    """Maria, signed in by her invitation."""
    return Browser(stack).join(account)


@pytest.fixture
def li(stack, account):
    """An approver, whose passkey is endorsed."""
    return able_to_sign(account, Browser(stack).join(account, "li", "approver"))


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, account):
    """Maria has accepted her invitation and made a passkey, which Dana has endorsed."""
    page = new_page(browser)
    link = ok(account.owner.put("/v1/people/maria", {"name": "Maria", "role": "owner"}))["link"]
    page.root = link.partition("/join/")[0]
    page.goto(link)
    press(page, "Accept the invitation")
    page.get_by_label("Name of this device").fill("Phone")
    press(page, "Make a passkey")
    expect(page.get_by_text("Waits for endorsement")).to_be_visible()
    endorse(account, *passkeys(account))
    yield page
    page.context.close()
    assert page.complaints == []
