"""A cache that is slow, damaged or ahead of the journal never changes an answer."""

import sqlite3
import time
from contextlib import closing
from http.client import HTTPConnection

import pytest
from confluent_kafka.admin import AdminClient

from paylatch_streams.archive.database import archive_in
from paylatch_streams.kafka.cluster import Cluster, JournalLost
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.settings import Settings
from tests.system.api import Account, ok
from tests.waiting import eventually


@pytest.fixture(scope="module")
def stack(bare_stack):
    return bare_stack


def archive_of(stack):
    path = archive_in(stack.data / "state" / "gateway")
    return closing(sqlite3.connect(path, isolation_level=None, timeout=30))


def test_a_resume_held_up_in_the_gateway_does_not_undo_a_later_pause(stack):
    account = Account(stack)
    ok(account.owner.post("/v1/agents/ops/pause"))
    account.export()
    slow = HTTPConnection(stack.url.removeprefix("http://"), timeout=60)
    bearer = {"Authorization": f"Bearer {account.owner.token}"}

    with archive_of(stack) as archive:
        archive.execute("BEGIN IMMEDIATE")  # The archive falls behind, so the resume must wait.
        ok(account.agent.propose("pending", "1.00"))
        slow.request("POST", "/v1/agents/ops/resume", headers=bearer)
        ok(account.owner.get("/healthz"))
        time.sleep(0.5)  # Not a wait for anything: this is how much later the owner pauses.
        ok(account.owner.post("/v1/agents/ops/pause"))
        archive.execute("ROLLBACK")

    assert slow.getresponse().status in (409, 503)
    assert account.events("agent_resumed") == []


def test_a_damaged_store_is_rebuilt(stack):
    account = Account(stack)
    for number in range(20):
        account.agent.propose(f"p{number}", "120.00")
    stack.stop_role("ledger")
    tables = list((stack.data / "state" / "ledger").glob("shard-0-*/*.sst"))
    for table in tables:
        content = bytearray(table.read_bytes())
        for index in range(0, len(content) // 2, 97):  # Its rows, and not its index.
            content[index] ^= 0xFF
        table.write_bytes(content)

    stack.start_role("ledger")

    assert tables
    assert [account.agent.propose(f"p{n}", "120.00").status_code for n in range(20)] == [200] * 20


def test_an_archive_that_is_ahead_of_the_journal_is_set_aside(stack):
    account = Account(stack)
    before = account.export()
    stack.stop_role("gateway")
    with archive_of(stack) as archive:
        archive.execute("UPDATE offsets SET next = next + 1000 WHERE topic = 'journal'")
        archive.execute("UPDATE entries SET line = 'never written'")

    stack.start_role("gateway")

    assert account.export() == before
    assert len(list((stack.data / "state" / "gateway").glob("diverged-*.sqlite"))) == 1


def test_a_deleted_journal_is_not_made_anew(kafka):
    settings = Settings(kafka=kafka, topic_prefix=f"lost-{time.time_ns()}", shards=1)
    journal = Cluster(settings).name(Topic.JOURNAL)
    admin = AdminClient({"bootstrap.servers": kafka})
    admin.delete_topics([journal])[journal].result()
    eventually(lambda: journal not in admin.list_topics(timeout=10).topics)

    with pytest.raises(JournalLost, match=journal):
        Cluster(settings)
