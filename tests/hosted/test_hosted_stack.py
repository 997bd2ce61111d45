"""Every role on OAUTHBEARER, on a broker that refuses what MSK Serverless refuses."""

import base64
import gc
import os
import subprocess
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from paylatch import Intent, PaylatchError
from paylatch.kafka import IntentProducer, SettlementReader
from paylatch_infra.supervisor import Supervisor
from paylatch_services.sandbox.client import SandboxClient
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.described import describe
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.settings import Settings
from tests.hosted.broker import PREFIX, HostedBroker
from tests.hosted.issuer import SECRET, Issuer
from tests.stacks import ThrowawayStack
from tests.system.api import Account, ok
from tests.waiting import eventually

pytestmark = [pytest.mark.own_servers, pytest.mark.timeout(400)]


@pytest.fixture(scope="module")
def broker(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hosted")
    with Issuer(lifetime_s=20) as issuer, Supervisor(folder / "logs") as supervisor:
        hosted = HostedBroker(folder, issuer)
        supervisor.start(hosted.program)
        supervisor.wait_until_ready()
        yield hosted
        gc.collect()  # A client that lingers would go on asking for tokens.


@pytest.fixture(scope="module")
def said_by_init(broker):
    init = [sys.executable, "-m", "paylatch", "init", "--shards", "1", "--acls"]
    env = {**os.environ, **broker.env("admin")}
    return subprocess.run(init, env=env, check=True, stdout=subprocess.PIPE, text=True).stdout


@pytest.fixture(scope="module")
def stack(broker, said_by_init):
    def as_itself(program):
        return replace(program, env={**program.env, **broker.env(program.name)})

    env = broker.env("stranger")
    with ThrowawayStack(broker.folder / "stack", env=env, adapt=as_itself) as running:
        yield running


def connected(broker, name, prefix=PREFIX):
    given = {key[len("PAYLATCH_") :].lower(): v for key, v in broker.env(name, prefix).items() if v}
    return Cluster(Settings(**given), read_only=True)


def test_init_goes_on_without_refused_settings_and_says_what_that_means(said_by_init):
    assert (
        "Kafka refused flush.messages, max.compaction.lag.ms, min.compaction.lag.ms, "
        "min.insync.replicas, segment.bytes, segment.ms, unclean.leader.election.enable,"
    ) in said_by_init
    assert "erased text can stay in serverless.attachments with no deadline" in said_by_init
    assert "for about 14 days, where they should go within 8" in said_by_init


def test_payments_settle_and_the_watch_acts_after_every_first_token_has_expired(
    broker, stack, tmp_path
):
    pids, idle = stack.pids.copy(), connected(broker, "auditor")
    account = Account(stack, auto_pause={"count": 2, "per_s": 600})
    key = Ed25519PrivateKey.generate()
    public_key = base64.b64encode(key.public_key().public_bytes_raw()).decode()
    key_id = ok(account.owner.post("/v1/agents/ops/keys", {"public_key": public_key}))["key_id"]
    signer = {"account": account.id, "agent": "ops", "key_id": key_id, "private_key": key}
    terms = {"amount": Decimal("42.50"), "currency": "EUR", "payee": "nord", "reference": "1"}
    intent = Intent("inv-1", **terms, expires_at=datetime.now(UTC) + timedelta(hours=1))
    where = {"topic_prefix": PREFIX, "config": broker.config("platform")}
    with IntentProducer(broker.address, **signer, **where) as platform:
        # Nothing polls `idle`. By its third token, every token that was in use at first is dead.
        eventually(lambda: broker.issuer.issued[f"{PREFIX}-auditor"] >= 3, 120)
        [result] = platform.send(intent, timeout_s=120)
    assert result.outcome == "accepted"
    account.agent.reaches("inv-1", "settled")
    assert idle.end_offset(Topic.JOURNAL, 0) > 0

    with SandboxClient(stack.bank_url, stack.bank_secret) as bank:
        assert account.paid(bank) == ["inv-1"]
    where["config"] = broker.config("finance")
    with SettlementReader(broker.address, state=tmp_path / "seen", **where) as finance:
        assert [each.amount_minor for each in eventually(lambda: list(finance.read()))] == [4250]
    eventually(lambda: account.owner.get("/v1/audit/checkpoint").is_success)
    for number in range(2):
        account.agent.propose(f"too-much-{number}", "999.00")
    eventually(lambda: ok(account.owner.get("/v1/agents/ops"))["paused"], 120)
    assert stack.pids == pids


def test_the_logs_say_what_is_missing_and_hold_no_secret(stack):
    logs = {file.name: file.read_text() for file in (stack.data / "logs").iterdir()}
    assert "erased text can stay" in logs["ledger.log"]
    for name, text in logs.items():
        assert "hush" not in text, name
        assert "eyJ" not in text, name  # How every JWT starts.


def test_a_minimum_is_met_with_the_next_deadline_that_the_broker_takes(broker, paylatch):
    code, said = paylatch("init", "--shards", "1", **broker.env("admin", "minimums"))
    assert (code, "in minimums.attachments for about 7 days" in said) == (0, True), said
    assert "requests, with text" not in said
    topics = describe(connected(broker, "admin", "minimums"))
    replies = topics[Topic.REPLIES].config
    assert (replies["segment.ms"], replies["segment.bytes"]) == ("14400000", str(1 << 27))
    assert topics[Topic.JOURNAL].config["retention.ms"] == "-1"


def test_no_ledger_is_made_on_a_broker_that_will_not_keep_it_for_ever(broker, paylatch):
    code, said = paylatch("init", **broker.env("admin", "forgetful"))
    assert (code, "Not allowed: retention.ms=-1" in said) == (1, True), said


def test_doctor_says_what_its_user_may_not_see(broker, said_by_init, paylatch, redis_url, tmp_path):
    """As the auditor, by a token in a file, and so under a name that doctor does not know."""
    (token := tmp_path / "token").write_text(broker.issuer.token(f"{PREFIX}-auditor", "kafka", 600))
    env = {
        "PAYLATCH_TOPIC_PREFIX": PREFIX,
        "PAYLATCH_TRUSTED_NETWORK": "",
        "PAYLATCH_REDIS": redis_url,
        "PAYLATCH_KAFKA": broker.address,
        "PAYLATCH_KAFKA_TLS": "true",
        "PAYLATCH_KAFKA_CA": broker.config("auditor")["ssl.ca.location"],
        "PAYLATCH_KAFKA_TOKEN_FILE": str(token),
    }
    code, said = paylatch("doctor", **env)
    assert code == 0, said
    assert "not checked: who can write the journal and the lanes" in said
    assert "warning: erased text can stay" in said
    assert "Nothing that could be checked keeps" in said


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        ({"PAYLATCH_KAFKA_PASSWORD": "hush-wrong"}, "refused the client 'serverless-views'"),
        ({"PAYLATCH_KAFKA_TOKEN_SCOPE": "another-audience"}, "refused the token"),
    ],
)
def test_a_role_that_is_refused_says_why_and_stops(broker, paylatch, mistake, cause):
    code, said = paylatch("serve", "ledger", **{**broker.env("views"), **mistake})
    assert (code, cause in said, "hush" in said) == (2, True, False), said


def test_the_sdk_names_a_wrong_secret(broker, tmp_path):
    config = {**broker.config("finance"), "sasl.oauthbearer.client.secret": f"not {SECRET}"}
    with (
        SettlementReader(broker.address, state=tmp_path / "seen", config=config) as reader,
        pytest.raises(PaylatchError, match="refused the client's ID or secret"),
    ):
        next(reader.read())
