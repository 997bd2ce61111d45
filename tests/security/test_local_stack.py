"""`paylatch dev` with its own servers, as an agent or a thief on the same machine meets it."""

import asyncio
import base64
import json
import secrets
import stat
from contextlib import closing

import pytest
import redis
from confluent_kafka import Consumer, KafkaError, Producer
from confluent_kafka.admin import (
    AclBinding,
    AclOperation,
    AclPermissionType,
    AlterConfigOpType,
    ConfigEntry,
    ConfigResource,
    ResourcePatternType,
    ResourceType,
)
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from paylatch_schemas import commands as c
from paylatch_schemas.identifiers import account_tag, token_digest
from paylatch_schemas.record import canonical
from paylatch_services.commands.dev_folder import DevFolder
from paylatch_services.commands.local_stack import settings_of
from paylatch_streams.following.tail import records_of
from paylatch_streams.kafka.acls import RIGHTS
from paylatch_streams.kafka.client import LedgerClient, reply_partition
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.connection import connection_config
from paylatch_streams.kafka.exposure import beyond_role
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.settings import Settings
from tests.console.browser import Browser
from tests.console.uploading import upload
from tests.intake.console_tools import console
from tests.sdk.support import bank_of
from tests.security.commands import every_command
from tests.stacks import ThrowawayStack
from tests.system.api import Account, ok
from tests.waiting import eventually

pytestmark = [pytest.mark.own_servers, pytest.mark.timeout(400)]

# The one user who may write each topic that is believed.
WRITER_OF = {
    "journal": "ledger",
    "replies": "ledger",
    "controls": "gateway",
    "proposals": "gateway",
    "from-intake": "intake",
    "from-settler": "settler",
    "from-notary": "notary",
    "from-watch": "watch",
}
# All that a role can ask of the ledger, beside a ping: by the kind of caller that it gives.
MAY_ASK = {
    "watch": {"watch": {c.AutoPauseAgent}},
    "notary": {"notary": {c.MarkRestored, c.AttestJournal}},
    "settler": {"settler": {c.ReportEvidence, c.RequestWork}, "rail": {c.ReportEvidence}},
    "intake": {"key": {c.ProposePayment}},
}


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    own = {"PAYLATCH_KAFKA": "", "PAYLATCH_REDIS": "", "PAYLATCH_SHARDS": "1"}
    own["PAYLATCH_MIRRORS"] = "json,confluent"
    with ThrowawayStack(tmp_path_factory.mktemp("dev"), env=own) as running:
        yield running


@pytest.fixture
def account(stack):
    account = Account(stack)
    ok(account.agent.propose("paid", "40.00"))
    account.agent.reaches("paid", "settled")
    return account


def settings(stack, user):
    return settings_of(DevFolder(stack.data), user, Settings())


def refusals_of(config, topics, value=b"{}"):
    producer, errors = Producer({**config, "log_level": 0}), {}
    for topic in topics:
        producer.produce(
            f"paylatch.{topic}",
            value,
            partition=0,
            on_delivery=lambda error, _, topic=topic: errors.update(
                {topic: error and error.code()}
            ),
        )
    producer.flush(60)
    return errors


@pytest.mark.parametrize("port", ["broker.port", "controller.port"])
def test_without_a_password_no_command_reaches_any_topic(stack, account, port):
    takeover = c.RotateToken("owner", token_digest("mine"))
    request = canonical(c.Request("1", c.Caller("operator"), takeover, account.id))
    address = "127.0.0.1:" + (stack.data / "kafka" / port).read_text().strip()
    config = {"bootstrap.servers": address, "message.timeout.ms": 3000}

    errors = refusals_of(config, WRITER_OF, request)

    assert errors == dict.fromkeys(WRITER_OF, KafkaError._MSG_TIMED_OUT)
    assert ok(account.owner.get("/v1/whoami"))["role"] == "owner"


@pytest.mark.parametrize("user", RIGHTS)
def test_a_user_can_write_no_believed_topic_but_its_own(stack, user):
    others = [topic for topic, writer in WRITER_OF.items() if writer != user]

    errors = refusals_of(connection_config(settings(stack, user)), others)

    assert errors == dict.fromkeys(others, KafkaError.TOPIC_AUTHORIZATION_FAILED)


