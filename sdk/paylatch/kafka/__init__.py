"""Intents in and settlements out, over Kafka. Needs the `kafka` extra."""

try:
    from paylatch.kafka._access import msk_iam
    from paylatch.kafka._producer import IntentProducer, IntentResult
    from paylatch.kafka._settlements import Posting, Settlement, SettlementReader
except ModuleNotFoundError as error:
    if error.name != "confluent_kafka":
        raise
    raise ModuleNotFoundError(
        'paylatch.kafka needs the kafka extra. Install it with: pip install "paylatch[kafka]"',
        name=error.name,
    ) from None

__all__ = ["IntentProducer", "IntentResult", "Posting", "Settlement", "SettlementReader", "msk_iam"]
