"""Splits a WWW-Authenticate header into its challenges (RFC 9110, section 11). No I/O."""

import re
from typing import Final

from paylatch_services.rails.wallet import Unpayable

_TOKEN: Final = r"[\w!#$%&'*+.^`|~-]++"
_QUOTED: Final = r'"(?:[^"\\]|\\.)*+"'
# One item of the list: a scheme, a parameter, or a scheme with its first parameter or its token68.
_ITEM: Final = re.compile(
    rf"(?:(?P<scheme>{_TOKEN})(?:[ \t]++(?!=)|(?=,|\Z)))?"
    rf"(?:(?P<name>{_TOKEN})[ \t]*+=[ \t]*+(?P<value>{_QUOTED}|[^\s,\"=][^\s,\"]*+)"
    r"|(?P<token68>[\w.~+/-]++=*+))?"
    r"[ \t]*+(?:,[ \t,]*+|\Z)",
    re.ASCII,
)
# mppx and pympp write a character beyond Latin-1 as \uXXXX, in UTF-16.
_ESCAPE: Final = re.compile(r"\\(?:u([0-9a-fA-F]{4})|(.))")


def payment_challenges(header: str) -> list[dict[str, str]]:
    """The parameters of each challenge whose scheme is Payment."""
    challenges: list[dict[str, str]] = []
    present: dict[str, str] | None = None
    header, place = header.strip(" \t,"), 0
    while place < len(header):
        if (item := _ITEM.match(header, place)) is None:
            raise Unpayable("WWW-Authenticate is malformed")
        place = item.end()
        if item["scheme"]:
            present = {} if item["scheme"].lower() == "payment" else None
            challenges += [] if present is None else [present]
        if present is not None and item["name"]:
            if (name := item["name"].lower()) in present:
                raise Unpayable("a challenge gives a parameter twice")
            present[name] = _unquoted(item["value"])
    return challenges


def _unquoted(value: str) -> str:
    if value.startswith('"'):
        value = _ESCAPE.sub(lambda found: found[2] or chr(int(found[1], 16)), value[1:-1])
    return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