@pytest.mark.parametrize("role", MAY_ASK)
def test_on_its_own_lane_a_role_can_give_no_command_but_its_own(stack, account, role):
    public_key = base64.b64encode(Ed25519PrivateKey.generate().public_key().public_bytes_raw())
    signer = {"public_key": public_key.decode()}
    key_id = ok(account.owner.post("/v1/agents/ops/keys", signer))["key_id"]
    key = account.agent.payment("paid")["attempts"][0]["key"]
    commands = every_command(agent="ops", currency="EUR", key=key, tag=account_tag(account.id))
    callers = [  # Each digest is in any auditor's export.
        *(c.Caller("token", "", token_digest(api.token)) for api in (account.owner, account.agent)),
        c.Caller("session", token_digest="a" * 64),
        c.Caller("key", credential=f"ops/{key_id}", **signer),
        *map(c.Caller, ("operator", "visitor", "settler", "rail", "watch", "notary", "ledger")),
    ]
    asked = [
        (caller, command)
        for caller in callers
        for command in commands
        if caller.kind not in MAY_ASK[role]
        or type(command) not in {c.Ping, *MAY_ASK[role][caller.kind]}
    ]
    before, lane = account.export(), Topic(f"from-{role}")
    writer, reader = (Cluster(settings(stack, each), read_only=True) for each in (role, "admin"))

    async def ask_all():
        # The notary cannot even read its answers.
        reader.producer = writer.producer
        async with LedgerClient(reader, lane) as ledger:
            asking = (ledger.ask(0, *each, account=account.id, timeout_s=120) for each in asked)
            return await asyncio.gather(*asking)

    replies = asyncio.run(ask_all())

    heard = [each for each, r in zip(asked, replies, strict=True) if r.refused is None]
    assert (heard, {reply.refused.code for reply in replies}) == ([], {"forbidden"})
    assert len(replies) > 600
    assert account.export() == before


def test_no_role_can_have_a_gateways_request_answered(stack):
    address, admin = secrets.token_hex(6), Cluster(settings(stack, "admin"), read_only=True)
    forged = canonical(c.Request("1", c.Caller("watch"), c.Ping(), reply_to=address))
    refusals_of(connection_config(settings(stack, "watch")), ["from-watch"], forged)

    def keys():
        replies = records_of(admin, Topic.REPLIES, reply_partition(address, 1))
        return [each.key().decode() for each in replies if address.encode() in each.key()]

    assert eventually(keys) == [f"watch/{address}"]


def test_redis_wants_a_password_and_keeps_each_role_to_its_keys(stack):
    def as_user(user):
        password = user and DevFolder(stack.data).password("redis", user)
        port = int((stack.data / "redis" / "redis.port").read_text())
        return redis.Redis("127.0.0.1", port, username=user, password=password)

    for user, command in [
        (None, ("GET", "paylatch/x")),
        ("gateway", ("SET", "paylatch/x", "1")),
        ("watch", ("SET", "paylatch/x", "1")),
        ("notify", ("SET", "paylatch:x:watch:alive", "1")),
        ("views", ("FLUSHALL",)),
        ("default", ("CONFIG", "SET", "save", "1 1")),
    ]:
        with (
            as_user(user) as client,
            pytest.raises((redis.AuthenticationError, redis.exceptions.NoPermissionError)),
        ):
            client.execute_command(*command)


def test_the_gateways_own_redis_user_can_keep_the_consoles_pages_and_files(stack, account):
    preview = upload(Browser(stack).join(account), "Date,Amount,Currency\n2026-03-02,-9.00,EUR\n")

    assert "draft" in preview.response.url.params
    assert ("Import the statement" in preview.text, "csv again" in preview.text) == (True, False)


def test_nothing_written_to_redis_changes_how_a_payment_reads(stack, account):
    with redis.Redis.from_url(stack.redis) as cache:
        prefix = eventually(lambda: cache.keys("paylatch/*/shard/0"))[0].removesuffix(b"shard/0")
        stack.stop_role("views")
        assert cache.keys("*/payment/*") == []
        for name in ("seq", "agent/ops", "payment/paid"):
            cache.set(prefix + f"account/{account.id}/{name}".encode(), b"an epoch999999999")

    assert account.budget()["daily"]["used"] == "40.00"
    paid = account.agent.payment("paid")
    assert (paid["status"], paid["retry"]) == ("settled", "never")
    stack.start_role("views")


