"""An agent's fetch: ask the seller, propose its price, and buy if the ledger permits it."""

import asyncio
import base64
from typing import Final, NamedTuple, Self

from pydantic import BaseModel, Field

from paylatch_schemas.attachment import Attachment
from paylatch_schemas.commands import ProposePayment
from paylatch_schemas.documents.fetch import FetchDocument
from paylatch_schemas.identifiers import provider_key
from paylatch_schemas.money import parse_amount
from paylatch_schemas.origins import is_listed, pinned_recipients, seller_of
from paylatch_schemas.payments import Terms
from paylatch_schemas.policy import Policy
from paylatch_schemas.purchases import Purchase
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.payments.actions import show_payment
from paylatch_services.operations.payments.purchase import awaits_response
from paylatch_services.operations.payments.view import PaymentView
from paylatch_services.operations.purchases.courier import Courier, report_response
from paylatch_services.operations.purchases.offers import Wanted, choose_offer
from paylatch_services.operations.purchases.request import SellerRequest
from paylatch_services.operations.purchases.sellers import SellerResponse
from paylatch_services.rails.wallet import SellerOffer, wallet_rails
from paylatch_streams.core.account import Account
from paylatch_streams.core.engine.snapshots import Snapshot
from paylatch_streams.core.payments.purchases import lacks_checkout
from paylatch_streams.core.payments.routing import funding_in_order
from paylatch_streams.core.payments.state import Payment, Status
from paylatch_streams.core.policy.checkout import nonce_taken
from paylatch_streams.core.refusals import Refusal, intent_conflict
from paylatch_streams.kafka.cluster import Unavailable
from paylatch_streams.ledger.clock import wall_ms

ANSWER_WITHIN_S: Final = 60.0
_WAIT_FOR_ANOTHER_S: Final = 10.0
_WAIT_FOR_REPORT_S: Final = 1.0


class ResponseView(BaseModel):
    """The seller's own words, and no evidence of anything."""

    status: int
    headers: dict[str, str] = Field(description="Names in lower case. Repeated ones are joined.")
    body_base64: str

    @classmethod
    def of(cls, response: SellerResponse) -> Self:
        headers: dict[str, str] = {}
        for name, value in response.headers:
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
        body = base64.b64encode(response.body).decode()
        return cls(status=response.status, headers=headers, body_base64=body)


class Fetched(BaseModel):
    payment: PaymentView | None = Field(description="Null if the URL asked for no money.")
    response: ResponseView | None = Field(description="Null if there is none yet, or any more.")


class _Standing(NamedTuple):
    policy: Policy
    rails: list[str]
    earlier: Snapshot | None


async def fetch(backend: Backend, who: Principal, document: FetchDocument) -> Fetched:
    """The work goes on if its caller leaves, so that a repeat finds what was paid for."""
    work = _Fetch(backend, who, document)
    release = await backend.limits.enter_fetch(who.account)
    running = backend.errands.start(work.run())
    running.add_done_callback(lambda _: release())
    await asyncio.wait([running], timeout=ANSWER_WITHIN_S)
    return running.result() if running.done() else await work.so_far()


