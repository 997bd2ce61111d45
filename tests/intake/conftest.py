import pytest

from paylatch_services.sandbox.client import SandboxClient
from tests.intake.producer import Platform
from tests.system.api import Account


@pytest.fixture
def account(stack):
    return Account(stack)


@pytest.fixture
def platform(stack, account):
    return Platform(stack, account)


@pytest.fixture
def bank(stack):
    with SandboxClient(stack.bank_url, stack.bank_secret) as client:
        yield client
