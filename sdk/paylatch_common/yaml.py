"""Parses YAML or JSON that a person saved into nodes, which keep their lines and their text.

Nothing is constructed from the nodes, so `no` stays a word, `007` keeps its zeros, `150.10` never
becomes a float and an alias is never expanded.
"""

import re
import warnings
from pathlib import Path
from typing import Final

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import Node, ScalarNode

from paylatch_common.decoding import decode

STANDARD_TAGS: Final = "tag:yaml.org,2002:"
MERGE_TAG: Final = f"{STANDARD_TAGS}merge"
NULL_TAG: Final = f"{STANDARD_TAGS}null"

_COMMON_SLIPS: Final = {
    r"^```": "remove the Markdown fence",
    r"^\s*/[/*]|[,{\[]\s+/[/*]": "remove the comment, or start it with #",
    r"^ *[a-z_]+:[^\s/]": "put a space after the colon",
    r"(^ *-|[\[,:]) *\*\.": "write an origin with its scheme, as in https://*.example.org",
    r"^ *[a-z_]+ *=": "write a colon in place of =",
}


class BadYaml(ValueError):
    def __init__(self, path: Path, line: int | None, cause: str) -> None:
        super().__init__(f"{path}, line {line}: {cause}" if line else f"{path}: {cause}")


def line_of(node: Node) -> int:
    return int(node.start_mark.line) + 1


def is_left_empty(node: Node) -> bool:
    return isinstance(node, ScalarNode) and node.tag == NULL_TAG and not node.value


def parse(path: Path, data: bytes) -> Node | None:
    """The file's one document. Bytes of a legacy code page become U+FFFD, as comments may."""
    # Text pasted from a web page has no-break spaces, and files that were joined have inner BOMs.
    text = decode(data, "replace").replace("\xa0", " ").replace("\ufeff", "")
    text = "\n".join(line.rstrip() for line in re.split(r"\r\n?|\n", text.rstrip()))
    # YAML includes JSON. The parser's own messages quote the line, which may hold a secret.
    try:
        with warnings.catch_warnings(action="ignore"):
            documents: list[Node] = list(YAML(typ="safe", pure=True).compose_all(text))
    except MarkedYAMLError as error:
        line, fix = _find_slip(text) or (
            error.problem_mark.line + 1,
            "check the quotes, commas, brackets and indentation (spaces, not tabs) up to here",
        )
        raise BadYaml(path, line, f"not valid JSON or YAML; {fix}") from None
    except RecursionError:
        raise BadYaml(path, None, "nested too deep; flatten it") from None
    # The parser meets a bad escape or directive with errors that are not its own.
    except (YAMLError, ValueError, OverflowError, AssertionError):
        raise BadYaml(path, None, "not JSON or YAML text; save it as UTF-8") from None
    documents = [document for document in documents if not is_left_empty(document)]
    if len(documents) > 1:
        raise BadYaml(
            path, line_of(documents[1]), "a second document starts here; remove the --- above it"
        )
    return documents[0] if documents else None


def _find_slip(text: str) -> tuple[int, str] | None:
    for number, line in enumerate(text.split("\n"), start=1):
        for pattern, fix in _COMMON_SLIPS.items():
            if re.search(pattern, line):
                return number, fix
    return None
