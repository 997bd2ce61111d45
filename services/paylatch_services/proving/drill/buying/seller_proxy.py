"""Stands before the official sellers, misbehaves by the plan, and notes every signature."""

import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from http import HTTPStatus
from typing import Final

import httpx

from paylatch_infra.chain import RpcError, Wallet
from paylatch_services.proving.drill.buying import wire
from paylatch_services.proving.drill.buying.buyer import Buyer
from paylatch_services.proving.drill.buying.judge import Sighting
from paylatch_services.proving.drill.buying.market import Market
from paylatch_services.proving.drill.buying.plan import (
    AGENTS,
    IMPATIENT_AFTER_S,
    KILLS,
    PRICE_MINOR,
    Dialect,
    Fault,
    Plan,
    Want,
)
from paylatch_services.proving.drill.buying.relay import Answer, Relay, Request, plain_answer
from paylatch_services.proving.drill.buying.wire import Signed

# The agent writes its ID here, so that no word of the buyer's ties a signature to a call.
CALL_HEADER: Final = "x-drill-call"

# Time for a rail to see a payment that is about to be undone.
_UNDONE_AFTER_S: Final = 1.5
_START_OF_RACE_S: Final = 30
# pympp offers both, and a buyer would always take the same one.
_HIDDEN_OFFER: Final = {Dialect.MPP: "payment-required", Dialect.MPPX: "www-authenticate"}

_Strike = Callable[[Want, Request, Signed], Answer | None]


