"""A Stripe that keeps state, written from its documentation and served on loopback."""

import json
import re
import threading
import time
from collections import defaultdict, deque
from contextlib import contextmanager, suppress
from copy import deepcopy
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from typing import NamedTuple
from urllib.parse import parse_qsl, urlsplit

from paylatch_services.rails.stripe.settings import StripeSettings
from paylatch_services.sandbox.faults import HANDLING, Fault, Handling

FAULTS = set(Fault)
NEEDS_A_PERSON = set()
REFUNDS = True

API_KEY, WEBHOOK_SECRET = "sk_test_fake", "whsec_fake"
CONFIRMABLE = ("requires_confirmation", "requires_payment_method", "requires_action")
ROUTES = {
    "create": "POST /v1/payment_intents",
    "list_intents": "GET /v1/payment_intents",
    "search": "GET /v1/payment_intents/search",
    "retrieve": r"GET /v1/payment_intents/(?!search)(\w+)",
    "confirm": r"POST /v1/payment_intents/(\w+)/confirm",
    "cancel": r"POST /v1/payment_intents/(\w+)/cancel",
    "refund": "POST /v1/refunds",
    "list_refunds": "GET /v1/refunds",
    "retrieve_refund": r"GET /v1/refunds/(\w+)",
    "list_events": "GET /v1/events",
}


class Request(NamedTuple):
    operation: str
    ids: tuple
    method: str
    path: str
    params: dict
    headers: dict


class Reply(NamedTuple):
    status: int
    body: object
    headers: tuple = ()


def error(status, code=None, type="invalid_request_error", **more):
    return Reply(status, {"error": {"type": type, "code": code, "message": "No.", **more}})


SERVER_ERROR = error(500, type="api_error")


