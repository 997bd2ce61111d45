import json
import os
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import pytest

from paylatch_infra import logs
from paylatch_infra.errors import StackError
from paylatch_infra.supervisor import RESTART_DELAYS_S, Program, Supervisor
from tests.waiting import eventually

pytestmark = pytest.mark.slow

# Notes its start and its orderly end in a shared file.
POLITE = """
import signal, sys
diary, name = sys.argv[1:]
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
with open(diary, "a", buffering=1) as file:
    print("hello from", name, flush=True)
    file.write(f"{name} up\\n")
    signal.sigwait({signal.SIGTERM})
    file.write(f"{name} down\\n")
"""

SUPERVISING = """
import json, sys, time
from pathlib import Path
from paylatch_infra.signals import until_signalled
from paylatch_infra.supervisor import Program, Supervisor
folder, child = Path(sys.argv[1]), sys.argv[2]
with until_signalled(), Supervisor(folder) as supervisor:
    for name in ("first", "second"):
        supervisor.start(Program(name, [sys.executable, "-c", child, str(folder / "diary"), name]))
    print(json.dumps(supervisor.pids), flush=True)
    while True:
        time.sleep(0.1)
"""


def is_running(pid: int) -> bool:
    """False for a zombie too: in a container, nothing may ever collect an orphan."""
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return state.stdout.strip()[:1] not in ("", "Z")


def diary(folder: Path) -> list[str]:
    return (folder / "diary").read_text().splitlines() if (folder / "diary").exists() else []


def polite(name: str, folder: Path) -> Program:
    argv = [sys.executable, "-c", POLITE, str(folder / "diary"), name]
    return Program(name, argv, is_ready=lambda: f"{name} up" in diary(folder))


def shell(name: str, script: str) -> Program:
    return Program(name, ["/bin/sh", "-c", script])


@pytest.fixture
def supervisor(tmp_path: Path) -> Iterator[Supervisor]:
    with Supervisor(tmp_path) as running:
        yield running


@pytest.fixture
def supervising_process(tmp_path: Path) -> Iterator[tuple[subprocess.Popen[bytes], list[int]]]:
    argv = [sys.executable, "-c", SUPERVISING, str(tmp_path), POLITE]
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            pids = list(json.loads(process.stdout.readline()).values())
            eventually(lambda: len(diary(tmp_path)) == 2)
            yield process, pids
        finally:
            process.kill()


def test_killed_child_is_replaced_announced_and_logs_on(tmp_path: Path) -> None:
    announced: list[int] = []
    with Supervisor(tmp_path, lambda: announced.append(supervisor.pids["worker"])) as supervisor:
        supervisor.start(polite("worker", tmp_path))
        supervisor.wait_until_ready()
        first = supervisor.pids["worker"]

        os.kill(first, signal.SIGKILL)
        eventually(lambda: diary(tmp_path) == ["worker up", "worker up"])

        assert announced == [first, supervisor.pids["worker"]]
        assert supervisor.pids["worker"] != first
    assert (tmp_path / "worker.log").read_text() == "hello from worker\n" * 2


def test_a_log_is_rotated_between_lines_and_only_the_oldest_go(tmp_path: Path, monkeypatch) -> None:
    monkeypatch.setattr(logs, "LARGEST_BYTES", 100_000)
    last = 200_000
    with Supervisor(tmp_path) as supervisor:
        supervisor.start(shell("counter", f"seq {last}; touch '{tmp_path}/done'; exec sleep 60"))
        eventually((tmp_path / "done").exists)

    oldest_first = sorted(tmp_path.glob("counter.log*"), reverse=True)
    assert [file.name for file in oldest_first] == [
        f"counter.log{n}" for n in (".3", ".2", ".1", "")
    ]
    assert all(file.stat().st_size <= logs.LARGEST_BYTES for file in oldest_first)
    numbers = [int(line) for file in oldest_first for line in file.read_text().splitlines()]
    assert numbers == list(range(numbers[0], last + 1))


