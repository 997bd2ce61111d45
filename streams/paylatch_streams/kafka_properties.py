"""The file of librdkafka settings that PAYLATCH_KAFKA_PROPERTIES names.

Only settings that are known to be harmless are taken, since librdkafka has many, some with
several names. No message quotes a value, which may be a secret.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Final, NamedTuple

_MOST_BYTES: Final = 64 * 1024
_LINE: Final = re.compile(r"([a-z][a-z0-9._]*)(?:\s*[=:]\s*|\s+)(.*)", re.IGNORECASE)
_NAME: Final = re.compile(r"[a-z][a-z0-9_]*(\.[a-z0-9_]+)+|acks|debug|partitioner|retries")
_EXTENSIONS: Final = re.compile(r"[A-Za-z]+=[!-+\--~]+(, *[A-Za-z]+=[!-+\--~]+)*")
_SECRET: Final = ("sasl.password", "sasl.oauthbearer.client.secret", "ssl.key.password")

_OTHER_NAMES: Final = {
    "metadata.broker.list": "bootstrap.servers",
    "sasl.mechanisms": "sasl.mechanism",
    "sasl.oauthbearer.client.credentials.client.id": "sasl.oauthbearer.client.id",
    "sasl.oauthbearer.client.credentials.client.secret": "sasl.oauthbearer.client.secret",
    "request.required.acks": "acks",
    "compression.codec": "compression.type",
    "queue.buffering.max.ms": "linger.ms",
    "auto.commit.enable": "enable.auto.commit",
    "message.send.max.retries": "retries",
    "delivery.timeout.ms": "message.timeout.ms",
}

# These stand for a field of the settings.
_FIELDS: Final = {
    "bootstrap.servers": "kafka",
    "sasl.mechanism": "kafka_mechanism",
    "sasl.username": "kafka_user",
    "sasl.password": "kafka_password",
    "sasl.oauthbearer.client.id": "kafka_user",
    "sasl.oauthbearer.client.secret": "kafka_password",
    "sasl.oauthbearer.token.endpoint.url": "kafka_token_url",
    "sasl.oauthbearer.scope": "kafka_token_scope",
    "ssl.ca.location": "kafka_ca",
    "ssl.certificate.location": "kafka_cert",
    "ssl.key.location": "kafka_key",
}
_WHOLE_NUMBERS: Final = (
    *("connections.max.idle.ms", "metadata.max.age.ms", "topic.metadata.refresh.interval.ms"),
    *("session.timeout.ms", "heartbeat.interval.ms", "request.timeout.ms", "socket.timeout.ms"),
    *("socket.connection.setup.timeout.ms", "broker.address.ttl"),
    *("socket.send.buffer.bytes", "socket.receive.buffer.bytes"),
    *("reconnect.backoff.ms", "reconnect.backoff.max.ms"),
    *("retry.backoff.ms", "retry.backoff.max.ms"),
    *("linger.ms", "batch.size", "batch.num.messages"),
    *("fetch.wait.max.ms", "max.partition.fetch.bytes", "queued.max.messages.kbytes"),
)
PASSED_ON: Final = (
    *_WHOLE_NUMBERS,
    *("client.id", "client.rack", "client.dns.lookup", "broker.address.family"),
    *("socket.keepalive.enable", "compression.type", "enable.metrics.push"),
    *("ssl.key.password", "ssl.cipher.suites"),
)
_FOR_TOKENS: Final = ("sasl.oauthbearer.extensions", "https.ca.location")


class _Fixed(NamedTuple):
    danger: str
    harmless: tuple[str, ...] = ()  # Values that say what Paylatch does anyway.


_UNCHECKED_BROKER: Final = "anyone could pass for the broker"
_FIXED: Final = {
    "acks": _Fixed("an acknowledged entry could be lost", ("all", "-1")),
    "enable.idempotence": _Fixed("a retry could repeat or reorder entries", ("true",)),
    "retries": _Fixed("a write could be given up too early"),
    "message.timeout.ms": _Fixed("a request could arrive long after its caller gave up"),
    "message.max.bytes": _Fixed("an entry might not fit in one record"),
    "isolation.level": _Fixed("entries never committed would be acted on", ("read_committed",)),
    "transactional.id": _Fixed("two ledgers could write one shard"),
    "transaction.timeout.ms": _Fixed("a dead writer could hold up its shard"),
    "partitioner": _Fixed("an account's records could reach the wrong shard"),
    "enable.auto.commit": _Fixed("a record could count as done before it is", ("false",)),
    "enable.auto.offset.store": _Fixed("a record could count as done before it is"),
    "auto.offset.reset": _Fixed("records could be skipped", ("earliest",)),
    "enable.partition.eof": _Fixed("a reader could miss the journal's end"),
    "group.id": _Fixed("different roles would share out each other's shards"),
    "group.instance.id": _Fixed("processes would take each other's place"),
    "allow.auto.create.topics": _Fixed("a lost topic could be made again, empty", ("false",)),
    "enable.ssl.certificate.verification": _Fixed(_UNCHECKED_BROKER, ("true",)),
    "ssl.endpoint.identification.algorithm": _Fixed(_UNCHECKED_BROKER, ("https",)),
    "sasl.oauthbearer.method": _Fixed("the token would not be checked", ("oidc", "default")),
    "debug": _Fixed("secrets could reach the log"),
}
_INSTEAD: Final = {
    "sasl.jaas.config": "sasl.username and sasl.password",
    "sasl.client.callback.handler.class": "PAYLATCH_KAFKA_AWS_REGION for Amazon MSK",
    "sasl.login.callback.handler.class": "sasl.oauthbearer.token.endpoint.url alone",
    "ssl.truststore.location": "ssl.ca.location, with a PEM file",
    "ssl.keystore.location": "ssl.certificate.location and ssl.key.location, with PEM files",
}


class Properties(NamedTuple):
    fields: dict[str, object]  # For the fields of the settings.
    further: dict[str, str]


def read_properties(path: Path) -> Properties:
    """Raises ValueError, naming every line that is wrong."""
    found: dict[str, str] = {}
    mistakes = []
    for number, written, value in _lines(_text_of(path)):
        name = _OTHER_NAMES.get(written, written)
        if mistake := _mistake(name, value, found):
            mistakes.append(f"line {number}: {written} {mistake}".replace("  ", " "))
        found[name] = value
    if mistakes:
        raise ValueError("; ".join(mistakes))
    fields: dict[str, object] = {_FIELDS[name]: found[name] for name in _FIELDS if name in found}
    if "sasl.mechanism" in found:
        fields["kafka_mechanism"] = found["sasl.mechanism"].upper()
    if "security.protocol" in found:
        fields["kafka_tls"] = found["security.protocol"].lower().endswith("ssl")
    further = {name: value for name, value in found.items() if name in (*PASSED_ON, *_FOR_TOKENS)}
    return Properties(fields, further)


def _text_of(path: Path) -> str:
    from paylatch_common.decoding import decode  # Here, since chardet is slow to load.

    try:
        with path.open("rb") as file:
            data = file.read(_MOST_BYTES + 1)
    except OSError:  # The path is not quoted: it may be the settings themselves.
        raise ValueError("names no readable file") from None
    if len(data) > _MOST_BYTES:
        raise ValueError("names a file of more than 64 KiB")
    return decode(data, "replace")  # What is not Unicode does no harm in a comment.


def _lines(text: str) -> Iterator[tuple[int, str, str]]:
    """Each setting's line number, name and value. The name is empty if it may be something else."""
    lines = enumerate(map(str.strip, re.split(r"\r\n?|\n", text.lstrip("\ufeff"))), 1)
    for number, line in lines:
        if not line or line.startswith(("#", "!", ";")) or re.fullmatch(r"\[[\w -]+]", line):
            continue
        while line.endswith("\\"):
            line = line[:-1] + next(lines, (0, ""))[1]
        if not ((parts := _LINE.fullmatch(line)) and _NAME.fullmatch(name := parts[1].lower())):
            yield number, "", ""
            continue
        value = parts[2] if name in _SECRET else re.split(r"\s+#", parts[2])[0]
        is_quoted = len(value) > 1 and value[0] == value[-1] and value[0] in "\"'"
        yield number, name, value[1:-1] if is_quoted else value


