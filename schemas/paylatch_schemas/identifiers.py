"""Account tags, provider keys and bearer tokens.

A key or a token starts with its account's tag, so whoever holds one can find the account's shard
without a lookup. The tag names no shard: it stays the same when a journal moves to more of them.
"""

import base64
import hashlib
import re
from functools import lru_cache
from typing import Final

from paylatch_schemas.record import sha256_hex

_TAG_LENGTH: Final = 10
_KEY_LENGTH: Final = 32
_PROVIDER_KEY: Final = re.compile(r"[A-Z2-7]{32}")
_TOKEN: Final = re.compile(r"plt_([A-Z2-7]{10})[0-9a-f]{48}")


def _base32_digest(text: str) -> str:
    """Only the first 24 letters, which is all that is ever used."""
    return base64.b32encode(hashlib.sha256(text.encode()).digest()[:15]).decode()


@lru_cache(maxsize=65536)
def account_tag(account: str) -> str:
    return _base32_digest(account)[:_TAG_LENGTH]


def is_account_tag(text: str) -> bool:
    return re.fullmatch(r"[A-Z2-7]{10}", text) is not None


def shard_of_tag(tag: str, shards: int) -> int:
    return int(tag, 36) % shards


def shard_of_account(account: str, shards: int) -> int:
    return shard_of_tag(account_tag(account), shards)


def provider_key(ledger_id: str, account: str, intent_id: str, generation: int) -> str:
    """The idempotency key that a rail sees: 32 capitals and digits, which every rail accepts."""
    digest = _base32_digest(f"{ledger_id}/{account}/{intent_id}/{generation}")
    return account_tag(account) + digest[: _KEY_LENGTH - _TAG_LENGTH]


def tag_of_provider_key(key: str) -> str | None:
    return key[:_TAG_LENGTH] if _PROVIDER_KEY.fullmatch(key) else None


def tag_of_token(token: str) -> str | None:
    match = _TOKEN.fullmatch(token)
    return match[1] if match else None


def holds_token(text: str) -> bool:
    return _TOKEN.search(text) is not None


def token_digest(token: str) -> str:
    """All that Kafka ever sees of a token. 192 random bits need no slow hash."""
    return sha256_hex(token.encode())


def agent_credential(agent: str, key_id: str) -> str:
    """No ID holds a slash, so an agent's keys cannot clash with the account's own tokens."""
    return f"{agent}/{key_id}"
