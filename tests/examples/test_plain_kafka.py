"""The producer and the finance consumer, neither of which may import Paylatch."""

import sqlite3
from contextlib import closing
from pathlib import Path

from tests.publisher.consumer import committed, decode
from tests.sdk.support import add_signing_key, paid, run_as_agent, topic_prefix
from tests.system.api import Account
from tests.waiting import eventually

EXAMPLES = Path(__file__).parents[2] / "examples"
WITHOUT_PAYLATCH = """
import runpy, sys
sys.modules.update(paylatch=None, paylatch_schemas=None, paylatch_streams=None)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def test_an_intent_produced_twice_is_paid_once_and_booked_once(stack, tmp_path):
    account = Account(stack)
    key_id = add_signing_key(account, tmp_path / "agent.pem")

    def run_twice(name, *arguments):
        for _ in range(2):
            result = run_as_agent(
                stack, account, "-c", WITHOUT_PAYLATCH, EXAMPLES / name, *arguments
            )
            assert result.returncode == 0, result.stderr

    def ours(topic):
        records = committed(stack.kafka, f"{topic_prefix(stack)}.{topic}")
        return [decode(r.value()) for r in records if r.key() == f"{account.id}/inv-301".encode()]

    run_twice("kafka_producer.py", account.id, "ops", key_id, tmp_path / "agent.pem")
    eventually(lambda: len(ours("results")) == 2 and ours("settlements"))
    run_twice("finance_consumer.py", tmp_path / "books")

    assert [each["outcome"] for each in ours("results")] == ["accepted", "replayed"]
    assert paid(stack, account) == [("inv-301", 30_00)]
    with closing(sqlite3.connect(tmp_path / "books")) as books:
        query = "SELECT intent_id, amount_minor FROM postings WHERE account = ? ORDER BY 2"
        booked = books.execute(query, (account.id,)).fetchall()
        query = "SELECT DISTINCT key, value FROM metadata JOIN postings USING (event_id)"
        labels = books.execute(f"{query} WHERE account = ?", (account.id,)).fetchall()
    assert labels == [("cost_centre", "freight")]
    assert booked == [("inv-301", -30_00), ("inv-301", 30_00)]
