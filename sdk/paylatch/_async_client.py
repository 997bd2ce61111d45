"""The client for asyncio."""

from collections.abc import AsyncIterator, Sequence
from datetime import datetime
from typing import Self, TypeVar

from paylatch import _operations as operations
from paylatch._async_api import AsyncApi
from paylatch._intent import FetchRequest, Intent
from paylatch._results import Budget, DryRun, Fetched, Payment, Run, Task
from paylatch_common.flow import Flow
from paylatch_common.http import RETRY_FOR_S, Query

T = TypeVar("T")


class AsyncClient:
    """`Client`, for asyncio. A cancelled write may have been carried out: retry it."""

    def __init__(self, url: str, token: str, *, patience_s: float = RETRY_FOR_S) -> None:
        self._api = AsyncApi(url, token, retry_for_s=patience_s)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._api.aclose()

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

    async def withdraw(self, intent_id: str) -> Payment:
        return await self._run(operations.withdraw(intent_id))

    def payments(
        self,
        *,
        status: str | None = None,
        payee: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> AsyncIterator[Payment]:
        query = operations.payment_filter(status, payee, since, until)
        return self._items("payments", Payment, query)

    async def budget(self, *, agent: str | None = None) -> Budget:
        return await self._run(operations.budget(agent))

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
