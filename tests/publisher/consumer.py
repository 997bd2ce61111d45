"""Reads the public topics as an integrator would, with only Kafka's client and fastavro."""

import io

import fastavro
from confluent_kafka import Consumer, KafkaError, TopicPartition
from fastavro.schema import fingerprint, to_parsing_canonical_form

from paylatch_schemas import avro


def decode(value, schemas=None):
    for schema in schemas or [release.schema for release in avro.releases()]:
        crc = fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO")
        if value[:10] == b"\xc3\x01" + bytes.fromhex(crc):
            return fastavro.schemaless_reader(io.BytesIO(value[10:]), schema)
    raise AssertionError(f"no schema for {value[:10].hex()}")


def committed(kafka, topic):
    """Every committed record that the topic holds now."""
    consumer = Consumer(
        {
            "bootstrap.servers": kafka,
            "group.id": "finance",
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "fetch.wait.max.ms": 10,
        }
    )
    try:
        unread = set(consumer.list_topics(topic, timeout=10).topics[topic].partitions)
        consumer.assign([TopicPartition(topic, number, 0) for number in unread])
        records = []
        while unread and (record := consumer.poll(5)) is not None:
            if record.error() is None:
                records.append(record)
            elif record.error().code() == KafkaError._PARTITION_EOF:
                unread.discard(record.partition())
        return records
    finally:
        consumer.close()
