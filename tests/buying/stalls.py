"""A seller on loopback that passes requests to the official one, unless a test says otherwise."""

import base64
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

import httpx

_PAYMENT_HEADERS = ("payment-signature", "x-payment")
_OWN_HEADERS = ("host", "content-length", "connection", "transfer-encoding")


class Seen(NamedTuple):
    method: str
    path: str
    headers: dict[str, str]
    body: bytes

    @property
    def is_paid(self):
        is_mpp = self.headers.get("authorization", "").startswith("Payment ")
        return is_mpp or any(name in self.headers for name in _PAYMENT_HEADERS)

    @property
    def payload(self):
        """Of x402 version 2: the `authorization` and its `signature`."""
        return json.loads(base64.b64decode(self.headers["payment-signature"]))["payload"]


class Said(NamedTuple):
    status: int
    headers: dict[str, str] = {}  # noqa: RUF012
    body: bytes = b""

    def offering(self, **changes):
        """The same 402, with fields of its first x402 offer changed."""
        demand = json.loads(base64.b64decode(self.headers["payment-required"]))
        demand["accepts"][0] |= changes
        changed = base64.b64encode(json.dumps(demand).encode()).decode()
        return self._replace(headers={**self.headers, "payment-required": changed})


class Stall:
    """`unpaid` and `paid` each take a `Seen`, and give a `Said`, or None to hang up."""

    def __init__(self, seller_url, tls=None):
        self.seen = []
        self.unpaid = self.paid = self.forward
        self._official = httpx.Client(base_url=seller_url, trust_env=False, timeout=60)
        stall = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                headers = {name.lower(): value for name, value in self.headers.items()}
                body = self.rfile.read(int(headers.get("content-length", 0)))
                stall.seen.append(seen := Seen(self.command, self.path, headers, body))
                if (said := (stall.paid if seen.is_paid else stall.unpaid)(seen)) is None:
                    return
                self.send_response_only(said.status)
                for name, value in {"content-length": len(said.body), **said.headers}.items():
                    if value is not None:
                        self.send_header(name, value)
                self.end_headers()
                self.wfile.write(said.body)

            do_GET = do_HEAD = do_POST = answer

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # A client may hang up on it.
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self._server.server_port}"
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
        self._official.close()

    @property
    def signatures(self):
        return [each for each in self.seen if each.is_paid]

    def forward(self, seen):
        sent = {name: value for name, value in seen.headers.items() if name not in _OWN_HEADERS}
        reply = self._official.request(seen.method, seen.path, headers=sent, content=seen.body)
        headers = {name: value for name, value in reply.headers.items() if name not in _OWN_HEADERS}
        return Said(reply.status_code, headers, reply.content)
