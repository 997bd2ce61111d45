"""The HTTP rail: a platform's own payout service."""

import asyncio
from collections.abc import Mapping
from typing import Final

import aiohttp
import msgspec
from standardwebhooks import WebhookVerificationError

from paylatch_schemas.settling import Action, Answer, Order
from paylatch_schemas.times import format_time
from paylatch_services.rails.config import RailConfig
from paylatch_services.rails.rail import ForgedCallback, UnreadableCallback
from paylatch_services.rails.replies import (
    MAX_REPLY_BYTES,
    UnreadableResult,
    read_result,
    translate_reply,
    translate_unreachable,
)
from paylatch_services.rails.signing import webhook_for

# Below the idle limit of common servers (gunicorn's is 2 s). A send on a connection that the
# server is closing would become `unknown` for nothing.
_KEEP_ALIVE_S: Final = 1.0
# Connecting gives up before the whole call does, because only that shows that nothing ran.
_CONNECT_SHARE_OF_TIMEOUT: Final = 0.5


class HttpRail:
    def __init__(self, name: str, config: RailConfig) -> None:
        self.profile = config.profile(name)
        self._config = config
        self._webhook = webhook_for(config.secret.get_secret_value())
        self._session: aiohttp.ClientSession | None = None

    async def send(self, order: Order, not_after_ms: int) -> Answer:
        headers, body = encode_send(order, not_after_ms)
        return await self._call("send", order.key, "POST", "/payments", headers, body)

    async def inquire(self, key: str) -> Answer:
        headers = {"Cache-Control": "no-cache"}
        return await self._call("inquire", key, "GET", f"/payments/{key}", headers)

    async def fence(self, key: str) -> Answer:
        if not self.profile.can_fence:
            return Answer("no_answer", reason="this rail cannot cancel")
        return await self._call("fence", key, "POST", f"/payments/{key}/cancel", {})

    def read_callback(self, headers: Mapping[str, str], body: bytes) -> tuple[str, Answer]:
        try:
            self._webhook.verify(body, dict(headers), json_parse=False)
        except (WebhookVerificationError, UnicodeError) as error:
            raise ForgedCallback(f"The callback's signature is not valid: {error}.") from None
        try:
            return read_result(body)
        except UnreadableResult as error:
            raise UnreadableCallback(f"The callback holds no result: {error}.") from None

    async def close(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            await session.close()

    async def _call(
        self,
        action: Action,
        key: str,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
    ) -> Answer:
        try:
            async with (
                asyncio.timeout(self._config.timeout_s),
                self._open_session().request(
                    method,
                    self._config.url + path,
                    headers=headers,
                    data=body,
                    allow_redirects=False,
                ) as response,
            ):
                return translate_reply(action, key, response.status, await _read_bounded(response))
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            return translate_unreachable(action)
        except TimeoutError:
            return Answer("no_answer", reason="timeout")
        except aiohttp.ClientResponseError:
            return Answer("no_answer", reason="unreadable reply: not HTTP")
        except (aiohttp.ClientError, OSError):
            return Answer("no_answer", reason="connection lost")

    def _open_session(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                # The settler bounds the calls. A queue here would hold a permit past its life.
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_S),
                timeout=aiohttp.ClientTimeout(
                    connect=self._config.timeout_s * _CONNECT_SHARE_OF_TIMEOUT
                ),
                headers={
                    "Authorization": f"Bearer {self._config.secret.get_secret_value()}",
                    "Accept": "application/json",
                    "User-Agent": "paylatch",
                },
                cookie_jar=aiohttp.DummyCookieJar(),
                trust_env=False,
            )
            # aiohttp repeats a GET whose connection drops, and has no public switch for that.
            self._session._retry_connection = False
        return self._session


def encode_send(order: Order, not_after_ms: int) -> tuple[dict[str, str], bytes]:
    headers = {
        "Content-Type": "application/json",
        "Idempotency-Key": order.key,
        "Paylatch-Not-After": format_time(not_after_ms),
    }
    # As a dict, so that absent fields are sent as null.
    body = msgspec.json.encode(msgspec.structs.asdict(order))
    return headers, body


async def _read_bounded(response: aiohttp.ClientResponse) -> bytes:
    """The body, or one byte more than is allowed, which makes it unreadable."""
    try:
        return await response.content.readexactly(MAX_REPLY_BYTES + 1)
    except asyncio.IncompleteReadError as whole_body:
        return whole_body.partial
