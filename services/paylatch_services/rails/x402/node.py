"""Reads from an EVM node. Its address may hold an API key, so no error quotes it or the node."""

import asyncio
import time
from typing import Annotated, Final, NamedTuple, TypeVar

import aiohttp
import msgspec
from msgspec import Meta

from paylatch_services.rails.chain import NodeError
from paylatch_services.rails.x402.token import AUTHORIZATION_STATE, BALANCE_OF, word

T = TypeVar("T")

_LONGEST_REPLY: Final = 32 * 1024 * 1024
_HEAD_FRESH_S: Final = 0.25
_CHAIN_FRESH_S: Final = 60.0
_HEADERS: Final = {"Content-Type": "application/json", "User-Agent": "paylatch"}

_Quantity = Annotated[str, Meta(pattern=r"\A0x[0-9a-fA-F]{1,13}\Z")]
_Word = Annotated[str, Meta(pattern=r"\A0x[0-9a-fA-F]{64}\Z")]


class NodeRefused(NodeError):
    """It answered with an error, as it does when a search for logs is too wide."""


class Block(NamedTuple):
    number: int
    hash: str
    time_s: int


class Log(NamedTuple):
    block: int
    block_hash: str
    place: int  # Among the logs of its block.
    transaction: str
    topics: tuple[str, ...]
    data: str
    time_s: int | None = None  # Not every node says.

    @property
    def reference(self) -> str:
        return f"{self.transaction}:{self.place}"


class _Error(msgspec.Struct):
    code: Annotated[int, Meta(ge=-(2**31), le=2**31)] = 0


class _Reply(msgspec.Struct):
    result: object = None
    error: _Error | None = None


class _Block(msgspec.Struct):
    number: _Quantity
    hash: _Word
    timestamp: _Quantity


class _Log(msgspec.Struct, rename="camel"):
    address: str
    block_number: _Quantity
    block_hash: _Word
    log_index: _Quantity
    transaction_hash: _Word
    topics: tuple[_Word, _Word, _Word]  # As many as each event that is searched for has.
    data: Annotated[str, Meta(pattern=r"\A0x([0-9a-fA-F]{64})?\Z")]
    removed: bool = False
    block_timestamp: _Quantity | None = None


Topics = tuple[tuple[str, ...], ...]  # For each position, the values that match.


