"""Free text, kept beside the journal so that it can be erased."""

from paylatch_schemas.record import Record, canonical, sha256_hex


class Attachment(Record, frozen=True):
    """An entry holds only this record's digest. The salt stops guessing once the text is gone."""

    salt: str
    description: str | None = None
    instruction: str | None = None
    reasoning: str | None = None
    tool_calls_json: str | None = None  # As text, because it may hold floats and any keys.
    note: str | None = None
    purpose: str | None = None
    summary: str | None = None
    context_key: str | None = None
    context_json: str | None = None
    url: str | None = None  # A webhook's or, with `method`, a purchase's.
    method: str | None = None
    email: str | None = None

    @property
    def digest(self) -> str:
        return sha256_hex(canonical(self))
