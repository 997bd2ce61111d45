"""The x402 rail. Its send only signs, and it learns what became of a signature from the chain."""

import asyncio
import time
from collections.abc import Awaitable, Mapping
from typing import TYPE_CHECKING, Final

from msgspec.structs import replace

from paylatch_schemas.purchases import Checkout, nonce_of_key
from paylatch_schemas.rail_limits import RailLimits
from paylatch_schemas.settling import Answer, Order, RailProfile, Result, Wallet
from paylatch_services.rails.chain import NodeError
from paylatch_services.rails.rail import Finding
from paylatch_services.rails.settings import LateSecret, Mistake
from paylatch_services.rails.wallet import Demand, SellerOffer, WalletRail, seal
from paylatch_services.rails.x402.blocks import FinalBlocks
from paylatch_services.rails.x402.node import Node
from paylatch_services.rails.x402.offers import read_offers
from paylatch_services.rails.x402.outcome import Outcomes
from paylatch_services.rails.x402.token import CLOCK_SKEW_S, CURRENCY, LEAST_TIME_LEFT_S, Token
from paylatch_services.rails.x402.transfers import TokenLogs

if TYPE_CHECKING:
    from paylatch_services.rails.x402.signing import Signer


_SAFEST_FIRST: Final = ("succeeded", "no_answer", "failed", "not_found")


