import pytest

from paylatch_services.sandbox.client import SandboxClient
from tests.system.api import Account


@pytest.fixture
def account(stack):
    return Account(stack)


@pytest.fixture
def bank(stack):
    with SandboxClient(stack.bank_url, stack.bank_secret) as client:
        yield client
        client.clear_faults()
