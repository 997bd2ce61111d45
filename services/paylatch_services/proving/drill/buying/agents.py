"""Agents that keep asking until they have their goods, or are told to stop."""

import json
import threading
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import count
from typing import Final, Self

import httpx

from paylatch_services.proving.drill.buying.buyer import Buyer, Call, Next, Told
from paylatch_services.proving.drill.buying.judge import Errand
from paylatch_services.proving.drill.buying.plan import AGENTS, IMPATIENT_AFTER_S, Fault, Want
from paylatch_services.proving.drill.buying.seller_proxy import CALL_HEADER, SellerProxy

_PATIENCE_S: Final = 120.0
_FIRST_PAUSE_S: Final = 0.25
_LONGEST_PAUSE_S: Final = 2.0


class Agents:
    """Ten first tries run at a time. Retries go on beside them, each in its own thread."""

    def __init__(self, buyer: Buyer, sellers: SellerProxy, most_wants: int) -> None:
        self._buyer, self._sellers = buyer, sellers
        self._first_tries = threading.Semaphore(AGENTS)
        self._abandoned = threading.Event()
        self._pool = ThreadPoolExecutor(most_wants, "drill-agent")
        self._errands: dict[str, Future[Errand]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._abandoned.set()
        self._pool.shutdown()

    @property
    def started(self) -> int:
        return len(self._errands)

    def try_each(self, wants: Sequence[Want]) -> None:
        """Returns when each has been tried once."""
        for want in wants:
            self._first_tries.acquire()
            self._errands[want.name] = self._pool.submit(self._pursue, want)
        for _ in range(AGENTS):
            self._first_tries.acquire()
        self._first_tries.release(AGENTS)

    def is_done_with(self, want: Want) -> bool:
        return self._errands[want.name].done()

    def finish(self) -> dict[str, Errand]:
        return {name: errand.result() for name, errand in self._errands.items()}

    def _pursue(self, want: Want) -> Errand:
        ids = (f"{want.name}-{number}" for number in count(1))
        calls, pause_s = [next(ids)], _FIRST_PAUSE_S
        give_up_at = time.monotonic() + _PATIENCE_S
        try:
            told = self._ask(want, calls[-1])
        finally:
            self._first_tries.release()
        while told.next is not Next.STOP:
            if want.fault is Fault.AGENT_TIMES_OUT:
                self._sellers.wait_for_late_answer(want)
                pause_s = _LONGEST_PAUSE_S
            if time.monotonic() > give_up_at or self._abandoned.wait(pause_s):
                return Errand(calls, f"gave up on {told.why}", has_goods=False)
            if told.next is Next.NEW_ID or want.is_careless or not self._buyer.has_ids:
                calls.append(next(ids))
            told, pause_s = self._ask(want, calls[-1]), min(2 * pause_s, _LONGEST_PAUSE_S)
        return Errand(calls, told.why, _are_goods_for(want, told.goods))

    def _ask(self, want: Want, call_id: str) -> Told:
        is_impatient = want.fault is Fault.AGENT_TIMES_OUT and self._sellers.is_armed(want)
        timeout_s = IMPATIENT_AFTER_S if is_impatient else _PATIENCE_S
        call = Call(call_id, self._sellers.url_of(want), {CALL_HEADER: call_id}, timeout_s)
        try:
            return self._buyer.buy(want, call)
        except httpx.TransportError:
            return Told(Next.REPEAT, "no answer")


def _are_goods_for(want: Want, body: bytes | None) -> bool:
    """The seller's answer repeats the query."""
    return body is not None and json.loads(body)["request"]["query"] == {"item": want.name}
