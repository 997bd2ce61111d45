"""The official x402 facilitator, behind the three routes that sellers call."""

import threading
from typing import Any

from fastapi import FastAPI, HTTPException
from x402 import x402FacilitatorSync
from x402.mechanisms.evm.exact import register_exact_evm_facilitator
from x402.mechanisms.evm.exact.v1.facilitator import ExactEvmSchemeV1
from x402.mechanisms.evm.signers import FacilitatorWeb3Signer
from x402.mechanisms.evm.v1.constants import V1_NETWORK_CHAIN_IDS
from x402.schemas import SchemeNotFoundError
from x402.schemas.helpers import parse_payment_payload, parse_payment_requirements

from paylatch_infra.chain import LocalChain, Wallet


class _Signer(FacilitatorWeb3Signer):
    """Sends one transaction at a time, with the nonce that the node expects.

    The official signer only counts upwards. After a reorganization or a failed send, all its
    later transactions would wait for a nonce that never comes.
    """

    _sending = threading.Lock()

    def write_contract(self, *args: Any, **options: Any) -> str:
        with self._sending:
            self._next_nonce = None
            return super().write_contract(*args, **options)


def v1_network(chain: LocalChain) -> str:
    """Version 1 knows a chain only by a name. One that has none goes by its name in version 2."""
    names = (name for name, number in V1_NETWORK_CHAIN_IDS.items() if number == chain.chain_id)
    return next(names, chain.network)


def facilitator_app(chain: LocalChain) -> FastAPI:
    payer_of_gas = Wallet.create()
    chain.give_gas(payer_of_gas.address)
    # It waits in vain for the receipt of a transaction that a reorganization has dropped.
    signer = _Signer(payer_of_gas.key, chain.rpc_url, confirmation_timeout_seconds=10)
    facilitator = register_exact_evm_facilitator(x402FacilitatorSync(), signer, chain.network)
    V1_NETWORK_CHAIN_IDS[v1_network(chain)] = chain.chain_id
    facilitator.register_v1([v1_network(chain)], ExactEvmSchemeV1(signer))
    app = FastAPI(openapi_url=None)

    def run(step: Any, body: dict[str, Any]) -> Any:
        try:
            payload = parse_payment_payload(body["paymentPayload"])
            offer = parse_payment_requirements(payload.x402_version, body["paymentRequirements"])
            return step(payload, offer).model_dump(by_alias=True, exclude_none=True)
        except (KeyError, TypeError, ValueError, SchemeNotFoundError) as error:
            raise HTTPException(400, f"This is no payment that can be settled: {error}") from None

    @app.get("/supported")
    def supported() -> Any:
        return facilitator.get_supported().model_dump(by_alias=True, exclude_none=True)

    @app.post("/verify")
    def verify(body: dict[str, Any]) -> Any:
        return run(facilitator.verify, body)

    @app.post("/settle")
    def settle(body: dict[str, Any]) -> Any:
        return run(facilitator.settle, body)

    return app