class _Fetch:
    def __init__(self, backend: Backend, who: Principal, document: FetchDocument) -> None:
        self._backend, self._who, self._document = backend, who, document
        self._agent, self._intent_id = who.agent or "", document.intent_id
        self._request = SellerRequest.of(document)
        self._digest = self._request.digest(who.account)
        self._key = provider_key(backend.cluster.ledger_id, who.account, document.intent_id, 0)
        self._attachment = document.to_attachment(str(self._request.target), document.method)

    async def run(self) -> Fetched:
        backend, origin = self._backend, self._request.target.origin
        # No ledger stands between an agent and a free URL, so the archive must be up to date.
        await backend.catch_up(self._who)
        await backend.confirm(self._who)
        policy, rails, earlier = await backend.read(self._who, self._standing)
        if earlier is not None and not _can_go_on(earlier):
            return await self._outcome(earlier)
        if not is_listed(policy.origins, origin):
            detail = f"The policy does not list {origin}, so it was not contacted. Tell the user."
            raise Refusal("forbidden", "origin_not_allowed", detail, "url")

        request, response = await backend.sellers.ask(self._request)
        if response.status != 402:
            return await self._answer(earlier, response)
        wanted = Wanted(
            self._key,
            self._document.currency,
            parse_amount(self._document.max_amount, self._document.currency),
            rails,
            pinned_recipients(policy.origins, origin),
            earlier.payment.terms if earlier else None,
        )
        rail, offer = choose_offer(wallet_rails(backend.rails), wanted, request, response)
        await self._check_room_for(rail, offer)

        courier = Courier(backend, self._who, self._intent_id, offer)
        snapshot = await self._propose(rail, offer, courier, is_new=earlier is None)
        if not courier.is_chosen(snapshot.payment):
            return await self._outcome(snapshot)
        return await self._buy(courier, request)

    async def so_far(self) -> Fetched:
        earlier = (await self._backend.read(self._who, self._standing)).earlier
        if earlier is None:
            raise Unavailable("the ledger has yet to decide")
        return await self._answer(earlier, None)

    def _standing(self, account: Account) -> _Standing:
        earlier = account.payments.get(self._intent_id)
        if earlier is not None and not self._is_repeat_of(earlier.terms):
            raise intent_conflict(self._intent_id)
        return _Standing(
            account.policy_of(self._agent),
            [funding.rail for funding in funding_in_order(account, self._document.run)],
            None if earlier is None else Snapshot.of(account, earlier),
        )

    def _is_repeat_of(self, terms: Terms) -> bool:
        document, request = self._document, terms.purchase and terms.purchase.request
        ours = (self._agent, self._digest, document.currency, document.run, document.task)
        return (terms.agent, request, terms.currency, terms.run, terms.task) == ours

    async def _check_room_for(self, rail: str, offer: SellerOffer) -> None:
        kept = self._backend.kept
        if await kept.is_full(self._who.account, self._agent):
            detail = (
                "This agent's responses have filled its room for a day, and another could not be "
                "kept. Nothing was signed or paid. Retry it later, under the same ID."
            )
            raise Refusal("too_many", "quota_exceeded", detail)
        if offer.nonce is not None and not await kept.claim_nonce(rail, offer.nonce, self._key):
            raise nonce_taken()

    async def _propose(
        self, rail: str, offer: SellerOffer, courier: Courier, *, is_new: bool
    ) -> Snapshot:
        document, (origin, path, _) = self._document, self._request.target
        is_sellers = offer.nonce is not None
        terms = Terms(
            self._agent,
            offer.amount_minor,
            document.currency,
            payee=seller_of(origin),
            run=document.run,
            task=document.task,
            purchase=Purchase(
                document.method, origin, path, self._digest, rail, offer.recipient, is_sellers
            ),
        )
        command = ProposePayment(
            self._intent_id, terms, wall_ms(), document.to_claims(), courier.checkout
        )
        # While the checkout is open the ledger may yet act on it, so the courier must stay.
        open_s = (courier.checkout.open_until_ms - wall_ms()) / 1000
        reply = await self._backend.command(
            self._who, command, self._attachment if is_new else None, timeout_s=open_s + 2
        )
        if reply.snapshot is None:
            raise LookupError("the ledger's reply holds no payment")
        return reply.snapshot

    async def _buy(self, courier: Courier, request: SellerRequest) -> Fetched:
        backend, account = self._backend, self._who.account
        snapshot, signed = await courier.signature()
        if not courier.was_sent(snapshot.payment):
            return await self._outcome(snapshot)
        texts = await self._texts(snapshot.payment)
        response = await courier.carry(request, signed) if signed else None
        if response is not None:
            await backend.kept.keep(account, self._agent, self._intent_id, texts, response)
        return await self._report(snapshot, response)

    async def _report(self, known: Snapshot, response: SellerResponse | None) -> Fetched:
        """Waits briefly, so that the ledger knows of a delivery before the agent's next fetch."""
        report = report_response(self._backend, self._who.account, self._intent_id, response)
        reporting = self._backend.errands.start(report)
        await asyncio.wait([reporting], timeout=_WAIT_FOR_REPORT_S)
        return await self._answer((reporting.done() and reporting.result()) or known, response)

    async def _outcome(self, snapshot: Snapshot) -> Fetched:
        """Of a purchase that this call will not send. Another call may be sending it just now."""
        backend, account = self._backend, self._who.account
        if not snapshot.payment.attempts and not _is_checking_out(snapshot.payment):
            return await self._answer(snapshot, None)
        texts = await self._texts(snapshot.payment)
        response = await backend.kept.find(account, self._intent_id, texts)
        if response is not None and snapshot.payment.response is None:
            return await self._report(snapshot, response)  # Its own gateway may have died.
        if response is None and _is_under_way(snapshot.payment):

            def has_ended(found: Account) -> bool:
                return not _is_under_way(found.payments[self._intent_id])

            await backend.history.settle(account)
            await backend.history.long_poll(
                (account, self._intent_id),
                lambda: backend.history.peek(account, has_ended),
                _WAIT_FOR_ANOTHER_S,
            )
            snapshot = await backend.payment(self._who, self._intent_id)
            response = await backend.kept.find(account, self._intent_id, texts)
        return await self._answer(snapshot, response)

    async def _texts(self, payment: Payment) -> Attachment:
        if self._attachment is not None and payment.attachment == self._attachment.digest:
            return self._attachment
        return await self._backend.texts(self._who, payment.attachment)

    async def _answer(self, snapshot: Snapshot | None, response: SellerResponse | None) -> Fetched:
        payment = None
        if snapshot is not None and snapshot.payment.was_rejected:  # It comes with a note.
            payment = await show_payment(self._backend, self._who, snapshot)
        elif snapshot is not None:
            payment = PaymentView.of(snapshot, await self._texts(snapshot.payment))
        return Fetched(payment=payment, response=response and ResponseView.of(response))


def _can_go_on(snapshot: Snapshot) -> bool:
    return snapshot.payment.status is Status.AUTHORIZED and not (snapshot.frozen or snapshot.held)


def _is_checking_out(payment: Payment) -> bool:
    return payment.status is Status.AUTHORIZED and not lacks_checkout(payment, wall_ms())


def _is_under_way(payment: Payment) -> bool:
    return _is_checking_out(payment) or awaits_response(payment, wall_ms())
