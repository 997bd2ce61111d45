"""The local chain does what the tests of buying rely on."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from paylatch_infra.chain import USDC, RpcError, Wallet
from tests.waiting import eventually

SHOP = Wallet.create().address


def test_an_authorization_pays_once_and_shows_in_the_logs(chain):
    wallet = chain.new_wallet(5 * USDC)
    authorization, signature = chain.authorize(wallet, SHOP, 10_000)

    spent = chain.spend(authorization, signature)
    with pytest.raises(RpcError, match="authorization is used or canceled"):
        chain.spend(authorization, signature)
    plain = chain.transfer(wallet, SHOP, USDC)

    assert [(t.to, t.amount, t.nonce, t.transaction) for t in chain.transfers(wallet.address)] == [
        (SHOP, 10_000, authorization["nonce"], spent),
        (SHOP, USDC, None, plain),
    ]
    assert chain.balance_of(wallet.address) == 3_990_000


def test_a_cancelled_nonce_is_used_but_pays_nothing(chain):
    wallet = chain.new_wallet()
    authorization, signature = chain.authorize(wallet, SHOP, 1)

    chain.cancel(wallet, authorization["nonce"])

    with pytest.raises(RpcError, match="authorization is used or canceled"):
        chain.spend(authorization, signature)
    assert chain.is_used(wallet.address, authorization["nonce"])
    assert chain.transfers(wallet.address) == []


def test_blocks_become_final_unaided_and_a_burst_does_not_move_the_clock(chain):
    address = Wallet.create().address
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: chain.mint(address, 1), range(100)))

    assert chain.block_time() <= time.time() + 1
    eventually(lambda: chain.balance_of(address, "finalized") == 100)


def test_a_transfer_can_be_undone_until_it_is_final(manual_chain):
    chain = manual_chain
    wallet = chain.new_wallet(USDC)
    signed = chain.authorize(wallet, SHOP, 7)

    chain.undo(chain.spend(*signed))
    assert chain.transfers(wallet.address) == []
    assert chain.balance_of(wallet.address) == USDC

    again = chain.spend(*signed)
    assert chain.balance_of(SHOP, "finalized") == 0
    chain.finalize()
    assert chain.balance_of(SHOP, "finalized") == 7
    with pytest.raises(RpcError, match="is final"):
        chain.undo(again)


def test_skipped_time_expires_a_signature_and_outlasts_a_reorganization(manual_chain):
    chain = manual_chain
    authorization, signature = chain.authorize(chain.new_wallet(), SHOP, 1, life_s=600)

    chain.skip_time(700)
    chain.reorg(1)
    chain.finalize()

    assert chain.block_time("finalized") > int(authorization["validBefore"])
    with pytest.raises(RpcError, match="authorization is expired"):
        chain.spend(authorization, signature)


def test_a_node_that_was_down_has_lost_nothing(manual_chain):
    chain = manual_chain
    wallet = chain.new_wallet(USDC)
    chain.spend(*chain.authorize(wallet, SHOP, 7))
    before = chain.transfers(wallet.address)

    with chain.down(), pytest.raises(RpcError, match="did not answer"):
        chain.block_number()

    assert chain.transfers(wallet.address) == before
    assert chain.balance_of(wallet.address, "finalized") == USDC - 7
