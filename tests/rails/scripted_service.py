"""A loopback HTTP server that keeps each request and answers with the bytes it is told to."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from io import BufferedIOBase

Script = Callable[[BufferedIOBase], object]


@dataclass
class Seen:
    line: str
    headers: dict[str, str]
    body: bytes


@dataclass
class Service:
    url: str = ""
    requests: list[Seen] = field(default_factory=list)


def reply(status: int, body: bytes = b"", header: str = "Connection: close") -> Script:
    head = f"HTTP/1.1 {status} X\r\nContent-Length: {len(body)}\r\n{header}\r\n\r\n"
    return lambda wire: wire.write(head.encode() + body)


@contextmanager
def scripted_service(*scripts: Script) -> Iterator[Service]:
    """Plays the scripts in order, and then repeats the last."""
    service = Service()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            script = scripts[min(len(service.requests), len(scripts) - 1)]
            service.requests.append(Seen(f"{self.command} {self.path}", dict(self.headers), body))
            with suppress(ConnectionError):
                script(self.wfile)

        do_GET = do_POST

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        service.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield service
        finally:
            server.shutdown()
