import json
from datetime import UTC, datetime, timedelta

import pytest

from paylatch_common.bank_statements import spool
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


def csv_of(*rows):
    return "Date,Amount,Currency,Bank reference,Provider ref,Text\n" + "".join(
        f"2026-03-02,{amount},EUR,{bank_ref},{provider_ref},{text}\n"
        for amount, bank_ref, provider_ref, text in rows
    )


def test_the_banks_reference_tells_a_repeated_row_from_a_second_payment(desk):
    key = desk.pay("a")["a"]
    first, second = (("-10.00", bank_ref, "", key) for bank_ref in ("B1", "B2"))

    report = desk.reconcile(csv_of(first, first))
    assert findings(report) == [("matched", "a")]
    assert "Line 3 repeats line 2" in report["warnings"][0]

    assert findings(desk.reconcile(csv_of(second), code=3)) == [("paid_twice", "a")]
    refund = desk.run(csv_of(("10.00", "B3", "", key)), "--positive", "credit")
    assert (refund.code, "The second payment came back" in refund.out) == (0, True)
    assert desk.account.owner.items("/v1/cases") == []


def test_a_placeholder_or_a_batchs_reference_makes_no_line_a_repeat(desk):
    keys = desk.pay("a", "b")
    twice = [transaction(keys["b"], "10.00")] * 2
    batch = camt(entry("-20.00", *twice, more="<AcctSvcrRef>B1</AcctSvcrRef>"))

    for name, text in (("a", csv_of(*[("-10.00", "NONREF", "", keys["a"])] * 2)), ("b", batch)):
        for _ in range(2):
            report = desk.reconcile(text, code=3)
            assert findings(report) == [("matched", name), ("paid_twice", name)]
    assert len(desk.account.events("movement_booked")) == 2


def test_a_key_that_an_agent_wrote_into_another_payment_is_no_evidence(desk):
    quoted = desk.pay("a")["a"]
    ok(desk.account.agent.propose("b", "10.00", reference=quoted))
    other = desk.account.agent.reaches("b", "settled")

    with_reference = csv_of(("-10.00", "B1", other["provider_ref"], quoted))
    assert findings(desk.reconcile(with_reference)) == [("matched", "b")]
    report = desk.reconcile(csv_of(("-10.00", "B2", "", quoted)), code=3)
    assert findings(report) == [("ambiguous_line", None)]


def test_a_batch_without_details_is_known_by_the_id_of_its_order(desk):
    key = desk.pay("a")["a"]
    batch = f"<Btch><PmtInfId>{key}</PmtInfId><NbOfTxs>1</NbOfTxs></Btch>"

    assert findings(desk.reconcile(camt(entry("-10.00", batch)))) == [("matched", "a")]


def test_one_reference_on_two_days_is_two_movements_and_a_refund_in_the_file_makes_it_good(desk):
    key = desk.pay("a")["a"]
    rows = (("02", "-10.00", "B1"), ("03", "-10.00", "B1"), ("04", "10.00", "B2"))
    text = "Date,Amount,Currency,Bank reference,Text\n" + "".join(
        f"2026-03-{day},{amount},EUR,{bank_ref},{key}\n" for day, amount, bank_ref in rows
    )

    for _ in range(2):
        assert [finding for finding, _ in findings(desk.reconcile(text))] == [
            "matched",
            "second_returned",
            "paid_twice",
        ]
    assert desk.account.owner.items("/v1/cases") == []


@pytest.mark.parametrize("included", [True, False])
def test_a_return_less_the_charge_that_it_names_has_one_fee(desk, included):
    key = desk.pay("a")["a"]
    back = transaction(key, more=charges("2.00", included) + "<RtrInf/>")

    desk.reconcile(camt(entry("-10.00", transaction(key)), entry("8.00", back)))

    assert (desk.account.owner.payment("a")["status"], fees(desk)) == ("returned", [2_00])


def test_today_counts_as_imported_only_once_the_bank_has_closed_it(desk):
    today = period(desk.today, desk.today)
    closing = (
        "<Bal><Tp><CdOrPrtry><Cd>CLBD</Cd></CdOrPrtry></Tp>"
        f'<Amt Ccy="EUR">1.00</Amt><CdtDbtInd>CRDT</CdtDbtInd><Dt><Dt>{desk.today}</Dt></Dt></Bal>'
    )

    assert desk.reconcile(camt(desk.week))["open_from"] is not None
    assert desk.reconcile(camt(today, closing))["open_from"] is None
    periods = desk.account.owner.items("/v1/reconciliation/periods", funding="main")
    assert max(each["last_day"] for each in periods) >= str(desk.today)


@pytest.mark.parametrize(
    ("options", "rows", "booked"),
    [
        ((), ("03-02,-10.00,0.30,", "03-05,10.00,-0.30,"), [30, -30]),
        (("--fee", "included"), ("03-02,-10.30,0.30,", "03-05,10.30,-0.30,"), [30, -30]),
        (("--fee", "separate"), ("03-02,-10.00,0.30,", "03-05,-0.30,,Fee"), [30]),
    ],
)
def test_a_fee_column_books_what_the_bank_kept(desk, options, rows, booked):
    key = desk.pay("a")["a"]
    text = "Date,Amount EUR,Fee,Type,Text\n" + "".join(f"2026-{row},{key}\n" for row in rows)

    for _ in range(2):
        desk.reconcile(text, "--sign", "fee=plus", *options)
        assert fees(desk) == booked


def test_an_auditor_gets_the_owners_preview_and_cannot_import(desk):
    keys = desk.pay("fine", "differs", "missing")
    lines = (
        entry("-10.00", transaction(keys["fine"])),
        entry("-10.01", transaction(keys["differs"])),
    )
    owners = desk.reconcile(camt(desk.week, *lines), "--preview", code=3)
    auditor = desk.account.add_token("auditor")
    ok(auditor.get("/v1/account"))  # A token's first use is journaled, whatever it reads.
    before = desk.head()
    command = ("reconcile", desk.path, "--url", auditor.url, "--token", auditor.token)

    preview, refusals = run(*command, "--preview", "--json"), [run(*command)]
    desk.path.write_text(camt(desk.week))  # Without lines, an import still flags and notes.
    refusals.append(run(*command))

    assert (preview.code, json.loads(preview.out)) == (3, owners)
    assert {finding for finding, _ in findings(owners)} == {
        "matched",
        "amount_differs",
        "missing_at_bank",
    }
    assert [(each.code, "(forbidden)" in each.err) for each in refusals] == [(1, True)] * 2
    assert "can only preview" in refusals[0].err
    assert desk.head() == before

    ok(desk.account.operator.post(f"/v1/accounts/{desk.account.id}/close"))
    desk.path.write_text(camt(desk.week, *lines))
    assert json.loads(run(*command, "--preview", "--json").out) == owners
