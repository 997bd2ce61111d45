"""A store that is far behind is built in another process, by a role or ahead of an upgrade."""

import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from paylatch_schemas.entry import BrokenJournal
from paylatch_streams import stalls
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.following import builder, shards
from paylatch_streams.following import builders as builders_module
from paylatch_streams.following.builder import Job
from paylatch_streams.following.builders import Builders
from paylatch_streams.following.folders import lock_of, open_store, store_path
from paylatch_streams.following.follower import Outdated
from paylatch_streams.following.shards import follow_shards, restore
from paylatch_streams.following.store import Bookmark, Store, StoreDamaged
from paylatch_streams.kafka import reader
from paylatch_streams.kafka.reader import Stopped
from paylatch_streams.kafka.topics import OPTIONAL, Topic
from tests.core import harness
from tests.ledger.test_following import JOURNAL, NEVER, write
from tests.notary.scene import running
from tests.waiting import eventually


@pytest.fixture
def cluster(new_cluster, tmp_path):
    made = new_cluster(data=tmp_path)
    made.end_offset(*JOURNAL)  # Waits for its leader.
    return made


@pytest.fixture
def ledger(cluster, monkeypatch):
    monkeypatch.setattr(harness, "LEDGER_ID", cluster.ledger_id)
    made = harness.Ledger.ready()
    made.pay("inv-1")
    made.propose("inv-2", "25")
    return made


@pytest.fixture
def processes(monkeypatch):
    """Every builder that is started."""
    started = []

    def start(*arguments, popen=subprocess.Popen, **options):
        process = popen(*arguments, **options)
        if builders_module._PROGRAM in process.args:
            started.append(process)
        return process

    monkeypatch.setattr(subprocess, "Popen", start)
    return started


def commit(cluster, lines):
    write(cluster, lines)
    end = cluster.end_offset(*JOURNAL)
    eventually(lambda: cluster.ends([JOURNAL], "read_committed")[JOURNAL] >= end)


def build(cluster, path, stop=NEVER, on_offset=lambda _: None):
    Builders(cluster.settings, "test").build(Job(path, 0, Replica), stop, on_offset)


def rows_in(path):
    with open_store(path, NEVER) as store:
        return dict(store._db.items())


def restored_here(cluster, path):
    with Store(path) as store:
        restore(cluster, 0, store, NEVER)
    return rows_in(path)


def serving(cluster, folder, given):
    """A role that notes how far each store that it is given has come."""

    def serve(shard, store, revoked):
        bookmark = store.bookmark
        restore(cluster, shard, store, revoked)
        given.append(bookmark and bookmark.hash)
        revoked.wait()

    return running(partial(follow_shards, rebuild_with=Replica), cluster, "role", folder, serve)


@pytest.mark.parametrize("is_far", [True, False], ids=["far", "near"])
def test_only_a_store_that_is_far_behind_is_built_apart(
    cluster, ledger, tmp_path, monkeypatch, processes, is_far
):
    commit(cluster, ledger.lines)
    monkeypatch.setattr(shards, "_FAR", 1 if is_far else 1000)
    given = []

    with serving(cluster, tmp_path, given):
        assert eventually(lambda: given) == [ledger.entries[-1].hash if is_far else None]
        assert [process.poll() is not None for process in processes] == [True] * is_far

    assert rows_in(store_path(tmp_path, 0)) == restored_here(cluster, tmp_path / "in-process")


def test_a_builder_does_not_wait_for_an_open_transaction(cluster, ledger, tmp_path):
    commit(cluster, ledger.lines[:-1])
    producer = cluster.producer({"transactional.id": cluster.name("ledger-0")})
    producer.init_transactions(60)
    producer.begin_transaction()
    producer.produce(cluster.name(Topic.JOURNAL), ledger.lines[-1], partition=0)
    assert producer.flush(60) == 0

    build(cluster, tmp_path / "store")

    producer.commit_transaction(60)
    with Store(tmp_path / "store") as store:
        assert store.bookmark.hash == ledger.entries[-2].hash


