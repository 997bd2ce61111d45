"""`doctor` on an x402 rail, against a real chain."""

import json
import os

import pytest

from paylatch_infra.chain import Wallet
from paylatch_infra.ports import free_port


@pytest.fixture(scope="module")
def prefix():
    return f"test-{os.urandom(4).hex()}"


@pytest.fixture
def doctor(paylatch, kafka, redis_url, prefix, chain, tmp_path):
    env = {"PAYLATCH_KAFKA": kafka, "PAYLATCH_REDIS": redis_url, "PAYLATCH_TOPIC_PREFIX": prefix}
    assert paylatch("init", "--shards", "1", **env)[0] == 0

    def run(wallets, /, **changes):
        rails = tmp_path / "rails.json"
        rails.write_text(json.dumps({"base": chain.rail_settings(wallets) | changes}))
        return paylatch("doctor", PAYLATCH_RAILS=str(rails), **env)

    return run


def test_it_gives_each_wallets_balance_and_no_key(doctor, chain):
    full, empty = chain.new_wallet(12_500_000), Wallet.create()

    code, said = doctor({"full": full, "empty": empty, "elsewhere": "env:NO_SUCH_KEY"})

    assert code == 0, said
    assert "ok: rail 'base': the node is on chain 31337." in said
    assert f"ok: rail 'base': wallet 'full' is {full.address}, and holds 12.5 USDC." in said
    assert f"warning: rail 'base': wallet 'empty' is {empty.address}, and holds 0 USDC." in said
    assert "warning: rail 'base': wallet 'elsewhere' was not checked" in said
    assert full.key[2:] not in said


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"chain_id": 8453}, "8453"),
        ({"asset": "0x" + "12" * 20}, "there is no contract"),
        ({"asset_name": "USD Coin"}, "another EIP-712 domain"),
        ({"asset_version": "1"}, "another EIP-712 domain"),
        ({"wallets": {"main": "not-a-key"}}, "the key of wallet 'main' is wrong"),
    ],
)
def test_a_rail_that_could_not_pay_is_stuck(doctor, mistake, cause):
    code, said = doctor({"main": Wallet.create()}, **mistake)

    (stuck,) = (line for line in said.splitlines() if line.startswith("STUCK: rail 'base': "))
    assert (code, cause in stuck) == (1, True), said


def test_a_node_that_does_not_answer_is_stuck_and_its_api_key_is_not_shown(doctor):
    code, said = doctor({"main": Wallet.create()}, rpc_url=f"http://127.0.0.1:{free_port()}/s3cret")

    assert (code, "STUCK: rail 'base'" in said, "s3cret" in said) == (1, True, False), said
