"""A wait that makes no progress says so, with its cause."""

from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from structlog.testing import capture_logs

from paylatch_infra.ports import free_port
from paylatch_streams import logs, metrics, stalls
from paylatch_streams.kafka import reader
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.settings import Settings
from tests.waiting import eventually


@pytest.fixture(autouse=True)
def _brisk(monkeypatch):
    monkeypatch.setattr(stalls, "_waits", {})
    monkeypatch.setattr(reader, "_LOOK_EVERY_S", 0.1)


def test_a_reader_behind_an_open_transaction_shows_in_the_log_metrics_and_readiness(new_cluster):
    cluster = new_cluster()
    metrics.serve_metrics("views", Settings(metrics_port=(port := free_port())))
    producer = cluster.producer({"transactional.id": cluster.name("ledger-0")})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(cluster.name(Topic.JOURNAL), b"x", partition=0)
    producer.flush(60)
    cause = f"a transaction is left open at offset 0 of {cluster.name(Topic.JOURNAL)}"

    def get(path):
        return httpx.get(f"http://127.0.0.1:{port}{path}", trust_env=False)

    with reader.Reader(cluster, {(Topic.JOURNAL, 0): 0}) as journal, capture_logs() as logged:
        eventually(lambda: not journal.read() and cause in str(stalls.current()))
        assert (get("/readyz").status_code, cause in get("/readyz").text) == (503, True)
        assert 'stalled_seconds{role="views",what="reading journal/0"}' in get("/metrics").text

        producer.commit_transaction(60)
        eventually(lambda: [journal.read()] and not stalls.current())

    assert get("/readyz").status_code == 200
    assert [line["event"] for line in logged] == ["no progress", "progress again"]


def test_one_roles_progress_does_not_end_the_stall_of_another_in_its_process():
    def as_role(role, tell, *arguments):
        with ThreadPoolExecutor(1, initializer=logs.work_as, initargs=[role]) as thread:
            thread.submit(tell, "reading journal/0", *arguments).result()

    as_role("views", stalls.waiting, "Kafka does not answer", stalls.LASTING_S + 1)
    as_role("notary", stalls.done)
    assert [stall.what for stall in stalls.current()] == ["reading journal/0"]

    as_role("views", stalls.done)
    assert stalls.current() == []


def test_a_short_wait_is_no_stall():
    stalls.waiting("connecting", "Kafka does not answer", for_s=stalls.LASTING_S - 5)

    assert stalls.current() == []
