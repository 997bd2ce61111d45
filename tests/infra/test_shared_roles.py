"""`paylatch dev` runs the sandbox bank and the roles that no decision waits for in one process."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from paylatch_infra.errors import StackError
from paylatch_infra.supervisor import Supervisor
from paylatch_services.commands.dev_folder import DevFolder
from paylatch_services.commands.dev_stack import EXTRA_ROLES, ROLES
from paylatch_services.commands.local_stack import settings_of
from paylatch_services.commands.sharing import RESTARTING, shared_program
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.notary.keys import new_key_line
from paylatch_streams.settings import Settings
from tests.operations.logs import lines_of
from tests.system.api import Account, ok
from tests.waiting import eventually

SHARING = ("bank", "settler", *EXTRA_ROLES)

# Stands in for two roles. Each says who it is, from a thread of its own, and `views` crashes once.
TWO_ROLES = """
import os, threading, structlog
from paylatch_services.commands import roles, shared_roles

def serve(settings, begin):
    stop, log = begin(), structlog.get_logger()
    fields = {"user": settings.kafka_user, "password": settings.kafka_password.get_secret_value()}
    helper = threading.Thread(target=log.info, args=["working"], kwargs=fields)
    helper.start()
    helper.join()
    if settings.kafka_user == "viewer" and crashes:
        raise crashes.pop()
    stop.wait()
    log.info("stopped")

crashes = [RuntimeError("a bug")]
roles.serve_views = roles.serve_intake = serve
shared_roles.main()
"""


@pytest.mark.slow
def test_each_role_has_its_own_settings_and_log_and_is_started_again_alone(tmp_path):
    (tmp_path / "password").write_text("second")
    own = {
        "views": {"PAYLATCH_KAFKA_USER": "viewer", "PAYLATCH_KAFKA_PASSWORD": "first"},
        "intake": {
            "PAYLATCH_KAFKA_USER": "taker",
            "PAYLATCH_KAFKA_PASSWORD_FILE": str(tmp_path / "password"),
        },
    }
    program = shared_program({n: {**os.environ, **env} for n, env in own.items()}, tmp_path)

    def told(role):
        lines = lines_of(SimpleNamespace(data=tmp_path), role)
        assert all(line["role"] == role for line in lines)
        return [
            (line["user"], line["password"]) if "user" in line else line["event"] for line in lines
        ]

    with Supervisor(tmp_path / "logs") as supervisor:
        supervisor.start(replace(program, argv=[sys.executable, "-c", TWO_ROLES]))
        pids = supervisor.pids
        eventually(lambda: told("views").count(("viewer", "first")) == 2 and told("intake"))
        assert supervisor.pids == pids

    crash = ["this role has crashed", RESTARTING]
    assert told("views") == [("viewer", "first"), *crash, ("viewer", "first"), "stopped"]
    assert told("intake") == [("taker", "second"), "stopped"]


@pytest.mark.slow
def test_a_settler_that_cannot_start_is_reported_with_its_own_log(tmp_path):
    script = TWO_ROLES.replace("roles.serve_views = ", "")
    own = {
        "intake": {"PAYLATCH_KAFKA_USER": "taker", "PAYLATCH_KAFKA_PASSWORD": "first"},
        "settler": {"PAYLATCH_RAILS": str(tmp_path / "missing.yaml")},
    }
    program = shared_program({n: {**os.environ, **env} for n, env in own.items()}, tmp_path)

    with Supervisor(tmp_path / "logs") as supervisor:
        supervisor.start(replace(program, argv=[sys.executable, "-c", script]))
        with pytest.raises(StackError, match=r"(?s)cannot start.*settler\.log.*missing\.yaml"):
            supervisor.wait_for(lambda: False, blame=[])


@contextmanager
def running_dev(data, output, **settings):
    env = {n: v for n, v in os.environ.items() if n == "PAYLATCH_CACHE" or "PAYLATCH_" not in n}
    argv = [sys.executable, "-m", "paylatch", "dev", "--data", data]
    with (
        output.open("wb") as file,
        subprocess.Popen(argv, env=env | settings, stdout=file, stderr=file) as dev,
    ):
        try:
            eventually(lambda: (data / "dev.json").exists() or dev.poll() is not None, 120)
            yield SimpleNamespace(data=data, **json.loads((data / "dev.json").read_text()))
        finally:
            dev.terminate()
    assert dev.returncode == 0


@pytest.mark.own_servers
@pytest.mark.timeout(400)
def test_the_command_shares_a_process_whose_roles_outlive_a_mistake_and_a_kill(tmp_path):
    data, output, keys = tmp_path / "data", tmp_path / "output", tmp_path / "notary.keys"

    def pids():
        return json.loads((data / "dev.json").read_text())["pids"]

    def pay_and_see_it_followed(intent_id, amount):
        mirrored = cluster.end_offset(Topic.SETTLEMENTS_JSON, 0)
        signed = cluster.end_offset(Topic.CHECKPOINTS, 0)
        ok(account.agent.propose(intent_id, amount))
        account.agent.reaches(intent_id, "settled")
        eventually(lambda: cluster.end_offset(Topic.SETTLEMENTS_JSON, 0) > mirrored)
        eventually(lambda: cluster.end_offset(Topic.CHECKPOINTS, 0) > signed)

    with running_dev(data, output, PAYLATCH_NOTARY_KEYS=str(keys)) as stack:
        cluster = Cluster(settings_of(DevFolder(data), "admin", Settings()), read_only=True)
        assert cluster.shards == 1
        assert stack.pids.keys() == {"kafka", "redis", *ROLES, *SHARING}
        shared = stack.pids["bank"]
        assert {name for name, pid in stack.pids.items() if pid == shared} == set(SHARING)

        eventually(lambda: "notary ended; restarting it" in output.read_text())
        assert lines_of(stack, "notary")[0]["event"] == "this role cannot start"
        keys.write_text(f"{new_key_line()}\n")
        account = Account(stack)
        pay_and_see_it_followed("first", "10.00")
        assert pids() == stack.pids

        os.kill(shared, signal.SIGKILL)
        eventually(lambda: pids()["watch"] != shared)
        pay_and_see_it_followed("second", "11.00")
        assert {name for name, pid in pids().items() if pid != stack.pids[name]} == set(SHARING)

    for role in set(SHARING) - {"notary"}:
        lines = lines_of(stack, role)
        assert all(line["role"] == role and line["level"] != "critical" for line in lines), lines


def test_a_role_does_not_load_what_only_a_terminal_needs():
    program = "import sys, paylatch_services.commands.serve; sys.exit('rich' in sys.modules)"

    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0
