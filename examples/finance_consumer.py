"""Books every settlement into SQLite, once, with only confluent-kafka and fastavro.

    export PAYLATCH_URL=... PAYLATCH_TOKEN=...     # any token will do
    export PAYLATCH_KAFKA_CONFIG=.paylatch/clients/finance.conf
    python examples/finance_consumer.py books.sqlite

It reads the topic to its end and prints the balances. The event's ID is in the table's key, so
running it again, or on a rebuilt topic, books nothing twice.
"""

import io
import json
import os
import sqlite3
import sys
import urllib.request
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import fastavro
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, KafkaException, TopicPartition

PREFIX = os.environ.get("PAYLATCH_TOPIC_PREFIX", "paylatch")
TOPIC = f"{PREFIX}.settlements"
TABLES = """CREATE TABLE IF NOT EXISTS postings (
    event_id, line, account, intent_id, ledger_account, currency, amount_minor,
    PRIMARY KEY (event_id, line));
CREATE TABLE IF NOT EXISTS metadata (event_id, key, value, PRIMARY KEY (event_id, key))"""
BALANCES = """SELECT account, ledger_account, currency, sum(amount_minor)
    FROM postings GROUP BY 1, 2, 3"""


def fetch_schemas(url: str, token: str) -> dict[bytes, Any]:
    """Each schema, by the ten bytes with which its records begin."""
    request = urllib.request.Request(
        f"{url}/v1/schemas", None, {"Authorization": f"Bearer {token}"}
    )
    without_proxy = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with without_proxy.open(request, timeout=30) as response:
        items = json.load(response)["items"]
    return {
        b"\xc3\x01" + bytes.fromhex(item["fingerprint"]): fastavro.parse_schema(item["schema"])
        for item in items
    }


def kafka_settings() -> dict[str, Any]:
    """From a file of `name=value` lines, such as `paylatch dev` writes."""
    lines = Path(os.environ["PAYLATCH_KAFKA_CONFIG"]).read_text().splitlines()
    return dict(line.split("=", 1) for line in lines)


def settlements(schemas: dict[bytes, Any]) -> Iterator[tuple[Any, Any]]:
    """Each event, and its header `details`, which has the payment's metadata."""
    consumer = Consumer(
        {
            **kafka_settings(),
            "group.id": f"{PREFIX}.finance",
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "enable.partition.eof": True,
        }
    )
    try:
        topic = consumer.list_topics(TOPIC, timeout=15).topics[TOPIC]
        if topic.error is not None:
            raise KafkaException(topic.error)
        unread = set(topic.partitions)
        consumer.assign([TopicPartition(TOPIC, number, OFFSET_BEGINNING) for number in unread])
        while unread:
            if (record := consumer.poll(30)) is None:
                sys.exit("Kafka fell silent before the end of the topic.")
            if (error := record.error()) is None:
                value = record.value() or b""
                body, schema = io.BytesIO(value[10:]), schemas[value[:10]]
                details = json.loads(dict(record.headers() or ()).get("details") or "{}")
                yield fastavro.schemaless_reader(body, schema, None), details
            elif error.code() == KafkaError._PARTITION_EOF:
                unread.discard(record.partition() or 0)
            else:
                raise KafkaException(error)
    finally:
        consumer.close()


def main(path: str = "books.sqlite") -> None:
    schemas = fetch_schemas(os.environ["PAYLATCH_URL"], os.environ["PAYLATCH_TOKEN"])
    with sqlite3.connect(path) as books:
        books.executescript(TABLES)
        for event, details in settlements(schemas):
            labels = ((event["event_id"], *pair) for pair in details.get("metadata", {}).items())
            books.executemany("INSERT OR IGNORE INTO metadata VALUES (?,?,?)", labels)
            for line, posting in enumerate(event["postings"]):
                source = (event["event_id"], line, event["account"], event["intent_id"])
                entry = (posting["account"], event["currency"], posting["amount_minor"])
                books.execute(
                    "INSERT OR IGNORE INTO postings VALUES (?,?,?,?,?,?,?)", source + entry
                )
        for balance in books.execute(BALANCES):
            print(*balance, sep="\t")


if __name__ == "__main__":
    main(*sys.argv[1:])
