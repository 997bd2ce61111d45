"""One request to a seller, on the wire."""

import asyncio
from collections.abc import Sequence
from typing import Final

import aiohttp
from yarl import URL

from paylatch_services.operations.connector import guarded_connector
from paylatch_services.operations.guard import Forbidden, Guard, Network
from paylatch_services.operations.purchases.request import (
    CONNECTION_HEADERS,
    LARGEST_RESPONSE,
    SellerRequest,
    SellerResponse,
)
from paylatch_streams.core.refusals import Refusal

_LONGEST_HEADER: Final = 32 * 1024  # An offer travels in one.
_KEEP_ALIVE_S: Final = 1.0  # From the 402 to the paid request, and below any server's idle limit.


class Exchanges:
    def __init__(self, allowed: Sequence[Network]) -> None:
        # Without TLS, anybody on the way could put their own address into the offer.
        self._sessions = {
            "https": _session(Guard(allowed)),
            "http": _session(Guard(allowed, admits_public=False)),
        }

    async def close(self) -> None:
        for session in self._sessions.values():
            await session.close()

    async def make(self, request: SellerRequest, deadline: float) -> SellerResponse:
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


def _not_allowed(url: URL) -> Refusal:
    what = "Plain HTTP is refused" if url.scheme == "http" else "The host's address is not public"
    detail = f"{what}, unless the operator lists the host's network in PAYLATCH_FETCH_ALLOW."
    return Refusal("forbidden", "address_not_allowed", detail, "url")
