"""The OpenAI Agents SDK's client, and its example. The SDK is slow to import, so that waits."""

import json

from tests.mcp_clients.clients import in_a_loop
from tests.mcp_clients.story import tell_story


@in_a_loop
async def test_the_frameworks_client_completes_the_demo_story(account, bank):
    from agents.testing import ScriptedModel, assistant_message, function_call

    from examples.openai_agents_mcp import ask, connect

    async def call(tool, arguments):
        steps = [[function_call(tool, arguments, call_id="1")], [assistant_message("Done.")]]
        _, answer, _ = (await ask(paylatch, ScriptedModel(steps), "Go on.")).new_items
        read = json.loads(answer.output["text"])
        return await call(tool, arguments) if read.get("code") == "unavailable" else read

    async with connect(account.url, account.agent.token) as paylatch:
        await tell_story(call, account, bank)


@in_a_loop
async def test_the_example_pays_once_however_often_it_runs(account, bank, monkeypatch, capsys):
    from examples.openai_agents_mcp import main

    monkeypatch.setenv("PAYLATCH_URL", account.url)
    monkeypatch.setenv("PAYLATCH_TOKEN", account.agent.token)

    await main()
    account.agent.reaches("nord-invoice-087", "settled")
    await main()

    assert json.loads(capsys.readouterr().out.splitlines()[-1])["status"] == "settled"
    assert account.paid(bank) == ["nord-invoice-087"]
