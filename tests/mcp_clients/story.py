"""The demo story's payments, through any client, judged by the bank's own record."""

import asyncio

from tests.mcp_clients.clients import intent
from tests.system.api import ok


async def tell_story(call, account, bank):
    """`call(tool, arguments)` acts as the account's agent, and fails on an error result."""

    async def propose(intent_id, amount, **more):
        payment = await call("propose_payment", intent(intent_id, amount, **more))
        return payment["status"], payment.get("reason")

    async def get(intent_id):
        return await call("get_payment", {"intent_id": intent_id})

    async def settles(intent_id):
        async with asyncio.timeout(60):
            while (await get(intent_id))["status"] != "settled":  # noqa: ASYNC110
                await asyncio.sleep(0.05)

    await propose("paper", "45.00")
    await settles("paper")
    assert await propose("charter", "640.00") == ("denied", "per_payment_limit")
    assert await propose("parts", "180.00", payee="stranger") == ("denied", "payee_not_allowed")

    assert (await propose("inv-088", "120.00"))[0] == "awaiting_approval"
    assert account.paid(bank) == ["paper"]
    account.approve("inv-088")
    await settles("inv-088")

    hosting = f"hosting-{account.id}"  # The bank, and so its faults, are shared.
    bank.arm("drop_answer", intent_id=hosting)
    await asyncio.gather(*(propose(hosting, "80.00") for _ in range(10)))
    await settles(hosting)
    assert (await propose(hosting, "80.00"))[0] == "settled"
    assert (hosting, "drop_answer") in bank.faults_applied()

    await propose("flight", "135.00")
    ok(account.owner.post("/v1/agents/ops/pause"))
    waiting = await get("flight")
    assert (waiting["status"], waiting["frozen"]) == ("awaiting_approval", True)
    assert await propose("taxi", "20.00") == ("denied", "agent_paused")

    paid = [(each.intent_id, each.amount_minor) for each in account.transfers(bank)]
    assert paid == [("paper", 45_00), ("inv-088", 120_00), (hosting, 80_00)]
