import json
from datetime import UTC, datetime, timedelta

import pytest

from paylatch._statements import spool
from paylatch_schemas.identifiers import provider_key
from paylatch_services.sandbox.client import SandboxClient
from tests.cli.terminal import run
from tests.statements.writing import camt, charges, entry, period, transaction
from tests.system.api import Account, ok


class Desk:
    """An account, its bank, and whoever imports its statements."""

    def __init__(self, stack, bank, folder):
        self.account = Account(stack, timezone="UTC")
        self.bank = bank
        self.path = folder / "statement"
        self.today = datetime.now(UTC).date()
        self.week = period(self.today - timedelta(3), self.today + timedelta(3))

    def pay(self, *intent_ids):
        """Pays 10.00 for each, and gives the keys that the bank saw."""
        for intent_id in intent_ids:
            ok(self.account.agent.propose(intent_id, "10.00"))
        for intent_id in intent_ids:
            self.account.agent.reaches(intent_id, "settled")
        return {each.intent_id: each.key for each in self.account.transfers(self.bank)}

    def head(self):
        return ok(self.account.owner.get("/v1/account"))["head"]

    def run(self, text, *options):
        self.path.write_text(text, "utf-8")
        connection = ("--url", self.account.url, "--token", self.account.owner.token)
        return run("reconcile", self.path, *connection, *options)

    def reconcile(self, text, *options, code=0):
        ran = self.run(text, "--json", *options)
        assert ran.code == code, ran
        return json.loads(ran.out)


@pytest.fixture
def desk(stack, tmp_path):
    with SandboxClient(stack.bank_url, stack.bank_secret) as bank:
        yield Desk(stack, bank, tmp_path)


def findings(report):
    return [(item["finding"], item["intent_id"]) for item in report["items"]]


def test_each_outcome_is_previewed_then_booked_and_a_second_import_changes_nothing(
    desk, monkeypatch
):
    monkeypatch.setattr(spool, "MOST_IN_A_REQUEST", 2)
    keys = desk.pay("fine", "back", "twice", "differs", "missing")
    stray = provider_key("another ledger", desk.account.id, "x", 0)
    statement = camt(
        desk.week,
        entry("10.00", transaction(keys["back"], more="<RtrInf/>")),
        entry("-20.00", transaction(keys["twice"], "10.00"), transaction(keys["back"], "10.00")),
        entry("-10.30", transaction(keys["fine"], more=charges("0.30", included=True))),
        entry("-10.01", transaction(keys["differs"])),
        entry("-10.00", transaction(keys["missing"]), status="PDNG"),
        entry("-10.00", more="<AddtlNtryInf>Rent</AddtlNtryInf>"),
        entry("-3.00", transaction(provider_key("l", "another account", "x", 0))),
        entry("-7.00", transaction(stray)),
        entry("-10.00", transaction(keys["twice"])),
    )
    before = desk.head()

    preview = desk.reconcile(statement, "--preview", code=3)
    assert desk.head() == before
    imported = desk.reconcile(statement, code=3)

    assert {**preview, "preview": False} == imported
    assert sorted(findings(imported), key=str) == [
        ("amount_differs", "differs"),
        ("matched", "back"),
        ("matched", "fine"),
        ("matched", "twice"),
        ("missing_at_bank", "missing"),
        ("not_ours", None),
        ("not_ours", None),
        ("paid_twice", "twice"),
        ("returned", "back"),
        ("unknown_to_us", None),
    ]
    assert imported["unbooked"] == 1
    assert desk.account.owner.payment("back")["status"] == "returned"
    causes = sorted(case["cause"] for case in desk.account.owner.items("/v1/cases"))
    assert causes == [
        "amount_differs",
        "missing_at_bank",
        "paid_twice",
        "returned",
        "unknown_to_us",
    ]
    assert fees(desk) == [30]
    assert b"Rent" not in desk.account.export()

    after = desk.head()
    again = desk.reconcile(statement, code=3)
    assert desk.head() == after != before
    assert findings(again) == findings(imported)
    assert all(item["imported_before"] for item in again["items"] if item["finding"] != "not_ours")


def fees(desk):
    movements = desk.account.events("movement_booked")
    return [each["postings"][0]["amount_minor"] for each in movements if each["kind"] == "fee"]


