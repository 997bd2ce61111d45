"""One attempt to post one notice."""

import asyncio
from datetime import UTC, datetime
from typing import Final, NamedTuple, Self

import aiohttp
from standardwebhooks.webhooks import Webhook

from paylatch_services.notify.notice import Notice
from paylatch_services.operations.connector import guarded_connector
from paylatch_services.operations.guard import Forbidden, Guard

TIMEOUT_S: Final = 10.0


class Target(NamedTuple):
    url: str | None  # None if its attachment has been erased.
    secret: str


class Courier:
    def __init__(self, guard: Guard, timeout_s: float = TIMEOUT_S) -> None:
        self._timeout_s = timeout_s
        self._session = aiohttp.ClientSession(
            connector=guarded_connector(guard),
            cookie_jar=aiohttp.DummyCookieJar(),
            headers={"User-Agent": "Paylatch", "Content-Type": "application/json"},
            trust_env=False,
            auto_decompress=False,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._session.close()

    async def post(self, target: Target, notice: Notice) -> str | None:
        """None if the receiver took it. Else why not, in words free of the URL and the reply."""
        if target.url is None:
            return "the URL has been erased; set the webhook again"
        now = datetime.now(UTC)
        headers = {
            "webhook-id": notice.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(target.secret).sign(notice.id, now, notice.body),
        }
        try:
            async with (
                asyncio.timeout(self._timeout_s),
                self._session.post(
                    target.url, data=notice.body.encode(), headers=headers, allow_redirects=False
                ) as reply,
            ):
                # The body is never read, so its size does not matter.
                return None if 200 <= reply.status < 300 else f"it answered {reply.status}"
        except TimeoutError:
            return f"it did not answer within {self._timeout_s:g} s"
        except aiohttp.ClientSSLError:
            return "its TLS handshake or certificate is not valid"
        except aiohttp.ClientConnectorError as error:
            is_ours = isinstance(error.os_error, Forbidden)
            if is_ours or isinstance(error, aiohttp.ClientConnectorDNSError):
                return str(error.os_error)
            return "no connection could be made"
        except (aiohttp.ClientError, OSError, ValueError):
            return "it gave no valid HTTP answer"
