"""The file of librdkafka settings, and the settings that choose a source of tokens."""

import pytest

from paylatch_services.commands.roles import Misconfigured
from paylatch_services.commands.serve import read_settings
from paylatch_streams.kafka.connection import Denied, connection_config, require_access
from paylatch_streams.kafka_properties import PASSED_ON

AS_A_PROVIDER_GIVES_IT = """\
# Required connection configs for Kafka producer, consumer, and admin
bootstrap.servers=127.0.0.1:1
security.protocol=SASL_SSL
sasl.mechanisms=PLAIN
sasl.username=KEY
sasl.password=hush/+ #=

# Best practice for higher availability in librdkafka clients prior to 1.7
session.timeout.ms=45000
client.id=acme
client.rack=eu-1a
"""


@pytest.fixture
def settings_from(monkeypatch, tmp_path):
    def read(saved="", **env):
        (file := tmp_path / "client.properties").write_bytes(
            saved.encode() if isinstance(saved, str) else saved
        )
        for name, value in {"KAFKA_PROPERTIES": str(file), **env}.items():
            monkeypatch.setenv(f"PAYLATCH_{name}", value)
        return read_settings()

    return read


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text,
        lambda text: text.replace("\n", " \r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: f"# Zürich\n{text}".encode("cp1252"),
        lambda text: "[default]\n" + text.replace("s=", "s = ").replace("id=", "id: "),
        lambda text: text.replace("acme", '"acme"  # Ours').replace("SASL_SSL", "sasl_\\\n  ssl"),
        lambda text: f"{text}acks=all\nenable.auto.commit=False\nclient.id=acme",
    ],
)
def test_the_file_is_read_as_people_save_it(settings_from, save):
    settings = settings_from(save(AS_A_PROVIDER_GIVES_IT))
    assert connection_config(settings) == {
        "bootstrap.servers": "127.0.0.1:1",
        "security.protocol": "sasl_ssl",
        "sasl.mechanism": "PLAIN",
        "sasl.username": "KEY",
        "sasl.password": "hush/+ #=",
        "session.timeout.ms": "45000",
        "client.id": "acme",
        "client.rack": "eu-1a",
    }


def test_a_variable_wins_over_the_file_so_that_roles_can_share_one(settings_from, tmp_path):
    (secret := tmp_path / "secret").write_text("its own")
    settings = settings_from(
        AS_A_PROVIDER_GIVES_IT, KAFKA_USER="ledger", KAFKA_PASSWORD_FILE=str(secret)
    )
    config = connection_config(settings)
    assert (config["sasl.username"], config["sasl.password"]) == ("ledger", "its own")


def test_printed_settings_hold_no_secret_of_the_file(settings_from):
    settings = settings_from(f"{AS_A_PROVIDER_GIVES_IT}ssl.key.password=hush")
    assert "hush" not in f"{settings} {settings!r}"


@pytest.mark.parametrize(
    "line",
    [
        "acks=1",
        "request.required.acks=0",
        "enable.idempotence=false",
        "isolation.level=read_uncommitted",
        "transactional.id=hush",
        "enable.auto.commit=true",
        "auto.commit.enable=true",
        "auto.offset.reset=latest",
        "partitioner=random",
        "group.id=hush",
        "enable.ssl.certificate.verification=false",
        "ssl.endpoint.identification.algorithm=none",
        "debug=all",
    ],
)
def test_a_setting_that_would_break_a_promise_is_refused_by_name(settings_from, line):
    with pytest.raises(Misconfigured) as mistake:
        settings_from(f"client.id=acme\n{line}")
    name = line.partition("=")[0]
    assert f"PAYLATCH_KAFKA_PROPERTIES: line 2: {name} cannot be changed" in str(mistake.value)
    assert "hush" not in str(mistake.value)


@pytest.mark.parametrize(
    ("saved", "env", "cause"),
    [
        ("topic.acks=0", {}, "topic.acks is not among the settings"),
        ("plugin.library.paths=hush", {}, "is not among the settings"),
        ('sasl.jaas.config=Module required \\\n password="hush";', {}, "for Java's client"),
        ("sasl.password=\nhush==", {}, "line 1: sasl.password has no value; line 2: is not of"),
        ("sasl.password=a\nhush.dotted.secret", {}, "line 2: is not of the form"),
        ("sasl.password=hüsh".encode("cp1252"), {}, "Save the file as UTF-8"),
        ("sasl.password=a\nsasl.oauthbearer.client.secret=hush", {}, "contradicts"),
        ("linger.ms=1,000", {}, "whole number"),
        ("security.protocol=TLS", {}, "must be SASL_SSL"),
        ("sasl.oauthbearer.extensions=hush", {}, "name=value,name=value"),
        ("", {"KAFKA_PROPERTIES": "sasl.password=hush"}, "no readable file"),
        ("", {"KAFKA_MECHANISM": "OAUTHBEARER"}, "exactly one of PAYLATCH_KAFKA_TOKEN_URL"),
        ("", {"KAFKA_AWS_REGION": "eu-west-1", "KAFKA_TOKEN_FILE": __file__}, "exactly one"),
        ("", {"KAFKA_AWS_REGION": "eu-west-1", "KAFKA_MECHANISM": "PLAIN"}, "must be OAUTHBEARER"),
        ("", {"KAFKA_AWS_REGION": "eu-west-1", "TRUSTED_NETWORK": ""}, "PAYLATCH_KAFKA_TLS"),
        ("", {"KAFKA_TOKEN_URL": "https://127.0.0.1/token"}, "needs PAYLATCH_KAFKA_USER"),
        ("", {"KAFKA_TOKEN_URL": "http://login.example/token"}, "only for loopback"),
        ("", {"KAFKA_TOKEN_URL": "https://me:hush@127.0.0.1/token"}, "with no password"),
    ],
)
def test_a_mistake_is_named_without_the_secret(settings_from, saved, env, cause):
    with pytest.raises(Misconfigured, match=cause) as mistake:
        settings_from(saved, **env)
    assert "hush" not in str(mistake.value)


@pytest.mark.parametrize(
    "line", ["socket.timeout.ms=60000", "compression.type=rar", "linger.ms=9000"]
)
def test_a_value_that_some_role_could_not_use_stops_every_role_at_its_start(settings_from, line):
    with pytest.raises(
        Denied, match=r"PAYLATCH_KAFKA_PROPERTIES cannot be used: .*(ms|compression)"
    ):
        require_access(settings_from(line), timeout_s=1)


def test_librdkafka_knows_every_setting_that_is_passed_on(settings_from):
    words = {
        "client.dns.lookup": "use_all_dns_ips",
        "broker.address.family": "v4",
        "compression.type": "gzip",
        **dict.fromkeys(("socket.keepalive.enable", "enable.metrics.push"), "true"),
    }
    settings = settings_from("\n".join(f"{name}={words.get(name, 1000)}" for name in PASSED_ON))
    require_access(settings, timeout_s=1)
    assert connection_config(settings).keys() >= set(PASSED_ON)
