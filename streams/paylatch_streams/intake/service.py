"""The intake role: read a batch, have it decided, answer it, and only then commit its offsets.

After any failure it starts again from the committed offsets, which is safe because the ledger
knows an intent that it has seen.
"""

import threading
from collections.abc import Sequence
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Final

import structlog
from confluent_kafka import KafkaException, Message, TopicPartition

from paylatch_schemas.commands import Caller
from paylatch_streams.following.pace import IDLE_READ_S
from paylatch_streams.intake.keyring import Keyring
from paylatch_streams.intake.proposer import Proposal, Proposer
from paylatch_streams.intake.records import Rejected, SignedIntent, read_record
from paylatch_streams.intake.results import Result, Results, rejection, result_of
from paylatch_streams.kafka.cluster import Cluster, Unavailable, offset_of, poll_batch
from paylatch_streams.kafka.membership import member_config
from paylatch_streams.kafka.reader import Stopped
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.settings import claim_folder

_BATCH: Final = 500
_RETRY_S: Final = 1.5
_BUSY_READ_S: Final = 0.2  # While the journal grows, so that the keyring keeps up.

_log: Final = structlog.get_logger()


def run_intake(cluster: Cluster, stop: threading.Event) -> None:
    with claim_folder(cluster.settings.data, "intake") as folder:
        while not stop.is_set():
            try:
                with suppress(Stopped):
                    _serve(cluster, folder, stop)
            except (KafkaException, Unavailable) as error:
                _log.warning("Kafka failed; resuming from the committed offsets", cause=str(error))
                stop.wait(_RETRY_S)


def _serve(cluster: Cluster, folder: Path, stop: threading.Event) -> None:
    membership = member_config(cluster, "intake", str(folder)) | {"enable.partition.eof": False}
    with ExitStack() as stack:
        keyring = stack.enter_context(Keyring(cluster, folder, stop))
        intents = stack.enter_context(closing(cluster.consumer(membership)))
        intents.subscribe([cluster.name(Topic.INTENTS)])
        proposer = stack.enter_context(closing(Proposer(cluster, stop)))
        results = Results(cluster)
        while not stop.is_set():
            timeout_s = _BUSY_READ_S if keyring.follow() else IDLE_READ_S
            proposer.rest()
            if records := _without_errors(poll_batch(intents, _BATCH, timeout_s)):
                results.publish(zip(records, _decide(records, keyring, proposer), strict=True))
                intents.commit(offsets=_offsets_after(records), asynchronous=False)


def _without_errors(messages: Sequence[Message]) -> list[Message]:
    for error in {str(message.error()) for message in messages if message.error() is not None}:
        _log.warning("reading the intents failed", cause=error)
    return [message for message in messages if message.error() is None]


def _decide(records: Sequence[Message], keyring: Keyring, proposer: Proposer) -> list[Result]:
    results: dict[int, Result] = {}
    readable: dict[int, SignedIntent] = {}
    for index, record in enumerate(records):
        try:
            readable[index] = read_record(record)
        except Rejected as rejected:
            results[index] = rejection(rejected)

    keyring.look_for((signed.intent.account, signed.credential) for signed in readable.values())
    proposals: dict[int, Proposal] = {}
    for index, signed in readable.items():
        try:
            proposals[index] = proposer.prepare(signed.intent, _signer(signed, keyring))
        except Rejected as rejected:
            results[index] = rejection(rejected)

    replies = proposer.propose(list(proposals.values()))
    for index, proposal in proposals.items():
        results[index] = result_of(readable[index].intent, replies[proposal.id])
    return [results[index] for index in range(len(records))]


def _signer(signed: SignedIntent, keyring: Keyring) -> Caller:
    public_key = keyring.public_key((signed.intent.account, signed.credential))
    if public_key is None or not signed.is_signed_by(public_key):
        raise Rejected("unauthenticated")
    return Caller("key", credential=signed.credential, public_key=public_key)


def _offsets_after(records: Sequence[Message]) -> list[TopicPartition]:
    last = {(each.topic() or "", each.partition() or 0): offset_of(each) for each in records}
    return [TopicPartition(*partition, offset + 1) for partition, offset in last.items()]
