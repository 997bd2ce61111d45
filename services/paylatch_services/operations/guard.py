"""Which addresses a webhook or a fetch may reach. No URL may lead into the operator's network."""

import asyncio
import socket
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address
from typing import Final

from yarl import URL

Network = IPv4Network | IPv6Network
LookUp = Callable[[str], Awaitable[Sequence[str]]]

_LOOKUP_S: Final = 5.0
_GLOBAL_UNICAST: Final = IPv6Network("2000::/3")
_NAT64: Final = IPv6Network("64:ff9b::/96")
# Some versions of Python call these global: protocol assignments, 6to4 and documentation.
_SPECIAL: Final = (
    IPv4Network("192.0.0.0/24"),
    IPv4Network("192.88.99.0/24"),
    IPv6Network("2001::/23"),
    IPv6Network("2002::/16"),
    IPv6Network("3fff::/20"),
)
# Not the loop's own few threads, which a handful of slow name servers could fill.
_LOOKUPS: Final = ThreadPoolExecutor(256, thread_name_prefix="lookups")


class Forbidden(OSError):
    """It does not name the address, which would tell an owner about the operator's network."""

    def __init__(self) -> None:
        super().__init__(
            "the host is at an address that is not public, "
            "and the operator has not allowed it in PAYLATCH_WEBHOOK_ALLOW"
        )


def is_permitted(text: str, allowed: Sequence[Network], admits_public: bool = True) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address) and (address.ipv4_mapped or address in _NAT64):
        address = IPv4Address(address.packed[-4:])
    if any(address in network for network in allowed):
        return True
    if not admits_public or address.is_multicast or any(address in network for network in _SPECIAL):
        return False
    return address.is_global and (address.version == 4 or address in _GLOBAL_UNICAST)


def host_of(text: str) -> str:
    """Raises ValueError, without quoting the URL, unless a webhook can have it."""
    try:
        url = URL(text)
        host, port = url.raw_host, url.port
    except ValueError:
        raise ValueError("is not a URL; write one such as https://example.com/hooks") from None
    if url.scheme not in ("http", "https") or not host or not port:
        raise ValueError("must start with https:// or http://, and then name a host")
    if url.raw_user is not None or url.raw_password is not None:
        raise ValueError("must not hold a user or password; check the signature instead")
    if not text.isprintable() or " " in text:
        raise ValueError("must not hold spaces or control characters")
    if host.replace(".", "").isdigit() and not _is_address(host):
        raise ValueError("write an IPv4 address as four decimal numbers")
    return host


def _is_address(host: str) -> bool:
    try:
        ip_address(host)
    except ValueError:
        return False
    return True


async def look_up_in_dns(host: str) -> Sequence[str]:
    found = await asyncio.get_running_loop().run_in_executor(
        _LOOKUPS, socket.getaddrinfo, host, None, socket.AF_UNSPEC, socket.SOCK_STREAM
    )
    return [str(address[0]) for *_, address in found]


class Guard:
    def __init__(
        self,
        allowed: Sequence[Network],
        look_up: LookUp = look_up_in_dns,
        *,
        admits_public: bool = True,
    ) -> None:
        self._allowed, self._admits_public = allowed, admits_public
        self._look_up = look_up

    def check(self, address: str) -> None:
        if not is_permitted(address, self._allowed, self._admits_public):
            raise Forbidden

    async def addresses_of(self, host: str) -> Sequence[str]:
        """Raises Forbidden if any of them is, and another OSError if there are none."""
        try:
            async with asyncio.timeout(_LOOKUP_S):
                addresses = [host] if _is_address(host) else await self._look_up(host)
        except (OSError, UnicodeError):
            raise OSError("the host's name could not be resolved") from None
        for address in addresses:
            self.check(address)
        return addresses
