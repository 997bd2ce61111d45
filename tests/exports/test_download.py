"""Exports through a gateway, by the API and the command line."""

import hashlib
import json
import threading
from contextlib import contextmanager
from decimal import Decimal
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import openpyxl
import pytest

from paylatch_services.sandbox.client import SandboxClient
from tests.cli.conftest import fresh_shell  # noqa: F401
from tests.cli.terminal import as_json, refused
from tests.cli.terminal import ok as ran
from tests.exports.exporting import figures, rows_in
from tests.exports.test_files import cells_of
from tests.system.api import Account, ok

WHOLE = b"date,paid\r\n2026-03-10,1.00\r\n2026-03-11,2.00\r\n"


@pytest.fixture(scope="module")
def account(stack):
    account = Account(stack)
    for intent_id, amount, team in (("a", "10.10", "x"), ("b", "20.25", "x"), ("c", "5.00", "y")):
        more = {"metadata": {"team": team}, "description": f"Café {intent_id}"}
        ok(account.agent.propose(intent_id, amount, **more))
        account.agent.reaches(intent_id, "settled")
    ok(account.agent.propose("large", "120.00"))
    account.approve("large")
    account.agent.reaches("large", "settled")
    ok(account.agent.propose("held", "33.00", capture="manual"))
    account.auditor = account.add_token("auditor")
    return account


def connection(api):
    return ("--url", api.url, "--token", api.token)


def test_totals_agree_with_the_banks_own_record_and_the_books(stack, account):
    with SandboxClient(stack.bank_url, stack.bank_secret) as bank:
        at_bank = sum(Decimal(each.amount_minor) for each in account.transfers(bank)) / 100

    totals = as_json("payment", "totals", "--by", "metadata.team", *connection(account.auditor))

    assert [(each["group"], figures(each)) for each in totals["items"]] == [
        (None, {"paid": "120.00", "net": "120.00", "open": "33.00"}),
        ("x", {"paid": "30.35", "net": "30.35"}),
        ("y", {"paid": "5.00", "net": "5.00"}),
    ]
    [books] = as_json("books", "balance", *connection(account.auditor))["currencies"]
    net = sum(Decimal(each["net"]) for each in totals["items"])
    assert net == at_bank == Decimal(books["debits"])


def test_the_command_saves_a_workbook_of_what_the_filters_choose(account):
    options = ("--metadata", "team=x", "--from", "2020-01-01", *connection(account.owner))

    assert as_json("payment", "export", "März.XLSX", *options)["rows"] == 2

    book = openpyxl.load_workbook("März.XLSX")
    found = [(row["description"].value, row["paid"].value) for row in cells_of(book["Payments"])]
    assert found == [("Café a", 10.10), ("Café b", 20.25)]
    about = dict(book["About"].values)
    assert (about["timezone"], about["metadata.team"]) == ("Europe/Amsterdam", "x")


def test_the_answer_states_its_length_and_digest(account):
    answer = account.auditor.get("/v1/exports/payments", format="csv", approver="dana")

    assert [row["intent_id"] for row in rows_in(answer.content)] == ["large"]
    assert answer.headers["Content-Length"] == str(len(answer.content))
    assert answer.headers["Paylatch-Sha256"] == hashlib.sha256(answer.content).hexdigest()
    last = account.export().splitlines()[int(answer.headers["Paylatch-Seq"]) - 1]
    assert json.loads(last)["hash"] == answer.headers["Paylatch-Head"]


def test_a_month_runs_to_its_last_day(account):
    printed = ran(
        "payment", "totals", "--by", "agent", "--month", "2024-02", *connection(account.owner)
    )

    assert (
        printed == "From 2024-02-01 to 2024-02-29 (Europe/Amsterdam), by settlement.\nNo payments."
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("export", "a.xls"), "must end in .xlsx"),
        (("export", "a.csv", "--month", "2026-13"), "is not a month"),
        (("export", "a.csv", "--from", "31.03.2026"), "is not a day"),
        (("export", "a.csv", "--month", "2026-03", "--to", "2026-03-05"), "not both"),
        (("export", "a.csv", "--from", "2026-03-06", "--to", "2026-03-05"), "after the last"),
        (("totals", "--by", "team"), "use agent, payee or metadata.KEY"),
    ],
)
def test_a_mistake_is_named(account, options, cause):
    assert cause in refused("payment", *options, *connection(account.owner))


@contextmanager
def breaking_off(*, states_length):
    """A gateway whose answer ends after a whole row."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Paylatch-Sha256", hashlib.sha256(WHOLE).hexdigest())
            if states_length:
                self.send_header("Content-Length", str(len(WHOLE)))
            self.end_headers()
            self.wfile.write(WHOLE[: WHOLE.index(b"2026-03-11")])

        def log_message(self, *_):
            pass

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        yield ("--url", f"http://127.0.0.1:{server.server_port}", "--token", "plt_x")


@pytest.mark.parametrize("states_length", [True, False])
@pytest.mark.parametrize("target", ["march.csv", "-"])
def test_a_download_that_is_cut_short_leaves_nothing(states_length, target):
    Path("march.csv").write_text("The last export")

    with breaking_off(states_length=states_length) as gateway:
        assert "Nothing was written" in refused("payment", "export", target, *gateway)

    assert [(p.name, p.read_text()) for p in Path().iterdir()] == [("march.csv", "The last export")]
