"""Keeps other people's text from becoming a formula, a new line or a column in a spreadsheet."""

import csv
import io
import json
import re
from collections.abc import Container, Iterable
from typing import Final

from paylatch_schemas.payments import Metadata

# Agents choose the keys, and a spreadsheet has only so many columns.
MOST_METADATA_COLUMNS: Final = 100
OTHER_METADATA: Final = "other_metadata"

# Listed here, because Python's idea of what is printable changes with its version.
_CONTROLS: Final = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# Where lists are written with semicolons, Excel starts a cell at each, even inside our quotes.
_BEFORE_FORMULA: Final = re.compile(
    '(?:^|(?<=;))(?=[ "\xa0\u3000]*[-=+@\uff0d\uff1d\uff0b\uff20])',
)


def one_line(text: str) -> str:
    return _CONTROLS.sub(" ", text)


def csv_text(text: str | None) -> str:
    return _BEFORE_FORMULA.sub("'", one_line(text or ""))


def csv_row(cells: Iterable[str]) -> bytes:
    """Each text among the cells must have been through `csv_text`."""
    row = io.StringIO()
    csv.writer(row).writerow(cells)
    return row.getvalue().encode()


def may_head_a_column(key: str) -> bool:
    """A key that would be rewritten could take the column of another."""
    return csv_text(key) == key


def metadata_column(key: str) -> str:
    return f"metadata.{key}"


def metadata_by_column(metadata: Metadata, keys: Container[str]) -> dict[str, str]:
    """Each of `keys` has a column of its own, and the others share one."""
    cells = {metadata_column(key): value for key, value in metadata if key in keys}
    if others := {key: value for key, value in metadata if key not in keys}:
        cells[OTHER_METADATA] = json.dumps(others, ensure_ascii=False)
    return cells
