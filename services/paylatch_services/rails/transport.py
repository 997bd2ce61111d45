"""One HTTP request to a provider: never retried, redirected or queued, and bounded in time."""

import asyncio
import ssl
from collections.abc import Callable, Mapping
from typing import Final

import aiohttp

from paylatch_schemas.settling import Action, Answer
from paylatch_services.rails.replies import MAX_REPLY_BYTES, translate_unreachable

# Below the idle limit of common servers (gunicorn's is 2 s). A send on a connection that the
# server is closing would become `unknown` for nothing.
_KEEP_ALIVE_S: Final = 1.0
# Connecting gives up before the whole call does, because only that shows that nothing ran.
_CONNECT_SHARE_OF_TIMEOUT: Final = 0.5
_HEADERS: Final = {"Accept": "application/json", "User-Agent": "paylatch"}

NEVER_CONNECTED: Final = (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError)


class Transport:
    def __init__(
        self, timeout_s: float, headers: Mapping[str, str], ca_file: str | None = None
    ) -> None:
        self._timeout_s = timeout_s
        self._headers = {**_HEADERS, **headers}
        self._ca_file = ca_file
        self._session: aiohttp.ClientSession | None = None

    async def call(
        self,
        action: Action,
        method: str,
        url: str,
        *,
        translate: Callable[[int, bytes], Answer],
        headers: Mapping[str, str] | None = None,
        body: bytes | None = None,
    ) -> Answer:
        """`translate` gets the status code and the body, if there is a reply at all."""
        try:
            async with asyncio.timeout(self._timeout_s):
                content, status, _ = await self.request(method, url, headers, body, MAX_REPLY_BYTES)
                return translate(status, content)
        except NEVER_CONNECTED:
            return translate_unreachable(action)
        except TimeoutError:
            return Answer("no_answer", reason="timeout")
        except aiohttp.ClientResponseError:
            return Answer("no_answer", reason="unreadable reply: not HTTP")
        except (aiohttp.ClientError, OSError):
            return Answer("no_answer", reason="connection lost")

    async def request(
        self, method: str, url: str, headers: Mapping[str, str] | None, body: object, limit: int
    ) -> tuple[bytes, int, Mapping[str, str]]:
        """The reply's body, status and headers. A body is cut off one byte past `limit`."""
        async with self._open_session().request(
            method, url, headers=headers, data=body, allow_redirects=False
        ) as response:
            try:
                content = await response.content.readexactly(limit + 1)
            except asyncio.IncompleteReadError as whole_body:
                content = whole_body.partial
            return content, response.status, response.headers

    async def close(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            await session.close()

    def _open_session(self) -> aiohttp.ClientSession:
        if self._session is None:
            tls = ssl.create_default_context(cafile=self._ca_file) if self._ca_file else True
            self._session = aiohttp.ClientSession(
                # The settler bounds the calls. A queue here would hold a permit past its life.
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_S, ssl=tls),
                timeout=aiohttp.ClientTimeout(connect=self._timeout_s * _CONNECT_SHARE_OF_TIMEOUT),
                headers=self._headers,
                cookie_jar=aiohttp.DummyCookieJar(),
                trust_env=False,
            )
            # aiohttp retries a GET whose connection drops, and has no public switch for that.
            self._session._retry_connection = False
        return self._session
