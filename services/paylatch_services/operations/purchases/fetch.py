"""An agent's fetch: ask the seller, propose its price, and buy if the ledger permits it."""

import asyncio
import base64
from contextlib import suppress
from functools import partial
from typing import Final, NamedTuple, Self

from msgspec.structs import replace
from pydantic import BaseModel, Field

from paylatch_schemas.attachment import Attachment
from paylatch_schemas.commands import ProposePayment
from paylatch_schemas.documents.fetch import FetchDocument
from paylatch_schemas.identifiers import provider_key
from paylatch_schemas.money import parse_amount
from paylatch_schemas.origins import is_listed, pinned_recipients, seller_of
from paylatch_schemas.payments import Terms
from paylatch_schemas.policy import Policy
from paylatch_schemas.purchases import Purchase, is_delivery
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.payments.actions import show_payment
from paylatch_services.operations.payments.advice import NO_LONGER_KEPT
from paylatch_services.operations.payments.purchase import awaits_response, is_checking_out
from paylatch_services.operations.payments.view import PaymentView
from paylatch_services.operations.purchases.courier import Courier, report_response
from paylatch_services.operations.purchases.handover import hand_over, wait_for_handover
from paylatch_services.operations.purchases.offers import Wanted, choose_offer
from paylatch_services.operations.purchases.request import SellerRequest, SellerResponse
from paylatch_services.rails.wallet import SellerOffer, wallet_rails
from paylatch_streams.core.account import Account
from paylatch_streams.core.delegations.standing import lineage_of
from paylatch_streams.core.delegations.state import Delegation
from paylatch_streams.core.engine.snapshots import Snapshot
from paylatch_streams.core.payments.routing import funding_in_order
from paylatch_streams.core.payments.state import Payment, Response, Status
from paylatch_streams.core.policy.checkout import nonce_taken
from paylatch_streams.core.refusals import Refusal, intent_conflict
from paylatch_streams.kafka.cluster import Unavailable
from paylatch_streams.ledger.clock import wall_ms

ANSWER_WITHIN_S: Final = 60.0
_WAIT_FOR_ANOTHER_S: Final = 10.0
_LOOK_EVERY_S: Final = 0.25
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
    delegations: list[Delegation]
    rails: list[str]
    earlier: Snapshot | None


async def fetch(backend: Backend, who: Principal, document: FetchDocument) -> Fetched:
    """The work goes on if its caller leaves, so that a repeat finds what was paid for."""
    backend.errands.refuse_if_stopping()
    work = _Fetch(backend, who, document)
    release = await backend.limits.enter_fetch(who.account)
    running = backend.errands.start(work.run())
    running.add_done_callback(lambda _: release())
    await asyncio.wait([running], timeout=ANSWER_WITHIN_S)
    fetched = running.result() if running.done() else await work.so_far()
    if fetched.response is not None:
        await work.hand_over()
    return fetched


