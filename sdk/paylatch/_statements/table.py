"""Finds the table in a CSV file: its encoding, its delimiter, its headings and its rows."""

import codecs
import csv
import re
import unicodedata
from collections.abc import Generator, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Final, NamedTuple, TextIO

from paylatch._statements.headings import HEADINGS, find_roles
from paylatch._statements.model import BadStatement, Reading, bad_line

MOST_TITLE_ROWS: Final = 100
MOST_LINE_CHARACTERS: Final = 100_000

_DELIMITERS: Final = ",;\t|"
_AS_FORMULA: Final = re.compile(r'^="(.*)"$|^[`\'](.*)$')  # How exports keep a cell as text.


class Row(NamedTuple):
    line: int
    cells: list[str]


@dataclass(frozen=True)
class Table:
    path: Path
    encoding: str
    delimiter: str
    headings: Row
    roles: Mapping[str, int]

    def rows(self) -> Iterator[Row]:
        for row in _rows(self.path, self.encoding, self.delimiter):
            if row.line > self.headings.line and row.cells != self.headings.cells:
                yield row

    def cell(self, row: Row, role: str) -> str:
        column = self.roles.get(role)
        return row.cells[column] if column is not None and column < len(row.cells) else ""


def find_table(path: Path, reading: Reading) -> Table:
    for encoding in [reading.encoding] if reading.encoding else _encodings(path):
        for delimiter in _DELIMITERS:
            with closing(_rows(path, encoding, delimiter, strict=False)) as rows:
                for row in islice(rows, MOST_TITLE_ROWS):
                    if roles := find_roles(row.cells, reading.columns):
                        return Table(path, encoding, delimiter, row, roles)
    named = "".join(f", and {heading!r}" for heading in reading.columns.values() if heading)
    raise BadStatement(
        f"No row has headings for a date and an amount{named}. Name them as in "
        f'--column "date=Posted" --column "amount=Sum", or pass --encoding. '
        f"The roles are {', '.join(HEADINGS)}."
    )


def _encodings(path: Path) -> Iterator[str]:
    """Those that the whole file is valid in. The headings choose between the last two."""
    with path.open("rb") as stream:
        start = stream.read(2)
    if start in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        yield "utf-16"
        return
    if b"\0" in start:
        yield "utf-16-le" if start[0] else "utf-16-be"
        return
    for encoding in ("utf-8", "cp1252", "gb18030"):
        with suppress(UnicodeDecodeError):
            with path.open(encoding=encoding) as text:
                while text.read(65536):
                    pass
            yield encoding


def _rows(
    path: Path, encoding: str, delimiter: str, *, strict: bool = True
) -> Generator[Row, None, None]:
    with path.open(encoding=encoding, newline="") as text:
        reader = csv.reader(_lines(text), delimiter=delimiter, skipinitialspace=True, strict=strict)
        line = 1
        try:
            for cells in reader:
                if any(cleaned := [_clean(cell) for cell in cells]):
                    yield Row(line, cleaned)
                line = reader.line_num + 1
        except csv.Error as error:
            if strict:
                raise bad_line(line, f"this is not valid CSV; check its quotes ({error})") from None


def _lines(text: TextIO) -> Iterator[str]:
    for number, line in enumerate(iter(lambda: text.readline(MOST_LINE_CHARACTERS + 1), ""), 1):
        if len(line) > MOST_LINE_CHARACTERS:
            raise bad_line(number, f"it is longer than {MOST_LINE_CHARACTERS:,} characters")
        yield line.lstrip("\N{BYTE ORDER MARK}")


def _clean(cell: str) -> str:
    cell = " ".join(unicodedata.normalize("NFKC", cell).replace("\N{ZERO WIDTH SPACE}", "").split())
    return _AS_FORMULA.sub(r"\1\2", cell)
