"""Checkpoints: a tree's size and root in a C2SP signed note, under Ed25519."""

import base64
import re
from collections.abc import Iterable
from hashlib import sha256
from typing import Final, NamedTuple, Self

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from paylatch_schemas.entry import Entry
from paylatch_schemas.events import JournalRestored
from paylatch_schemas.record import Record

MOST_SIGNATURES: Final = 100

_ED25519: Final = b"\x01"
_NAME: Final = r"[^\s+\x00-\x1f]+"
_BASE64: Final = r"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"
_KEY: Final = re.compile(rf"({_NAME})\+([0-9a-f]{{8}})\+({_BASE64})")
_SIGNATURE: Final = re.compile(rf"\u2014 ({_NAME}) ({_BASE64})")
_BODY: Final = re.compile(r"(.+)\n(0|[1-9][0-9]{0,18})\n([A-Za-z0-9+/]{43}=)\n(?:.+\n)*")


class BadNote(ValueError):
    """A note or a key is malformed, or the key did not sign the note."""


def _encode(raw: bytes) -> str:
    return base64.b64encode(raw).decode()


class VerifierKey(NamedTuple):
    name: str
    public_key: bytes

    @classmethod
    def parse(cls, text: str) -> Self:
        match = _KEY.fullmatch(text.strip())
        raw = base64.b64decode(match[3]) if match else b""
        if match is None or len(raw) != 33 or raw[:1] != _ED25519:
            raise BadNote("a verifier key is NAME+ID+KEY, for Ed25519")
        key = cls(match[1], raw[1:])
        if key.id.hex() != match[2]:
            raise BadNote("the verifier key's ID does not fit its name and key")
        return key

    @property
    def id(self) -> bytes:
        return sha256(f"{self.name}\n".encode() + _ED25519 + self.public_key).digest()[:4]

    def __str__(self) -> str:
        return f"{self.name}+{self.id.hex()}+{_encode(_ED25519 + self.public_key)}"


class SigningKey:
    def __init__(self, name: str, seed: bytes) -> None:
        if not re.fullmatch(_NAME, name):
            raise BadNote("a key's name has no space or plus sign")
        self._secret = Ed25519PrivateKey.from_private_bytes(seed)
        self.verifier = VerifierKey(name, self._secret.public_key().public_bytes_raw())

    def signature_line(self, text: str) -> str:
        signed = self.verifier.id + self._secret.sign(text.encode())
        return f"\N{EM DASH} {self.verifier.name} {_encode(signed)}\n"


def sign_note(text: str, keys: Iterable[SigningKey]) -> str:
    return f"{text}\n{''.join(key.signature_line(text) for key in keys)}"


def _split_note(note: str) -> tuple[str, list[tuple[str, bytes]]]:
    text, blank, rest = note.rpartition("\n\n")
    lines = [_SIGNATURE.fullmatch(line) for line in rest.split("\n")[:-1]]
    has_control = re.search(r"[\x00-\x09\x0b-\x1f\ud800-\udfff]", note)
    if has_control or not (blank and rest.endswith("\n") and all(lines)):
        raise BadNote("it is not a signed note: text, a blank line, then signature lines")
    if len(lines) > MOST_SIGNATURES:
        raise BadNote(f"it has more than {MOST_SIGNATURES} signatures")
    return f"{text}\n", [(line[1], base64.b64decode(line[2])) for line in lines if line]


def open_note(note: str, keys: Iterable[VerifierKey]) -> str:
    """Its text. One of the keys must have signed it, and strangers' signatures are ignored."""
    text, signatures = _split_note(note)
    known = {(key.name, key.id): key for key in keys}
    ours = [(known[name, raw[:4]], raw[4:]) for name, raw in signatures if (name, raw[:4]) in known]
    if not ours:
        raise BadNote("it has no signature by the key given")
    for key, signature in ours:
        try:
            Ed25519PublicKey.from_public_bytes(key.public_key).verify(signature, text.encode())
        except InvalidSignature:
            raise BadNote(f"its signature by {key.name} is not valid") from None
    return text


class Checkpoint(NamedTuple):
    origin: str
    size: int
    root: bytes

    @property
    def text(self) -> str:
        return f"{self.origin}\n{self.size}\n{_encode(self.root)}\n"

    @classmethod
    def claimed_by(cls, note: str) -> Self:
        """What a note says, with no signature checked."""
        if (match := _BODY.fullmatch(_split_note(note)[0])) is None:
            raise BadNote("it is not a checkpoint: an origin, a size and a root, a line each")
        return cls(match[1], int(match[2]), base64.b64decode(match[3]))

    @classmethod
    def open(cls, note: str, keys: Iterable[VerifierKey]) -> Self:
        open_note(note, keys)
        return cls.claimed_by(note)


class Notarised(Record, frozen=True):
    """A record of the `checkpoints` topic. Its key is the origin, and its partition the shard."""

    account: str
    checkpoint: str
    keys: tuple[str, ...]  # That signed it, the newest first.


def first_origin(ledger_id: str, account: str) -> str:
    return f"paylatch/{ledger_id}/{account}"


def origin_begun_by(entry: Entry) -> str | None:
    """What follows a restore may differ from what was lost, so it is signed under a new name."""
    if entry.seq == 1:
        return first_origin(entry.ledger_id, entry.account)
    if isinstance(entry.events[0], JournalRestored):
        return f"{first_origin(entry.ledger_id, entry.account)}/{entry.hash[:16]}"
    return None