def test_the_banks_statement_settles_a_payment_whose_outcome_was_unknown(desk):
    intent_id = f"doubt-{desk.account.id}"
    desk.bank.arm("key_expired", intent_id=intent_id)  # It pays, and then will not say so.
    desk.account.agent.propose(intent_id, "10.00")
    desk.account.agent.reaches(intent_id, "unknown")
    [transfer] = desk.account.transfers(desk.bank)

    report = desk.reconcile(camt(entry("-10.00", transaction(transfer.key))))

    assert findings(report) == [("matched", intent_id)]
    assert desk.account.owner.payment(intent_id)["status"] == "settled"
    assert desk.account.paid(desk.bank) == [intent_id]
    assert b'"source":"statement"' in desk.account.export()


def test_a_payment_is_missing_only_from_a_statement_that_should_have_it(desk):
    desk.pay("late")
    until_tomorrow = camt(period(desk.today - timedelta(9), desk.today + timedelta(1)))
    week = ("--from", desk.today - timedelta(3), "--to", desk.today + timedelta(3))

    assert findings(desk.reconcile(camt(desk.week, kind="054"), *week)) == []
    assert findings(desk.reconcile(until_tomorrow)) == []
    for options in (("--grace-days", 0), week):
        report = desk.reconcile(until_tomorrow, *options, code=3)
        assert findings(report) == [("missing_at_bank", "late")]

    report = desk.reconcile(desk.bank.statement(desk.account.source).decode(), *week)
    assert findings(report) == [("matched", "late")]
    assert desk.account.owner.payment("late")["case"] is None


def test_a_csv_matches_on_a_key_in_its_text_or_on_the_providers_reference(desk, monkeypatch):
    monkeypatch.setattr(spool, "MOST_IN_A_REQUEST", 2)
    keys = desk.pay("a", "b")
    reference = desk.account.owner.payment("b")["provider_ref"]
    statement = (
        "Buchungstag;Buchungstext;Verwendungszweck;Provider ref;Betrag (EUR)\n"
        f"02.03.2026;;EREF+{keys['a'][:22]} {keys['a'][22:].lower()}SVWZ+Rechnung;;-10,00\n"
        f"02.03.2026;Entgelt;{keys['a']};;-0,25\n"
        f"02.03.2026;;;{reference};-10,00\n"
        f"03.03.2026;;{keys['b']};;-10,00\n"
        "03.03.2026;;\x1b[2J[bold]Miete;;-10,00\n"
    )
    preview = desk.reconcile(statement, "--preview", code=3)
    assert {**preview, "preview": False} == desk.reconcile(statement, code=3)
    assert findings(preview) == [
        ("matched", "a"),
        ("matched", "b"),
        ("paid_twice", "b"),
        ("not_ours", None),
    ]
    assert fees(desk) == [25]
    assert r"\x1b[2J[bold]Miete" in desk.run(statement).out


def test_every_line_of_a_file_that_takes_several_requests_is_booked_once(desk):
    count = spool.MOST_IN_A_REQUEST + 10
    keys = [provider_key("another ledger", desk.account.id, str(n // 2), 0) for n in range(count)]
    statement = "Date,Amount EUR,Text\n" + "".join(f"2026-03-02,-1.00,{key}\n" for key in keys)

    for _ in range(2):
        assert desk.reconcile(statement, code=3)["counts"]["unknown_to_us"] == count

    assert len({each["case"] for each in desk.account.events("stray_line_found")}) == count


def test_a_fault_anywhere_in_the_file_stops_all_of_it(desk):
    key = desk.pay("a")["a"]
    start = f"Date,Amount EUR,Text\n2026-03-02,-10.00,{key}\n"
    before = desk.head()
    for text, options, message in (
        (f"{start}2026-03-02,ten,Rent\n", (), "Line 3: 'ten' is not an amount"),
        (f"{start}2026-03-02,-1.001,{key}\n", (), "Line 3: '1.001' is too precise"),
        (start.replace("-10", "10"), (), "--positive debit"),
        (start, ("--funding", "other"), "--funding: main"),
    ):
        ran = desk.run(text, *options)
        assert (ran.code, message in ran.err) == (1, True), ran
    assert desk.head() == before
