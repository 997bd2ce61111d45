"""An agent of the OpenAI Agents SDK pays an invoice over MCP. It needs no model and no API key.

    pip install openai-agents
    PAYLATCH_URL=... PAYLATCH_TOKEN=... python examples/openai_agents_mcp.py

The token is an agent's that may pay 45.00 EUR to the payee `nord`. Run it twice: it pays once.
"""

import asyncio
import os
from functools import partial

import httpx2
from agents import Agent, Model, Runner, RunResult, ToolCallOutputItem, set_tracing_disabled
from agents.mcp import MCPServerStreamableHttp
from agents.testing import ScriptedModel, assistant_message, function_call

set_tracing_disabled(True)  # Traces would carry payment details to OpenAI.

INVOICE = {
    "intent_id": "nord-invoice-087",
    "payee": "nord",
    "amount": "45.00",
    "currency": "EUR",
    "reference": "087",
}


def connect(url: str, token: str) -> MCPServerStreamableHttp:
    return MCPServerStreamableHttp(
        {
            "url": f"{url}/mcp",
            "headers": {"Authorization": f"Bearer {token}"},
            "httpx_client_factory": partial(httpx2.AsyncClient, trust_env=False),  # No proxy.
        },
        name="paylatch",
    )


async def ask(paylatch: MCPServerStreamableHttp, model: Model | str, request: str) -> RunResult:
    agent = Agent("Ops Agent", instructions="Pay invoices.", model=model, mcp_servers=[paylatch])
    return await Runner.run(agent, request)


async def main() -> None:
    # Stands in for a model. Pass a model's name instead, and it chooses the calls itself.
    model = ScriptedModel(
        [
            [function_call("find_payees", {"query": "nord"}, call_id="1")],
            [function_call("propose_payment", INVOICE, call_id="2")],
            [function_call("get_payment", {"intent_id": INVOICE["intent_id"]}, call_id="3")],
            [assistant_message("I proposed the payment and checked on it.")],
        ]
    )
    async with connect(os.environ["PAYLATCH_URL"], os.environ["PAYLATCH_TOKEN"]) as paylatch:
        run = await ask(paylatch, model, "Pay Nord's invoice 087, for 45.00 EUR.")
    for item in run.new_items:
        if isinstance(item, ToolCallOutputItem):
            print(item.output["text"])


if __name__ == "__main__":
    asyncio.run(main())
