"""Writes tables as a workbook, as CSV or as JSON, a row at a time. Each counts the rows."""

import codecs
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Final

import msgspec
from xlsxwriter import Workbook
from xlsxwriter.format import Format
from xlsxwriter.worksheet import Worksheet

from paylatch_common.books.cells import csv_row, csv_text, one_line
from paylatch_schemas.money import decimals, format_amount
from paylatch_services.operations.exports.job import TooManyRows
from paylatch_services.operations.exports.tables import Cell, Money, Table

MOST_SHEET_ROWS: Final = 1_048_575  # Below the headings.

_EXACT_BELOW: Final = 10**14  # LibreOffice shows some numbers of 15 digits rounded.
_FIRST_DATE: Final = date(1900, 3, 1)  # Spreadsheets disagree about the days before.
_WIDE: Final = ("intent_id", "payee_name", "reference", "description", "provider_ref", "value")


def _plain(cell: Cell) -> str:
    if isinstance(cell, Money):
        return format_amount(cell.minor, cell.currency)
    return "" if cell is None else str(cell)


def write_csv(path: Path, table: Table) -> int:
    """Without the byte order mark, Excel would not read it as UTF-8."""
    count = 0
    with path.open("wb") as file:
        file.write(codecs.BOM_UTF8 + csv_row(map(csv_text, table.headings)))
        for row in table.rows:
            file.write(csv_row(csv_text(c) if isinstance(c, str) else _plain(c) for c in row))
            count += 1
    return count


def write_json(path: Path, table: Table, about: Mapping[str, object]) -> int:
    """The rows go under `items`, with their first cell as `group`."""
    names, count = ["group", *table.headings[1:]], 0
    with path.open("wb") as file:
        file.write(msgspec.json.encode(about).removesuffix(b"}") + b',"items":[')
        for row in table.rows:
            values = (_plain(cell) if isinstance(cell, Money) else cell for cell in row)
            item = msgspec.json.encode(dict(zip(names, values, strict=True)))
            file.write(b"," + item if count else item)
            count += 1
        file.write(b"]}")
    return count


def write_xlsx(path: Path, tables: Sequence[Table]) -> int:
    """A sheet for each table. The count is the first's."""
    options = {"constant_memory": True, "tmpdir": path.parent, "use_zip64": True}
    book = _Book(Workbook(path, options))
    counts = [book.add(table) for table in tables]
    book.close()
    return counts[0]


class _Book:
    """Each cell has its type, so no text is a formula and no locale can misread a number."""

    def __init__(self, workbook: Workbook) -> None:
        self._workbook = workbook
        self._formats: dict[str, Format] = {}
        self._heading = workbook.add_format({"bold": True, "num_format": "@"})

    def close(self) -> None:
        self._workbook.close()

    def add(self, table: Table) -> int:
        sheet = self._workbook.add_worksheet(table.name)
        sheet.freeze_panes(1, 0)
        for column, heading in enumerate(table.headings):
            sheet.set_column(column, column, 30 if heading in _WIDE else max(19, len(heading) + 3))
            sheet.write_string(0, column, one_line(heading), self._heading)
        count = 0
        for count, row in enumerate(table.rows, 1):
            if count > MOST_SHEET_ROWS:
                raise TooManyRows
            for column, cell in enumerate(row):
                self._write(sheet, count, column, cell)
        sheet.autofilter(0, 0, count, len(table.headings) - 1)
        return count

    def _write(self, sheet: Worksheet, row: int, column: int, cell: Cell) -> None:
        match cell:
            case None | "":
                pass
            case int():
                sheet.write_number(row, column, cell)
            case Money(minor, currency) if abs(minor) < _EXACT_BELOW:
                places = decimals(currency)
                shown = self._format(f"#,##0.{'0' * places}".rstrip("."))
                sheet.write_number(row, column, minor / 10**places, shown)
            case datetime():
                sheet.write_datetime(row, column, cell, self._format("yyyy-mm-dd hh:mm:ss"))
            case date() if cell >= _FIRST_DATE:
                sheet.write_datetime(row, column, cell, self._format("yyyy-mm-dd"))
            case _:  # With this format it stays text, even if someone edits the cell.
                sheet.write_string(row, column, one_line(_plain(cell)), self._format("@"))

    def _format(self, pattern: str) -> Format:
        if pattern not in self._formats:
            self._formats[pattern] = self._workbook.add_format({"num_format": pattern})
        return self._formats[pattern]
