"""An OAuth server on loopback: client credentials at /token, and its public key at /keys."""

import base64
import json
import threading
import time
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import padding, rsa

from paylatch_infra.ports import LOOPBACK

SECRET = "hush +/=&#1"


def _encoded(data):
    return base64.urlsafe_b64encode(data).decode().rstrip("=")


class Issuer(ThreadingHTTPServer):
    """Any client with the secret gets a token, whose audience is the scope that it asks for."""

    def __init__(self, lifetime_s):
        super().__init__((LOOPBACK, 0), _Handler)
        self.url = f"http://{LOOPBACK}:{self.server_port}"
        self.lifetime_s = lifetime_s
        self.issued = Counter()
        self.answer = None  # A status and a body, to give in place of a token.
        self._key = rsa.generate_private_key(65537, 2048)
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def keys(self):
        modulus = self._key.public_key().public_numbers().n.to_bytes(256)
        return {"keys": [{"kty": "RSA", "kid": "1", "n": _encoded(modulus), "e": "AQAB"}]}

    def token(self, subject, audience="kafka", lifetime_s=None):
        now = int(time.time())
        claims = {"iss": self.url, "sub": subject, "aud": audience, "iat": now}
        claims["exp"] = now + (lifetime_s or self.lifetime_s)
        parts = ({"alg": "RS256", "kid": "1"}, claims)
        signed = ".".join(_encoded(json.dumps(part).encode()) for part in parts)
        signature = self._key.sign(signed.encode(), padding.PKCS1v15(), hashes.SHA256())
        return f"{signed}.{_encoded(signature)}"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, self.server.keys())

    def do_POST(self):
        issuer = self.server
        form = parse_qs(self.rfile.read(int(self.headers["Content-Length"])).decode())
        basic = base64.b64decode(self.headers["Authorization"].removeprefix("Basic ")).decode()
        client, _, secret = basic.partition(":")
        if issuer.answer:
            self._send(*issuer.answer)
        elif secret != SECRET or form["grant_type"] != ["client_credentials"]:
            self._send(401, {"error": "invalid_client", "error_description": f"Not {secret}"})
        else:
            issuer.issued[client] += 1
            token = issuer.token(client, *form.get("scope", ()))
            self._send(200, {"access_token": token, "expires_in": issuer.lifetime_s})

    def _send(self, status, document):
        body = json.dumps(document).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass
