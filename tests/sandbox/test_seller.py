"""The stock clients buy from the sample seller. The chain's balances are the judge."""

import asyncio

import httpx
import pytest


def x402_client(wallet):
    from eth_account import Account
    from x402 import x402Client
    from x402.http.clients.httpx import x402AsyncTransport
    from x402.mechanisms.evm.exact import register_exact_evm_client

    client = register_exact_evm_client(x402Client(), Account.from_key(wallet.key))
    client.set_spend_controls(False)  # It knows only the tokens of public chains.
    return httpx.AsyncClient(transport=x402AsyncTransport(client), timeout=60)


def mpp_client(chain, wallet):
    from eth_account import Account
    from mpp.client import PaymentTransport
    from mpp.methods.evm.client import charge

    method = charge(
        currency=chain.asset,
        account=Account.from_key(wallet.key),
        chain_id=chain.chain_id,
        decimals=6,
        authorization={"name": chain.asset_name, "version": chain.asset_version},
    )
    return httpx.AsyncClient(transport=PaymentTransport([method]), timeout=60)


def buy(client, url, method="GET", times=1, **options):
    async def all_at_once():
        async with client:
            requests = (client.request(method, url, **options) for _ in range(times))
            return await asyncio.gather(*requests)

    return asyncio.run(all_at_once())


def paid(chain, wallet):
    return [(transfer.to, transfer.amount) for transfer in chain.transfers(wallet.address)]


@pytest.mark.parametrize(("path", "price"), [("/weather", 10_000), ("/report", 5_000_000)])
def test_the_x402_client_pays_the_price(chain, seller, path, price):
    wallet, before = chain.new_wallet(6_000_000), chain.balance_of(seller.pay_to)

    (response,) = buy(x402_client(wallet), f"{seller.url}{path}?city=Oslo", "POST", content="Hi")

    assert response.json()["request"] == {"method": "POST", "query": {"city": "Oslo"}, "body": "Hi"}
    assert chain.balance_of(wallet.address) == 6_000_000 - price
    assert chain.balance_of(seller.pay_to) == before + price


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_the_mpp_client_pays_the_price(chain, seller, method):
    wallet = chain.new_wallet()

    (response,) = buy(mpp_client(chain, wallet), f"{seller.url}/mpp/weather?city=Oslo", method)

    assert response.json()["forecast"] == "sunny"
    assert paid(chain, wallet) == [(seller.pay_to, 10_000)]


def test_the_x402_client_pays_by_version_1_on_a_chain_that_has_a_name(start_chain):
    from paylatch_services.sandbox.seller import running_seller

    with start_chain(chain_id=84532) as chain, running_seller(chain.rpc_url) as seller:
        wallet, url = chain.new_wallet(), f"{seller.url}/v1/weather"
        assert httpx.get(url).json()["accepts"][0]["network"] == "base-sepolia"

        (response,) = buy(x402_client(wallet), url)

        assert "x-payment-response" in response.headers
        assert paid(chain, wallet) == [(seller.pay_to, 10_000)]


def test_version_1_is_paid_once_on_a_chain_that_has_no_name(chain, seller):
    from x402.http.utils import encode_payment_signature_header
    from x402.schemas.v1 import PaymentPayloadV1

    wallet, url = chain.new_wallet(), f"{seller.url}/v1/weather"
    authorization, signature = chain.authorize(wallet, seller.pay_to, 10_000)
    payment = PaymentPayloadV1(
        scheme="exact",
        network="eip155:31337",
        payload={"authorization": authorization, "signature": signature},
    )
    header = encode_payment_signature_header(payment)

    answers = [httpx.get(url, headers={"X-PAYMENT": each}) for each in ("junk", header, header)]

    assert [answer.status_code for answer in answers] == [402, 200, 402]
    assert paid(chain, wallet) == [(seller.pay_to, 10_000)]


def test_ten_purchases_at_once_are_all_settled(chain, seller):
    wallet = chain.new_wallet()

    responses = buy(x402_client(wallet), f"{seller.url}/weather", times=10)

    assert len({response.json()["serial"] for response in responses}) == 10
    assert paid(chain, wallet) == [(seller.pay_to, 10_000)] * 10


def test_the_facilitator_settles_again_after_a_reorganization(manual_chain):
    from paylatch_services.sandbox.seller import running_seller

    chain, wallet = manual_chain, manual_chain.new_wallet()
    with running_seller(chain.rpc_url) as seller:
        buy(x402_client(wallet), f"{seller.url}/report")
        chain.undo(chain.transfers(wallet.address)[0].transaction)

        (response,) = buy(x402_client(wallet), f"{seller.url}/weather")

    assert response.status_code == 200
    assert paid(chain, wallet) == [(seller.pay_to, 10_000)]


def test_an_empty_wallet_gets_only_what_is_free(chain, seller):
    wallet = chain.new_wallet(0)

    (refused,) = buy(x402_client(wallet), f"{seller.url}/weather")
    (free,) = buy(x402_client(wallet), f"{seller.url}/free")

    assert (refused.status_code, free.status_code) == (402, 200)
    assert paid(chain, wallet) == []
