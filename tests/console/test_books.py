import io
import secrets
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace
from unittest.mock import patch

import openpyxl
import pytest
from playwright.sync_api import expect

from paylatch_schemas import commands
from paylatch_schemas.identifiers import token_digest
from paylatch_schemas.minting import new_token
from paylatch_streams.backup.restoring import restore_file
from paylatch_streams.settings import Settings
from tests.backup.journals import back_up
from tests.cli import terminal
from tests.console.browser import Browser
from tests.console.chromium import press
from tests.console.test_cases import case_of_line, invalid_fields
from tests.console.test_statements import lost_key, pay
from tests.console.uploading import upload
from tests.core.harness import DAY, FUNDING, OPERATOR, Ledger
from tests.statements.writing import camt, period
from tests.system.api import Api, ok

TODAY = datetime.now(UTC).date()
DAYS = {"first_day": str(TODAY - timedelta(2)), "last_day": str(TODAY + timedelta(2))}


def rows(page):
    return [" ".join(" ".join(row.itertext()).split()) for row in page.tree.xpath("//tbody/tr")]


def test_an_auditor_gets_a_periods_figures_as_the_commands_give_them(stack, account, tmp_path):
    ok(account.agent.propose("desk", "40.00", metadata={"cost centre": "<i>Lab"}))
    pay(account, "rent")
    account.agent.reaches("desk", "settled")
    ida = Browser(stack).join(account, "ida", "auditor")

    assert ida.open("books").tree.xpath("//main//form[@method='post']") == []
    assert rows(ida.open("books/totals", **DAYS)) == ["Nord nord 2 50.00 EUR 50.00 EUR"]
    assert rows(ida.open("books/totals", **DAYS, key="cost centre"))[1].startswith("<i>Lab 1 40.00")
    assert "All accounts 50.00 EUR 50.00 EUR" in rows(ida.open("books/balance", **DAYS))
    book = openpyxl.load_workbook(
        io.BytesIO(ida.http.get("/console/books/payments", params=DAYS).content)
    )
    assert book["Payments"].max_row == 3

    days, path = ("--from", DAYS["first_day"], "--to", DAYS["last_day"]), tmp_path / "books.csv"
    as_owner = ("--url", account.url, "--token", account.owner.token)
    terminal.ok("books", "export", *days, "--output", path, *as_owner)
    assert ida.http.get("/console/books/movements", params=DAYS).content == path.read_bytes()


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ({"month": "2027-13"}, "month"),
        ({"first_day": "2027-01-01"}, "last_day"),
        ({"month": "2027-01", "key": "k" * 41}, "key"),
    ],
)
def test_a_mistaken_period_comes_back_to_its_form(owner, query, field):
    assert invalid_fields(owner.open("books/totals", **query)) == {field}


def test_a_gap_between_statements_is_shown_in_the_preview_and_under_books(stack, account):
    owner = Browser(stack, "zh").join(account)
    days = {"funding": "main", "first_day": "2026-03-02", "last_day": "2026-03-10"}
    ok(account.owner.post("/v1/reconciliation/periods", days))

    preview = upload(owner, camt(period("2026-03-19", "2026-03-31")))

    assert all(words in preview.part("warnings") for words in ("缺口", "2026年3月11日"))
    owner.submit(preview, "/import")
    assert "缺少对账单2026年3月11日" in owner.open("books").part("funding-main")


def test_a_lock_shows_what_is_open_and_must_be_confirmed(account, owner):
    def locked():
        return ok(account.owner.get("/v1/books/lock"))["locked_through"]

    case_of_line(account, lost_key(account))
    assert invalid_fields(owner.open("books/lock", last_day="2999-01-01")) == {"last_day"}
    asked = owner.open("books/lock", last_day="2026-03-31")
    assert "In suspense: 7.50 EUR" in asked.text

    owner.submit(asked, "/lock")
    assert locked() is None
    done = owner.submit(asked, "/lock", is_sure="on")

    assert (locked(), "locked through Tue 31 Mar 2026" in done.text) == ("2026-03-31", True)
    assert invalid_fields(owner.open("books/lock", last_day="2026-02-28")) == {"last_day"}


def test_the_days_of_a_restore_are_noted_as_covered_only_when_confirmed(
    start_stack, kafka, tmp_path
):
    ledger, token, prefix = Ledger("2025-03-10T09:00:00Z"), new_token("acme"), secrets.token_hex(4)
    ledger.do(commands.OpenAccount("UTC", FUNDING, token_digest(token)), OPERATOR)
    with patch("paylatch_streams.backup.holding.wall_ms", lambda: ledger.now_ms + 2 * DAY):
        restore_file(Settings(kafka=kafka, topic_prefix=prefix), back_up(ledger, tmp_path / "b"))

    with start_stack(extras=(), PAYLATCH_TOPIC_PREFIX=prefix) as stack:
        owner = Browser(stack).join(SimpleNamespace(owner=Api(stack.url, token)))
        asked = owner.open("books/restore/main")
        assert "10 Mar 2025 to Wed 12 Mar 2025" in owner.submit(asked, "/main").text

        assert "restored" not in owner.submit(asked, "/main", is_sure="on").part("funding-main")


def test_a_bookkeeper_closes_a_month_on_a_phone(account, page):
    content = f"Date,Amount,Currency,Text\n02/03/2026,-7.50,EUR,{lost_key(account)}\n".encode()
    page.goto(f"{page.root}/books")
    page.get_by_role("link", name="Upload a statement").click()
    file = {"name": "März.csv", "mimeType": "text/csv", "buffer": content}
    page.get_by_label("The bank's file").set_input_files(file)
    press(page, "Show the preview")
    page.get_by_label("Dates are day, month, year").check()
    press(page, "Show the preview")
    expect(page.get_by_text("-7.50 EUR")).to_be_visible()
    page.reload()
    press(page, "Import the statement")
    press(page, "Keep this layout")
    expect(page.get_by_text("The layout is kept.")).to_be_visible()

    page.goto(f"{page.root}/books")
    with page.expect_download() as saved:
        press(page, "Download for Excel")
    assert saved.value.suggested_filename.endswith(".xlsx")
    page.get_by_role("link", name="Lock a period").click()
    page.get_by_label("Last day").fill("2026-03-31")
    press(page, "See what is open")
    page.get_by_label("I understand").check()
    press(page, "Lock the books")
    expect(page.get_by_text("locked through Tue 31 Mar 2026")).to_be_visible()
