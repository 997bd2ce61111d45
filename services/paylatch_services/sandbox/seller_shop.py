"""The sample seller's routes. `seller.py` lists them."""

import itertools
import json
import secrets
from decimal import Decimal
from typing import Any, Final

import httpx
from fastapi import FastAPI, Request, Response
from fastapi.responses import JSONResponse
from mpp.methods.evm.server import charge
from mpp.server.decorator import pay
from mpp.server.mpp import Mpp
from mpp.x402.facilitator import HttpFacilitator
from x402 import x402ResourceServer
from x402.http import FacilitatorConfig, HTTPFacilitatorClient, PaymentOption, RouteConfig
from x402.http.middleware.fastapi import payment_middleware
from x402.http.utils import decode_payment_signature_header, encode_payment_response_header
from x402.mechanisms.evm.exact import register_exact_evm_server
from x402.schemas import AssetAmount
from x402.schemas.v1 import PaymentRequiredV1, PaymentRequirementsV1

from paylatch_infra.chain import USDC, LocalChain
from paylatch_infra.chain.client import DECIMALS
from paylatch_services.sandbox.seller import PRICES, Seller
from paylatch_services.sandbox.seller_facilitator import v1_network

_METHODS: Final = ["GET", "POST"]
_WEATHER: Final = {"forecast": "sunny", "celsius": 21}
_REPORT: Final = {"title": "A year of weather", "sunny_days": 212}

_serials = itertools.count(1)


def shop_app(chain: LocalChain, seller: Seller) -> FastAPI:
    """The facilitator must be up, since the x402 package asks it at once what it supports."""
    app = FastAPI(openapi_url=None)
    # Without an address, the client would call a public facilitator.
    facilitator = HTTPFacilitatorClient(FacilitatorConfig(url=seller.facilitator_url))

    @app.get("/")
    async def price_list() -> dict[str, str]:
        return {"/free": "free"} | {path: f"{_in_usdc(path)} USDC" for path in PRICES}

    @app.api_route("/free", methods=_METHODS)
    async def free(request: Request) -> Response:
        return await _serve(request, {"greeting": "This one is free."})

    _sell_by_x402(app, chain, seller, facilitator)
    _sell_by_x402_v1(app, chain, seller, facilitator)
    _sell_by_mpp(app, chain, seller)
    return app


def _sell_by_x402(
    app: FastAPI, chain: LocalChain, seller: Seller, facilitator: HTTPFacilitatorClient
) -> None:
    def priced(path: str, description: str) -> RouteConfig:
        price = AssetAmount(amount=str(PRICES[path]), asset=chain.asset, extra=_domain(chain))
        offer = PaymentOption("exact", seller.pay_to, price, chain.network)
        return RouteConfig(offer, description=description, mime_type="application/json")

    server = register_exact_evm_server(x402ResourceServer(facilitator), chain.network)
    routes = {
        "/weather": priced("/weather", "Today's weather"),
        "/report": priced("/report", "A year of weather"),
    }
    app.middleware("http")(payment_middleware(routes, server))

    @app.api_route("/weather", methods=_METHODS)
    async def weather(request: Request) -> Response:
        return await _serve(request, _WEATHER)

    @app.api_route("/report", methods=_METHODS)
    async def report(request: Request) -> Response:
        return await _serve(request, _REPORT)


def _sell_by_x402_v1(
    app: FastAPI, chain: LocalChain, seller: Seller, facilitator: HTTPFacilitatorClient
) -> None:
    """The package has version 1's messages and facilitator, but no longer its middleware."""

    @app.api_route("/v1/weather", methods=_METHODS)
    async def weather(request: Request) -> Response:
        offer = PaymentRequirementsV1(
            scheme="exact",
            network=v1_network(chain),
            max_amount_required=str(PRICES["/v1/weather"]),
            resource=str(request.url),
            description="Today's weather",
            mime_type="application/json",
            pay_to=seller.pay_to,
            max_timeout_seconds=60,
            asset=chain.asset,
            extra=_domain(chain),
        )

        def demand(error: str | None) -> Response:
            body = PaymentRequiredV1(error=error, accepts=[offer])
            return JSONResponse(body.model_dump(by_alias=True, exclude_none=True), 402)

        if "x-payment" not in request.headers:
            return demand("X-PAYMENT header is required")
        try:
            payment = decode_payment_signature_header(request.headers["x-payment"])
            verdict = await facilitator.verify(payment, offer)
        except ValueError:
            return demand("invalid_payload")
        if not verdict.is_valid:
            return demand(verdict.invalid_reason)
        response = await _serve(request, _WEATHER)
        settlement = await facilitator.settle(payment, offer)
        if not settlement.success:
            return demand(settlement.error_reason)
        response.headers["X-PAYMENT-RESPONSE"] = encode_payment_response_header(settlement)
        return response


def _sell_by_mpp(app: FastAPI, chain: LocalChain, seller: Seller) -> None:
    method = charge(
        currency=chain.asset,
        recipient=seller.pay_to,
        chain_id=chain.chain_id,
        decimals=DECIMALS,
        authorization={"name": chain.asset_name, "version": chain.asset_version},
        facilitator=HttpFacilitator(seller.facilitator_url, client=httpx.AsyncClient()),
    )
    realm = seller.url.removeprefix("http://")
    mpp = Mpp(method, realm=realm, secret_key=secrets.token_hex(32))

    @app.api_route("/mpp/weather", methods=_METHODS)
    @pay(mpp.charge(amount=_in_usdc("/mpp/weather")))
    async def weather(request: Request, credential: Any, receipt: Any) -> Response:
        return await _serve(request, _WEATHER)


async def _serve(request: Request, goods: dict[str, Any]) -> Response:
    asked = {
        "method": request.method,
        "query": dict(request.query_params),
        "body": (await request.body()).decode(errors="replace"),
    }
    answer = json.dumps({**goods, "serial": next(_serials), "request": asked})
    return Response(f"{answer}\n", media_type="application/json")  # A whole line, for a terminal.


def _domain(chain: LocalChain) -> dict[str, str]:
    return {"name": chain.asset_name, "version": chain.asset_version}


def _in_usdc(path: str) -> str:
    return str(Decimal(PRICES[path]) / USDC)
