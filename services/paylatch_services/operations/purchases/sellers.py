"""Requests to sellers: bounded in time and size, never retried, and only to checked addresses."""

import asyncio
from collections.abc import Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Final
from urllib.parse import urljoin

from paylatch_services.operations.guard import Network
from paylatch_services.operations.purchases.request import SellerRequest, SellerResponse, Target

if TYPE_CHECKING:
    from paylatch_services.operations.purchases.exchange import Exchanges

ASK_TIMEOUT_S: Final = 30.0
PAID_TIMEOUT_S: Final = 120.0  # Longer, because hanging up now loses what was paid for.
MOST_REDIRECTS: Final = 5

_KEEPS_METHOD: Final = (307, 308)
_REDIRECTS: Final = (301, 302, 303, *_KEEPS_METHOD)


class Sellers:
    def __init__(self, allowed: Sequence[Network]) -> None:
        self._allowed = allowed
        self._exchanges: Exchanges | None = None

    async def close(self) -> None:
        if self._exchanges is not None:
            await self._exchanges.close()

    async def ask(self, request: SellerRequest) -> tuple[SellerRequest, SellerResponse]:
        """Makes the unpaid request. Gives the last one made, after redirects within the origin."""
        exchanges = await self._open()
        deadline = asyncio.get_running_loop().time() + ASK_TIMEOUT_S
        response = await exchanges.make(request, deadline)
        for _ in range(MOST_REDIRECTS):
            if (redirected := _redirected(request, response)) is None:
                break
            request, response = redirected, await exchanges.make(redirected, deadline)
        return request, response

    async def pay(self, request: SellerRequest) -> SellerResponse:
        """No redirect is followed, so the signature goes to one place, once."""
        exchanges = await self._open()
        return await exchanges.make(request, asyncio.get_running_loop().time() + PAID_TIMEOUT_S)

    async def _open(self) -> "Exchanges":
        if self._exchanges is None:  # Its HTTP client is large, and many gateways never fetch.
            module = await asyncio.to_thread(import_module, f"{__package__}.exchange")
            self._exchanges = self._exchanges or module.Exchanges(self._allowed)
        return self._exchanges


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
