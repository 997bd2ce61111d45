"""JSON from outside, refused wherever two parsers could read it differently."""

import codecs
import json
import math
from collections.abc import Sequence
from typing import Any, Final

MAX_BYTES: Final = 64 * 1024
MAX_POLICY_BYTES: Final = 1024 * 1024  # For its payees.
MAX_DEPTH: Final = 16


class BadJson(ValueError):
    def __init__(self, detail: str, path: Sequence[str | int] = ()) -> None:
        super().__init__(detail)
        self.field = ".".join(map(str, path)).encode(errors="backslashreplace").decode() or None


def read_json(data: bytes) -> Any:
    try:
        value = _DECODER.decode(data.removeprefix(codecs.BOM_UTF8).decode())
    except UnicodeDecodeError as error:
        raise BadJson(f"byte {error.start} is not UTF-8; send the text as UTF-8") from None
    except RecursionError:
        raise _too_deep(()) from None
    except BadJson:
        raise
    except ValueError as error:
        raise BadJson(f"this is not JSON: {error}") from None
    _check(value, ())
    return value


def _without_duplicates(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    members: dict[str, Any] = {}
    for name, value in pairs:
        if name in members:
            raise BadJson("appears twice; give it once", (name,))
        members[name] = value
    return members


_DECODER: Final = json.JSONDecoder(object_pairs_hook=_without_duplicates)


def _too_deep(path: Sequence[str | int]) -> BadJson:
    return BadJson(f"nested more than {MAX_DEPTH} deep; flatten it", path[:2])


def _check(value: object, path: tuple[str | int, ...]) -> None:
    if isinstance(value, str):
        try:
            value.encode()
        except UnicodeEncodeError:
            raise BadJson(
                "holds half a Unicode surrogate pair; send whole characters", path
            ) from None
    elif isinstance(value, float) and not math.isfinite(value):
        raise BadJson("must be a finite number", path)
    elif isinstance(value, dict | list):
        if len(path) >= MAX_DEPTH:
            raise _too_deep(path)
        for name, member in value.items() if isinstance(value, dict) else enumerate(value):
            # Most are plain ASCII, in which nothing can be wrong.
            if not (isinstance(name, str) and name.isascii()):
                _check(name, (*path, name))
            if not (isinstance(member, str) and member.isascii()):
                _check(member, (*path, name))
