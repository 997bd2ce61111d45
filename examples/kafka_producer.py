"""Proposes a payment over Kafka, with only confluent-kafka and cryptography.

    openssl genpkey -algorithm ed25519 -out agent.pem
    paylatch agent keys add ops --public-key \\
        "$(openssl pkey -in agent.pem -pubout -outform DER | tail -c 32 | base64)"
    export PAYLATCH_KAFKA_CONFIG=.paylatch/clients/platform.conf
    python examples/kafka_producer.py acme ops KEY_ID agent.pem

Run it twice and it pays once. Each record is answered on `paylatch.results`.
"""

import argparse
import base64
import json
import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from confluent_kafka import KafkaError, Message, Producer
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key

TOPIC = os.environ.get("PAYLATCH_TOPIC_PREFIX", "paylatch") + ".intents"
NOT_KNOWN = "It is not known whether Kafka has the intent. Run this again, unchanged."


def kafka_settings() -> dict[str, Any]:
    """From a file of `name=value` lines, such as `paylatch dev` writes."""
    lines = Path(os.environ["PAYLATCH_KAFKA_CONFIG"]).read_text().splitlines()
    return dict(line.split("=", 1) for line in lines)


def report(error: KafkaError | None, record: Message) -> None:
    if error is not None:
        sys.exit(f"{error.str()}. {NOT_KNOWN}")
    print(f"Written to partition {record.partition()} at offset {record.offset()}.")


def main() -> None:
    parser = argparse.ArgumentParser(description="Proposes to pay invoice 301 over Kafka.")
    for name in ("account", "agent", "key_id", "key_file"):
        parser.add_argument(name)
    options = parser.parse_args()
    key = load_pem_private_key(Path(options.key_file).read_bytes(), password=None)
    if not isinstance(key, Ed25519PrivateKey):
        sys.exit(f"{options.key_file} is not an Ed25519 key.")

    intent = {
        "account": options.account,
        "agent": options.agent,
        "intent_id": "inv-301",
        "payee": "nord",
        "amount": "30.00",
        "currency": "EUR",
        "reference": "301",
        "metadata": {"cost_centre": "freight"},
        "expires_at": (datetime.now(UTC) + timedelta(minutes=10)).isoformat(timespec="seconds"),
    }
    value = json.dumps(intent).encode()
    producer = Producer(kafka_settings())
    producer.produce(
        TOPIC,
        value,
        key=f"{options.account}/{intent['intent_id']}",
        headers={"key-id": options.key_id, "signature": base64.b64encode(key.sign(value))},
        on_delivery=report,
    )
    if producer.flush(30):
        sys.exit(NOT_KNOWN)


if __name__ == "__main__":
    main()
