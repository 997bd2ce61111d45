"""Stands between the rail and a real node, to answer as a faulty node or a provider would."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from paylatch_infra.chain import RpcError

API_KEY = "k3y-of-the-provider"


class Relay(ThreadingHTTPServer):
    def __init__(self, chain):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.chain, self.asked = chain, []
        self.url = f"http://127.0.0.1:{self.server_port}/v2/{API_KEY}"
        self.faults = {}  # By method: given the parameters and the true result, the whole reply.

    def answer(self, method, params):
        self.asked.append(method)
        try:
            result = self.chain.rpc(method, *params)
        except RpcError:
            return refusal()
        return self.faults.get(method, lambda _, true: {"result": true})(params, result)


def refusal(*_):
    return {"error": {"code": -32005, "message": f"{API_KEY} is over its limit"}}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        body = json.dumps(self.server.answer(request["method"], request["params"])).encode()
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def relaying(chain):
    with Relay(chain) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
