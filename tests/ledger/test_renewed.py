"""A client that has failed is dropped, however long its error is kept."""

import weakref

import pytest
from confluent_kafka import KafkaException

from paylatch_streams.kafka import renewed


class Client:
    def query(self):
        raise KafkaException


def test_a_kept_error_keeps_no_client_alive(monkeypatch):
    monkeypatch.setattr(renewed, "_SHORTEST_LIFE_S", -1)
    client = renewed.Renewed(Client)
    first = weakref.ref(client.client)

    with pytest.raises(KafkaException) as kept:
        client.ask(lambda each: each.query())

    assert kept.value is not None and first() is None
    assert isinstance(client.client, Client)
