"""A live policy as a file, which says in a comment what it was made from.

Every reader of YAML passes over a comment, and every text editor keeps it.
"""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, Final, NamedTuple

from paylatch_common.errors import PaylatchError
from paylatch_common.http import require_etag

MARK: Final = "paylatch-version"

_MARKED: Final = re.compile(rf"(?:^|\s)#[ \t]*{MARK}\b:?[\s#]*(\S*)", re.IGNORECASE)
_VERSION: Final = re.compile(r"([\w.:-]+)/([\w.:-]+)/([1-9][0-9]{0,17})/([\w-]+)", re.ASCII)


class FileVersion(NamedTuple):
    """The `tag` decides if the file is stale. The `number` finds the policy that it came from."""

    account: str
    agent: str
    number: int
    tag: str

    def __str__(self) -> str:
        return "/".join(map(str, self))


def bare_tag(etag: str) -> str:
    return require_etag(etag).removeprefix("W/").strip('"')


def version_in(path: Path, text: str) -> FileVersion | None:
    """A mark that is damaged is an error, since ignoring it would drop the file's protection."""
    if not (marks := set(_MARKED.findall(text))):
        return None
    if len(marks) > 1 or (found := _VERSION.fullmatch(marks.pop())) is None:
        raise PaylatchError(
            f"{path}: its {MARK} comment is damaged, or there are several. "
            "Make the file again with `paylatch policy get`."
        )
    return FileVersion(found[1], found[2], int(found[3]), found[4])


def advance_version(path: Path, old: FileVersion, new: FileVersion) -> None:
    """Leaves every other byte as it is, in whichever encoding the editor saved."""
    data = path.read_bytes()
    for encoding in ("ascii", "utf-16-le", "utf-16-be"):
        if (mark := str(old).encode(encoding)) in data:
            path.write_bytes(data.replace(mark, str(new).encode(encoding)))
            return


def policy_yaml(policy: Mapping[str, Any], version: FileVersion) -> str:
    lines = [
        f"# {MARK}: {version}",
        "# Keep the line above. With it, `paylatch policy apply` cannot undo a later change.",
        *_lines(policy, ""),
    ]
    return "\n".join(lines) + "\n"


def _lines(fields: Mapping[str, Any], indent: str) -> Iterator[str]:
    for name, value in fields.items():
        if value and isinstance(value, dict):
            yield f"{indent}{name}:"
            yield from _lines(value, indent + "  ")
        elif value and isinstance(value, list):
            yield f"{indent}{name}:"
            yield from (f"{indent}  - {_inline(entry)}" for entry in value)
        else:
            yield f"{indent}{name}: {_inline(value)}"


def _inline(value: object) -> str:
    """YAML includes JSON, whose quotes keep a payee named `null` or `007` as it is."""
    text = json.dumps(value, ensure_ascii=False)
    # An escaped `#` lets no category pass for the mark.
    return (text if text.isprintable() else json.dumps(value)).replace("#", "\\u0023")
