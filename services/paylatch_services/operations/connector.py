"""Connections that go only where a guard lets them."""

import socket

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult

from paylatch_services.operations.guard import Guard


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


def guarded_connector(guard: Guard, keep_alive_s: float | None = None) -> aiohttp.TCPConnector:
    def open_socket(info: aiohttp.AddrInfoType) -> socket.socket:
        # Every connection passes here, also to a literal address, which no resolver sees.
        family, kind, protocol, _, address = info
        guard.check(address[0])
        return socket.socket(family, kind, protocol)

    return aiohttp.TCPConnector(
        resolver=_GuardedResolver(guard),
        socket_factory=open_socket,
        force_close=keep_alive_s is None,
        keepalive_timeout=keep_alive_s,
        limit=0,  # Callers have their own limits. A shared one would let a slow host block others.
    )
