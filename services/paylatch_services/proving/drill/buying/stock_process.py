"""Runs the stock client in a process that can be killed. Agents give it URLs over loopback."""

import json
import sys
from pathlib import Path
from typing import Any

import httpx
import uvicorn
from fastapi import FastAPI
from x402.http.clients.httpx import PaymentError
from x402.http.utils import decode_payment_response_header
from x402.schemas import NoMatchingRequirementsError, PaymentAbortedError

from paylatch_infra.chain import LocalChain
from paylatch_infra.ports import LOOPBACK
from paylatch_services.proving.drill.buying.judge import OVER_THE_CAP, WRONG_RECIPIENT
from paylatch_services.proving.drill.buying.stock_client import stock_client

# The drill makes no offer above the price limit, so only the recipient can rule one out.
_REFUSALS = {PaymentAbortedError: OVER_THE_CAP, NoMatchingRequirementsError: WRONG_RECIPIENT}


def buyer_app(clients: dict[str, httpx.AsyncClient]) -> FastAPI:
    app = FastAPI(openapi_url=None)

    @app.post("/{account}")
    async def buy(account: str, asked: dict[str, Any]) -> dict[str, Any]:
        try:
            response = await clients[account].get(asked["url"], headers=asked["headers"])
        except (PaymentError, httpx.TransportError) as error:
            return {"refusal": _REFUSALS.get(type(error.__cause__)), "error": repr(error)}
        return {"status": response.status_code, "body": response.text, "paid": _paid(response)}

    return app


def _paid(response: httpx.Response) -> bool:
    """By the seller's receipt, which is all that this client learns of a payment."""
    header = response.headers.get("payment-response") or response.headers.get("x-payment-response")
    return header is not None and decode_payment_response_header(header).success


def serve(settings: dict[str, Any]) -> None:
    with LocalChain(settings["rpc_url"]) as chain:
        clients = {name: stock_client(chain, **it) for name, it in settings["accounts"].items()}
    app = buyer_app(clients)
    uvicorn.run(app, host=LOOPBACK, port=settings["port"], log_level="warning")


if __name__ == "__main__":
    serve(json.loads(Path(sys.argv[1]).read_text()))