def test_a_builder_gives_up_on_a_journal_that_has_become_shorter(
    cluster, ledger, tmp_path, monkeypatch
):
    commit(cluster, ledger.lines)
    monkeypatch.setattr(reader, "_LOOK_EVERY_S", 0.1)
    monkeypatch.setattr(cluster, "ends", lambda *_: {JOURNAL: 1000})

    with pytest.raises(reader.WentBack):
        builder._build(cluster, Job(tmp_path / "store", 0, Replica), id)


def test_a_gap_in_the_journal_reaches_the_caller(cluster, ledger, tmp_path):
    commit(cluster, [*ledger.lines[:2], *ledger.lines[3:]])

    with pytest.raises(BrokenJournal, match="the entries between are missing"):
        build(cluster, tmp_path / "store")


def test_an_outdated_store_reaches_the_caller_and_is_emptied(cluster, ledger, tmp_path):
    commit(cluster, ledger.lines)
    with Store(tmp_path / "store") as store:
        store.save([("keys", "acme", "lost", "inv-087")], Bookmark(1, "0" * 64, {}))

    with pytest.raises(Outdated):
        build(cluster, tmp_path / "store")

    assert rows_in(tmp_path / "store") == {}


def test_a_damaged_store_reaches_the_caller_and_is_deleted(cluster, ledger, tmp_path):
    commit(cluster, ledger.lines[:-1])
    with Store(tmp_path / "store") as store:
        restore(cluster, 0, store, NEVER)
        filler = [("filler", "acme", f"{n:04}", os.urandom(100)) for n in range(1000)]
        store.save(filler, store.bookmark)
    for table in (tmp_path / "store").glob("*.sst"):
        content = bytearray(table.read_bytes())
        for index in range(len(content) // 3, len(content) * 49 // 50 - 3000, 97):
            content[index] ^= 0xFF  # Its later rows, but neither its bookmark nor its index.
        table.write_bytes(content)
    commit(cluster, ledger.lines[-1:])

    with pytest.raises(StoreDamaged):
        build(cluster, tmp_path / "store")

    assert not (tmp_path / "store").exists()


def test_a_builder_is_ended_when_its_shard_is_revoked(cluster, ledger, tmp_path, processes):
    commit(cluster, ledger.lines)
    revoked = threading.Event()

    with ThreadPoolExecutor() as threads:
        building = threads.submit(build, cluster, tmp_path / "store", revoked)
        [process] = eventually(lambda: processes)
        process.send_signal(signal.SIGSTOP)
        revoked.set()
        with pytest.raises(Stopped):
            building.result(60)

    assert process.returncode == -signal.SIGKILL


def test_a_builder_ends_with_its_parent(cluster):
    process = builders_module._Process(cluster.settings, "test")

    process._pipe.close()  # As the kernel does for a parent that was killed.

    assert process._child.wait(60) == 0


def test_jobs_that_wait_for_a_core_share_a_process(
    cluster, ledger, tmp_path, monkeypatch, processes
):
    commit(cluster, ledger.lines)
    monkeypatch.setattr(builders_module, "_cores", lambda: 1)
    builders, paths = Builders(cluster.settings, "test"), [tmp_path / name for name in "abc"]

    with ThreadPoolExecutor() as threads:
        builders._cores.acquire()
        jobs = [threads.submit(builders.build, Job(p, 0, Replica), NEVER, int) for p in paths]
        eventually(lambda: builders._waiting == len(paths))
        builders._cores.release()
        assert [job.result(60) for job in jobs] == [None] * 3

    assert [process.poll() is not None for process in processes] == [True]
    assert rows_in(paths[0]) == rows_in(paths[1]) == rows_in(paths[2]) != {}


def test_a_rebuild_shows_as_a_stall_until_it_is_done(cluster, ledger, tmp_path, monkeypatch):
    commit(cluster, ledger.lines)
    monkeypatch.setattr(shards, "_FAR", 1)
    monkeypatch.setattr(stalls, "LASTING_S", 0)
    monkeypatch.setattr(stalls, "_waits", {})
    builders, given = Builders(cluster.settings, "test"), []
    builders._cores = threading.Semaphore(0)
    monkeypatch.setattr(shards, "Builders", lambda *_: builders)

    with serving(cluster, tmp_path, given):
        [stall] = eventually(stalls.current)
        assert stall[:2] == ("rebuilding shard 0", "0% of the journal is read")
        builders._cores.release()
        eventually(lambda: given)
        assert stalls.current() == []


def test_a_role_deletes_other_versions_and_waits_for_a_store_that_is_being_built(
    cluster, ledger, tmp_path, monkeypatch
):
    commit(cluster, ledger.lines)
    monkeypatch.setattr(stalls, "LASTING_S", 0)
    monkeypatch.setattr(stalls, "_waits", {})
    for name in ("shard-0", "shard-0-v1", "shard-0-v9999", "register"):
        (tmp_path / name).mkdir()
    ours, given = store_path(tmp_path, 0), []

    with (
        lock_of(tmp_path / "shard-0-v9999"),
        lock_of(ours) as being_built,
        serving(cluster, tmp_path, given),
    ):
        assert "paylatch caches build" in eventually(stalls.current)[0].cause
        assert given == []
        being_built.release()
        eventually(lambda: given)

    left = {path.name for path in tmp_path.iterdir() if path.is_dir()}
    assert left == {ours.name, "shard-0-v9999", "register"}


def caches_build(cluster, role, **env):
    settings = {name: str(getattr(cluster.settings, name)) for name in ("kafka", "topic_prefix")}
    settings |= {"data": str(cluster.settings.data), **env}
    env = os.environ | {f"PAYLATCH_{name.upper()}": value for name, value in settings.items()}
    argv = sys.executable, "-m", "paylatch", "caches", "build", role
    return subprocess.run(argv, env=env, capture_output=True, text=True)


def test_caches_are_built_beside_an_older_ledger_and_catch_up(cluster, ledger, tmp_path):
    older = cluster.producer({"transactional.id": cluster.name("ledger-0")})
    older.init_transactions(60)
    folders = tmp_path / "ledger", tmp_path / "ledger-2"
    for folder in folders:
        (folder / "shard-0").mkdir(parents=True)
    partitions = [(topic, 0) for topic in Topic if topic not in OPTIONAL]

    for lines in (ledger.lines[:-2], ledger.lines[-2:]):
        older.begin_transaction()  # It has not been fenced.
        for line in lines:
            older.produce(cluster.name(Topic.JOURNAL), line, partition=0)
        end = cluster.end_offset(*JOURNAL)
        older.commit_transaction(60)
        eventually(lambda end=end: cluster.ends([JOURNAL], "read_committed")[JOURNAL] > end)
        before = [cluster.end_offset(*each) for each in partitions]
        ran = caches_build(cluster, "ledger")
        assert ran.returncode == 0, ran.stderr
        assert [cluster.end_offset(*each) for each in partitions] == before

    expected = restored_here(cluster, tmp_path / "in-process")
    for folder in folders:
        assert f"{folder} is ready." in ran.stdout
        assert rows_in(store_path(folder, 0)) == expected
        assert (folder / "shard-0").is_dir()


def test_a_store_that_a_running_role_has_is_left_alone(cluster, ledger, tmp_path):
    commit(cluster, ledger.lines)
    (tmp_path / "views").mkdir()

    with open_store(store_path(tmp_path / "views", 0), NEVER) as store:
        ran = caches_build(cluster, "views")
        assert (ran.returncode, "is left to the process" in ran.stderr) == (0, True), ran.stderr
        assert restore(cluster, 0, store, NEVER).account(harness.ACCOUNT).head.seq == ledger.seq


def test_a_gateways_archive_is_built(cluster, ledger, tmp_path):
    commit(cluster, ledger.lines)

    ran = caches_build(cluster, "gateway")

    assert ran.returncode == 0, ran.stderr
    [archive] = (tmp_path / "gateway").glob("archive.sqlite-*.sqlite*")
    assert b"inv-2" in archive.read_bytes()


def test_a_broken_journal_or_a_wrong_prefix_is_said_plainly(cluster, ledger):
    commit(cluster, ledger.lines[1:])

    broken, absent = (caches_build(cluster, "ledger", **env) for env in ({}, {"topic_prefix": "x"}))

    assert (broken.returncode, absent.returncode) == (1, 1)
    assert "are missing" in broken.stderr and "holds no ledger" in absent.stderr
    assert "Traceback" not in broken.stderr + absent.stderr
