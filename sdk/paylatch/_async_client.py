"""The client for asyncio."""

from typing import Self, TypeVar

from paylatch._async_api import AsyncApi
from paylatch._operations import Operations
from paylatch._operations.methods import Awaiting
from paylatch_common.flow import Flow
from paylatch_common.http import RETRY_FOR_S

T = TypeVar("T")


class AsyncClient(Operations, Awaiting):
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

    async def _run(self, flow: Flow[T]) -> T:
        return await self._api.drive(flow)
