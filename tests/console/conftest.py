import pytest

from tests.console.browser import Browser
from tests.console.signing import able_to_sign
from tests.system.api import Account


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
