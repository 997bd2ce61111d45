"""An archive that is built in bulk, or ahead of an upgrade, is the one that following gives."""

import asyncio
import os
import sqlite3
import threading
from contextlib import closing

import pytest
from filelock import FileLock

from paylatch_schemas.entry import BrokenJournal
from paylatch_schemas.identifiers import shard_of_account
from paylatch_services.console.payment_search import search_for
from paylatch_services.operations.history import History
from paylatch_services.operations.memory import Memory
from paylatch_streams.archive.archivist import Archivist, Progress
from paylatch_streams.archive.building import build_archive
from paylatch_streams.archive.database import Archive, archive_in, delete_archive
from paylatch_streams.archive.parts import Whole
from paylatch_streams.archive.payments import PaymentFilter
from paylatch_streams.core.payments.state import Status
from paylatch_streams.kafka.cluster import Cluster, Unavailable
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.settings import Settings
from tests.core import harness
from tests.system.api import Account, ok
from tests.waiting import eventually

KEPT, ERASED = "Coffee for the night shift", "Flowers for Mrs Jansen"


@pytest.fixture(scope="module")
def stack(start_stack):
    with start_stack(extras=()) as running:
        yield running


@pytest.fixture(scope="module")
def cluster(stack, kafka):
    return Cluster(Settings(kafka=kafka, topic_prefix=stack.topic_prefix), read_only=True)


@pytest.fixture(scope="module")
def accounts(stack):
    """At least one on each shard."""
    made = []
    while len({shard_of_account(each.id, 2) for each in made}) < 2:
        made.append(account := Account(stack))
        ok(account.agent.propose("kept", "10.00", description=KEPT, metadata={"job": "alpha"}))
        ok(account.agent.propose("erased", "11.00", description=ERASED, reference="INV-88"))
        ok(account.agent.propose("denied", "9999999.00"))
        for intent_id in ("kept", "erased"):
            account.agent.reaches(intent_id, "settled")
        ok(account.owner.post("/v1/payments/erased/erase"))
        account.export()
    return made


@pytest.fixture
def taken_in(monkeypatch):
    """Has even the shortest shard built in bulk, and lists the parts that were taken in."""
    parts, take_in = [], Whole.take_in
    monkeypatch.setattr("paylatch_streams.archive.archivist._BULK_FROM", 1)
    monkeypatch.setattr(Whole, "take_in", lambda *given: parts.append(take_in(*given)))
    return parts


def gateway_folder(stack):
    return stack.data / "state" / "gateway"


def contents(folder, account):
    with closing(Archive(archive_in(folder))) as archive:
        tables = archive._column("SELECT name FROM shelves WHERE account = ?", account)

        def found(text):
            search = search_for(text)
            return archive.payment_index.search(account, PaymentFilter(), search, None, 9)[0]

        return {
            "rows": {
                (table, key): archive.read(table, account, key)
                for table in tables
                for key in archive.keys(table, account)
            },
            "lines": archive.lines(account, 0, 1000, 1000),
            "own lines": archive.lines_of_payment(account, "kept"),
            "settled": archive.payments(account, PaymentFilter(Status.SETTLED), None, 9),
            "found": [found(text) for text in ("alpha", "88", "nord", "denied")],
            "spent": archive.spending.by_day(account, "ops", "EUR", "2000-01-01"),
            "changes": list(archive.changes.newest(account, "agent:ops", None)),
        }


def holds(folder, text):
    return any(text.encode() in file.read_bytes() for file in folder.glob("archive*"))


def test_parts_add_up_to_what_the_gateway_followed(stack, cluster, accounts, taken_in, tmp_path):
    shares = []

    build_archive(cluster, tmp_path, shares.append)

    assert len(taken_in) == 2 and shares == sorted(shares) and shares[-1] == 1
    for account in accounts:
        built = contents(tmp_path, account.id)
        assert built == contents(gateway_folder(stack), account.id)
        assert built["found"] == [["kept"], ["erased"], ["denied", "erased", "kept"], ["denied"]]
    assert not list(tmp_path.glob("*part*")) and not holds(tmp_path, KEPT)