class Node:
    def __init__(self, url: str, chain_id: int, timeout_s: float) -> None:
        self._url = url
        self._chain_id = chain_id
        self._timeout_s = timeout_s
        self._session: aiohttp.ClientSession | None = None
        self._chain_trusted_until_s = 0.0
        self._head: asyncio.Task[Block] | None = None
        self._head_fresh_until_s = 0.0

    async def check_chain(self) -> None:
        self._chain_trusted_until_s = 0.0
        found = int(await self._ask("eth_chainId", _Quantity), 16)
        if found != self._chain_id:
            raise NodeError(f"the node is on chain {found}, not {self._chain_id}")
        self._chain_trusted_until_s = time.monotonic() + _CHAIN_FRESH_S

    async def check_chain_if_due(self) -> None:
        if time.monotonic() >= self._chain_trusted_until_s:
            await self.check_chain()

    async def finalized(self) -> Block:
        """The last final block of the right chain. Callers who ask together share one request."""
        if self._head is None or (
            self._head.done() and time.monotonic() > self._head_fresh_until_s
        ):
            self._head = asyncio.create_task(self.read_finalized())
            # Every caller may have given up by the time that it fails.
            self._head.add_done_callback(lambda task: task.cancelled() or task.exception())
        return await asyncio.shield(self._head)

    async def read_finalized(self) -> Block:
        _, head = await asyncio.gather(self.check_chain(), self._block("finalized"))
        self._head_fresh_until_s = time.monotonic() + _HEAD_FRESH_S
        return head

    async def block(self, number: int) -> Block:
        block = await self._block(hex(number))
        if block.number != number:
            raise NodeError("the node answered with another block")
        return block

    async def _block(self, which: str) -> Block:
        found = await self._ask("eth_getBlockByNumber", _Block, which, False)
        return Block(int(found.number, 16), found.hash.lower(), int(found.timestamp, 16))

    async def has_code(self, address: str) -> bool:
        return await self._ask("eth_getCode", str, address, "latest") not in ("", "0x")

    async def read(self, contract: str, selector: str, *arguments: str, at: Block | None) -> int:
        """Calls a function that returns one word, at a block or else at the latest.

        The block is named by its hash, so a node that lags or is on another chain must refuse.
        """
        call = {"to": contract, "data": selector + "".join(word(each)[2:] for each in arguments)}
        block = {"blockHash": at.hash} if at else "latest"
        return int(await self._ask("eth_call", _Word, call, block), 16)

    async def balance(self, asset: str, holder: str, *, at: Block | None) -> int:
        return await self.read(asset, BALANCE_OF, holder, at=at)

    async def is_used(self, asset: str, payer: str, nonce: str, *, at: Block | None) -> bool:
        """Whether the nonce was spent or cancelled."""
        state = await self.read(asset, AUTHORIZATION_STATE, payer, nonce, at=at)
        if state > 1:
            raise NodeError("the node's answer to eth_call is unreadable")
        return state == 1

    async def logs_between(self, asset: str, topics: Topics, first: int, last: int) -> list[Log]:
        logs = await self._logs(asset, topics, {"fromBlock": hex(first), "toBlock": hex(last)})
        if not all(first <= log.block <= last for log in logs):
            raise NodeError("the node answered with logs of other blocks")
        return logs

    async def logs_in(self, asset: str, topics: Topics, block_hash: str) -> list[Log]:
        logs = await self._logs(asset, topics, {"blockHash": block_hash})
        if any(log.block_hash != block_hash for log in logs):
            raise NodeError("the node answered with logs of other blocks")
        return logs

    async def _logs(self, asset: str, topics: Topics, where: dict[str, str]) -> list[Log]:
        query = {"address": asset, "topics": topics, **where}
        logs = []
        for found in await self._ask("eth_getLogs", list[_Log], query):
            log = Log(
                int(found.block_number, 16),
                found.block_hash.lower(),
                int(found.log_index, 16),
                found.transaction_hash.lower(),
                tuple(topic.lower() for topic in found.topics),
                found.data,
                int(found.block_timestamp, 16) if found.block_timestamp else None,
            )
            matches = all(topic in asked for topic, asked in zip(log.topics, topics, strict=False))
            if found.removed or found.address.lower() != asset or not matches:
                raise NodeError("the node answered with logs that were not asked for")
            logs.append(log)
        return sorted(set(logs))

    async def _ask(self, method: str, shape: type[T], *params: object) -> T:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        body = await self._post(msgspec.json.encode(request))
        try:
            reply = msgspec.json.decode(body, type=_Reply)
            if reply.error is not None:
                raise NodeRefused(f"the node refused {method} with error {reply.error.code}")
            return msgspec.convert(reply.result, shape)
        except (ValueError, RecursionError):
            raise NodeError(f"the node's answer to {method} is unreadable") from None

    async def _post(self, request: bytes) -> bytes:
        try:
            try:
                return await self._post_once(request)
            except (aiohttp.ServerDisconnectedError, aiohttp.ClientOSError):
                # The node may have closed an idle connection, and reading twice does no harm.
                return await self._post_once(request)
        except TimeoutError:
            raise NodeError("the node did not answer in time") from None
        except aiohttp.ClientConnectorError:
            raise NodeError("could not connect to the node") from None
        except (aiohttp.ClientError, OSError):
            raise NodeError("the connection to the node was lost") from None

    async def _post_once(self, request: bytes) -> bytes:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                timeout=aiohttp.ClientTimeout(total=self._timeout_s),
                headers=_HEADERS,
                cookie_jar=aiohttp.DummyCookieJar(),
            )
        async with self._session.post(self._url, data=request, allow_redirects=False) as response:
            if response.status != 200:
                # Some providers refuse a search that is too wide with a status of its own.
                kind = NodeRefused if response.status in (400, 413) else NodeError
                raise kind(f"the node answered HTTP {response.status}")
            try:
                await response.content.readexactly(_LONGEST_REPLY + 1)
            except asyncio.IncompleteReadError as whole_body:
                return whole_body.partial
            raise NodeRefused("the node's answer is too large")

    async def close(self) -> None:
        session, self._session = self._session, None
        head, self._head = self._head, None
        if head is not None:
            head.cancel()
        if session is not None:
            await session.close()
