"""The x402 rail buys from the official sellers, and the chain's balances are the judge."""

import pytest

from paylatch_schemas.settling import Answer
from tests.rails.x402_bench import opened


@pytest.mark.parametrize(
    ("path", "choice", "seller_sets_nonce"),
    [
        pytest.param("/weather", 0, False, id="x402"),
        pytest.param("/v1/weather", 0, False, id="x402 version 1"),
        pytest.param("/mpp/weather", 0, True, id="x402 with a route binding"),
        pytest.param("/mpp/weather", 1, True, id="MPP"),
    ],
)
def test_a_purchase_is_delivered_and_paid_once(chain, seller, path, choice, seller_sets_nonce):
    wallet = chain.new_wallet(1_000_000)
    with opened(chain, wallet) as bench:
        purchase, response = bench.buy(seller.url + path, choice)
        assert (response.status_code, response.json()["forecast"]) == (200, "sunny")
        answer = bench.outcome(purchase.order)

    [paid] = chain.transfers(wallet.address)
    assert (paid.to, paid.nonce) == (seller.pay_to, purchase.nonce)
    assert answer == Answer(
        "succeeded", f"{paid.transaction}:{paid.log_index}", paid.amount, "USDC"
    )
    assert chain.balance_of(wallet.address) == 1_000_000 - purchase.order.amount_minor
    assert (purchase.order.checkout.nonce is not None) == seller_sets_nonce
