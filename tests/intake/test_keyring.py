"""The keys that the intake saves, and when it may trust them."""

import threading

from structlog.testing import capture_logs

from paylatch_schemas import commands as c
from paylatch_streams.intake.keyring import Keyring
from paylatch_streams.kafka.topics import Topic
from tests.core.harness import ACCOUNT, Device, Ledger

NAME = (ACCOUNT, "ops/k")


def journal_with_key(new_cluster, signer):
    cluster, ledger = new_cluster(), Ledger.ready()
    ledger.do(c.IssueAgentKey("ops", "k", public_key=Device(signer).public_key))
    ledger.pay("a")
    producer = cluster.producer()
    for line in (b'"credential_issued", but not an entry', *ledger.lines):
        producer.produce(cluster.name(Topic.JOURNAL), line, partition=0)
    assert producer.flush(20) == 0
    return cluster


def start(cluster, folder):
    """The key, and whether the journal's first record was read."""
    with capture_logs() as logs, Keyring(cluster, folder, threading.Event()) as keyring:
        return keyring.public_key(NAME), any("not an entry" in line["event"] for line in logs)


def test_a_restart_reads_on_from_its_file_unless_that_is_damaged(new_cluster, tmp_path):
    cluster, key = journal_with_key(new_cluster, "first"), Device("first").public_key
    assert start(cluster, tmp_path) == (key, True)
    assert start(cluster, tmp_path) == (key, False)

    [file] = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-5])
    assert start(cluster, tmp_path) == (key, True)


def test_keys_from_another_history_are_forgotten(new_cluster, tmp_path):
    start(journal_with_key(new_cluster, "lost"), tmp_path)

    key, _ = start(journal_with_key(new_cluster, "present"), tmp_path)

    assert key == Device("present").public_key
