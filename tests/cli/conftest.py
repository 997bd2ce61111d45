import os
from typing import NamedTuple

import pytest

from tests.cli.terminal import ok


class Account(NamedTuple):
    id: str
    agent_token: str

    def pay(self, intent_id: str, amount: str) -> tuple[str, ...]:
        return ("pay", "nord", amount, "EUR", "--id", intent_id, "--token", self.agent_token)


@pytest.fixture(autouse=True)
def fresh_shell(monkeypatch, tmp_path):
    """No test meets the developer's own gateway, tokens or device key."""
    for name in ("URL", "TOKEN", "OPERATOR_TOKEN", "APPROVER", "TIMEZONE"):
        monkeypatch.delenv(f"PAYLATCH_{name}", raising=False)
    monkeypatch.setenv("PAYLATCH_DEVICE_KEY", str(tmp_path / "device.key"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def account(stack, monkeypatch):
    """A new account with the payee `nord` and the agent `ops`. Its owner's token is exported."""
    account_id = f"cli-{os.urandom(4).hex()}"
    monkeypatch.setenv("PAYLATCH_URL", stack.url)
    monkeypatch.setenv("PAYLATCH_OPERATOR_TOKEN", stack.operator_token)
    owner_token = ok("account", "create", account_id, "--funding", "sandbox=main")
    monkeypatch.setenv("PAYLATCH_TOKEN", owner_token)
    ok("payee", "set", "nord", "--name", "Nord Logistics", "--to", "sandbox=DE89")
    caps = ("--per-payment", 150, "--daily", 500, "--approval-above", 100)
    agent_token = ok("agent", "create", "ops", "--currency", "EUR", "--payee", "nord", *caps)
    return Account(account_id, agent_token)