def test_a_log_that_cannot_be_written_does_not_hold_its_program_up(tmp_path: Path) -> None:
    (tmp_path / "counter.log").mkdir()
    with Supervisor(tmp_path) as supervisor:
        supervisor.start(shell("counter", f"seq 200000 && touch '{tmp_path}/done'; exec sleep 60"))
        eventually((tmp_path / "done").exists)


def test_child_that_keeps_dying_is_restarted_ever_more_slowly(tmp_path: Path) -> None:
    starts: list[float] = []
    with Supervisor(tmp_path, lambda: starts.append(time.monotonic())) as supervisor:
        supervisor.start(shell("crasher", "exit 1"))
        eventually(lambda: len(starts) >= 5)
    assert starts[4] - starts[0] >= sum(RESTART_DELAYS_S[:4])


def test_child_that_cannot_start_is_named_with_its_log_while_another_is_awaited(
    supervisor: Supervisor,
) -> None:
    supervisor.start(replace(shell("waiter", "exec sleep 60"), is_ready=lambda: False))
    supervisor.start(shell("broken", "echo no such setting >&2; exit 2"))
    with pytest.raises(StackError, match=r"(?s)broken cannot start.*no such setting"):
        supervisor.wait_until_ready()


def test_child_that_is_never_ready_is_named_with_its_log(
    supervisor: Supervisor, tmp_path: Path
) -> None:
    supervisor.start(replace(polite("slow", tmp_path), is_ready=lambda: False))
    eventually((tmp_path / "slow.log").read_text)
    with pytest.raises(StackError, match=r"(?s)Not ready after 0.1 s: slow.*hello from slow"):
        supervisor.wait_until_ready(timeout_s=0.1)


def test_missing_executable_and_unknown_name_are_explained(
    supervisor: Supervisor, tmp_path: Path
) -> None:
    supervisor.start(polite("worker", tmp_path))
    with pytest.raises(StackError, match=r"Cannot run .*absent"):
        supervisor.start(Program("ghost", [str(tmp_path / "absent")]))
    with pytest.raises(StackError, match="ghost is not run here; these are: worker"):
        supervisor.hold("ghost")


def test_held_child_stays_down_until_released(supervisor: Supervisor, tmp_path: Path) -> None:
    supervisor.start(polite("held", tmp_path))
    supervisor.start(shell("witness", "exec sleep 60"))
    supervisor.wait_until_ready()

    supervisor.hold("held")
    # The witness's restart shows that the supervisor has looked at its children since.
    witness = supervisor.pids["witness"]
    os.kill(witness, signal.SIGKILL)
    eventually(lambda: supervisor.pids["witness"] != witness)
    assert list(supervisor.pids) == ["witness"]
    assert diary(tmp_path) == ["held up", "held down"]

    supervisor.release("held")
    eventually(lambda: diary(tmp_path) == ["held up", "held down", "held up"])


def test_child_that_ignores_sigterm_is_killed_with_its_own_children(tmp_path: Path) -> None:
    log = tmp_path / "deaf.log"
    with Supervisor(tmp_path) as supervisor:
        deaf = shell("deaf", "trap '' TERM; sleep 60 & echo $!; wait")
        supervisor.start(replace(deaf, stop_timeout_s=0.1))
        eventually(log.read_text)
        child, grandchild = supervisor.pids["deaf"], int(log.read_text())
        assert is_running(grandchild)
    assert not is_running(child)
    eventually(lambda: not is_running(grandchild))


@pytest.mark.parametrize("request_to_stop", [signal.SIGTERM, signal.SIGINT])
def test_signal_stops_children_in_reverse_order(
    supervising_process: tuple[subprocess.Popen[bytes], list[int]],
    request_to_stop: signal.Signals,
    tmp_path: Path,
) -> None:
    process, _ = supervising_process
    process.send_signal(request_to_stop)
    assert process.wait(30) == 0
    assert diary(tmp_path)[2:] == ["second down", "first down"]


def test_children_do_not_outlive_a_killed_supervisor(
    supervising_process: tuple[subprocess.Popen[bytes], list[int]],
) -> None:
    process, pids = supervising_process
    assert all(map(is_running, pids))
    process.kill()
    eventually(lambda: not any(map(is_running, pids)))
