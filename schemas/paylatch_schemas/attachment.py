"""Free text, kept beside the journal so that it can be erased."""

import secrets

from paylatch_schemas.record import Record, canonical, sha256_hex


class Attachment(Record, frozen=True):
    """An entry holds only this record's digest. The salt stops guessing once the text is gone."""

    salt: str
    description: str | None = None
    instruction: str | None = None
    reasoning: str | None = None
    tool_calls_json: str | None = None  # As text, because it may hold floats and any keys.
    note: str | None = None

    @property
    def digest(self) -> str:
        return sha256_hex(canonical(self))


def attach(**texts: str | None) -> Attachment | None:
    """An attachment with a fresh salt, or None if there is no text."""
    if all(text is None for text in texts.values()):
        return None
    return Attachment(salt=secrets.token_hex(16), **texts)