class FakeStripe:
    source, destination, currency = "cus_acme/pm_card", "acct_nord", "EUR"

    def __init__(self, url, **settings):
        given = {"api_key": API_KEY, "webhook_secret": WEBHOOK_SECRET, "timeout_s": 0.7}
        self.settings = StripeSettings(
            kind="stripe", url=url, read_events_every_s=0, **given | settings
        )
        self.intents, self.refunds, self.events, self.requests = {}, {}, [], []
        self.page_size = 100
        # By operation: what is answered instead of running it, or how it is mishandled.
        self.scripted = defaultdict(deque)
        self._armed = deque()
        self._stored, self._stale = {}, {}
        self._late, self._after_check, self._moved = [], [], []
        self._numbers = count(1)
        self._lock = threading.RLock()

    def arm(self, fault):
        self._armed.append(HANDLING[fault])

    def work(self):
        pass

    def commit_late(self):
        with self._lock:
            self._run_all(self._after_check)
            self._run_all(self._late)

    def moved(self):
        return list(self._moved)

    def add_charge(self, amount_minor, currency="eur"):
        intent = self._create({"amount": amount_minor, "currency": currency}).body
        self.intents[intent["id"]].update(status="succeeded", latest_charge=self._id("ch"))
        return intent["id"]

    def fail_refund(self, refund_id):
        refund = self.refunds[refund_id]
        refund.update(status="failed", failure_reason="expired_or_canceled_card")
        refund["failure_balance_transaction"] = self._id("txn")
        return self._emit("refund.failed", refund)

    def dispute(self, intent_id):
        dispute = {"id": self._id("dp"), "object": "dispute", "payment_intent": intent_id}
        return self._emit("charge.dispute.created", {**dispute, "metadata": {}})

    def asked(self, operation):
        return [request for request in self.requests if request.operation == operation]

    def handle(self, request):
        """A Reply, or "dropped" or "silent"."""
        with self._lock:
            self.requests.append(request)
            if request.headers.get("Authorization") != f"Bearer {API_KEY}":
                return error(401, message=f"Invalid key: {request.headers['Authorization']}")
            script = self.scripted[request.operation]
            armed = self._armed if request.operation in ("confirm", "refund") else ()
            step = script.popleft() if script else armed.popleft() if armed else Handling()
            if not isinstance(step, Handling):
                return step
            reply = self._mishandle(request, step)
            if request.method == "GET" and request.operation != "list_events":
                self._run_all(self._after_check)
            return reply

    def _mishandle(self, request, handling):
        key = request.headers.get("Idempotency-Key")
        before = {intent_id: deepcopy(self.intents.get(intent_id)) for intent_id in request.ids}
        reply = None
        if handling.runs in ("now", "twice"):
            for _ in range(1 + (handling.runs == "twice")):
                reply = self._idempotently(request, handling)
        elif handling.runs != "never":
            # After a 500 it is Stripe that completes the request; otherwise it is still on its way.
            run = self._execute if handling.reply == 500 else self._idempotently
            held = self._after_check if handling.runs == "after_check" else self._late
            held.append(lambda: run(request, handling))
        if handling.key == "forgotten":
            del self._stored[key]
        elif handling.key == "hidden_until_expired":
            self._stale = {reply.body["id"]: before.get(reply.body["id"])}
            self._late += [self._stale.clear, self._stored.clear]
        if handling.reply == 500:
            self._stored[key] = (request.path, request.params, SERVER_ERROR)
        return _spoil(reply, handling.reply)

    def _idempotently(self, request, handling):
        key = request.headers.get("Idempotency-Key")
        if request.method == "POST" and key in self._stored:
            path, params, reply = self._stored[key]
            if (path, params) != (request.path, request.params):
                return error(400, type="idempotency_error")
            return reply._replace(headers=(("Idempotent-Replayed", "true"),))
        reply = deepcopy(self._execute(request, handling))
        if request.method == "POST" and reply.status != 400:
            self._stored[key] = (request.path, request.params, reply)
        return reply

    def _execute(self, request, handling):
        if any(each not in self.intents and each not in self.refunds for each in request.ids):
            return error(404, "resource_missing")
        more = (handling,) if request.operation in ("confirm", "refund") else ()
        return getattr(self, f"_{request.operation}")(request.params, *request.ids, *more)

    def _create(self, params):
        amount = int(params["amount"])
        if not 50 <= amount <= 99_999_999:
            return error(400, "amount_too_small" if amount < 50 else "amount_too_large")
        intent = {
            "id": self._id("pi"),
            "object": "payment_intent",
            "amount": amount,
            "currency": params["currency"],
            "status": "requires_confirmation",
            "created": int(time.time()),
            "customer": params.get("customer"),
            "metadata": params.get("metadata", {}),
            "transfer_data": params.get("transfer_data"),
            "last_payment_error": None,
            "latest_charge": None,
        }
        self.intents[intent["id"]] = intent
        return Reply(200, intent)

    def _retrieve(self, _, intent_id):
        return Reply(200, self._stale.get(intent_id) or self.intents[intent_id])

    def _confirm(self, _, intent_id, handling):
        intent = self.intents[intent_id]
        if intent["status"] not in CONFIRMABLE:
            return error(400, "payment_intent_unexpected_state")
        intent.update(latest_charge=self._id("ch"), last_payment_error=None)
        if handling.outcome == "failed":
            decline = error(402, "card_declined", "card_error", decline_code="insufficient_funds")
            intent.update(
                status="requires_payment_method", last_payment_error=decline.body["error"]
            )
            self._emit("payment_intent.payment_failed", intent)
            return decline
        self._move(intent, "processing", handling, then=self.dispute)
        return Reply(200, intent)

    def _cancel(self, _, intent_id):
        intent = self.intents[intent_id]
        if intent["status"] not in CONFIRMABLE:
            return error(400, "payment_intent_unexpected_state")
        intent.update(status="canceled", last_payment_error=None)
        self._emit("payment_intent.canceled", intent)
        return Reply(200, intent)

    def _refund(self, params, handling):
        intent, amount = self.intents[params["payment_intent"]], int(params["amount"])
        standing = [r for r in self._refunds_of(intent["id"]) if r["status"] != "failed"]
        if amount > intent["amount"] - sum(refund["amount"] for refund in standing):
            return error(400, "amount_too_large")
        if "reverse_transfer" in params and intent["transfer_data"] is None:
            return error(400)
        refund = {
            "id": self._id("re"),
            "object": "refund",
            "amount": amount,
            "currency": intent["currency"],
            "payment_intent": intent["id"],
            "metadata": params.get("metadata", {}),
            "status": "failed",
        }
        self.refunds[refund["id"]] = refund
        if handling.outcome != "failed":
            self._move(refund, "pending", handling, then=self.fail_refund)
        return Reply(200, refund)

    def _move(self, movement, waiting, handling, then):
        def succeed():
            movement["status"] = "succeeded"
            self._moved.append(movement["amount"])
            is_refund = movement["object"] == "refund"
            self._emit("refund.updated" if is_refund else "payment_intent.succeeded", movement)

        if handling.outcome == "pending":
            movement["status"] = waiting
            self._late.append(succeed)
            return
        succeed()
        if handling.changes_after_delay:
            self._late.append(lambda: then(movement["id"]))

    def _retrieve_refund(self, _, refund_id):
        return Reply(200, self.refunds[refund_id])

    def _refunds_of(self, intent_id):
        return [refund for refund in self.refunds.values() if refund["payment_intent"] == intent_id]

    def _list_refunds(self, params):
        refunds = self._refunds_of(params["payment_intent"])
        return self._page([each for each in refunds if each["id"] not in self._stale], params)

    def _list_intents(self, params):
        since, customer = int(params.get("created", {}).get("gte", 0)), params.get("customer")
        recent = [each for each in self.intents.values() if each["created"] >= since]
        return self._page([each for each in recent if customer in (None, each["customer"])], params)

    def _search(self, params):
        """It lags a minute behind."""
        name, value = re.fullmatch(r"metadata\['(\w+)'\]:'(\w+)'", params["query"]).groups()
        indexed = [each for each in self.intents.values() if each["created"] < time.time() - 60]
        return self._page([each for each in indexed if each["metadata"].get(name) == value], params)

    def _list_events(self, params):
        types, since = params["types"].values(), int(params["created"]["gte"])
        events = [each for each in self.events if each["type"] in types]
        return self._page([each for each in events if each["created"] >= since], params)

    def _page(self, oldest_first, params):
        items, size = oldest_first[::-1], min(self.page_size, int(params.get("limit", 10)))
        if after := params.get("starting_after"):
            items = items[[item["id"] for item in items].index(after) + 1 :]
        return Reply(200, {"object": "list", "data": items[:size], "has_more": len(items) > size})

    def _emit(self, kind, subject):
        event = {"id": self._id("evt"), "object": "event", "type": kind}
        event |= {"created": int(time.time()), "data": {"object": deepcopy(subject)}}
        self.events.append(event)
        return event

    def _id(self, prefix):
        return f"{prefix}_{next(self._numbers):06}"

    @staticmethod
    def _run_all(held):
        while held:
            held.pop(0)()


