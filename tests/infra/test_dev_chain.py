"""`paylatch dev --chain`, as a process. The chain's own logs are the judge."""

import base64
import json
import os
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest

from paylatch_common.http import Api, route
from paylatch_infra.errors import StackError
from paylatch_infra.ports import LOOPBACK, free_port, is_free
from paylatch_services.commands import dev_stack
from paylatch_services.commands.dev_folder import DevFolder
from paylatch_services.commands.dev_stack import DevStack
from tests.waiting import eventually

PAYLATCH = [sys.executable, "-m", "paylatch"]
ENV = {n: v for n, v in os.environ.items() if n == "PAYLATCH_CACHE" or "PAYLATCH_" not in n}


@contextmanager
def dev_until_killed(data, *options):
    manifest = data / "dev.json"
    manifest.unlink(missing_ok=True)
    env = {**ENV, "XDG_STATE_HOME": os.environ["XDG_STATE_HOME"], "PAYLATCH_SHARDS": "1"}
    with subprocess.Popen([*PAYLATCH, "dev", "--data", data, *options], env=env) as dev:
        try:
            eventually(lambda: manifest.exists() or dev.poll() is not None, timeout_s=120)
            stack = json.loads(manifest.read_bytes())
            yield stack
        finally:
            dev.kill()
    for url in (stack["url"], stack["seller_url"], stack["chain_url"], stack["kafka"]):
        eventually(lambda url=url: is_free(int(url.rpartition(":")[2])))


def new_agent(stack):
    funding = [{"id": "chain", "rail": "chain", "source": "main"}]
    account = {"id": "lab", "timezone": "UTC", "funding": funding}
    with Api(stack["url"], stack["operator_token"]) as operator:
        owners = operator.post(route("accounts"), account)["token"]
    policy = {"currency": "USDC", "per_payment": "1", "origins": [stack["seller_url"]]}
    with Api(stack["url"], owners) as owner:
        return owner.post(route("agents"), {"id": "scout", "policy": policy})["token"]


def buy(stack, token, intent_id, path):
    request = {"url": stack["seller_url"] + path, "max_amount": "0.05", "currency": "USDC"}
    with Api(stack["url"], token) as agent:

        def fetched():
            return agent.post(route("fetch"), {"intent_id": intent_id, **request})["response"]

        body = json.loads(base64.b64decode(eventually(fetched)["body_base64"]))
        eventually(lambda: agent.get(route("payments", intent_id))["status"] == "settled")
    assert body["forecast"] == "sunny"


@pytest.mark.own_servers
@pytest.mark.timeout(400)
def test_each_route_is_bought_and_the_chain_outlives_a_kill_without_being_asked_for(tmp_path):
    from paylatch_infra.chain import LocalChain

    with dev_until_killed(tmp_path, "--chain", "--seller-port", str(free_port())) as first:
        token = new_agent(first)
        for number, path in enumerate(("/weather", "/v1/weather", "/mpp/weather")):
            buy(first, token, f"before-{number}", path)

    with dev_until_killed(tmp_path) as stack, LocalChain(stack["chain_url"]) as chain:
        buy(stack, token, "after", "/weather?again")
        doctor = subprocess.run(
            [*PAYLATCH, "doctor", "--data", tmp_path], env=ENV, capture_output=True, text=True
        )

        assert [each.amount for each in chain.transfers(first["wallet"])] == [10_000] * 4
        assert f"wallet 'main' is {first['wallet']}, and holds 999.96 USDC" in doctor.stdout
        key = (tmp_path / "credentials" / "wallet_main").read_text().strip()[2:]
        for file in (tmp_path / "dev.json", tmp_path / "rails.json", *tmp_path.glob("logs/*")):
            assert key not in file.read_text()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"chain": True, "rails": Path("mine.yaml")}, "either --chain or --rails"),
        ({"seller_port": 8402}, "--seller-port needs --chain"),
    ],
)
def test_options_that_do_not_go_together_are_refused(tmp_path, options, cause):
    with pytest.raises(StackError, match=cause), DevStack(tmp_path, **options):
        pass


def test_a_missing_extra_is_named_also_when_only_the_folder_needs_it(tmp_path, monkeypatch):
    monkeypatch.setattr(dev_stack, "find_spec", lambda name: name != "x402")
    needs = r'needs the dev-chain extra \(x402 is missing\).*"paylatch\[dev-chain\]"'

    with pytest.raises(StackError, match=f"--chain {needs}"), DevStack(tmp_path, chain=True):
        pass
    (tmp_path / "chain").mkdir()
    with pytest.raises(StackError, match=f"The chain in .* {needs}"), DevStack(tmp_path):
        pass


def test_the_sellers_port_is_refused_rather_than_moved_since_policies_name_it(tmp_path):
    folder = DevFolder(tmp_path)
    port = folder.seller_port(free_port())

    assert folder.seller_port(None) == port
    with socket.create_server((LOOPBACK, port)), pytest.raises(StackError, match="--seller-port"):
        folder.seller_port(None)


@pytest.mark.slow
def test_the_plain_stack_and_the_demo_load_nothing_of_the_chain():
    program = "import sys; from paylatch_services.commands import demo, dev; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    assert "paylatch_services.commands.dev_stack" in loaded
    assert not {"paylatch_infra.chain", "eth_account", "mpp", "web3", "x402"} & set(loaded)
