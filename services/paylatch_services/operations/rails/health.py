"""Whether each rail is being served, as the ledger hears it from the settlers."""

import asyncio
import time
from collections.abc import Collection
from typing import Final, get_args

from pydantic import BaseModel, Field

from paylatch_schemas.commands import Ping
from paylatch_schemas.times import format_time
from paylatch_services.operations.backend import OPERATOR, Backend, Principal
from paylatch_streams.core.settlement.settlers import ANSWERS_WITHIN_MS, RailState, RailStatuses

_BEST_FIRST: Final = get_args(RailState)
_TIMEOUT_S: Final = 3.0
_ASK_AGAIN_S: Final = 0.1
_LONGEST_WAIT_S: Final = ANSWERS_WITHIN_MS / 1000 + _ASK_AGAIN_S


class RailView(BaseModel):
    rail: str
    state: RailState = Field(description="For the operator, the worst on any shard.")
    settlers: int = Field(description="Those that offered to serve it in the last 10 seconds.")
    last_contact_at: str | None = Field(description="When its provider last answered a settler.")

    @classmethod
    def of(cls, rail: str, shards: list[RailStatuses]) -> "RailView":
        services = [each.of(rail) for each in shards]
        worst = max(services, key=lambda each: _BEST_FIRST.index(each.state))
        contact_ms = max(each.last_contact_ms or 0 for each in services)
        return cls(
            rail=rail,
            state=worst.state,
            settlers=worst.settlers,
            last_contact_at=format_time(contact_ms) if contact_ms else None,
        )


async def rail_statuses(backend: Backend, shard: int, rails: Collection[str] = ()) -> RailStatuses:
    """Asking wakes the settlers that are asleep, so it waits for them: until these rails are
    seen to work, or else until all have had time to answer.
    """

    async def ask() -> RailStatuses:
        reply = await backend.ledger.ask(shard, OPERATOR.caller, Ping(), timeout_s=_TIMEOUT_S)
        return reply.rail_statuses or RailStatuses({}, is_complete=False)

    found, give_up_at = await ask(), time.monotonic() + _LONGEST_WAIT_S
    while not found.is_complete and time.monotonic() < give_up_at:
        await asyncio.sleep(_ASK_AGAIN_S)
        found = await ask()
        if rails and all(found.of(rail).state == "working" for rail in rails):
            break
    return found


async def read_rails(backend: Backend, who: Principal) -> list[RailView]:
    if who.role == "operator":
        asked = (rail_statuses(backend, n, backend.rails) for n in range(backend.cluster.shards))
        shards = await asyncio.gather(*asked)
        served = (rail for each in shards for rail, found in each.rails.items() if found.settlers)
        rails = set(backend.rails).union(served)
    else:
        rails = await backend.read(who, lambda a: {f.rail for f in a.setup.funding})
        shards = [await rail_statuses(backend, backend.history.shard_of(who.account), rails)]
    return [RailView.of(rail, shards) for rail in sorted(rails)]
