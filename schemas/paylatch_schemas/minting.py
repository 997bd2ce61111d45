"""Values that need a random source. They are made at the edge, never in the core."""

import secrets

from paylatch_schemas.attachment import Attachment
from paylatch_schemas.identifiers import account_tag


def new_token(account: str, secret: bytes | None = None) -> str:
    return f"plt_{account_tag(account)}{(secret or secrets.token_bytes(24))[:24].hex()}"


def attach(**texts: str | None) -> Attachment | None:
    """An attachment with a fresh salt, or None if there is no text."""
    if all(text is None for text in texts.values()):
        return None
    return Attachment(salt=secrets.token_hex(16), **texts)