def test_a_client_needs_only_its_settings_and_may_name_any_group(stack, account):
    listed = json.loads((stack.data / "dev.json").read_text())["kafka_clients"]
    for name in ("platform", "finance", "auditor"):
        lines = (stack.data / "clients" / f"{name}.conf").read_text().splitlines()
        assert dict(line.split("=", 1) for line in lines) == listed[name]
        assert "sasl.mechanism=PLAIN" in lines  # Debian's and Ubuntu's kcat fail at SCRAM.
    own = {"group.id": "our-books", "auto.offset.reset": "earliest"}

    with closing(Consumer({**listed["finance"], **own})) as finance:
        finance.subscribe(["paylatch.settlements"])
        eventually(lambda: (record := finance.poll(1)) and account.id in str(record.key()))
    with closing(Consumer({**listed["auditor"], "group.id": "paylatch.ledger"})) as intruder:
        intruder.subscribe(["paylatch.journal"])
        refusal = eventually(lambda: intruder.poll(1)).error()
    assert refusal.code() == KafkaError.GROUP_AUTHORIZATION_FAILED
    config = stack.data / "clients" / "finance.properties"
    listing = ("--bootstrap-server", stack.kafka, "--command-config", str(config), "--list")
    visible = [b"paylatch.settlements" + form for form in (b"", b".confluent", b".json")]
    assert console("TopicCommand", *listing).split() == visible


def test_finance_reads_the_mirrors_with_confluents_client_and_kafkas_console(stack, account):
    deserializer = AvroDeserializer(SchemaRegistryClient({"url": f"{stack.url}/v1/registry"}))
    group = {"group.id": "month-end", "auto.offset.reset": "earliest"}
    with closing(Consumer(stack.kafka_clients["finance"] | group)) as consumer:
        consumer.subscribe(["paylatch.settlements.confluent"])
        record = eventually(lambda: consumer.poll(1))
    in_avro = deserializer(record.value(), SerializationContext(record.topic(), MessageField.VALUE))

    printed = console(
        "consumer.ConsoleConsumer",
        *("--bootstrap-server", stack.kafka, "--topic", "paylatch.settlements.json"),
        *("--command-config", str(stack.data / "clients" / "finance.properties")),
        *("--from-beginning", "--max-messages", "1"),
    )

    in_json = json.loads(printed)
    assert (in_json["intent_id"], in_json["amount_minor"]) == ("paid", 4000)
    assert list(in_json) == list(in_avro)
    assert {name for name in in_json if in_json[name] != in_avro[name]} == {
        "recorded_at",
        "sent_at",
    }
    mirrors = ["settlements.json", "settlements.confluent"]
    refused = dict.fromkeys(mirrors, KafkaError.TOPIC_AUTHORIZATION_FAILED)
    assert refusals_of(stack.kafka_clients["finance"], mirrors) == refused


def test_only_its_user_can_read_a_secret_and_no_process_shows_one(stack):
    for path in (stack.data / name for name in ("dev.json", "credentials", "clients", "kafka")):
        assert stat.S_IMODE(path.stat().st_mode) & 0o077 == 0, path
    passwords = [file.read_text().strip() for file in (stack.data / "credentials").iterdir()]
    for role in ("watch", "notary", "settler"):
        given = str(stack.env_of(role))
        assert not any(secret in given for secret in (stack.operator_token, *passwords))
    for log in (stack.data / "logs").iterdir():
        assert not any(password in log.read_text() for password in passwords), log


def test_paylatchs_own_commands_find_their_credentials(stack, account, paylatch, tmp_path):
    by_address = {"PAYLATCH_KAFKA": stack.kafka, "PAYLATCH_TRUSTED_NETWORK": ""}
    source = ("--kafka", stack.kafka, "--account", account.id, "--redis", stack.redis)
    for words, env in [
        (("replay", "--compare", *source), {}),
        (("backup", str(tmp_path / "backup")), by_address),
        (("doctor", "--data", str(stack.data)), {**by_address, "PAYLATCH_KAFKA": ""}),
    ]:
        code, said = paylatch(*words, **env)
        assert code == 0, said


