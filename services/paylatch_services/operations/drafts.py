"""The pages that answered a person's forms, kept in Redis so that any gateway can show them again.

Each is encrypted under its session's cookie, which is stored nowhere. So Redis can lose one, but
can neither read nor forge it.
"""

import asyncio
import base64
import hmac
import zlib
from contextlib import suppress
from typing import Final, cast

import msgspec
import redis
import redis.asyncio
import structlog
from cryptography.fernet import Fernet, InvalidToken
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

_LIFE_S: Final = 3600
_MOST_OF_A_PERSON: Final = 30
_MOST_BYTES: Final = 512 * 1024
_FAILURES: Final = (redis.RedisError, OSError)

_log: Final = structlog.get_logger()


class Draft(msgspec.Struct):
    status: int
    pages: dict[str, str]  # By language.


class Drafts:
    def __init__(self, redis_url: str, ledger_id: str) -> None:
        # One more try, since the first after a restart of Redis meets a dead connection.
        self._redis = redis.asyncio.Redis.from_url(
            redis_url, socket_timeout=1, socket_connect_timeout=0.25, retry=Retry(NoBackoff(), 1)
        )
        self._prefix = f"paylatch:{ledger_id}:drafts"

    async def close(self) -> None:
        await self._redis.aclose()

    async def keep(self, author: str, id: str, cookie: str, draft: Draft) -> bool:
        sealed = _cipher(cookie, id).encrypt(zlib.compress(msgspec.msgpack.encode(draft)))
        if len(sealed) > _MOST_BYTES:
            return False
        name = f"{self._prefix}:{author}"
        try:
            async with self._redis.pipeline() as together:
                together.lpush(name, id.encode() + sealed)
                together.ltrim(name, 0, _MOST_OF_A_PERSON - 1)
                together.expire(name, _LIFE_S)
                await together.execute()
        except _FAILURES as error:
            _log.warning("Redis did not keep a page of the console", cause=type(error).__name__)
            return False
        return True

    async def find(self, author: str, id: str, cookie: str) -> Draft | None:
        with suppress(InvalidToken, *_FAILURES):
            kept = await self._redis.lrange(f"{self._prefix}:{author}", 0, _MOST_OF_A_PERSON)
            for each in cast("list[bytes]", kept):
                if each.startswith(id.encode()):
                    packed = _cipher(cookie, id).decrypt(each.removeprefix(id.encode()), _LIFE_S)
                    return msgspec.msgpack.decode(zlib.decompress(packed), type=Draft)
        return None

    async def keep_file(self, author: str, id: str, cookie: str, data: bytes) -> bool:
        """A person has one uploaded file at a time."""
        sealed = await asyncio.to_thread(lambda: _cipher(cookie, id).encrypt(zlib.compress(data)))
        with suppress(*_FAILURES):
            return bool(await self._redis.set(f"{self._prefix}-file:{author}", sealed, ex=_LIFE_S))
        return False

    async def find_file(self, author: str, id: str, cookie: str) -> bytes | None:
        with suppress(InvalidToken, *_FAILURES):
            sealed = await self._redis.get(f"{self._prefix}-file:{author}") or b""
            cipher = _cipher(cookie, id)
            return await asyncio.to_thread(lambda: zlib.decompress(cipher.decrypt(sealed)))
        return None


def _cipher(cookie: str, id: str) -> Fernet:
    key = hmac.digest(cookie.encode(), f"draft/{id}".encode(), "sha256")
    return Fernet(base64.urlsafe_b64encode(key))