def _spoil(reply, how):
    match how:
        case "result":
            return reply
        case "reshaped":
            return Reply(200, {"data": reply.body})
        case "no_reference":
            return Reply(200, {**reply.body, "id": None})
        case "wrong_amount":
            return Reply(200, {**reply.body, "amount": reply.body["amount"] + 1})
        case 429:
            return error(429, "rate_limit")
        case int(status):
            return error(status, type="api_error")
    return how


def _nested(form):
    """`a[b]=c` as {"a": {"b": "c"}}."""
    params = {}
    for name, value in parse_qsl(form, keep_blank_values=True):
        *parents, leaf = re.findall(r"[^\[\]]+", name)
        holder = params
        for parent in parents:
            holder = holder.setdefault(parent, {})
        holder[leaf] = value
    return params


class _Handler(BaseHTTPRequestHandler):
    def _serve(self):
        url = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode() or url.query
        [(operation, ids)] = [
            (operation, match.groups())
            for operation, route in ROUTES.items()
            if (match := re.fullmatch(route, f"{self.command} {url.path}"))
        ]
        request = Request(operation, ids, self.command, url.path, _nested(form), self.headers)
        reply = self.server.stripe.handle(request)
        with suppress(ConnectionError):
            if reply == "silent":
                self.rfile.read()  # Until the caller hangs up.
            elif reply != "dropped":
                self._write(reply)

    do_GET = do_POST = _serve

    def _write(self, reply):
        body = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
        self.send_response(reply.status)
        for name, value in (*reply.headers, ("Content-Length", len(body))):
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def running(folder=None, **settings):
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.stripe = FakeStripe(f"http://127.0.0.1:{server.server_port}", **settings)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server.stripe
        finally:
            server.shutdown()
