"""Turns the bytes of a file that somebody saved into text."""

from collections.abc import Sequence
from typing import Final

UNICODE: Final = (
    *("utf-8", "utf-8-sig"),
    *("utf-16", "utf-16-le", "utf-16-be"),
    *("utf-32", "utf-32-le", "utf-32-be"),
)
# A code page is only ever an estimate, so none is tried for what is hashed or grants authority.
UNICODE_OR_WINDOWS: Final = (*UNICODE, "cp1252", "gb18030")
SAMPLE_BYTES: Final = 64 * 1024


def encoding_of(sample: bytes, among: Sequence[str] = UNICODE) -> str:
    """Bytes that are no text are called UTF-8, so that their reader can say what is wrong."""
    import chardet  # It is large, and a server seldom needs it.

    found = chardet.detect(sample, include_encodings=among, no_match_encoding=None)
    return found["encoding"] or "utf-8"


def decode(data: bytes, errors: str = "strict", among: Sequence[str] = UNICODE) -> str:
    if data.isascii() and b"\0" not in data:  # UTF-16 and UTF-32 would have zeros.
        return data.decode()
    return data.decode(encoding_of(data, among), errors)
