"""The x402 rail. Its signing is a stand-in, and its reading of the chain is the real one."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Final

from paylatch_schemas.purchases import Checkout, nonce_of_key
from paylatch_schemas.settling import Answer, Job, Order, RailProfile, Wallet
from paylatch_services.proving.simulator.buying.chain import Chain
from paylatch_services.proving.simulator.buying.node import SimulatedNode
from paylatch_services.proving.simulator.model import CASE_AFTER_MS, Model, Signature
from paylatch_services.proving.simulator.stage import MINUTE, SECOND, Stage
from paylatch_services.rails.x402.blocks import FinalBlocks
from paylatch_services.rails.x402.outcome import Outcomes
from paylatch_services.rails.x402.token import LEAST_TIME_LEFT_S

RAIL: Final = "chain"

_TIMEOUT_MS: Final = 10 * SECOND
_INQUIRE_AFTER_MS: Final = 15 * SECOND
_LOG_BLOCKS: Final = 500
_DEAD_NODE: Final = "the node did not answer"


class Wallets:
    """One for each account, named after it."""

    def __init__(self, accounts: Iterable[str], chain: Chain, stage: Stage, model: Model) -> None:
        wallets = tuple(
            Wallet(name, 0, "token", f"0x{name.encode().hex():0>40}") for name in accounts
        )
        self.profile = RailProfile(
            RAIL, 0, False, _TIMEOUT_MS, _INQUIRE_AFTER_MS, CASE_AFTER_MS, wallets=wallets
        )
        self._chain = chain
        self._stage = stage
        self._model = model
        node = SimulatedNode(chain)
        self._outcomes = Outcomes(node, FinalBlocks(node, _LOG_BLOCKS))
        self._sealed: dict[str, Signature] = {}
        self._held: dict[str, Callable[[], None]] = {}
        self._dead_until_ms = 0

    def call(self, job: Job, then: Callable[[Answer], None]) -> None:
        stage = self._stage
        if job.action == "send":
            self._model.see_send(job, stage.now_ms)
        if self._is_node_alive() and stage.strikes("chain.dead_node", 0.004):
            longest_ms = stage.random.choice((10 * SECOND, 10 * SECOND, MINUTE, 3 * MINUTE))
            self._dead_until_ms = stage.now_ms + stage.between(SECOND, longest_ms)
        reply = partial(self._reply, job.order.key, then)
        if self._is_node_alive() and not stage.strikes("chain.request_lost", 0.08):
            stage.after(stage.between(1, 40), self._serve, job, reply)
        else:
            silence = Answer("not_run" if job.action == "send" else "no_answer", reason=_DEAD_NODE)
            stage.after(stage.random.choice((20, _TIMEOUT_MS)), reply, silence)

    def probe(self) -> Answer:
        return Answer("not_found" if self._is_node_alive() else "no_answer")

    def unseal(self, sealed: str, checkout: Checkout) -> Signature | None:
        """None if it was sealed to another gateway."""
        signature = self._sealed[sealed]
        return signature if signature.order.checkout == checkout else None

    def _is_node_alive(self) -> bool:
        return self._stage.now_ms >= self._dead_until_ms

    def _reply(self, key: str, then: Callable[[Answer], None], answer: Answer) -> None:
        """Reports are held up where it hurts: `not_run` may cross the news of its own expiry."""
        stage, delay_ms = self._stage, 0
        if answer.result == "failed" and key in self._held:
            self._release(key)
            delay_ms = stage.between(0, 20 * SECOND)
        elif answer.result == "not_run" and stage.strikes("wallet.report_held", 0.3):
            self._release(key)
            self._held[key] = partial(then, answer)
            stage.after(stage.between(SECOND, 4 * MINUTE), self._release, key)
            return
        elif stage.strikes("wallet.report_late", 0.03):
            delay_ms = stage.between(SECOND, MINUTE)
        stage.after(delay_ms, then, answer)

    def _release(self, key: str) -> None:
        if report := self._held.pop(key, None):
            report()

    def _serve(self, job: Job, then: Callable[[Answer], None]) -> None:
        order = job.order
        if order.checkout is None or order.wallet is None:
            raise ValueError(f"the order of {order.intent_id} names no checkout, or no wallet")
        nonce = order.checkout.nonce or nonce_of_key(order.key)
        signature = Signature(order, order.wallet.address, nonce, order.checkout.valid_before_s)
        if job.action == "send":
            then(self._sign(signature))
        else:
            then(self._inquire(order, order.wallet, signature))

    def _sign(self, signature: Signature) -> Answer:
        stage = self._stage
        if self._chain.use_of(signature.payer, signature.nonce):
            return Answer("not_run", reason="the nonce is already used")
        if stage.strikes("wallet.empty", 0.02):
            self._model.see_empty_wallet(signature.order, stage.now_ms)
            return Answer("failed", reason="insufficient_funds")
        if (signature.valid_before_s - LEAST_TIME_LEFT_S) * SECOND < stage.now_ms:
            return Answer("not_run", reason="the signature's deadline is too near")
        self._model.see_signature(signature)
        if stage.strikes("wallet.cancellation", 0.06):
            delay_ms = stage.between(0, stage.random.choice((100, 30 * SECOND)))
            stage.after(delay_ms, self._chain.cancel, signature)
        sealed = f"sealed-{len(self._sealed)}"
        self._sealed[sealed] = signature
        return Answer("pending", sealed=sealed)

    def _inquire(self, order: Order, wallet: Wallet, asked: Signature) -> Answer:
        inquiry = self._outcomes.of_signature(order, wallet, asked.nonce, asked.valid_before_s)
        try:
            inquiry.send(None)
        except StopIteration as finished:
            answer: Answer = finished.value
            return answer
        raise RuntimeError("the rail waits for something that is not simulated")
