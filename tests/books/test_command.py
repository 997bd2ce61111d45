import codecs
import csv
import hashlib
import io
import re
import subprocess
import sys
from collections import Counter
from decimal import Decimal
from pathlib import Path

import pytest
from beancount import loader
from beancount.core.data import Transaction

from paylatch_schemas import commands as c
from paylatch_schemas.payments import Destination
from tests.books.stories import eventful_month, listed
from tests.cli.conftest import account, fresh_shell  # noqa: F401
from tests.cli.terminal import as_json, ok, refused, run
from tests.core.harness import Ledger

RELEASED_JOURNAL = Path(__file__).parents[1] / "fixtures" / "journal-format-1.jsonl"
MARCH = ("--from", "2026-03-01", "--to", "2026-03-31")

PAYEES = {
    "nord": '=HYPERLINK("x")',
    "Nord": "  +1",
    "NORD": "\t@SUM(A1)",
    "nord-": 'Back\\slash "quoted" \\',
    "nord.": "Nørd 北京 🍵",
    "nord_": "One\r\n=two\x00\u2028",
    "nord-2e": "a;=1+1",
    "nord:eu": "\uff1d1",
    "nord--eu": "-1",
    "ID--Nord": "; not a comment",
    "-": "x" * 200,
    "0": "0",
    "x" * 128: "Long",
}


def saved(ledger):
    Path("audit.jsonl").write_bytes(b"\n".join(ledger.lines) + b"\n")
    return ("--file", "audit.jsonl")


def exported(source, *options, period=MARCH):
    ran = run("books", "export", *period, *source, *options)
    assert ran.code == 0, ran
    return ran.out


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text.removeprefix("\ufeff"), newline="")))


@pytest.fixture(scope="module")
def awkward():
    ledger = Ledger.ready(payees=PAYEES)
    for number, (payee, name) in enumerate(PAYEES.items()):
        address = "nord-iban" if payee == "nord" else f"iban-{number}"
        ledger.do(c.SavePayee(payee, name, (Destination("bank", address),)))
        job = ledger.pay(f"-{number}", "1", payee=payee, reference=name)
    ledger.callback(job, "returned")
    for currency, amount in (("JPY", "80"), ("KWD", "1.005")):
        ledger.add_agent(currency, currency=currency)
        key = ledger.pay(currency, amount, agent=currency, currency=currency).order.key
    listed(ledger, key, 1_004, "2026-03-11", currency="KWD", fee_minor=7)
    return ledger


def test_the_balance_names_its_entry_and_what_is_not_final():
    ledger = eventful_month()

    printed = ok("books", "balance", *saved(ledger))

    assert f"at seq {ledger.seq}, head {ledger.entries[-1].hash}" in printed
    assert re.search(r"Total +105\.85 +105\.85", printed)
    assert re.search(r"no statement yet +Sent, not final\nmain +97\.85 +5\.00 +3\.00", printed)
    assert "No money has moved" in ok("books", "balance", *saved(ledger), "--seq", 1)


def test_a_period_includes_both_its_days_and_goes_by_the_banks_dates():
    period = ("--from", "2026-03-12", "--to", "2026-03-13")

    rows = rows_of(exported(saved(eventful_month()), period=period))

    assert [tuple(row.values())[:7] for row in rows] == [
        ("2026-03-12", "correction", "suspense", "20.00", "", "EUR", "yes"),
        ("2026-03-12", "correction", "funding:main", "", "20.00", "EUR", "yes"),
        ("2026-03-13", "return", "payee:nord", "", "30.00", "EUR", "yes"),
        ("2026-03-13", "return", "funding:main", "30.00", "", "EUR", "yes"),
    ]


def test_no_cell_starts_a_formula_whichever_separator_excel_expects(awkward):
    text = exported(saved(awkward))

    assert text.encode().startswith(codecs.BOM_UTF8)
    assert "Nørd 北京 🍵" in text
    for separator in ",;":
        for row in csv.reader(io.StringIO(text, newline=""), delimiter=separator):
            assert not [cell for cell in row if cell.strip().startswith(tuple("=+-@\uff1d"))]


