"""What was final on the chain of `paylatch dev` stays so, however its node ends."""

from contextlib import contextmanager

import pytest

from paylatch_infra.chain import USDC, LocalChain, Wallet
from paylatch_infra.chain.durable import durable_node, mining
from paylatch_infra.supervisor import Supervisor
from tests.waiting import eventually

pytestmark = pytest.mark.own_servers

BUYER, SHOP = Wallet.create(), Wallet.create().address


@contextmanager
def until_killed(folder):
    url, node = durable_node(folder, {BUYER.address: 10 * USDC})
    with Supervisor(folder / "logs") as supervisor, LocalChain(url) as chain:
        supervisor.start(node)
        supervisor.wait_until_ready()
        with mining(chain, folder):
            yield chain, supervisor
            supervisor.hold("chain", kill=True)


def pay_finally(chain, amount):
    chain.spend(*chain.authorize(BUYER, SHOP, amount))
    transfer = chain.transfers(BUYER.address)[-1]
    eventually(lambda: chain.block_number("finalized") >= transfer.block, timeout_s=10)
    return transfer


def test_a_final_transfer_outlives_a_kill_and_the_wallet_is_not_filled_again(tmp_path):
    with until_killed(tmp_path) as (chain, _):
        transfer = pay_finally(chain, USDC)
        height = chain.block_number()

    with until_killed(tmp_path) as (chain, _):
        assert chain.transfers(BUYER.address) == [transfer]
        assert chain.balance_of(BUYER.address, "finalized") == 9 * USDC
        assert pay_finally(chain, 1).block > height


def test_a_node_that_restarts_alone_regains_its_height_and_is_mined_again(tmp_path):
    with until_killed(tmp_path) as (chain, supervisor):
        first = pay_finally(chain, USDC)
        chain.mine(20)
        height = chain.block_number()
        eventually(lambda: int((tmp_path / "height").read_text()) >= height)

        supervisor.hold("chain", kill=True)
        supervisor.release("chain")
        supervisor.wait_until_ready()

        eventually(lambda: chain.block_number("finalized") >= height)
        second = pay_finally(chain, 1)
        assert chain.transfers(BUYER.address) == [first, second]