def test_a_role_refuses_a_user_who_may_do_more_and_init_takes_that_away(stack, paylatch):
    admin, env = Cluster(settings(stack, "admin")), stack.env_of("views")
    allowed = AclBinding(
        ResourceType.TOPIC,
        "paylatch.controls",
        ResourcePatternType.LITERAL,
        "User:paylatch-views",
        "*",
        AclOperation.WRITE,
        AclPermissionType.ALLOW,
    )
    admin.admin.create_acls([allowed])[allowed].result()
    wary = settings(stack, "views").model_copy(update={"trusted_network": False})
    views = Cluster(wary, read_only=True)
    eventually(lambda: beyond_role(views, "views").found)
    local = {"PAYLATCH_KAFKA": stack.kafka, "PAYLATCH_TRUSTED_NETWORK": ""}

    code, said = paylatch("serve", "views", **env)
    assert (code, "write paylatch.controls" in said, "init --acls" in said) == (2, True, True), said
    code, said = paylatch("doctor", **local)
    assert (code, "User:paylatch-views write paylatch.controls" in said) == (1, True), said

    assert paylatch("init", "--acls", **local)[0] == 0
    eventually(lambda: not beyond_role(views, "views").found)


def test_init_sets_each_users_password_from_a_file(stack, paylatch, tmp_path):
    local = {"PAYLATCH_KAFKA": stack.kafka}
    code, said = paylatch("init", "--passwords", str(tmp_path), **local)
    assert (code, "no file named like kafka_ledger" in said) == (1, True)
    (tmp_path / "kafka_backup").write_bytes(b"\xef\xbb\xbfa new one\r\n")

    assert paylatch("init", "--passwords", str(tmp_path), **local)[0] == 0

    user = {"PAYLATCH_KAFKA_USER": "paylatch-backup", "PAYLATCH_KAFKA_PASSWORD": "a new one"}
    eventually(lambda: paylatch("backup", str(tmp_path / "backup"), **local, **user)[0] == 0)


def test_erased_text_leaves_the_disk_of_a_quiet_shard(stack, account):
    brief = {"max.compaction.lag.ms": "12000", "file.delete.delay.ms": "0"}
    entries = [
        ConfigEntry(*each, incremental_operation=AlterConfigOpType.SET) for each in brief.items()
    ]
    topic = ConfigResource(ResourceType.TOPIC, "paylatch.attachments", incremental_configs=entries)
    admin = Cluster(settings(stack, "admin"))
    admin.admin.incremental_alter_configs([topic])[topic].result()
    stack.stop_role("ledger")
    stack.start_role("ledger")
    text = secrets.token_hex(16)
    ok(account.agent.propose("private", "999.00", description=text))
    account.agent.payment("private")

    def is_in_kafka():
        return any(
            text.encode() in (r.value() or b"") for r in records_of(admin, Topic.ATTACHMENTS, 0)
        )

    assert is_in_kafka()
    ok(account.owner.post("/v1/payments/private/erase"))

    eventually(lambda: not is_in_kafka(), 120)


def test_restore_in_place_holds_the_accounts_of_a_running_stack(stack, account, paylatch):
    code, said = paylatch("restore", "--in-place", "--data", str(stack.data), PAYLATCH_KAFKA="")

    assert (code, account.id in said) == (0, True), said
    eventually(lambda: (ok(account.owner.get("/v1/account"))["restore"] or {}).get("held"))
    with bank_of(stack) as bank:
        assert account.paid(bank) == ["paid"]


@pytest.mark.parametrize("role", ["ledger", "gateway", "intake"])
def test_no_role_starts_on_an_open_broker_unless_it_is_trusted(kafka, redis_url, paylatch, role):
    servers = {"PAYLATCH_KAFKA": kafka, "PAYLATCH_REDIS": redis_url}
    code, said = paylatch("serve", role, **servers, PAYLATCH_TRUSTED_NETWORK="")

    assert code == 2
    assert "paylatch init --acls" in said and "PAYLATCH_TRUSTED_NETWORK=true" in said
