"""Stands between Paylatch and the chain's node, and can play dead. The sellers go round it."""

from collections.abc import Iterator
from contextlib import contextmanager
from random import Random
from typing import Final

from paylatch_services.proving.drill.buying.relay import Answer, Relay, Request, plain_answer

_WAYS_TO_BE_DEAD: Final = (
    None,
    plain_answer(502, b"<html>Bad Gateway</html>"),
    plain_answer(200, b'{"jsonrpc":"2.0","id":1,"error":{"code":-32603,"message":"no backend"}}'),
)


class NodeProxy(Relay):
    def __init__(self, rpc_url: str, seed: int) -> None:
        super().__init__(rpc_url)
        self.refused = 0
        self._random = Random(seed)
        self._outages: set[object] = set()

    @contextmanager
    def dead(self) -> Iterator[None]:
        self._outages.add(outage := object())
        try:
            yield
        finally:
            self._outages.remove(outage)

    def answer(self, request: Request) -> Answer | None:
        if not self._outages:
            return self.forward(request)
        self.refused += 1
        return self._random.choice(_WAYS_TO_BE_DEAD)
