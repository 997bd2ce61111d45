"""The doubts about a policy, which must never keep the gateway from a pause."""

import asyncio
import threading
from types import SimpleNamespace

from msgspec.structs import replace

from paylatch_services.console import outlook
from tests.core.harness import Ledger


def test_other_requests_get_their_turn_while_the_largest_policy_is_judged(monkeypatch):
    account, turns, threads = Ledger.ready().account, [], []
    payees = ("nord", *(f"supplier-{number}" for number in range(4999)))
    monkeypatch.setattr(outlook, "near_misses", lambda *_: threads.append(threading.get_ident()))

    async def read(look):
        turns.append("review")
        return look(account)

    async def review():
        policy = replace(account.policy_of("ops"), payees=payees)
        task = asyncio.create_task(outlook.Doubts.of(SimpleNamespace(read=read), policy))
        while not task.done():
            turns.append("other")
            await asyncio.sleep(0)
        return task.result()

    assert asyncio.run(review()).payees == {"unsaved": list(payees[1:])}
    assert turns[:100] == ["other", "review"] * 50
    assert threads != [threading.get_ident()]
