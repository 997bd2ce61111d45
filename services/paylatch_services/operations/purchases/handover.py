"""Tells the ledger of a delivery, once the agent itself has the response.

Until then the purchase is not delivered, so an agent that timed out, or whose gateway died, cannot
pay again under a new ID. An agent that has its response may buy the same again at once, at any
gateway. A short note in Redis makes that fetch wait until the ledger has been told.
"""

import asyncio
from typing import Final

from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.purchases.courier import report_response
from paylatch_services.operations.purchases.request import SellerResponse

_LONGEST_S: Final = 5
_POLL_S: Final = 0.005


async def hand_over(
    backend: Backend, who: Principal, request: str, intent_id: str, response: SellerResponse
) -> None:
    """Call it last before answering. `request` is the request's digest."""

    async def report() -> None:
        await report_response(backend, who.account, intent_id, response)
        await backend.kept.end_handover(name)

    name = _name(who, request)
    await backend.kept.begin_handover(name, _LONGEST_S)
    if who.has_left is not None and await who.has_left():
        await backend.kept.end_handover(name)
    else:
        backend.errands.start(report())


async def wait_for_handover(backend: Backend, who: Principal, request: str) -> None:
    for _ in range(int(_LONGEST_S / _POLL_S)):
        if not await backend.kept.is_handing_over(_name(who, request)):
            return
        await asyncio.sleep(_POLL_S)


def _name(who: Principal, request: str) -> str:
    return f"{who.account}/{who.agent}/{request}"
