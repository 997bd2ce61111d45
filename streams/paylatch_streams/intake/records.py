"""Reads a record of the intents topic. Nothing here depends on what accounts or keys exist."""

import base64
import json
from typing import Literal, NamedTuple

from confluent_kafka import Message
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey
from pydantic import ValidationError

from paylatch_schemas import avro
from paylatch_schemas.documents.errors import field_error
from paylatch_schemas.documents.fields import Id, Time
from paylatch_schemas.documents.intent import IntentDocument
from paylatch_schemas.documents.strict_json import MAX_BYTES, BadJson, read_json
from paylatch_schemas.identifiers import agent_credential
from paylatch_streams.kafka.headers import headers_of

Cause = Literal[
    "too_large",
    "unreadable",
    "invalid_input",
    "unsigned",
    "unauthenticated",
    "too_many_open",
    "quota_exceeded",
    "restore_unreconciled",
    "paid_before_restore",
]


class AddressedIntent(IntentDocument):
    """With no token to say whose it is, and an expiry since it may wait in the topic."""

    account: Id
    agent: Id
    expires_at: Time


class Rejected(Exception):
    def __init__(self, cause: Cause, field: str | None = None) -> None:
        super().__init__(cause)
        self.cause = cause
        # The name of an unknown field is its sender's own text, which no result may carry.
        self.field = field if field in AddressedIntent.model_fields else None


class SignedIntent(NamedTuple):
    intent: AddressedIntent
    credential: str
    value: bytes
    signature: bytes

    def is_signed_by(self, public_key: str) -> bool:
        try:
            key = Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key))
            key.verify(self.signature, self.value)
        except (InvalidSignature, ValueError):
            return False
        return True


def key_for_answer(record: Message) -> bytes | None:
    """An answer under a huge key might not fit its topic, and would then hold up all others."""
    key = record.key()
    return key if len(key or b"") <= MAX_BYTES else None


def read_record(record: Message) -> SignedIntent:
    value = record.value() or b""
    if len(value) > MAX_BYTES or key_for_answer(record) != record.key():
        raise Rejected("too_large")
    try:
        intent = AddressedIntent.model_validate(read_json(_json_form(value)))
    except (avro.AvroError, BadJson):
        raise Rejected("unreadable") from None
    except ValidationError as invalid:
        field = field_error(invalid.errors()[0]).field
        raise Rejected("invalid_input", field.partition(".")[0]) from None
    try:
        key_id = _header(record, "key-id").decode()
        signature = base64.b64decode(_header(record, "signature"), validate=True)
    except (ValueError, SystemError):
        raise Rejected("unsigned") from None
    return SignedIntent(intent, agent_credential(intent.agent, key_id), value, signature)


def _json_form(value: bytes) -> bytes:
    """Avro is put into JSON, so that both forms meet the very same checks and limits."""
    if not value.startswith(avro.MARKER):
        return value
    given = {name: each for name, each in avro.decode("intent", value).items() if each is not None}
    text = json.dumps(given, ensure_ascii=False, separators=(",", ":")).encode()
    if len(text) > MAX_BYTES:
        raise Rejected("too_large")
    return text


def _header(record: Message, name: str) -> bytes:
    match [value for key, value in headers_of(record) or () if key == name]:
        case [bytes(value)] if value:
            return value
    raise ValueError(f"there must be exactly one {name} header")