def _mistake(name: str, value: str, earlier: dict[str, str]) -> str | None:
    if not name:
        return "is not of the form name=value"
    if name in _FIXED:
        is_harmless = value.lower() in _FIXED[name].harmless
        return None if is_harmless else f"cannot be changed, since {_FIXED[name].danger}"
    if name in _INSTEAD:
        return f"is for Java's client. Give {_INSTEAD[name]}"
    if name not in ("security.protocol", *_FIELDS, *PASSED_ON, *_FOR_TOKENS):
        return "is not among the settings that Paylatch takes (see docs/reference/own-kafka.md)"
    if not value:
        return "has no value"
    if "\ufffd" in value or not value.isprintable():
        return "has a character that cannot be read. Save the file as UTF-8"
    same = (each for each in earlier if _FIELDS.get(each, each) == _FIELDS.get(name, name))
    if any(earlier[each] != value for each in same):
        return "contradicts an earlier line"
    if name in _WHOLE_NUMBERS and not re.fullmatch(r"[0-9]{1,10}", value):
        return "must be a whole number"
    if name == "security.protocol" and not re.fullmatch(r"(?i)(sasl_)?(ssl|plaintext)", value):
        return "must be SASL_SSL, SSL, SASL_PLAINTEXT or PLAINTEXT"
    if name == "sasl.oauthbearer.extensions" and not _EXTENSIONS.fullmatch(value):
        return "must be of the form name=value,name=value"
    return None
