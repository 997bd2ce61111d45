import signal
from pathlib import Path

from paylatch import derive_intent_id
from tests.sdk.support import paid, run_as_agent
from tests.system.api import Account

EXAMPLE = Path(__file__).parents[2] / "examples" / "langgraph_invoices.py"
SMALL, LARGE = (derive_intent_id("invoice", "nord", number) for number in ("201", "202"))


def test_a_graph_that_is_killed_and_interrupted_pays_each_invoice_once(stack, tmp_path):
    account = Account(stack)

    def run(*flags):
        return run_as_agent(stack, account, EXAMPLE, "--checkpoints", tmp_path / "graph", *flags)

    killed = run("--crash")
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert paid(stack, account) == [(SMALL, 45_00)]

    interrupted = run()
    assert interrupted.stdout.splitlines() == [
        "Resuming with ['201', '202'] unpaid.",  # The checkpoint knows nothing of the payment.
        "Invoice 201: settled",
        f"Interrupted: Invoice 202 ({LARGE}) is awaiting_approval.",
    ], interrupted.stderr
    assert paid(stack, account) == [(SMALL, 45_00)]

    account.approve(LARGE)
    finished = run()
    assert finished.stdout.splitlines() == [
        "Resuming with ['202'] unpaid.",
        "Invoice 202: settled",
        "Done: {'201': 'settled', '202': 'settled'}",
    ], finished.stderr
    assert paid(stack, account) == sorted([(SMALL, 45_00), (LARGE, 120_00)])
