"""The notary's key file: a line for each key, the newest first, as Go's `sumdb/note` has them."""

import base64
import re
import secrets
from pathlib import Path
from typing import Final

from paylatch_schemas.checkpoints import BadNote, SigningKey

DEFAULT_NAME: Final = "paylatch-notary"
MOST_KEYS: Final = 16  # As many signatures as every verifier of notes must accept.

_MOST_NAME_LENGTH: Final = 100
_ED25519: Final = b"\x01"
_LINE: Final = re.compile(r"PRIVATE\+KEY\+([^\s+]+)\+([0-9a-f]{8})\+(A[Q-Za-f][A-Za-z0-9+/]{42})")


class BadKeyFile(ValueError):
    """Its message never quotes the file."""


def new_key_line(name: str = DEFAULT_NAME) -> str:
    seed = secrets.token_bytes(32)
    key_id = _key(name, seed).verifier.id.hex()
    return f"PRIVATE+KEY+{name}+{key_id}+{base64.b64encode(_ED25519 + seed).decode()}"


def read_key_text(path: Path) -> str:
    try:
        return path.read_text("utf-8-sig")
    except OSError as error:
        raise BadKeyFile(f"cannot read the notary's keys from {path}: {error.strerror}") from None
    except UnicodeError:
        raise BadKeyFile(f"{path} is not a key file: it is not UTF-8 text") from None


def read_keys(path: Path) -> list[SigningKey]:
    keys = {}
    for number, line in enumerate(map(str.strip, read_key_text(path).splitlines()), 1):
        if line and not line.startswith("#"):
            try:
                key = _parse(line)
            except BadNote as error:
                raise BadKeyFile(f"{path}, line {number}: {error}") from None
            keys[key.verifier] = key
    if not 1 <= len(keys) <= MOST_KEYS:
        raise BadKeyFile(f"{path} holds {len(keys)} keys, and must hold 1 to {MOST_KEYS}")
    return list(keys.values())


def _parse(line: str) -> SigningKey:
    if (match := _LINE.fullmatch(line)) is None:
        raise BadNote("a key is PRIVATE+KEY+NAME+ID+SECRET, as `paylatch notary keygen` writes it")
    key = _key(match[1], base64.b64decode(match[3]).removeprefix(_ED25519))
    if key.verifier.id.hex() != match[2]:
        raise BadNote("the key's ID does not fit its name and secret")
    return key


def _key(name: str, seed: bytes) -> SigningKey:
    if len(name) > _MOST_NAME_LENGTH or not name.isprintable():
        raise BadNote(f"a key's name has at most {_MOST_NAME_LENGTH} characters, all printable")
    return SigningKey(name, seed)
