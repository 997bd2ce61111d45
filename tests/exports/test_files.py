"""What a spreadsheet makes of an export."""

import csv
import io
import json
from datetime import datetime

import openpyxl
import pytest

from paylatch_common.books.cells import MOST_METADATA_COLUMNS, one_line
from paylatch_schemas import commands as c
from paylatch_schemas.money import MAX_MINOR
from paylatch_schemas.payments import Destination
from paylatch_services.operations.exports import files
from paylatch_services.operations.exports.job import TooManyRows
from paylatch_services.operations.exports.tables import Money, Table
from tests.books.test_command import PAYEES
from tests.core.harness import Ledger
from tests.exports.exporting import exported, rows

TEXTS = [
    *PAYEES.values(),
    "000123",
    "12345678901234567890123",
    "1E5",
    "1,50",
    "03-04",
    "{=1+1}",
    "<r><t>&</t></r>",
    "_x0041_",
    "https://example.com",
]
AMOUNTS = {"JPY": "80", "KWD": "1.005", "USDC": "0.000001"}


def awkward():
    ledger = Ledger.ready()
    ledger.do(c.SavePayee("nord", "=1+1", (Destination("bank", "nord-iban"),)))
    for number, text in enumerate(TEXTS):
        metadata = tuple(sorted({text[:40]: text, "note": text}.items()))
        ledger.propose(f"-{number}", "1", reference=text, metadata=metadata)
    for currency, amount in AMOUNTS.items():
        ledger.add_agent(currency, currency=currency)
        ledger.propose(currency, amount, agent=currency, currency=currency)
    return ledger


def cells_of(sheet):
    headings, *others = sheet.iter_rows()
    return [{h.value: cell for h, cell in zip(headings, row, strict=True)} for row in others]


@pytest.fixture(scope="module")
def workbook(tmp_path_factory):
    return openpyxl.load_workbook(exported(awkward(), tmp_path_factory.mktemp("xlsx"), "xlsx"))


def test_text_stays_the_same_text_in_a_workbook(workbook):
    found = cells_of(workbook["Payments"])[: len(TEXTS)]

    for column in ("reference", "metadata.note"):
        read = [openpyxl.utils.escape.unescape(row[column].value) for row in found]
        assert read == list(map(one_line, TEXTS))
    assert workbook.sheetnames == ["Payments", "By agent", "By payee", "About"]
    every = [cell for sheet in workbook for row in sheet.iter_rows() for cell in row]
    assert not [cell for cell in every if cell.data_type == "f" or cell.hyperlink]


def test_amounts_are_numbers_with_their_currencys_decimals_and_days_are_dates(workbook):
    found = cells_of(workbook["Payments"])[-4:]

    assert [(row["amount_asked"].value, row["amount_asked"].number_format) for row in found] == [
        (1, "#,##0.00"),
        (80, "#,##0"),
        (1.005, "#,##0.000"),
        (0.000001, "#,##0.000000"),
    ]
    assert found[0]["date"].value == datetime.fromisoformat("2026-03-10")


def test_an_amount_that_a_spreadsheet_would_round_is_text(tmp_path):
    amounts = [[Money(minor, "USDC")] for minor in (10**14 - 1, MAX_MINOR)]

    files.write_xlsx(tmp_path / "a.xlsx", [Table("Sheet", ["paid"], amounts)])

    found = cells_of(openpyxl.load_workbook(tmp_path / "a.xlsx").active)
    assert [row["paid"].value for row in found] == [99999999.999999, "9007199254.740991"]


def test_rows_that_a_sheet_cannot_hold_are_refused_and_not_dropped(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MOST_SHEET_ROWS", 2)

    with pytest.raises(TooManyRows):
        exported(awkward(), tmp_path, "xlsx")


@pytest.mark.parametrize("by", [None, "payee", "metadata.note", "metadata.a;=1+1"])
def test_no_csv_cell_or_heading_starts_a_formula_whichever_separator_is_expected(tmp_path, by):
    text = exported(awkward(), tmp_path, totals_by=by).read_bytes().decode("utf-8-sig")

    for separator in ",;":
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator):
            assert not [cell for cell in row if cell.strip().startswith(tuple("=+-@\uff1d"))]


def test_the_least_used_keys_share_a_column(tmp_path):
    ledger = Ledger.ready()
    for number in range(6):
        keys = (*(f"k{number}-{each:02}" for each in range(19)), "team")
        ledger.propose(f"p{number}", "1", metadata=tuple((key, "x") for key in keys))

    last = rows(ledger, tmp_path)[-1]

    assert sum(name.startswith("metadata.") for name in last) == MOST_METADATA_COLUMNS
    assert last["metadata.team"] == "x"
    assert list(json.loads(last["other_metadata"])) == [f"k5-{each:02}" for each in range(4, 19)]
