"""The gateway's registry under Confluent's own client, and the publisher's client of a user's."""

import json

import pytest
from confluent_kafka.schema_registry import Schema, SchemaRegistryClient, SchemaRegistryError
from pydantic import ValidationError

from paylatch_schemas import avro
from paylatch_schemas.avro.confluent import BUILT_IN_ID, SETTLEMENT
from paylatch_streams.publisher.mirrors.registry import RegistryFailed, registry_of
from paylatch_streams.settings import Settings
from tests.publisher.registry import FIRST_ID, USER, running_registry


def test_the_released_id_keeps_its_meaning():
    """A second version of the schema would need an ID of its own, and mirrors that hold both."""
    assert (BUILT_IN_ID, SETTLEMENT.version) == (2_000_000_001, 1)


@pytest.mark.parametrize("login", [{}, {"basic.auth.user.info": "any:thing"}])
def test_confluents_client_reads_the_gateways_registry_and_cannot_change_it(stack, login):
    client = SchemaRegistryClient({"url": f"{stack.url}/v1/registry", **login})
    subject = f"{stack.topic_prefix}.settlements.confluent-value"
    ours = Schema(json.dumps(SETTLEMENT.schema, sort_keys=True, indent=1))
    other = Schema(json.dumps(avro.latest("run").schema))

    assert json.loads(client.get_schema(BUILT_IN_ID).schema_str) == SETTLEMENT.schema
    assert (client.get_subjects(), client.get_versions(subject)) == ([subject], [1])
    assert [each.subject for each in client.get_schema_versions(BUILT_IN_ID)] == [subject]
    found = client.get_latest_version(subject), client.get_version(subject, 1)
    for each in (*found, client.lookup_schema(subject, ours)):
        assert (each.schema_id, each.version) == (BUILT_IN_ID, 1)

    def refusal(call, *arguments):
        with pytest.raises(SchemaRegistryError) as raised:
            call(*arguments)
        return raised.value.http_status_code, raised.value.error_code

    assert refusal(client.get_schema, 1) == (404, 40403)
    assert refusal(client.get_latest_version, "orders-value") == (404, 40401)
    assert refusal(client.get_version, subject, 2) == (404, 40402)
    assert refusal(client.lookup_schema, subject, other) == (404, 40403)
    assert refusal(client.lookup_schema, subject, Schema("[{")) == (404, 40403)
    assert refusal(client.register_schema, subject, other)[0] == 405


def test_a_user_who_may_only_read_can_use_a_schema_that_is_registered():
    with running_registry() as registry:
        client = registry_of(Settings(schema_registry=registry.url))
        client.register("known")
        registry.is_read_only = True

        assert client.register("known") == FIRST_ID
        with pytest.raises(RegistryFailed, match=r"403.*denied operation Write"):
            client.register("new")


def test_a_failure_is_named_without_the_password():
    def failure(url):
        with pytest.raises(RegistryFailed) as raised:
            registry_of(Settings(schema_registry=url)).register("subject")
        assert "hush" not in str(raised.value)
        return str(raised.value)

    with running_registry() as registry:
        wrong = f"http://{USER}:hush@{registry.address}"
        assert "answers 401" in failure(wrong)
        assert "not the address of a registry" in failure(f"{registry.url}/ui")
    assert "does not answer" in failure(wrong)


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("MIRRORS", "json,avro", "'json' or 'confluent'"),
        ("SCHEMA_REGISTRY", "registry.example:8081", "give https://"),
        ("SCHEMA_REGISTRY", "https://key:12/hush@registry.example", "percent-encoded"),
        ("SCHEMA_REGISTRY", "http://key:hush@registry.example", "sends the password as it is"),
    ],
)
def test_a_wrong_setting_is_named(monkeypatch, name, value, cause):
    monkeypatch.delenv("PAYLATCH_TRUSTED_NETWORK")
    monkeypatch.setenv(f"PAYLATCH_{name}", value)
    with pytest.raises(ValidationError, match=cause) as raised:
        Settings()
    assert "hush" not in str(raised.value)
