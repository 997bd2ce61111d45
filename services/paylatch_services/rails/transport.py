"""One HTTP request to a provider: never repeated, redirected or queued, and bounded in time."""

import asyncio
import base64
import secrets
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


class Transport:
    def __init__(self, timeout_s: float, headers: Mapping[str, str]) -> None:
        self._timeout_s = timeout_s
        self._headers = {"Accept": "application/json", "User-Agent": "paylatch", **headers}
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
            async with (
                asyncio.timeout(self._timeout_s),
                self._open_session().request(
                    method, url, headers=headers, data=body, allow_redirects=False
                ) as response,
            ):
                return translate(response.status, await _read_bounded(response))
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError):
            return translate_unreachable(action)
        except TimeoutError:
            return Answer("no_answer", reason="timeout")
        except aiohttp.ClientResponseError:
            return Answer("no_answer", reason="unreadable reply: not HTTP")
        except (aiohttp.ClientError, OSError):
            return Answer("no_answer", reason="connection lost")

    async def close(self) -> None:
        session, self._session = self._session, None
        if session is not None:
            await session.close()

    def _open_session(self) -> aiohttp.ClientSession:
        if self._session is None:
            self._session = aiohttp.ClientSession(
                # The settler bounds the calls. A queue here would hold a permit past its life.
                connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=_KEEP_ALIVE_S),
                timeout=aiohttp.ClientTimeout(connect=self._timeout_s * _CONNECT_SHARE_OF_TIMEOUT),
                headers=self._headers,
                cookie_jar=aiohttp.DummyCookieJar(),
                trust_env=False,
            )
            # aiohttp repeats a GET whose connection drops, and has no public switch for that.
            self._session._retry_connection = False
        return self._session


def made_up_key() -> str:
    """For a probe, so that no real payment tests a failing rail."""
    return base64.b32encode(secrets.token_bytes(20)).decode()


async def _read_bounded(response: aiohttp.ClientResponse) -> bytes:
    """The body, or one byte more than is allowed, which makes it unreadable."""
    try:
        return await response.content.readexactly(MAX_REPLY_BYTES + 1)
    except asyncio.IncompleteReadError as whole_body:
        return whole_body.partial
