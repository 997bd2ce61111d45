"""What the tests of the client and of the examples share."""

import asyncio
import inspect
import os
import subprocess
import sys
from contextlib import contextmanager
from decimal import Decimal

import pytest

from paylatch import AsyncClient, Client, Intent
from paylatch_common.device_key import DeviceKey
from paylatch_services.sandbox.client import SandboxClient
from tests.system.api import ok

both = pytest.mark.parametrize("kind", ["sync", "async"])


class Blocking:
    """Lets one test drive an AsyncClient as it drives a Client."""

    def __init__(self, client, runner):
        self._client, self._runner = client, runner

    def __getattr__(self, name):
        async def call(*args, **kwargs):
            result = getattr(self._client, name)(*args, **kwargs)
            return [each async for each in result] if inspect.isasyncgen(result) else await result

        return lambda *args, **kwargs: self._runner.run(call(*args, **kwargs))


@contextmanager
def client_of(kind, url, token, **options):
    if kind == "sync":
        with Client(url, token, **options) as client:
            yield client
    else:
        with asyncio.Runner() as runner:
            client = AsyncClient(url, token, **options)
            yield Blocking(client, runner)
            runner.run(client.aclose())


def invoice(intent_id, amount="45.00", **more):
    fields = {"payee": "nord", "currency": "EUR", "reference": intent_id, **more}
    return Intent(intent_id, amount=Decimal(amount), **fields)


def bank_of(stack):
    return SandboxClient(stack.bank_url, stack.bank_secret)


def paid(stack, account):
    """By the bank's own record: each transfer's intent ID and amount."""
    with bank_of(stack) as bank:
        return sorted((each.intent_id, each.amount_minor) for each in account.transfers(bank))


def topic_prefix(stack):
    return stack.topic_prefix


def add_signing_key(account, path):
    """Saves a new key of the agent `ops` at `path`, and returns its ID."""
    key = DeviceKey.generate()
    key.save(path)
    return ok(account.owner.post("/v1/agents/ops/keys", {"public_key": key.public_key}))["key_id"]


def run_as_agent(stack, account, *arguments):
    env = {
        **os.environ,
        "PAYLATCH_URL": stack.url,
        "PAYLATCH_TOKEN": account.agent.token,
        "PAYLATCH_KAFKA": stack.kafka,
        "PAYLATCH_KAFKA_CONFIG": str(stack.data / "clients" / "finance.conf"),
        "PAYLATCH_TOPIC_PREFIX": topic_prefix(stack),
    }
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=90, check=False)
