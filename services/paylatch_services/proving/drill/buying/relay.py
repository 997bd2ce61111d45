"""What the drill's two HTTP proxies share: a server on loopback, and the way to the real one."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Final, NamedTuple

import httpx

from paylatch_infra.ports import LOOPBACK, free_port

_OF_ONE_HOP: Final = ("connection", "content-length", "content-encoding", "transfer-encoding")


class Request(NamedTuple):
    method: str
    target: str
    headers: httpx.Headers
    body: bytes


class Answer(NamedTuple):
    status: int
    headers: httpx.Headers
    body: bytes


def plain_answer(status: int, body: bytes = b"") -> Answer:
    return Answer(status, httpx.Headers(), body)


def local_client(url: str) -> httpx.Client:
    # An idle connection is dropped before its server would close it under a request.
    limits = httpx.Limits(max_connections=None, max_keepalive_connections=32, keepalive_expiry=2)
    return httpx.Client(base_url=url, timeout=60, limits=limits, trust_env=False)


class Relay(ABC):
    def __init__(self, upstream_url: str) -> None:
        self._port = free_port()
        self.url = f"http://{LOOPBACK}:{self._port}"
        self._upstream = local_client(upstream_url)

    @abstractmethod
    def answer(self, request: Request) -> Answer | None:
        """None hangs up. Each connection calls it from a thread of its own."""

    def forward(self, request: Request) -> Answer:
        """`Host` stays the proxy's, so that a seller's offer names the URL that was asked for."""
        got = self._upstream.request(
            request.method, request.target, headers=_passed(request.headers), content=request.body
        )
        return Answer(got.status_code, _passed(got.headers), got.content)

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._upstream, _Server(self._port, self) as server:
            threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
            try:
                yield
            finally:
                server.shutdown()


class _Server(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, port: int, relay: Relay) -> None:
        super().__init__((LOOPBACK, port), _Handler)
        self.relay = relay


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        with suppress(OSError, httpx.TransportError):  # Either end may have been killed.
            super().handle()

    def do_GET(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = Request(self.command, self.path, httpx.Headers(self.headers.items()), body)
        if (answer := self.server.relay.answer(request)) is None:
            self.close_connection = True
            return
        self.send_response_only(answer.status)
        for name, value in answer.headers.multi_items():
            self.send_header(name, value)
        self.send_header("content-length", str(len(answer.body)))
        self.end_headers()
        self.wfile.write(answer.body)

    do_POST = do_GET


def _passed(headers: httpx.Headers) -> httpx.Headers:
    return httpx.Headers([each for each in headers.multi_items() if each[0] not in _OF_ONE_HOP])