class SellerProxy(Relay):
    """A fault meets the signatures of its purchase until it has happened once."""

    def __init__(self, market: Market, plan: Plan) -> None:
        super().__init__(market.seller.url)
        self.sightings: dict[str, Sighting] = {}  # By nonce.
        self.served: set[str] = set()  # The calls that were handed their goods.
        self.struck: dict[str, str | None] = {}  # The nonce that each purchase's fault met.
        self.races: list[list[Want]] = []
        self._market, self._chain, self._plan = market, market.chain, plan
        self._stranger = Wallet.create().address
        self._armed = {want.name for want in plan.wants.values() if want.fault}
        self._starting_lines: dict[str, threading.Barrier] = {}
        self._pool = ThreadPoolExecutor(len(plan.wants), "drill-seller")
        self._pending: list[Future[None]] = []
        self._deaths: dict[str, Future[None]] = {}
        self._slow_to_answer = {name: threading.Lock() for name in self._armed}
        self._strikes: Mapping[Fault, _Strike] = {
            Fault.LOST_RESPONSE: self._lose_response,
            Fault.AGENT_TIMES_OUT: self._answer_late,
            Fault.LATE_SPEND: self._spend_late,
            Fault.NEVER_SPENT: self._never_spend,
            Fault.CANCELLED: self._cancel,
            Fault.REORG_REINCLUDED: self._reorganize,
            Fault.REORG_DROPPED: self._reorganize,
            Fault.PRICE_CHANGES: self._ask_full_price,
            Fault.RECIPIENT_CHANGES: self._name_a_stranger,
            Fault.ASKS_AGAIN: self._ask_again,
            **dict.fromkeys((Fault.DEAD_NODE, *KILLS), self._die_when_paid),
        }

    @contextmanager
    def serving(self, buyer: Buyer) -> Iterator[None]:
        self._buyer = buyer
        self._armed -= {w.name for w in self._plan.wants.values() if w.fault in buyer.spared}
        with self._pool, self.running():
            yield

    def url_of(self, want: Want) -> str:
        return f"{self.url}{self._buyer.path_of(want)}?item={want.name}"

    def line_up(self, racers: list[Want]) -> None:
        """Their offers are held back until all have asked, and are then given at once."""
        line = threading.Barrier(AGENTS, lambda: self.races.append(racers), _START_OF_RACE_S)
        self._starting_lines |= {want.name: line for want in racers}

    def is_armed(self, want: Want) -> bool:
        return want.name in self._armed

    def wait_for_late_answer(self, want: Want) -> None:
        with self._slow_to_answer.get(want.name, nullcontext()):
            pass

    def wait_out(self, victim: Want) -> None:
        if death := self._deaths.get(victim.name):
            death.result()

    def wait_until_idle(self) -> None:
        for each in self._pending:
            each.result()

    def answer(self, request: Request) -> Answer | None:
        want = self._plan.wants[httpx.URL(request.target).params["item"]]
        if (signed := wire.payment_in(request)) is None:
            return self._first_answer(want, request)
        call = request.headers[CALL_HEADER]
        self.sightings[signed.nonce] = Sighting(want.name, call, wire.dialect_of(request))
        if signed.recipient == self._stranger.lower():
            self._spend(signed)
            return plain_answer(HTTPStatus.INTERNAL_SERVER_ERROR)
        if want.fault is not None and self.is_armed(want):
            answer = self._strikes[want.fault](want, request, signed)
        else:
            answer = self._sell(request)
        if answer is not None and answer.status == HTTPStatus.OK:
            self.served.add(call)
        return answer

    def _first_answer(self, want: Want, request: Request) -> Answer:
        demand = self._demand(want, request)
        if line := self._starting_lines.pop(want.name, None):
            with suppress(threading.BrokenBarrierError):
                line.wait()
        if self.is_armed(want) and not want.dies_when_paid:
            self._die(want, None)
        return demand

    def _demand(self, want: Want, request: Request) -> Answer:
        demand = self.forward(wire.without_payment(request))
        if want.fault is Fault.PRICE_CHANGES and self.is_armed(want):
            return wire.with_price(demand, PRICE_MINOR // 2)
        if want.fault is Fault.RECIPIENT_CHANGES and not self.is_armed(want):
            return wire.with_recipient(demand, self._stranger)
        if want.dialect in _HIDDEN_OFFER and request.target.startswith("/mpp/"):
            headers = wire.without(demand.headers, _HIDDEN_OFFER[want.dialect])
            return demand._replace(headers=headers)
        return demand

    def _sell(self, request: Request) -> Answer:
        with self._market.sharing():
            return self.forward(request)

    def _spend(self, signed: Signed) -> None:
        # If it is too late, the chain will show that the fault did not happen.
        with self._market.sharing(), suppress(RpcError):
            self._chain.spend(signed.authorization, signed.signature)

    def _note(self, want: Want, signed: Signed) -> None:
        self._armed.discard(want.name)
        self.struck[want.name] = signed.nonce

    def _later(self, work: Callable[[], None]) -> Future[None]:
        self._pending.append(future := self._pool.submit(work))
        return future

    # The faults

    def _lose_response(self, want: Want, request: Request, signed: Signed) -> Answer | None:
        if (answer := self._sell(request)).status != HTTPStatus.OK:
            return answer
        self._note(want, signed)
        return None

    def _answer_late(self, want: Want, request: Request, signed: Signed) -> Answer:
        """The answer comes after the agent has hung up, and before it asks again."""
        with self._slow_to_answer[want.name]:
            if (answer := self._sell(request)).status == HTTPStatus.OK:
                time.sleep(IMPATIENT_AFTER_S)
                self._note(want, signed)
        return answer

    def _ask_again(self, want: Want, request: Request, signed: Signed) -> Answer:
        return self._lose_response(want, request, signed) or self._demand(want, request)

    def _spend_late(self, want: Want, _: Request, signed: Signed) -> Answer:
        def spend() -> None:
            time.sleep(want.spend_after_s)
            self._spend(signed)

        self._note(want, signed)
        self._later(spend)
        return plain_answer(HTTPStatus.INTERNAL_SERVER_ERROR)

    def _never_spend(self, want: Want, _: Request, signed: Signed) -> None:
        self._note(want, signed)

    def _cancel(self, want: Want, request: Request, signed: Signed) -> Answer:
        with self._market.sharing():
            self._chain.cancel(self._buyer.wallets[want.account], signed.nonce)
        self._note(want, signed)
        return self._sell(request)

    def _ask_full_price(self, want: Want, request: Request, signed: Signed) -> Answer:
        """The offer was for half, so the seller itself refuses this payment."""
        self._note(want, signed)
        return self._sell(request)

    def _name_a_stranger(self, want: Want, request: Request, signed: Signed) -> Answer:
        self._note(want, signed)
        return self._demand(want, request)

    def _reorganize(self, want: Want, request: Request, signed: Signed) -> Answer:
        """The buyer has the goods and the seller's receipt before the payment is undone."""

        def undo() -> None:
            with stillness:
                time.sleep(_UNDONE_AFTER_S)
                was_paid = self._chain.is_used(signed.payer, signed.nonce)
                self._chain.reorg(self._chain.block_number() - last_kept)
                if was_paid and not self._chain.is_used(signed.payer, signed.nonce):
                    self._note(want, signed)
            if want.fault is Fault.REORG_REINCLUDED:
                self._spend(signed)

        with ExitStack() as held:
            held.enter_context(self._market.alone())
            last_kept = self._chain.block_number()
            if (answer := self.forward(request)).status == HTTPStatus.OK:
                stillness = held.pop_all()
                self._later(undo)
        return answer

    def _die_when_paid(self, want: Want, request: Request, signed: Signed) -> Answer:
        if (answer := self._sell(request)).status == HTTPStatus.OK:
            self._die(want, signed.nonce)
        return answer

    def _die(self, want: Want, nonce: str | None) -> None:
        def see_it_through() -> None:
            if finish():
                self.struck[want.name] = nonce

        finish = self._buyer.prepare_death(want)
        self._deaths[want.name] = self._later(see_it_through)
        self._armed.discard(want.name)