class X402Rail(WalletRail):
    currency = CURRENCY
    has_refunds = False

    def __init__(
        self,
        profile: RailProfile,
        token: Token,
        node: Node,
        keys: Mapping[str, LateSecret],
        *,
        log_blocks: int,
        reconcile_every_s: float,
    ) -> None:
        self.profile = profile
        self._token, self._node, self._keys = token, node, keys
        self._life_s, self._timeout_s = profile.lingers_ms // 1000, profile.timeout_ms / 1000
        blocks = FinalBlocks(node, log_blocks)
        self._outcomes = Outcomes(node, blocks)
        self.chain = TokenLogs(token.chain_id, reconcile_every_s, node, blocks, self._outcomes)
        self._signers: dict[str, Signer] = {}
        self._claims: dict[str, tuple[str, int]] = {}  # By a seller's nonce: key and deadline.

    def load_keys(self) -> None:
        if self._signers:
            return
        # Imported late, because eth-account is slow to load and a gateway signs nothing.
        from paylatch_services.rails.x402.signing import Signer

        signers = {}
        for name, key in self._keys.items():
            try:
                signers[name] = Signer(key)
            except Mistake as cause:
                raise Mistake(f"rail {self.profile.name!r}: wallet {name!r}: {cause}") from None
        self._signers = signers
        wallets = tuple(
            Wallet(name, self._token.chain_id, self._token.address, signer.address.lower())
            for name, signer in signers.items()
        )
        self.profile = replace(self.profile, wallets=wallets)

    def read_offers(self, demand: Demand, key: str) -> list[SellerOffer]:
        return read_offers(demand, self._token, self._life_s, key, time.time())

    async def send(self, order: Order, not_after_ms: int) -> Answer:
        checkout, wallet = order.checkout, self._present_wallet(order)
        if checkout is None or order.destination is None or order.currency != self.currency:
            return Answer("failed", reason="not_a_purchase")
        if wallet is None:
            return Answer("failed", reason="unknown_wallet")
        if order.wallet not in (None, wallet):
            return Answer("not_run", reason="the wallet has changed since the permit")
        nonce = checkout.nonce or nonce_of_key(order.key)
        try:
            async with asyncio.timeout(self._timeout_s):
                is_used, balance = await self._look_before_signing(wallet, nonce)
        except (NodeError, TimeoutError) as error:
            return _silence("not_run", error)
        if (
            is_used and checkout.nonce is None
        ):  # Only a send that the journal lost can have used it.
            return await self.inquire(order)
        if is_used:
            return Answer("not_run", reason="the seller's nonce is already used")
        if balance < order.amount_minor:
            return Answer("failed", reason="insufficient_funds")
        if objection := self._object_to_times(checkout, not_after_ms):
            return Answer("not_run", reason=objection)
        if checkout.nonce is not None and not self._claim(nonce, order.key, checkout):
            return Answer("not_run", reason="the seller gave this nonce to another purchase")
        signed = self._signers[order.source].sign(
            self._token, order.destination, order.amount_minor, nonce, checkout.valid_before_s
        )
        return Answer("pending", sealed=seal(signed, order))

    async def _look_before_signing(self, wallet: Wallet, nonce: str) -> tuple[bool, int]:
        chain, is_used, balance = await asyncio.gather(
            self._node.check_chain_if_due(),
            self._node.is_used(wallet.asset, wallet.address, nonce, at=None),
            self._node.balance(wallet.asset, wallet.address, at=None),
            return_exceptions=True,
        )
        if isinstance(chain, BaseException):  # A wrong chain explains any other error.
            raise chain
        if isinstance(is_used, BaseException):
            raise is_used
        if isinstance(balance, BaseException):
            raise balance
        return is_used, balance

    def _claim(self, nonce: str, key: str, checkout: Checkout) -> bool:
        """The ledger gives a nonce to one purchase of an account, but accounts can share a wallet.

        Once a signature has expired, the chain itself shows whether the nonce is free.
        """
        expired_s = time.time() - CLOCK_SKEW_S
        self._claims = {each: held for each, held in self._claims.items() if held[1] > expired_s}
        return self._claims.setdefault(nonce, (key, checkout.valid_before_s))[0] == key

    def _object_to_times(self, checkout: Checkout, not_after_ms: int) -> str | None:
        now_s = time.time()
        left_s = checkout.valid_before_s - now_s
        if now_s * 1000 >= not_after_ms:
            return "the permit lapsed"
        if left_s < LEAST_TIME_LEFT_S:
            return "the signature's deadline is too near"
        if left_s > self._life_s + CLOCK_SKEW_S:
            return "the signature would outlive signature_life_s"
        return None

    async def inquire(self, order: Order) -> Answer:
        if order.checkout is None:
            return await self.look_up(order)
        nonce = order.checkout.nonce or nonce_of_key(order.key)
        deadline_s = order.checkout.valid_before_s

        async def ask() -> Answer:
            return await self._outcomes.of_signature(order, self._payer(order), nonce, deadline_s)

        return await self._in_time(ask())

    async def look_up(self, order: Order) -> Answer:
        if order.restored_at_ms is None:
            return Answer("no_answer", reason="the order names no signature and no restore")
        deadline_s = self._last_deadline_s(order.restored_at_ms)

        async def ask() -> Answer:
            # Lost entries may have paid from the journal's wallet, or from one that came after it.
            known, nonce = self._payer(order), nonce_of_key(order.key)
            answers = [
                await self._outcomes.of_lost_signature(order, wallet, nonce, deadline_s)
                for wallet in {known, self._present_wallet(order) or known}
            ]
            return min(answers, key=lambda answer: _SAFEST_FIRST.index(answer.result))

        return await self._in_time(ask())

    async def probe(self) -> Answer:
        async def ask() -> Answer:
            head = await self._node.finalized()
            await self._node.balance(self._token.address, self._token.address, at=head)
            return Answer("not_found")

        return await self._in_time(ask())

    async def examine(self) -> list[Finding]:
        """The chain's ID, the token, the last final block, and each wallet's balance."""
        from paylatch_services.rails.x402.examination import examine

        return await examine(self._node, self._token, self._keys)

    def _last_deadline_s(self, signed_by_ms: int) -> int:
        return -(-signed_by_ms // 1000) + self._life_s + CLOCK_SKEW_S

    def _present_wallet(self, order: Order) -> Wallet | None:
        self.load_keys()
        return self.profile.wallet_named(order.source)

    def _payer(self, order: Order) -> Wallet:
        """The journal's word comes first: the rails file may since have got another key or token,
        under which the nonce would look unused.
        """
        wallet = order.wallet or self._present_wallet(order)
        if wallet is None:
            raise NodeError("the rails file no longer has this wallet")
        if wallet.chain_id != self._token.chain_id:
            raise NodeError(f"it was signed for chain {wallet.chain_id}, which this rail has left")
        return wallet

    async def _in_time(self, asking: Awaitable[Answer]) -> Answer:
        try:
            async with asyncio.timeout(self._timeout_s):
                return await asking
        except (NodeError, TimeoutError) as error:
            return _silence("no_answer", error)

    def limits(self) -> RailLimits:
        return RailLimits(has_refunds=False, currencies=(self.currency,))

    def check_source(self, source: str) -> str:
        if source not in self._keys:
            raise ValueError(f"name one of the rail's wallets: {', '.join(self._keys)}")
        return source

    def check_destination(self, address: str) -> str:
        raise ValueError(
            "this rail pays only what a seller asks with HTTP 402; list the seller under "
            "'origins' in the agent's policy"
        )

    async def close(self) -> None:
        await self._node.close()


def _silence(result: Result, error: Exception) -> Answer:
    return Answer(result, reason=str(error) or "the node did not answer in time")
