"""One attempt to post one notice."""

import asyncio
import socket
from datetime import UTC, datetime
from typing import Final, NamedTuple, Self

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from standardwebhooks.webhooks import Webhook

from paylatch_services.notify.guard import Forbidden, Guard
from paylatch_services.notify.notices import Notice

TIMEOUT_S: Final = 10.0


class Target(NamedTuple):
    url: str | None  # None if its attachment has been erased.
    secret: str


class _GuardedResolver(AbstractResolver):
    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        return [
            ResolveResult(
                hostname=host,
                host=address,
                port=port,
                family=socket.AF_INET6 if ":" in address else socket.AF_INET,
                proto=0,
                flags=socket.AI_NUMERICHOST,
            )
            for address in await self._guard.addresses_of(host)
        ]

    async def close(self) -> None:
        """It holds nothing."""


class Courier:
    def __init__(self, guard: Guard, timeout_s: float = TIMEOUT_S) -> None:
        def open_socket(info: aiohttp.AddrInfoType) -> socket.socket:
            # Every connection passes here, also to a literal address, which no resolver sees.
            family, kind, protocol, _, address = info
            guard.check(address[0])
            return socket.socket(family, kind, protocol)

        self._timeout_s = timeout_s
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(
                resolver=_GuardedResolver(guard),
                socket_factory=open_socket,
                force_close=True,
                limit=0,  # Each receiver has its own limit. A shared one would let it block others.
            ),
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