def test_each_currency_keeps_its_own_decimals(awkward):
    rows = rows_of(exported(saved(awkward)))

    debits = [(row["kind"], row["debit"]) for row in rows if row["currency"] != "EUR"]

    assert [each for each in debits if each[1]] == [
        ("payment", "80"),
        ("payment", "1.005"),
        ("correction", "0.001"),
        ("fee", "0.007"),
    ]


def test_bean_check_accepts_any_id_and_name_and_payees_stay_apart(awkward):
    exported(saved(awkward), "--format", "beancount", "--output", "march.beancount")

    checker = Path(sys.executable).with_name("bean-check")
    checked = subprocess.run([checker, "march.beancount"], capture_output=True, check=False)

    assert (checked.returncode, checked.stdout, checked.stderr) == (0, b"", b"")
    entries, _, _ = loader.load_file("march.beancount")
    transactions = [each for each in entries if isinstance(each, Transaction)]
    totals = Counter()
    for posting in (posting for each in transactions for posting in each.postings):
        totals[posting.account, posting.units.currency] += posting.units.number
    assert len({name for name, _ in totals if name.startswith("Expenses:Payees:")}) == len(PAYEES)
    assert totals["Assets:Funding:Main", "KWD"] == Decimal("-1.011")
    assert PAYEES["nord-"] in {each.payee for each in transactions}


@pytest.mark.parametrize("form", ["csv", "beancount"])
def test_a_seq_gives_the_same_bytes_whatever_happens_later(form):
    ledger = Ledger.ready()
    key = ledger.pay("a").order.key
    seq, first = ledger.seq, exported(saved(ledger), "--format", form)
    listed(ledger, key, 40_00, "2026-03-11")
    ledger.do(c.SavePayee("nord", "Renamed", (Destination("bank", "nord-iban"),)))

    assert exported(saved(ledger), "--format", form, "--seq", seq) == first
    assert exported(saved(ledger), "--format", form) != first


@pytest.mark.parametrize(
    ("form", "digest"), [("csv", "8577509b144fff61"), ("beancount", "df2a5a1fa7b959b1")]
)
def test_a_released_journal_exports_the_same_bytes_in_every_version(form, digest):
    text = exported(("--file", RELEASED_JOURNAL), "--format", form)

    assert hashlib.sha256(text.encode()).hexdigest()[:16] == digest


def test_an_export_saved_on_windows_reads_like_a_clean_one():
    ledger = eventful_month()
    clean = exported(saved(ledger))
    Path("audit.jsonl").write_bytes(codecs.BOM_UTF8 + b"\r\n".join([*ledger.lines, b"", b""]))

    assert exported(("--file", "audit.jsonl")) == clean


def test_an_altered_journal_gives_no_export_and_leaves_the_old_one():
    ledger = eventful_month()
    ledger.lines[-1] = ledger.lines[-1].replace(b"no_answer", b"succeeded")
    Path("march.csv").write_text("old")

    error = refused("books", "export", *MARCH, *saved(ledger), "--output", "march.csv")

    assert f"Entry {ledger.seq} " in error
    assert Path("march.csv").read_text() == "old"


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--seq", 999), "no entry 999"),
        (("--from", "2026-04-01"), "is after --to"),
        (("--to", "31.03.2026"), "is not a day"),
        (("--output", "audit.jsonl"), "would overwrite the journal"),
        (("--json",), "needs --output"),
    ],
)
def test_a_mistake_is_named(options, cause):
    ran = run("books", "export", *MARCH, *saved(Ledger.ready()), *options)

    assert (ran.code != 0, ran.out) == (True, "")
    assert cause in ran.err


def test_the_gateway_and_an_export_of_it_give_the_same_books(account):  # noqa: F811
    ok(*account.pay("a", "45"))

    live = as_json("books", "balance")
    ok("audit", "export", "audit.jsonl")

    assert live == as_json("books", "balance", "--file", "audit.jsonl", "--seq", live["seq"])
    assert {"account": "payee:nord", "debit": "45.00", "credit": None} in (
        live["currencies"][0]["accounts"]
    )
