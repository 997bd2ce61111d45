"""Carries one signature from the journal to the seller, and keeps what comes back."""

import asyncio
from typing import Final

import structlog

from paylatch_schemas.commands import ReportResponse
from paylatch_schemas.purchases import Checkout
from paylatch_services.operations.backend import GATEWAY, Backend, Principal
from paylatch_services.operations.purchases.request import SellerRequest, SellerResponse
from paylatch_services.rails.wallet import CourierKey, SellerOffer, SignedTransfer
from paylatch_streams.core.account import Account
from paylatch_streams.core.engine.snapshots import Snapshot
from paylatch_streams.core.payments.key_history import KeyHistory
from paylatch_streams.core.payments.state import SENT, Payment, Status
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Unavailable
from paylatch_streams.ledger.clock import wall_ms

CHECKOUT_MS: Final = 8_000
_ARCHIVE_LAG_S: Final = 2.0
_REPORT_FOR_MS: Final = 120_000
_PAUSE_S: Final = 0.5

_log: Final = structlog.get_logger()


class Courier:
    def __init__(
        self, backend: Backend, who: Principal, intent_id: str, offer: SellerOffer
    ) -> None:
        self._backend, self._account, self._intent_id = backend, who.account, intent_id
        self._offer, self._key = offer, CourierKey()
        now_ms = wall_ms()
        self.checkout = Checkout(
            self._key.public,
            # Most of a short life is left to the seller.
            open_until_ms=now_ms + min(CHECKOUT_MS, offer.life_s * 1000 // 3),
            valid_before_s=now_ms // 1000 + offer.life_s,
            nonce=offer.nonce,
        )

    def is_chosen(self, payment: Payment) -> bool:
        """Whether the ledger has taken this checkout, and not another gateway's."""
        return self._awaits_permit(payment) or self.was_sent(payment)

    def was_sent(self, payment: Payment) -> bool:
        return payment.has_left and bool(payment.order and payment.order.checkout == self.checkout)

    def _awaits_permit(self, payment: Payment) -> bool:
        return payment.status is Status.AUTHORIZED and payment.checkout == self.checkout

    def _awaits_signature(self, payment: Payment) -> bool:
        return self.was_sent(payment) and KeyHistory(payment).awaits_report

    async def signature(self) -> tuple[Snapshot, SignedTransfer | None]:
        """It is read from the journal, so nothing leaves that a crash could make us forget."""
        while True:
            try:
                return await self._read_signature()
            except Unavailable:  # Nobody else can unseal it, so a slow archive must be waited for.
                if self._life_s() <= 0:
                    raise
            await asyncio.sleep(_PAUSE_S)

    async def _read_signature(self) -> tuple[Snapshot, SignedTransfer | None]:
        history, subject = self._backend.history, (self._account, self._intent_id)

        def latest() -> Payment:
            return history.peek(self._account, self._payment_in)

        await history.settle(self._account)
        permit_s = (self.checkout.open_until_ms - wall_ms()) / 1000 + _ARCHIVE_LAG_S
        if not await history.until(subject, lambda: not self._awaits_permit(latest()), permit_s):
            await history.catch_up(history.shard_of(self._account))
        await history.until(subject, lambda: not self._awaits_signature(latest()), self._life_s())

        snapshot = history.peek(self._account, lambda it: Snapshot.of(it, self._payment_in(it)))
        payment = snapshot.payment
        if self.was_sent(payment) and payment.status in SENT and self._life_s() > 0:
            for evidence in (seen.evidence for seen in payment.observations):
                if evidence.answer.sealed and evidence.permit == payment.attempts[-1].permit:
                    return snapshot, self._key.unseal(evidence.answer.sealed, evidence.key)
        return snapshot, None

    async def carry(self, request: SellerRequest, signed: SignedTransfer) -> SellerResponse | None:
        """From here on the money may move, whatever the seller answers."""
        credential = self._offer.credential(signed)
        try:
            paid = request.with_header(self._offer.header, credential)
            response = await self._backend.sellers.pay(paid)
        except Refusal as failure:
            about = {"account": self._account, "intent_id": self._intent_id}
            _log.warning("a paid request got no response", cause=failure.code, **about)
            return None
        return response.without(credential.split()[-1], signed.signature.removeprefix("0x"))

    def _payment_in(self, account: Account) -> Payment:
        if (payment := account.payments.get(self._intent_id)) is None:
            raise Unavailable("it is building its archive anew")
        return payment

    def _life_s(self) -> float:
        return self.checkout.valid_before_s - wall_ms() / 1000


async def report_response(
    backend: Backend, account: str, intent_id: str, response: SellerResponse | None
) -> Snapshot | None:
    """If this is lost, the purchase counts as undelivered until a repeat finds its response."""
    report = ReportResponse(intent_id, response.status if response else None)
    give_up_ms = wall_ms() + _REPORT_FOR_MS
    while True:
        try:
            return (await backend.command(GATEWAY.within(account), report)).snapshot
        except Refusal:  # As after a restore. The agent must get its response all the same.
            return None
        except Unavailable:
            if backend.errands.is_stopping or wall_ms() >= give_up_ms:
                return None
        await asyncio.sleep(_PAUSE_S)
