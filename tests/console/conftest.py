import pytest

from tests.console.browser import Browser
from tests.system.api import Account


@pytest.fixture
def account(stack):
    return Account(stack)


@pytest.fixture
def owner(stack, account):
    """Maria, signed in by her invitation."""
    return Browser(stack).join(account)
