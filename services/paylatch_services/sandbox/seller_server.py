"""Runs the sample seller and its facilitator on loopback.

They have a process to themselves, because the x402 package ends its process on a bad route.
"""

import socket
import threading

import typer
import uvicorn
from fastapi import FastAPI

from paylatch_infra.chain import LocalChain, RpcError
from paylatch_infra.ports import LOOPBACK
from paylatch_services.sandbox.seller import Seller
from paylatch_services.sandbox.seller_facilitator import facilitator_app
from paylatch_services.sandbox.seller_shop import shop_app


def serve(rpc_url: str, pay_to: str, port: int, facilitator_port: int) -> None:
    """Sell on the local chain at RPC_URL, until stopped."""
    seller = Seller(f"http://{LOOPBACK}:{port}", pay_to, f"http://{LOOPBACK}:{facilitator_port}")
    try:
        chain = LocalChain(rpc_url)
        facilitator = _server(facilitator_app(chain))
        # Listening before its thread starts, so that the shop's first request waits for it.
        listener = socket.create_server((LOOPBACK, facilitator_port))
    except (RpcError, OSError) as error:
        raise SystemExit(str(error)) from None
    # Accepted connections inherit this. Without it, each answer waits 40 ms between its parts.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    threading.Thread(target=facilitator.run, args=([listener],), daemon=True).start()
    _server(shop_app(chain, seller), port).run()


def _server(app: FastAPI, port: int = 0) -> uvicorn.Server:
    # Longer than clients keep an idle connection, so that none is closed under a paid request.
    config = uvicorn.Config(app, LOOPBACK, port, log_level="warning", timeout_keep_alive=120)
    return uvicorn.Server(config)


if __name__ == "__main__":
    typer.run(serve)
