"""Agents that keep paying, at a steady pace, while things break around them."""

import threading
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Final, Self

import httpx

from paylatch_services.proving.drill.banks import Kind
from paylatch_services.proving.drill.customer import Customer
from paylatch_services.proving.drill.plan import CHANGED_AMOUNT, Intent, Plan
from paylatch_services.proving.drill.waiting import DrillError

_CLIENTS: Final = 16
_FULL_PACE_PER_S: Final = 100


class Load:
    """Runs from entering until `finish`, and for at least the plan's number of payments."""

    def __init__(self, plan: Plan, customers: Mapping[Kind, Customer], per_s: float) -> None:
        self.proposed = 0
        self.errors: list[str] = []
        self._least = plan.payments
        self._intents = iter(plan)
        self._customers = customers
        self._gap_s = 1 / min(per_s, _FULL_PACE_PER_S)
        self._next_at = 0.0
        self._may_end = False
        self._abandoned = threading.Event()
        self._lock = threading.Lock()
        self._pool = ThreadPoolExecutor(_CLIENTS, "drill-client")

    def __enter__(self) -> Self:
        self._clients = [self._pool.submit(self._keep_paying) for _ in range(_CLIENTS)]
        return self

    def __exit__(self, *_: object) -> None:
        self._abandoned.set()
        self._pool.shutdown()

    def finish(self) -> None:
        self._may_end, self._gap_s = True, 1 / _FULL_PACE_PER_S
        for client in self._clients:
            client.result()

    def _keep_paying(self) -> None:
        while intent := self._take_turn():
            try:
                self._pay(intent)
            except DrillError as error:
                self.errors.append(f"{intent.id}: {error}")
                if len(self.errors) >= _CLIENTS:
                    self._abandoned.set()

    def _take_turn(self) -> Intent | None:
        with self._lock:
            if self._may_end and self.proposed >= self._least:
                return None
            self.proposed += 1
            intent, now = next(self._intents), time.monotonic()
            self._next_at = max(now, self._next_at + self._gap_s)
            pause_s = self._next_at - now
        return None if self._abandoned.wait(pause_s) else intent

    def _pay(self, intent: Intent) -> None:
        customer = self._customers[intent.kind]
        customer.propose(intent)
        if intent.needs_approval:
            customer.approve(intent)
        if sequel := intent.sequel():
            customer.propose(sequel)
        if intent.client_fault == CHANGED_AMOUNT:
            answer = customer.post_intent(replace(intent, amount_minor=intent.amount_minor + 1))
            refused = answer.status_code == httpx.codes.UNPROCESSABLE_ENTITY
            if not refused or answer.json()["code"] != "intent_conflict":
                raise DrillError(f"A changed amount was answered with {answer.status_code}.")
