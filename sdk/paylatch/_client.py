"""The blocking client."""

from typing import Self, TypeVar

from paylatch._operations import Operations
from paylatch._operations.methods import Blocking
from paylatch_common.closeable import Closeable
from paylatch_common.flow import Flow, drive
from paylatch_common.http import RETRY_FOR_S, Api

T = TypeVar("T")


class Client(Operations, Blocking, Closeable):
    """One token's connection to a gateway. Threads may share it.

    A request that gets no answer is sent again, unchanged, for `patience_s`.
    """

    def __init__(self, url: str, token: str, *, patience_s: float = RETRY_FOR_S) -> None:
        self._api = Api(url, token, retry_for_s=patience_s)
        self._url, self._patience_s = url, patience_s

    def close(self) -> None:
        self._api.close()

    def with_token(self, token: str) -> Self:
        """Another client of this gateway, as for a customer's token. Close each on its own."""
        return type(self)(self._url, token, patience_s=self._patience_s)

    def _run(self, flow: Flow[T]) -> T:
        return drive(self._api, flow)


class ClientOver(Client):
    """Shares a connection that its caller has opened, and will close."""

    def __init__(self, api: Api) -> None:
        self._api = api
