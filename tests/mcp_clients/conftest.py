import pytest

from tests.system.api import Account
from tests.system.conftest import bank

__all__ = ["account", "bank"]


@pytest.fixture
def account(stack):
    opened = Account(stack)
    opened.agent.get("/mcp")  # Answers once a new gateway has loaded the MCP library.
    return opened
