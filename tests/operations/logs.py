"""Reads what a stack's roles have logged, and gives them secrets that they must not log."""

import json
import secrets
from contextlib import closing

import httpx

from paylatch_services.commands.dev_stack import EXTRA_ROLES, ROLES
from tests.notify.listener import Listener
from tests.system.api import Account, Api, ok


def lines_of(stack, role):
    """Fails on a line that is not JSON. The last may be half written."""
    text = (stack.data / "logs" / f"{role}.log").read_text()
    return [json.loads(line) for line in text.split("\n")[:-1]]


def assert_no_secret_is_logged(stack, bank):
    account, words = Account(stack), f"words-{secrets.token_hex(4)}"
    wrong_token = account.agent.token[:-6] + "wrong0"
    with closing(Listener(500)) as listener:
        signing = ok(account.owner.put("/v1/webhooks/hook", {"url": listener.url}))["secret"]
        text = {"description": words, "evidence": {"instruction": words, "reasoning": words}}
        bank.arm("error_after", intent_id=(shaky := f"shaky-{account.id}"))
        ok(account.agent.propose(shaky, "10.00", **text))
        ok(account.agent.propose("denied", "999.00", **text))
        assert account.agent.propose("invalid", "ten", **text).status_code == 422
        assert Api(stack.url, wrong_token).propose("refused", "1.00", **text).status_code == 401
        person = {"name": "Ines", "role": "owner", "email": "ines@example.com"}
        link = ok(account.owner.put("/v1/people/ines", person))["link"]
        assert httpx.get(link, trust_env=False, timeout=60).status_code == 200
        account.agent.reaches(shaky, "settled")
        listener.awaits(signing, "payment.denied", status=500)
        ok(account.owner.post("/v1/webhooks/hook/remove"))

    hidden = [
        stack.operator_token,
        account.owner.token,
        account.agent.token,
        wrong_token,
        link.rpartition("/")[2],
        person["email"],
        listener.url,
        signing.removeprefix("whsec_"),
        stack.bank_secret.removeprefix("whsec_"),
        (stack.data / "webhook.key").read_text().strip(),
        (stack.data / "notary.keys").read_text().strip(),
        words,
    ]
    for role in (*ROLES, *EXTRA_ROLES, "bank"):
        lines = lines_of(stack, role)
        assert all(line["role"] == role and line["level"] and line["timestamp"] for line in lines)
        logged = json.dumps(lines)
        assert [secret for secret in hidden if secret in logged] == [], role
    return account, shaky
