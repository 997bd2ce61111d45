"""A webhook receiver on loopback, which keeps what it is sent."""

import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from standardwebhooks.webhooks import Webhook

from tests.openapi.published import as_published
from tests.waiting import eventually


class Listener:
    """Answers with `status`, or not at all while that is None."""

    def __init__(self, status=204):
        self.status = status
        self.headers = {}
        self.requests = []
        self._closing = threading.Event()
        listener = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                status = listener.status
                body = self.rfile.read(int(self.headers["Content-Length"]))
                listener.requests.append((body, dict(self.headers), status))
                if status is None:
                    listener._closing.wait()
                    return
                self.send_response(status)
                for header in listener.headers.items():
                    self.send_header(*header)
                self.end_headers()
                if "Content-Length" in listener.headers:  # It promises a body that never comes.
                    listener._closing.wait()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.port = self._server.server_port
        self.origin = f"http://127.0.0.1:{self.port}"
        self.url = f"{self.origin}/hooks/hush"
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def close(self):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def notices(self, secret, status=204):
        """Those that got this answer. Raises unless each is signed, and is as published."""
        notices = []
        for body, headers, answered in list(self.requests):
            if answered == status:
                notices.append(as_published(Webhook(secret).verify(body, headers), "Notice"))
                assert notices[-1]["id"] == headers["webhook-id"]
        return notices

    def awaits(self, secret, kind, status=204, **data):
        def matching():
            notices = self.notices(secret, status)
            return [n for n in notices if n["type"] == kind and data.items() <= n["data"].items()]

        return eventually(matching)[0]
