"""JSON-RPC to the local node, and the encoding of a contract call."""

from typing import Any

import httpx
from eth_abi.abi import encode
from eth_utils.crypto import keccak

from paylatch_common.closeable import Closeable
from paylatch_infra.errors import StackError


class RpcError(StackError):
    """The node did not answer, refused a call, or ran a transaction that reverted."""


class Rpc(Closeable):
    """Call it with a method and its parameters. Threads may share one."""

    def __init__(self, url: str) -> None:
        self._url = url
        # A proxy that the environment names could not reach this machine's loopback.
        self._http = httpx.Client(timeout=60, trust_env=False)

    def __call__(self, method: str, *params: object) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
        try:
            answer = self._http.post(self._url, json=request).raise_for_status().json()
        except (httpx.HTTPError, ValueError) as error:
            raise RpcError(f"The node at {self._url} did not answer {method}: {error}") from error
        if "error" in answer:
            raise RpcError(f"The node refused {method}: {answer['error']['message']}")
        return answer["result"]

    def close(self) -> None:
        self._http.close()


def calldata(function: str, *arguments: object) -> str:
    """A call of `function`, which is a full signature such as `mint(address,uint256)`."""
    types = [each for each in function.partition("(")[2].removesuffix(")").split(",") if each]
    return "0x" + (keccak(text=function)[:4] + encode(types, arguments)).hex()
