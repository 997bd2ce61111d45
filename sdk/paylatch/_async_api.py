"""`Api` and `drive` of `paylatch_common`, for asyncio."""

import asyncio
from typing import TypeVar, cast

import httpx

from paylatch_common.errors import PaylatchError
from paylatch_common.flow import Flow
from paylatch_common.http import RETRY_FOR_S, Call, Json, Retries, connection, document_of

T = TypeVar("T")


class AsyncApi:
    def __init__(self, url: str, token: str, *, retry_for_s: float = RETRY_FOR_S) -> None:
        self._url = url
        self._retry_for_s = retry_for_s
        self._http = httpx.AsyncClient(**connection(url, token))

    async def aclose(self) -> None:
        await self._http.aclose()

    async def drive(self, flow: Flow[T]) -> T:
        try:
            step = next(flow)
            while True:
                if not isinstance(step, Call):
                    await asyncio.sleep(step)
                    step = next(flow)
                    continue
                try:
                    answer = await self._call(step)
                except PaylatchError as error:
                    step = flow.throw(error)
                else:
                    step = flow.send(answer)
        except StopIteration as end:
            return cast(T, end.value)

    async def _call(self, call: Call) -> Json:
        retries = Retries(self._url, call, self._retry_for_s)
        while True:
            try:
                response = await self._http.send(call.build(self._http))
            except httpx.RequestError as error:
                await asyncio.sleep(retries.pause_after(error))
                continue
            if response.is_success:
                return document_of(response)
            await asyncio.sleep(retries.pause_after(response))
