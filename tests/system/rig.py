"""A stack with short timeouts, and a sandbox bank of its own behind each rail."""

import json
import os
import sys
import threading
from contextlib import ExitStack, contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx

from paylatch_infra.supervisor import Program, Supervisor
from paylatch_services.sandbox.books import KEEPS_KEYS, NEITHER, ONLY_CANCELS, BankRules
from paylatch_services.sandbox.server import running_bank
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.settings import Settings
from tests.system.api import Account

BRISK = {"timeout_s": 3, "inquire_after_s": 0.2}
RAILS = {
    "keeps-keys": (KEEPS_KEYS, {}),
    "cannot-cancel": (BankRules(can_cancel=False), {}),
    "only-cancels": (ONLY_CANCELS, {}),
    "neither": (NEITHER, {"case_after_s": 1}),
    "silent": (NEITHER, {"case_after_s": 1, "timeout_s": 1}),
    "unshared": (KEEPS_KEYS, {}),  # For one test only.
    "forgetful": (BankRules(key_retention_ms=1000), {}),
    "failing": (KEEPS_KEYS, {}),
    "relayed": (KEEPS_KEYS, {"timeout_s": 1}),
    # Paylatch neither hangs up nor inquires here, so only what the test lets through counts.
    "patient": (KEEPS_KEYS, {"timeout_s": 150, "inquire_after_s": 3600}),
}


class Relay(ThreadingHTTPServer):
    """Stands before a bank. It passes each request on at once, but can hold the answer back."""

    def __init__(self, bank_url):
        super().__init__(("127.0.0.1", 0), _Forward)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bank = httpx.Client(base_url=bank_url, timeout=10, trust_env=False)
        self.may_answer = {"GET": threading.Event(), "POST": threading.Event()}
        for event in self.may_answer.values():
            event.set()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
        self.bank.close()

    @contextmanager
    def holding(self, method):
        self.may_answer[method].clear()
        try:
            yield
        finally:
            self.may_answer[method].set()


class _Forward(BaseHTTPRequestHandler):
    def forward(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        with suppress(httpx.TransportError, ConnectionError):  # Either side may hang up.
            answer = self.server.bank.request(
                self.command, self.path, content=body, headers=self.headers.items()
            )
            self.server.may_answer[self.command].wait()
            self.send_response_only(answer.status_code)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(answer.content)))
            self.end_headers()
            self.wfile.write(answer.content)

    do_GET = do_POST = forward


class Rig(ExitStack):
    def start(self, start_stack, folder):
        self._folder, self._prefix = folder, f"rig-{os.urandom(4).hex()}"
        self.banks, self.relays, rails = {}, {}, {}
        for name, (rules, timing) in RAILS.items():
            (folder / name).mkdir()
            bank = self.banks[name] = self.enter_context(running_bank(folder / name, rules))
            if name in ("relayed", "patient", "silent"):
                self.relays[name] = self.enter_context(Relay(bank.url))
            rails[name] = {
                "kind": "http",
                "url": self.relays.get(name, bank).url,
                "secret": bank.secret,
                "key_retention_s": rules.key_retention_ms // 1000,
                "can_cancel": rules.can_cancel,
                **BRISK,
                **timing,
            }
        (folder / "rails.json").write_text(json.dumps(rails))
        stack = start_stack(rails=folder / "rails.json", PAYLATCH_TOPIC_PREFIX=self._prefix)
        self.stack = self.enter_context(stack)

    def open(self, rail="keeps-keys", **policy):
        """A fresh account, and the bank behind it."""
        return Account(self.stack, rail, **policy), self.banks[rail]

    def cluster(self):
        return Cluster(Settings(kafka=self.stack.kafka, topic_prefix=self._prefix))

    def replace_ledger(self):
        """Starts a second ledger with an empty cache, and stops the first for good."""
        env = {
            **os.environ,
            "PAYLATCH_KAFKA": self.stack.kafka,
            "PAYLATCH_REDIS": self.stack.redis,
            "PAYLATCH_TOPIC_PREFIX": self._prefix,
            "PAYLATCH_DATA": str(self._folder / "successor"),
        }
        argv = [sys.executable, "-m", "paylatch", "serve", "ledger"]
        self.enter_context(Supervisor(self._folder / "logs")).start(Program("ledger", argv, env))
        self.stack.stop_role("ledger")
        self.stack.wait_until_ready()
