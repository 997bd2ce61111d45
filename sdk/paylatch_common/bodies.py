"""Reads the body of a seller's response as text."""

from collections.abc import Mapping
from email.message import Message


def content_type(headers: Mapping[str, str]) -> str | None:
    return next((value for name, value in headers.items() if name.lower() == "content-type"), None)


def body_text(headers: Mapping[str, str], body: bytes) -> str:
    """In the charset that the headers name, or else UTF-8. Bytes that fit neither are replaced."""
    text = text_or_none(headers, body)
    return body.decode(errors="replace") if text is None else text


def text_or_none(headers: Mapping[str, str], body: bytes) -> str | None:
    """None if the body is binary."""
    parsed = Message()
    parsed["Content-Type"] = " ".join((content_type(headers) or "").split())
    for charset in (parsed.get_content_charset("utf-8"), "utf-8"):
        if charset in ("punycode", "idna"):  # No charsets, and they take minutes on a long body.
            continue
        try:
            text = body.decode(charset)
            text.encode()  # UTF-7 can spell half a character, which no output would take.
        except (LookupError, ValueError):
            continue
        return None if "\0" in text else text
    return None
