"""The web origins that a policy lets an agent buy from."""

import re
from collections.abc import Iterable, Mapping
from typing import Final

from paylatch_schemas.record import Label, Record

_LONGEST_SELLER: Final = 128  # A seller's host and port serve as an ID.
_DEFAULT_PORTS: Final = {"https": 443, "http": 80}
_NAME: Final = r"[a-z0-9_-]+"
_ORIGIN: Final = re.compile(
    rf"(?P<scheme>https?)://"
    rf"(?P<host>\*(\.{_NAME}){{2,}}|{_NAME}(\.{_NAME})*|\[[0-9a-f:.]+\])"
    rf"(:(?P<port>[0-9]{{1,5}}))?/?"
)
_ADDRESS: Final = re.compile(r"0x[0-9a-f]{40}")


class AllowedOrigin(Record, frozen=True):
    origin: Label  # `https://*.example.org` stands for its subdomains, and not for itself.
    recipient: Label | None = None  # If set, the only address that may be paid there.


def allowed_origins(written: Iterable[str | Mapping[str, str]]) -> tuple[AllowedOrigin, ...]:
    """From a policy's JSON, where an entry without a pin is a plain string."""
    entries = (AllowedOrigin(it) if isinstance(it, str) else AllowedOrigin(**it) for it in written)
    return tuple(dict.fromkeys(entries))


def spell_origin(text: str) -> str:
    """The one spelling of an origin, or of a wildcard. Raises ValueError with the fix."""
    if not text.isascii():
        raise ValueError("write the host in ASCII, in its xn-- form")
    match = _ORIGIN.fullmatch(text.strip().lower())
    if match is None or not 0 < int(match["port"] or 1) < 65536:
        raise ValueError(
            "write a scheme, a host and perhaps a port, with no path, "
            "such as https://api.example.com or https://*.example.org"
        )
    scheme, host, port = match["scheme"], match["host"], int(match["port"] or 0)
    if host.startswith("*") and host.rpartition(".")[2].isdigit():
        raise ValueError("a wildcard stands for subdomains, so it cannot be part of an address")
    origin = f"{scheme}://{host}" + ("" if port in (0, _DEFAULT_PORTS[scheme]) else f":{port}")
    if len(seller_of(origin)) > _LONGEST_SELLER:
        raise ValueError(f"keep the host and port to {_LONGEST_SELLER} characters")
    return origin


def spell_recipient(text: str) -> str:
    """An address on a chain, in lower case. Raises ValueError with the fix."""
    if _ADDRESS.fullmatch(address := text.strip().lower()) is None:
        raise ValueError("write an address as 0x and 40 hexadecimal digits")
    return address


def seller_of(origin: str) -> str:
    """The ID under which a seller is the payee, in the books, in searches and in mandates."""
    return origin.partition("://")[2].replace("[", "").replace("]", "")


def covers(pattern: str, origin: str) -> bool:
    scheme, wildcard, parent = pattern.partition("*")
    return origin.startswith(scheme) and origin.endswith(parent) if wildcard else origin == pattern


def is_listed(allowed: Iterable[AllowedOrigin], origin: str) -> bool:
    return any(covers(each.origin, origin) for each in allowed)


def pinned_recipients(allowed: Iterable[AllowedOrigin], origin: str) -> set[str]:
    """Empty if any recipient will do. An entry without a pin never lifts another entry's."""
    return {each.recipient for each in allowed if each.recipient and covers(each.origin, origin)}
