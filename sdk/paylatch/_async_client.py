"""The client for asyncio."""

from collections.abc import AsyncIterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Self, TypeVar

from paylatch import _operations as operations
from paylatch._async_api import AsyncApi
from paylatch._intent import FetchRequest, Intent
from paylatch._results import (
    Budget,
    Delegation,
    DryRun,
    Fetched,
    NewDelegation,
    PayeeRequest,
    Payment,
    Run,
    Task,
)
from paylatch_common.flow import Flow
from paylatch_common.http import RETRY_FOR_S, Query

T = TypeVar("T")


class AsyncClient:
    """`Client`, for asyncio. A cancelled write may have been carried out: retry it."""

    def __init__(self, url: str, token: str, *, patience_s: float = RETRY_FOR_S) -> None:
        self._api = AsyncApi(url, token, retry_for_s=patience_s)
        self._url, self._patience_s = url, patience_s

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._api.aclose()

    def with_token(self, token: str) -> Self:
        return type(self)(self._url, token, patience_s=self._patience_s)

    async def pay(self, intent: Intent, *, timeout_s: float = 60, max_ids: int = 3) -> Payment:
        return await self._run(operations.pay(intent, timeout_s, max_ids))

    async def fetch(
        self, request: FetchRequest, *, timeout_s: float = 180, for_person: bool = False
    ) -> Fetched:
        return await self._run(operations.fetch(request, timeout_s, for_person))

    async def propose(self, intent: Intent) -> Payment:
        return await self._run(operations.propose(intent))

    async def dry_run(self, intent: Intent) -> DryRun:
        return await self._run(operations.dry_run(intent))

    async def get(self, intent_id: str) -> Payment:
        return await self._run(operations.get(intent_id))

    async def wait(
        self, intent_id: str, *, timeout_s: float = 60, for_person: bool = False
    ) -> Payment:
        return await self._run(operations.wait(intent_id, timeout_s, for_person))

    async def capture(self, intent_id: str, amount: Decimal, *, timeout_s: float = 60) -> Payment:
        return await self._run(operations.capture(intent_id, amount, timeout_s))

    async def withdraw(self, intent_id: str) -> Payment:
        return await self._run(operations.withdraw(intent_id))

    def payments(
        self,
        *,
        status: str | None = None,
        payee: str | None = None,
        reference: str | None = None,
        metadata: Mapping[str, str] | None = None,
        delegation: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> AsyncIterator[Payment]:
        query = operations.payment_filter(
            since,
            until,
            metadata,
            status=status,
            payee=payee,
            reference=reference,
            delegation=delegation,
        )
        return self._items("payments", Payment, query)

    async def budget(self, *, agent: str | None = None) -> Budget:
        return await self._run(operations.budget(agent))

    async def delegate(
        self,
        delegation_id: str,
        *,
        total: Decimal,
        expires_at: datetime | str,
        currency: str | None = None,
        per_payment: Decimal | None = None,
        payees: Sequence[str] | None = None,
        origins: Sequence[str] | None = None,
    ) -> NewDelegation:
        flow = operations.delegate(
            delegation_id,
            total=total,
            expires_at=expires_at,
            currency=currency,
            per_payment=per_payment,
            payees=payees,
            origins=origins,
        )
        return await self._run(flow)

    async def get_delegation(self, delegation_id: str) -> Delegation:
        return await self._run(operations.get_delegation(delegation_id))

    def delegations(self, *, agent: str | None = None) -> AsyncIterator[Delegation]:
        return self._items("delegations", Delegation, {"agent": agent})

    async def revoke_delegation(self, delegation_id: str) -> None:
        await self._run(operations.revoke_delegation(delegation_id))

    async def request_payee(
        self, payee: str, *, name: str, destinations: Mapping[str, str], category: str | None = None
    ) -> PayeeRequest:
        return await self._run(operations.request_payee(payee, name, destinations, category))

    async def get_payee_request(self, payee: str) -> PayeeRequest:
        return await self._run(operations.get_payee_request(payee))

    def payee_requests(self) -> AsyncIterator[PayeeRequest]:
        return self._items("payee-requests", PayeeRequest, {})

    def runs(self) -> AsyncIterator[Run]:
        return self._items("runs", Run, {})

    async def start_task(
        self,
        task_id: str,
        *,
        context: str,
        cosmetic: Sequence[str] = (),
        invalidating: Sequence[str] = (),
        supersedes: str | None = None,
    ) -> Task:
        flow = operations.start_task(task_id, context, cosmetic, invalidating, supersedes)
        return await self._run(flow)

    async def finish_task(self, task_id: str, *, summary: str) -> Task:
        return await self._run(operations.finish_task(task_id, summary))

    async def get_task(self, task_id: str) -> Task:
        return await self._run(operations.get_task(task_id))

    async def _items(self, name: str, kind: type[T], query: Query) -> AsyncIterator[T]:
        cursor = None
        while True:
            items, cursor = await self._run(operations.page(name, kind, query, cursor))
            for item in items:
                yield item
            if not cursor:
                return

    async def _run(self, flow: Flow[T]) -> T:
        return await self._api.drive(flow)
