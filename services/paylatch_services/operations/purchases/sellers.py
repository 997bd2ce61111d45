"""Requests to sellers: bounded in time and size, never retried, and only to checked addresses."""

import asyncio
from collections.abc import Sequence
from typing import Final
from urllib.parse import urljoin

import aiohttp
import msgspec
from yarl import URL

from paylatch_services.operations.guard import Forbidden, Guard, Network, guarded_connector
from paylatch_services.operations.purchases.request import (
    CONNECTION_HEADERS,
    SellerRequest,
    Target,
)
from paylatch_streams.core.refusals import Refusal

ASK_TIMEOUT_S: Final = 30.0
PAID_TIMEOUT_S: Final = 120.0  # Longer, because hanging up now loses what was paid for.
LARGEST_RESPONSE: Final = 10 * 2**20
MOST_REDIRECTS: Final = 5

_LONGEST_HEADER: Final = 32 * 1024  # An offer travels in one.
_KEEP_ALIVE_S: Final = 1.0  # From the 402 to the paid request, and below any server's idle limit.
_KEEPS_METHOD: Final = (307, 308)
_REDIRECTS: Final = (301, 302, 303, *_KEEPS_METHOD)


class SellerResponse(msgspec.Struct, frozen=True):
    status: int
    headers: tuple[tuple[str, str], ...]  # Their names are in lower case.
    body: bytes

    def without(self, *secrets: str) -> "SellerResponse":
        """For a seller that echoes its request."""
        headers, body = self.headers, self.body
        for secret in secrets:
            blank = "*" * len(secret)
            headers = tuple((name, value.replace(secret, blank)) for name, value in headers)
            body = body.replace(secret.encode(), blank.encode())
        return SellerResponse(self.status, headers, body)


class Sellers:
    def __init__(self, allowed: Sequence[Network]) -> None:
        # Without TLS, anybody on the way could put their own address into the offer.
        self._sessions = {
            "https": _session(Guard(allowed)),
            "http": _session(Guard(allowed, admits_public=False)),
        }

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    async def ask(self, request: SellerRequest) -> tuple[SellerRequest, SellerResponse]:
        """Makes the unpaid request. Gives the last one made, after redirects within the origin."""
        deadline = asyncio.get_running_loop().time() + ASK_TIMEOUT_S
        response = await self._exchange(request, deadline)
        for _ in range(MOST_REDIRECTS):
            if (redirected := _redirected(request, response)) is None:
                break
            request, response = redirected, await self._exchange(redirected, deadline)
        return request, response

    async def pay(self, request: SellerRequest) -> SellerResponse:
        """No redirect is followed, so the signature goes to one place, once."""
        return await self._exchange(request, asyncio.get_running_loop().time() + PAID_TIMEOUT_S)

    async def _exchange(self, request: SellerRequest, deadline: float) -> SellerResponse:
        """Raises Refusal, in words that hold nothing of the seller's."""
        url = URL(str(request.target), encoded=True)
        try:
            async with (
                asyncio.timeout_at(deadline),
                self._sessions[url.scheme].request(
                    request.method,
                    url,
                    # Nothing is unpacked here, so the limit on size is a limit on memory.
                    headers={**request.headers, "accept-encoding": "identity"},
                    data=request.body,
                    allow_redirects=False,
                ) as reply,
            ):
                return await _read(reply)
        except TimeoutError:
            cause = "did not answer in time"
        except aiohttp.ClientSSLError:
            cause = "has no valid TLS certificate"
        except aiohttp.ClientConnectorError as error:
            if isinstance(error.os_error, Forbidden):
                raise _not_allowed(url) from None
            is_unknown = isinstance(error, aiohttp.ClientConnectorDNSError)
            cause = "has a name that could not be resolved" if is_unknown else "took no connection"
        except (aiohttp.ClientError, OSError, ValueError):
            cause = "gave no whole HTTP answer"
        detail = f"{request.target.origin} {cause}. This call signed nothing."
        raise Refusal("upstream", "seller_unreachable", detail)


def _session(guard: Guard) -> aiohttp.ClientSession:
    session = aiohttp.ClientSession(
        connector=guarded_connector(guard, keep_alive_s=_KEEP_ALIVE_S),
        cookie_jar=aiohttp.DummyCookieJar(),  # Every account's requests pass through it.
        headers={"User-Agent": "Paylatch"},
        skip_auto_headers=("Content-Type",),
        trust_env=False,
        auto_decompress=False,
        max_line_size=_LONGEST_HEADER,
        max_field_size=_LONGEST_HEADER,
    )
    # aiohttp retries a GET whose connection drops, and has no public switch for that.
    session._retry_connection = False
    return session


async def _read(reply: aiohttp.ClientResponse) -> SellerResponse:
    if not 200 <= reply.status <= 599:
        raise ValueError("not a final status")
    try:
        await reply.content.readexactly(LARGEST_RESPONSE + 1)
    except asyncio.IncompleteReadError as whole_body:
        headers = ((n.decode("latin-1").lower(), v.decode("latin-1")) for n, v in reply.raw_headers)
        # The length is what a HEAD is asked for, and no body shows it.
        dropped = CONNECTION_HEADERS - ({"content-length"} if reply.method == "HEAD" else set())
        passed_on = tuple(each for each in headers if each[0] not in dropped)
        return SellerResponse(reply.status, passed_on, whole_body.partial)
    detail = f"The response is over {LARGEST_RESPONSE // 2**20} MiB. This call signed nothing."
    raise Refusal("upstream", "response_too_large", detail)


def _redirected(request: SellerRequest, response: SellerResponse) -> SellerRequest | None:
    location = dict(response.headers).get("location")
    if response.status not in _REDIRECTS or location is None:
        return None
    try:
        # Joined as text, since encoding it again would break a signed URL.
        target = Target.of(urljoin(str(request.target), location.encode("latin-1").decode()))
    except ValueError:
        return None
    if target.origin != request.target.origin:
        return None
    if response.status in _KEEPS_METHOD or request.method in ("GET", "HEAD"):
        return request._replace(target=target)
    return request._replace(method="GET", target=target, body=None)


def _not_allowed(url: URL) -> Refusal:
    what = "Plain HTTP is refused" if url.scheme == "http" else "The host's address is not public"
    detail = f"{what}, unless the operator lists the host's network in PAYLATCH_FETCH_ALLOW."
    return Refusal("forbidden", "address_not_allowed", detail, "url")