def test_an_archive_that_was_built_ahead_gives_its_gateway_marks(cluster, accounts, tmp_path):
    build_archive(cluster, tmp_path, float)
    reports, stop = [], threading.Event()

    Archivist(cluster, tmp_path).keep_up(lambda at: (reports.append({*at.marks}), stop.set()), stop)

    assert reports[0] == {0, 1}


def test_a_shard_whose_part_cannot_be_taken_in_is_followed(
    stack, cluster, accounts, taken_in, tmp_path, monkeypatch
):
    def fail(*_):
        raise sqlite3.OperationalError("database or disk is full")

    monkeypatch.setattr(Whole, "take_in", fail)

    build_archive(cluster, tmp_path, float)

    assert contents(tmp_path, accounts[0].id) == contents(gateway_folder(stack), accounts[0].id)
    assert not list(tmp_path.glob("*part*"))


def test_a_broken_journal_fails_the_build(new_cluster, taken_in, tmp_path, monkeypatch):
    cluster = new_cluster()
    monkeypatch.setattr(harness, "LEDGER_ID", cluster.ledger_id)
    first, _, *rest = harness.Ledger.ready().lines
    producer = cluster.producer()
    for line in (first, *rest):
        producer.produce(cluster.name(Topic.JOURNAL), line, partition=0)
    producer.flush()

    with pytest.raises(BrokenJournal, match="shard 0"):
        build_archive(cluster, tmp_path, float)

    assert taken_in == []


def test_a_builder_leaves_a_running_gateway_alone(stack, cluster):
    shares = []

    build_archive(cluster, gateway_folder(stack), shares.append)

    assert shares == []


def test_an_upgrade_goes_on_from_what_was_built_beside_it(stack, cluster, accounts, taken_in):
    folder, account = gateway_folder(stack), accounts[0]
    stack.stop_role("gateway")
    delete_archive(archive_in(folder))
    older = [folder / name for name in ("archive.sqlite", "archive.sqlite-000000000000.sqlite-wal")]
    for file in older:
        file.write_text(ERASED)
    with FileLock(folder / "archivist.lock"):
        for _ in range(2):
            build_archive(cluster, folder, float)
    assert len(taken_in) == 2 and all(file.exists() for file in older)

    with archive_in(folder).open("rb") as built:
        stack.start_role("gateway")
        assert archive_in(folder).stat().st_ino == os.fstat(built.fileno()).st_ino

    assert account.agent.payment("kept")["description"] == KEPT
    assert account.agent.payment("erased")["description"] is None
    assert not any(file.exists() for file in older)
    eventually(lambda: holds(folder, KEPT) and not holds(folder, ERASED))


def with_history(cluster, folder, check):
    async def run():
        archivist = Archivist(cluster, folder)
        archivist.prepare()
        history = History(cluster, archivist.path, Memory(cluster, folder))
        with closing(history.archive):
            await check(history, archivist)

    asyncio.run(run())


def test_a_read_during_a_build_is_told_how_far_it_is(cluster, accounts, tmp_path, monkeypatch):
    monkeypatch.setattr("paylatch_services.operations.history.TIMEOUT_S", 0.01)

    async def check(history, _):
        history.advance(Progress(share=0.375))
        with pytest.raises(Unavailable, match="building its archive, and 37% is done"):
            await history.catch_up(0)

    with_history(cluster, tmp_path, check)


def test_a_gateway_does_not_read_an_archive_that_a_builder_has_replaced(cluster, tmp_path):
    async def check(history, archivist):
        archivist.prepare("damaged")
        history.advance(Progress([((Topic.JOURNAL, 0), 1)]))
        assert history.fault.done()

    with_history(cluster, tmp_path, check)
