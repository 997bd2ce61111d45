import pytest

from paylatch_services.sandbox.client import SandboxClient


@pytest.fixture
def bank(stack):
    with SandboxClient(stack.bank_url, stack.bank_secret) as client:
        yield client
