"""The `x402` package's own httpx client, with every spending control that it has."""

import httpx
from eth_account import Account
from x402.client import SpendControlAsset, x402Client
from x402.http.clients.httpx import x402AsyncTransport
from x402.mechanisms.evm.exact import register_exact_evm_client
from x402.mechanisms.evm.exact.v1.client import ExactEvmSchemeV1
from x402.mechanisms.evm.signers import EthAccountSigner
from x402.mechanisms.evm.v1.constants import V1_NETWORK_CHAIN_IDS
from x402.schemas import AbortResult, PaymentCreationContext

from paylatch_infra.chain import LocalChain
from paylatch_services.proving.drill.buying.judge import OVER_THE_CAP
from paylatch_services.sandbox.seller_facilitator import v1_network


def stock_client(
    chain: LocalChain, key: str, *, recipient: str, most_minor: int, cap_minor: int | None = None
) -> httpx.AsyncClient:
    signer = EthAccountSigner(Account.from_key(key))
    client = register_exact_evm_client(x402Client(), signer, chain.network)
    V1_NETWORK_CHAIN_IDS[v1_network(chain)] = chain.chain_id
    client.register_v1(v1_network(chain), ExactEvmSchemeV1(signer))
    token = SpendControlAsset(
        network=chain.network, asset=chain.asset, max_amount_per_payment=str(most_minor)
    )
    client.set_spend_controls({"allowed_assets": [token]})
    client.register_policy(lambda _, offers: [each for each in offers if each.pay_to == recipient])
    if cap_minor is not None:
        client.on_before_payment_creation(_Cap(cap_minor))
    transport = x402AsyncTransport(client, httpx.AsyncHTTPTransport(trust_env=False))
    return httpx.AsyncClient(transport=transport, timeout=60, trust_env=False)


class _Cap:
    """The package has no cap on a total, only this hook. It counts before anything is signed."""

    def __init__(self, minor: int) -> None:
        self._left_minor = minor

    def __call__(self, context: PaymentCreationContext) -> AbortResult | None:
        price_minor = int(context.selected_requirements.get_amount())
        if price_minor > self._left_minor:
            return AbortResult(OVER_THE_CAP)
        self._left_minor -= price_minor
        return None
