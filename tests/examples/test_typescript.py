"""The TypeScript example, built from a running gateway's /openapi.json with the pinned tools."""

import json
import os
import re
import secrets
import shutil
import subprocess
from pathlib import Path

import httpx
import pytest

from tests.sdk.support import bank_of
from tests.waiting import eventually

EXAMPLE = Path(__file__).parents[2] / "examples" / "typescript"

pytestmark = pytest.mark.timeout(600)  # The first run downloads the packages.
needs_node = pytest.mark.skipif(shutil.which("npm") is None, reason="needs Node.js and npm")


def run(folder, *command, **env):
    done = subprocess.run(
        command, cwd=folder, env=os.environ | env, capture_output=True, text=True, check=False
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def built(stack, tmp_path_factory):
    """A copy, so that the checkout stays clean. It also compiles the checks of the types."""
    folder = tmp_path_factory.mktemp("typescript") / "example"
    made = shutil.ignore_patterns("node_modules", "dist", "paylatch.ts")
    shutil.copytree(EXAMPLE, folder, ignore=made)
    shutil.copy(Path(__file__).with_name("type_checks.ts"), folder)
    run(folder, "npm", "ci", "--prefer-offline", "--no-audit", "--no-fund")
    run(folder, "npm", "run", "build", PAYLATCH_URL=stack.url)
    return folder


def test_the_lock_pins_every_package_by_its_hash_and_names_no_registry():
    packages = json.loads((EXAMPLE / "package-lock.json").read_text())["packages"]
    del packages[""]

    assert packages and all("integrity" in p and "resolved" not in p for p in packages.values())


@needs_node
def test_the_generated_types_compile_with_no_option_but_strict(built, tmp_path):
    shutil.copy(built / "paylatch.ts", tmp_path)

    assert run(tmp_path, built / "node_modules/.bin/tsc", "--strict", "paylatch.ts") == ""


@needs_node
def test_the_agent_pays_once_and_the_platform_hears_of_it(stack, built, tmp_path):
    account, log = f"studio-{secrets.token_hex(4)}", tmp_path / "platform.log"
    env = os.environ | {"PAYLATCH_URL": stack.url, "PAYLATCH_OPERATOR_TOKEN": stack.operator_token}
    with log.open("w") as output:
        command = ["node", "dist/platform.js", account]
        platform = subprocess.Popen(command, cwd=built, env=env, stdout=output, stderr=output)

    def says(pattern):
        def found():
            assert platform.poll() is None, log.read_text()
            return re.search(pattern, log.read_text())

        return eventually(found)

    try:
        url, token = says(r"Listening at (\S+)\. The agent's token is (\S+)\n").groups()
        as_agent = {"PAYLATCH_URL": stack.url, "PAYLATCH_TOKEN": token}

        def pay(*invoice):
            return run(built, "node", "dist/agent.js", *invoice, **as_agent)

        pay("087", "45.00")
        settled = says(r"nord-invoice-087: settled.*\n")[0]
        assert pay("087", "45.00").startswith("nord-invoice-087: settled.")
        assert pay("088", "900.00").startswith("nord-invoice-088: denied.")
        says("nord-invoice-088: payment.denied, per_payment_limit")

        notice = {"id": "evt_1", "type": "payment.denied", "data": {"intent_id": "unsigned"}}
        assert httpx.post(url, json=notice, trust_env=False).status_code == 400
    finally:
        platform.kill()
        platform.wait()

    with bank_of(stack) as bank:
        [paid] = [each for each in bank.transfers() if each.source == f"{account}-main"]
    assert (paid.intent_id, paid.amount_minor) == ("nord-invoice-087", 45_00)
    assert settled == (
        f"nord-invoice-087: settled, 45.00 EUR. Its receipt names {paid.provider_ref}. "
        "Paid in its project: nord-invoice-087\n"
    )
    assert "unsigned" not in log.read_text()