class _Fetch:
    def __init__(self, backend: Backend, who: Principal, document: FetchDocument) -> None:
        self._backend, self._who, self._document = backend, who, document
        self._agent, self._intent_id = who.agent or "", document.intent_id
        self._request = SellerRequest.of(document)
        self._digest = self._request.digest(who.account)
        self._key = provider_key(backend.cluster.ledger_id, who.account, document.intent_id, 0)
        self._attachment = document.to_attachment(str(self._request.target), document.method)
        self._unreported: SellerResponse | None = None

    async def run(self) -> Fetched:
        backend, origin = self._backend, self._request.target.origin
        # No ledger stands between an agent and a free URL, so the archive must be up to date.
        await backend.catch_up(self._who)
        await backend.confirm(self._who)
        policy, delegations, rails, earlier = await backend.read(self._who, self._standing)
        if earlier is not None and not _can_go_on(earlier):
            return await self._outcome(earlier)
        if not is_listed(policy.origins, origin):
            detail = f"The policy does not list {origin}, so it was not contacted. Tell the user."
            raise Refusal("forbidden", "origin_not_allowed", detail, "url")
        for each in delegations:
            if wall_ms() >= each.terms.expires_at_ms or not each.terms.allows_origin(origin):
                detail = f"Delegation {each.id} does not allow {origin} now. It was not contacted."
                raise Refusal("forbidden", "delegation", detail, "url")

        wanted = Wanted(
            self._key,
            self._document.currency,
            parse_amount(self._document.max_amount, self._document.currency),
            rails,
            pinned_recipients(policy.origins, origin),
            earlier.payment.terms if earlier else None,
        )
        try:
            request, response = await backend.sellers.ask(self._request)
            if response.status != 402:
                return await self._bought_meanwhile() or await self._answer(earlier, response)
            rail, offer = choose_offer(wallet_rails(backend.rails), wanted, request, response)
            await self._check_room_for(rail, offer)
        except Refusal:
            if (bought := await self._bought_meanwhile()) is None:
                raise
            return bought
        await wait_for_handover(backend, self._who, self._digest)

        backend.errands.refuse_if_stopping()
        courier = Courier(backend, self._who, self._intent_id, offer)
        snapshot = await self._propose(rail, offer, courier, is_new=earlier is None)
        if not courier.is_chosen(snapshot.payment):
            return await self._outcome(snapshot)
        return await self._buy(courier, request)

    async def so_far(self) -> Fetched:
        earlier = (await self._backend.read(self._who, self._standing)).earlier
        if earlier is None:
            raise Unavailable("the ledger has yet to decide")
        return await self._outcome(earlier, wait_s=0)

    async def _latest(self) -> Snapshot | None:
        await self._backend.catch_up(self._who)
        return (await self._backend.read(self._who, self._standing)).earlier

    async def _bought_meanwhile(self) -> Fetched | None:
        """Another call under this ID may have paid while the seller kept this one waiting."""
        latest = None
        with suppress(Unavailable):
            latest = await self._latest()
        if latest and (latest.payment.may_be_paid or is_checking_out(latest.payment, wall_ms())):
            return await self._outcome(latest)
        return None

    async def hand_over(self) -> None:
        if (response := self._unreported) is not None:
            await hand_over(self._backend, self._who, self._digest, self._intent_id, response)

    def _standing(self, account: Account) -> _Standing:
        earlier = account.payments.get(self._intent_id)
        if earlier is not None and not self._is_repeat_of(earlier.terms):
            raise intent_conflict(self._intent_id)
        return _Standing(
            account.policy_of(self._agent),
            lineage_of(account, self._who.delegation),
            [funding.rail for funding in funding_in_order(account, self._document.run)],
            None if earlier is None else Snapshot.of(account, earlier),
        )

    def _is_repeat_of(self, terms: Terms) -> bool:
        document, request = self._document, terms.purchase and terms.purchase.request
        ours = (self._agent, self._digest, document.currency, document.run, document.task)
        theirs = (terms.agent, request, terms.currency, terms.run, terms.task)
        return theirs == ours and terms.delegation == self._who.delegation

    async def _check_room_for(self, rail: str, offer: SellerOffer) -> None:
        kept = self._backend.kept
        if await kept.is_full(self._who.account, self._agent):
            detail = (
                "This agent's responses have filled its room for a day, and another could not be "
                "kept. This call signed nothing. Retry it later, under the same ID."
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
            delegation=self._who.delegation,
            purchase=Purchase(
                document.method, origin, path, self._digest, rail, offer.recipient, is_sellers
            ),
        )
        command = ProposePayment(
            self._intent_id, terms, wall_ms(), document.to_claims(), courier.checkout
        )
        # While the checkout is open the ledger may yet act on it, so the courier must stay.
        open_s = (courier.checkout.open_until_ms - wall_ms()) / 1000
        try:
            reply = await self._backend.command(
                self._who, command, self._attachment if is_new else None, timeout_s=open_s + 2
            )
        except Unavailable:  # If only the reply was lost, a signature may be waiting.
            if (latest := await self._latest()) is None:
                raise
            return latest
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
        """A failure is reported now, and a delivery only as the agent gets its answer."""
        if response is not None and is_delivery(response.status):
            self._unreported = response
            delivered = replace(known.payment, response=Response(response.status))
            return await self._answer(replace(known, payment=delivered), response)
        report = report_response(self._backend, self._who.account, self._intent_id, response)
        reporting = self._backend.errands.start(report)
        await asyncio.wait([reporting], timeout=_WAIT_FOR_REPORT_S)
        return await self._answer((reporting.done() and reporting.result()) or known, response)

    async def _outcome(self, snapshot: Snapshot, wait_s: float = _WAIT_FOR_ANOTHER_S) -> Fetched:
        """Of a purchase that this call will not send. Another call may be sending it just now."""
        backend, account = self._backend, self._who.account
        if not snapshot.payment.attempts and not _is_under_way(snapshot.payment):
            return await self._answer(snapshot, None)
        texts = await self._texts(snapshot.payment)
        response = await backend.kept.find(account, self._intent_id, texts)
        if response is None and _is_under_way(snapshot.payment):

            def has_ended(found: Account) -> bool:
                return not _is_under_way(found.payments[self._intent_id])

            await backend.history.settle(account)
            # The journal says nothing of a response whose caller has left, so Redis is asked too.
            for _ in range(int(wait_s / _LOOK_EVERY_S)):
                is_over = partial(backend.history.peek, account, has_ended)
                await backend.history.long_poll((account, self._intent_id), is_over, _LOOK_EVERY_S)
                if is_over() or await backend.kept.find(account, self._intent_id, texts):
                    break
            snapshot = await backend.payment(self._who, self._intent_id)
            response = await backend.kept.find(account, self._intent_id, texts)
        if response is not None and _is_news(snapshot.payment, response):
            return await self._report(snapshot, response)  # Its caller left, or its gateway died.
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
            if response is None and snapshot.payment.has_left and snapshot.payment.is_delivered:
                payment.next_step = NO_LONGER_KEPT
        return Fetched(payment=payment, response=response and ResponseView.of(response))


def _can_go_on(snapshot: Snapshot) -> bool:
    must_wait = snapshot.frozen or snapshot.held or snapshot.waits_for(wall_ms())
    return snapshot.payment.status is Status.AUTHORIZED and not must_wait


def _is_news(payment: Payment, response: SellerResponse) -> bool:
    """A delivery also counts after the ledger has given up on it."""
    return payment.response is None or (is_delivery(response.status) and not payment.is_delivered)


def _is_under_way(payment: Payment) -> bool:
    return is_checking_out(payment, wall_ms()) or awaits_response(payment, wall_ms())
