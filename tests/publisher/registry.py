"""A schema registry, as Confluent's API reference describes it, behind basic authentication."""

import base64
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote, urlsplit

USER, PASSWORD = "api-key", "s3cret/+@:"
FIRST_ID = 41


class Registry(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{USER}:{quote(PASSWORD, safe='')}@{self.address}"
        self.schemas, self.subjects = {}, {}  # By ID; and each subject's IDs.
        self.is_down, self.is_read_only, self.refused = False, False, 0

    def answer(self, method, path, schema):
        known = next((id for id, text in self.schemas.items() if text == schema), None)
        match method, path:
            case "GET", ["schemas", "ids", id] if int(id) in self.schemas:
                return 200, {"schema": json.dumps(self.schemas[int(id)], sort_keys=True)}
            case "POST", ["subjects", subject] if known in self.subjects.get(subject, ()):
                return 200, {"subject": subject, "id": known, "version": 1}
            case "POST", ["subjects", _, "versions"] if self.is_read_only:
                return 403, {"error_code": 40301, "message": "User is denied operation Write"}
            case "POST", ["subjects", subject, "versions"]:
                id = known or FIRST_ID + len(self.schemas)
                self.schemas[id] = schema
                self.subjects.setdefault(subject, set()).add(id)
                return 200, {"id": id}
        return 404, {"error_code": 40403, "message": "Schema not found"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        login = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        if self.server.is_down:
            self.server.refused += 1
            status, answer = 500, {"error_code": 50001, "message": "Error in the backend datastore"}
        elif self.headers.get("Authorization") != login:
            status, answer = 401, {"error_code": 401, "message": "Unauthorized"}
        else:
            path = unquote(urlsplit(self.path).path).strip("/").split("/")
            schema = json.loads(json.loads(body)["schema"]) if body else None
            status, answer = self.server.answer(self.command, path, schema)
        self.send_response(status)
        self.send_header("Content-Type", "application/vnd.schemaregistry.v1+json")
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())

    def do_POST(self):
        self.do_GET()

    def log_message(self, *_):
        pass


@contextmanager
def running_registry():
    with Registry() as registry:
        threading.Thread(target=registry.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield registry
        finally:
            registry.shutdown()
