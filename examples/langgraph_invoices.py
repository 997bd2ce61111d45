"""A LangGraph graph that pays two invoices, and survives being killed between pay and checkpoint.

    export PAYLATCH_URL=... PAYLATCH_TOKEN=...        # an agent's token
    python examples/langgraph_invoices.py --crash     # pays the first invoice, and is killed
    python examples/langgraph_invoices.py             # resumes; the second waits for a person
    python examples/langgraph_invoices.py             # once it is approved, finishes

LangGraph runs a node again from its top after an interrupt or a crash. That is safe here because
the intent's ID comes from the invoice, and not from anything that the graph has to remember.
"""

import argparse
import os
import signal
from decimal import Decimal
from typing import TypedDict

import langsmith
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import END, START, StateGraph
from langgraph.types import Command, interrupt

from paylatch import Client, Intent, derive_intent_id

INVOICES = {"201": "45.00", "202": "120.00"}


class Books(TypedDict):
    unpaid: dict[str, str]
    outcomes: dict[str, str]


def build_graph(client: Client, *, crash: bool) -> StateGraph[Books]:
    def pay_next(state: Books) -> Books:
        (number, amount), *rest = state["unpaid"].items()
        intent = Intent(
            derive_intent_id("invoice", "nord", number),
            payee="nord",
            amount=Decimal(amount),
            currency="EUR",
            reference=number,
        )
        while (payment := client.pay(intent)).retry == "same_id":
            # Resuming approves nothing: it only makes the node ask Paylatch again.
            interrupt(f"Invoice {number} ({payment.intent_id}) is {payment.status}.")
        print(f"Invoice {number}: {payment.status}", flush=True)
        if crash:
            os.kill(os.getpid(), signal.SIGKILL)
        return {"unpaid": dict(rest), "outcomes": {**state["outcomes"], number: payment.status}}

    graph = StateGraph(Books)
    graph.add_node(pay_next)
    graph.add_edge(START, "pay_next")
    graph.add_conditional_edges("pay_next", lambda state: "pay_next" if state["unpaid"] else END)
    return graph


def main() -> None:
    parser = argparse.ArgumentParser(description="Pays two invoices, once each.")
    parser.add_argument("--checkpoints", default="checkpoints.sqlite")
    parser.add_argument("--crash", action="store_true", help="kill -9 just after a payment")
    options = parser.parse_args()
    thread: RunnableConfig = {"configurable": {"thread_id": "invoices"}}

    with (
        langsmith.tracing_context(enabled=False),
        Client(os.environ["PAYLATCH_URL"], os.environ["PAYLATCH_TOKEN"]) as client,
        SqliteSaver.from_conn_string(options.checkpoints) as checkpoints,
    ):
        graph = build_graph(client, crash=options.crash).compile(checkpoints)
        saved = graph.get_state(thread)
        if saved.created_at is None:
            graph.invoke(Books(unpaid=INVOICES, outcomes={}), thread, durability="sync")
        else:
            print(f"Resuming with {list(saved.values['unpaid'])} unpaid.")
            graph.invoke(
                Command(resume=True) if saved.interrupts else None, thread, durability="sync"
            )
        saved = graph.get_state(thread)
    if saved.interrupts:
        print(f"Interrupted: {saved.interrupts[0].value}")
    else:
        print(f"Done: {saved.values['outcomes']}")


if __name__ == "__main__":
    main()
