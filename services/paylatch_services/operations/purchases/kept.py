"""Paid responses, kept in Redis so that a repeat at any gateway buys nothing.

Each is encrypted under its purchase's attachment. So Redis can lose one, but can neither read nor
forge it, and erasing the purchase's text also destroys the key.
"""

import asyncio
import hmac
import secrets
from contextlib import suppress
from typing import Final, cast

import msgspec
import redis
import redis.asyncio
import structlog
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from paylatch_schemas.attachment import Attachment
from paylatch_services.operations.background import Errands
from paylatch_services.operations.purchases.request import SellerResponse
from paylatch_streams.kafka.cluster import Unavailable
from paylatch_streams.settings import Settings

_DAY_S: Final = 86_400
_NONCE_BYTES: Final = 12
_TRY_FOR_S: Final = 120.0  # Enough for Redis to restart or fail over.
_PAUSE_S: Final = 0.5
_MOST_WAITING_BYTES: Final = 64 * 2**20
_FAILURES: Final = (redis.RedisError, OSError)

_log: Final = structlog.get_logger()


class KeptResponses:
    def __init__(self, settings: Settings, ledger_id: str, errands: Errands) -> None:
        # One more try, since the first after a restart of Redis meets a dead connection.
        self._redis = redis.asyncio.Redis.from_url(
            settings.redis_url,
            socket_timeout=2,
            socket_connect_timeout=0.25,
            retry=Retry(NoBackoff(), 1),
        )
        self._prefix = f"paylatch:{ledger_id}:purchases"
        self._keep_s, self._daily_bytes = settings.fetch_keep_s, settings.daily_kept_bytes
        self._errands, self._waiting_bytes = errands, 0

    async def close(self) -> None:
        await self._redis.aclose()

    async def keep(
        self, account: str, agent: str, intent_id: str, texts: Attachment, response: SellerResponse
    ) -> None:
        """It raises nothing, since the agent that is waiting must get the response regardless."""
        if not texts.salt:  # Erased.
            return
        name, used = self._response(account, intent_id), self._used(account, agent)
        nonce, plain = secrets.token_bytes(_NONCE_BYTES), msgspec.msgpack.encode(response)
        sealed = nonce + _cipher(texts).encrypt(nonce, plain, name.encode())
        if (cause := await self._write(name, used, sealed)) is None:
            return
        _log.warning("a response is not kept", account=account, intent_id=intent_id, cause=cause)
        if self._waiting_bytes + len(sealed) <= _MOST_WAITING_BYTES:
            self._waiting_bytes += len(sealed)
            self._errands.start(self._write_later(name, used, sealed))

    async def _write(self, name: str, used: str, sealed: bytes) -> str | None:
        """The cause, if it fails."""
        try:
            async with self._redis.pipeline(transaction=False) as together:
                together.set(name, sealed, ex=self._keep_s)
                together.set(used, 0, ex=_DAY_S, nx=True)
                together.incrby(used, len(sealed))
                await together.execute()
        except _FAILURES as error:
            return type(error).__name__
        return None

    async def _write_later(self, name: str, used: str, sealed: bytes) -> None:
        """Its agent may have hung up, and then this is the only copy of what was paid for."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_TRY_FOR_S):
                while True:
                    await asyncio.sleep(_PAUSE_S)
                    if await self._write(name, used, sealed) is None:
                        break
        self._waiting_bytes -= len(sealed)

    async def find(self, account: str, intent_id: str, texts: Attachment) -> SellerResponse | None:
        """Raises Unavailable, so that an outage does not pass for a loss."""
        if not texts.salt:
            return None
        name = self._response(account, intent_id)
        try:
            if (sealed := cast("bytes | None", await self._redis.get(name))) is None:
                return None
            nonce, rest = sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:]
            plain = _cipher(texts).decrypt(nonce, rest, name.encode())
        except (InvalidTag, ValueError, redis.ResponseError):
            return None
        except _FAILURES:
            raise Unavailable("Redis, which keeps the response, does not answer") from None
        return msgspec.msgpack.decode(plain, type=SellerResponse)

    async def erase(self, account: str, intent_id: str | None = None) -> None:
        """One response, or all of an account's. Without its key, one that stays is only noise."""
        try:
            if intent_id is not None:
                await self._redis.delete(self._response(account, intent_id))
                return
            async for name in self._redis.scan_iter(self._response(account, "*"), count=1000):
                await self._redis.delete(name)
        except _FAILURES as error:
            _log.warning(
                "responses are left to expire", account=account, cause=type(error).__name__
            )

    async def is_full(self, account: str, agent: str) -> bool:
        """It also writes, so that a wrong ACL shows before anything is paid."""
        name = self._used(account, agent)
        try:
            async with self._redis.pipeline(transaction=False) as together:
                together.set(name, 0, ex=_DAY_S, nx=True)
                together.get(name)
                used = int((await together.execute())[1])
        except redis.exceptions.NoPermissionError:
            raise Unavailable("its user in Redis may not keep responses") from None
        except (*_FAILURES, ValueError, TypeError):
            return False
        return 0 < self._daily_bytes <= used

    async def claim_nonce(self, rail: str, nonce: str, provider_key: str) -> bool:
        """A shard sees one account's nonces, and accounts on other shards may share the wallet."""
        name = f"{self._prefix}:nonce:{rail}/{nonce}"
        try:
            holder = await self._redis.set(name, provider_key, ex=_DAY_S, nx=True)
            return bool(holder) or await self._redis.get(name) == provider_key.encode()
        except _FAILURES:
            raise Unavailable("Redis, which guards a seller's nonce, does not answer") from None

    async def begin_handover(self, name: str, longest_s: int) -> None:
        """If Redis loses this note, the worst is that a person is asked needlessly."""
        with suppress(*_FAILURES):
            await self._redis.set(self._handover(name), 1, ex=longest_s)

    async def is_handing_over(self, name: str) -> bool:
        with suppress(*_FAILURES):
            return await self._redis.get(self._handover(name)) is not None
        return False

    async def end_handover(self, name: str) -> None:
        with suppress(*_FAILURES):
            await self._redis.delete(self._handover(name))

    def _handover(self, name: str) -> str:
        return f"{self._prefix}:handover:{name}"

    def _response(self, account: str, intent_id: str) -> str:
        return f"{self._prefix}:response:{account}/{intent_id}"

    def _used(self, account: str, agent: str) -> str:
        return f"{self._prefix}:bytes:{account}/{agent}"


def _cipher(texts: Attachment) -> AESGCM:
    return AESGCM(hmac.digest(texts.salt.encode(), b"kept response", "sha256"))
