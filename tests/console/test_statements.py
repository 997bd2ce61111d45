import json
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import pytest

from paylatch_common.bank_statements.files import read_file
from paylatch_common.bank_statements.layout_files import BadLayout, parse_layout
from paylatch_common.bank_statements.model import BadBankStatement, Reading, signed
from paylatch_schemas.identifiers import provider_key
from paylatch_services.console.phrases import Reader
from paylatch_services.operations.books.jobs import Choice
from paylatch_services.operations.books.layouts import offered_by, with_choices
from paylatch_services.web import MOST_UPLOAD_BYTES
from tests.cli import terminal
from tests.console.browser import Browser, Page
from tests.console.test_cases import invalid_fields
from tests.console.uploading import counts, offers, send, upload
from tests.statements.writing import camt, entry, period, transaction
from tests.system.api import Account, ok

TODAY = datetime.now(UTC).date()
WEEK = period(TODAY - timedelta(4), TODAY + timedelta(4))
FINNISH = "Päivä;Määrä;Tila;Viesti\n02/03/2026;-120,00;Valmis;{}\n03/03/2026;-9,00;Valmis;Vuokra\n"
LAYOUT = "columns: {date: Päivä, amount: Määrä}\ndate_order: dmy\ncurrency: EUR\n"


def pay(account, *intent_ids):
    for each in intent_ids:
        ok(account.agent.propose(each, "10.00"))
    return [account.agent.reaches(each, "settled")["attempts"][0]["key"] for each in intent_ids]


def lost_key(account, number=0):
    return provider_key("lost", account.id, "a", number)


def debits(*keys):
    return camt(WEEK, *(entry("-10.00", transaction(key)) for key in keys))


def causes(account):
    return sorted(each["cause"] for each in account.owner.items("/v1/cases"))


def test_a_preview_is_the_commands_and_its_import_is_safe_to_send_twice(account, owner, tmp_path):
    fine, differs, _ = pay(account, "fine", "differs", "missing")
    statement = camt(
        WEEK,
        entry("-10.00", transaction(fine)),
        entry("-10.01", transaction(differs)),
        entry("-7.00", transaction(lost_key(account))),
        entry("-900.00", more="<AddtlNtryInf>&lt;b&gt;Rent</AddtlNtryInf>"),
    )
    (path := tmp_path / "week.xml").write_text(statement)
    as_owner = ("--url", account.url, "--token", account.owner.token)
    printed = json.loads(terminal.run("reconcile", path, "--preview", "--json", *as_owner).out)

    preview = upload(owner, statement, "week.xml")

    assert counts(preview) == {name: count for name, count in printed["counts"].items() if count}
    assert (len(counts(preview)), causes(account)) == (5, [])
    assert all(words in preview.text for words in ("disagree: 3", "<b>Rent", "Expected: 10.00"))

    with ThreadPoolExecutor() as pool:
        answers = list(pool.map(lambda _: send(owner, preview, "/import"), range(2)))

    assert all("is imported" in each.text and counts(each) == counts(preview) for each in answers)
    assert causes(account) == ["amount_differs", "missing_at_bank", "unknown_to_us"]
    assert len(account.events("statement_line_booked")) == 2
    assert "Reconciled" in owner.open("books").part("funding-main")


def test_only_what_was_previewed_is_imported(account, owner):
    preview = upload(owner, debits(*pay(account, "first")))
    pay(account, "since")

    overtaken = send(owner, preview, "/import")

    assert (overtaken.status, counts(overtaken)) == (409, {"missing_at_bank": 1, "matched": 1})
    swapped = send(owner, overtaken, "/import", {"file": ("other.xml", debits().encode())})
    assert (swapped.status, account.events("statement_line_booked")) == (409, [])


def test_a_file_that_is_no_longer_kept_is_asked_for_again(account, owner):
    statement = debits(lost_key(account))
    preview = upload(owner, statement)
    upload(owner, "%PDF")  # A person has one file at a time.

    asked = send(owner, preview, "/import")

    assert ("Choose march.csv again" in asked.text, causes(account)) == (True, [])
    again = send(owner, asked, "/statement", {"file": ("march.csv", statement.encode())})
    assert "is imported" in send(owner, again, "/import").text


def test_an_auditor_previews_and_cannot_import(stack, account):
    auditor = Browser(stack).join(account, "ida", "auditor")

    preview = upload(auditor, debits(lost_key(account)))

    assert (counts(preview), "Only an owner" in preview.text) == ({"unknown_to_us": 1}, True)
    _, values = auditor.fill(preview, "/statement")
    assert auditor.post("/console/books/statement/import", values).status == 403


def test_a_doubt_is_answered_on_the_page_and_the_answers_are_kept(account, owner, tmp_path):
    content = FINNISH.format(lost_key(account))
    page = upload(owner, content)
    assert "no heading is known as the date or the amount" in page.part("doubt")
    page = send(owner, page, "/statement", date_heading="Päivä", amount_heading="Määrä")
    assert (offers(page), "--" in page.text) == (["date_order::dmy", "date_order::mdy"], False)

    page = send(owner, page, "/statement", choice="date_order::dmy", currency="eur")
    assert "2 Mar 2026" in page.part("unknown_to_us")
    kept = send(owner, send(owner, page, "/import"), "/layouts/main")

    assert "date_order: dmy" in kept.text
    (path := tmp_path / "next.csv").write_text(content, "utf-8")
    ran = terminal.run(
        "reconcile", path, "--json", "--url", account.url, "--token", account.owner.token
    )
    assert [each["imported_before"] for each in json.loads(ran.out)["items"]] == [True, False]


def test_a_layout_is_uploaded_or_chosen_and_an_older_form_does_not_replace_it(account, owner):
    def kept():
        return ok(account.owner.get("/v1/reconciliation/layouts/main"))["layout"]

    older = owner.open("books/layouts/main")
    wrong = send(owner, older, "/main", {"layout_file": ("bank.yaml", b"colums: {}")})
    assert (invalid_fields(wrong), kept()) == ({"layout_file"}, None)

    page = send(owner, wrong, "/main", {"layout_file": ("bank.yaml", LAYOUT.encode("utf-16"))})

    assert (kept(), counts(upload(owner, FINNISH.format("-")))) == (LAYOUT, {"not_ours": 2})
    assert (send(owner, older, "/main", layout="wise").status, kept()) == (409, LAYOUT)
    page = send(owner, page, "/main", layout="wise")
    assert "fee: included" in kept()
    send(owner, page, "/main", layout="none")
    assert kept() is None


def test_mistakes_come_back_beside_their_fields(owner):
    wrong = {"currency": "euro?", "encoding": "rot13", "grace_days": "-1", "layout": "../x"}

    page = upload(owner, "x", first_day="2026-03-31", last_day="2026-03-01", **wrong)

    assert invalid_fields(page) == {*wrong, "last_day"}
    assert invalid_fields(send(owner, owner.open("books/statement"), "/statement")) == {"file"}
    assert "a.xlsx is a workbook" in upload(owner, b"PK\x03\x04", "../../a.xlsx").text


def test_an_upload_has_a_limit_of_its_own(owner):
    for size in (MOST_UPLOAD_BYTES + 1, 2 * MOST_UPLOAD_BYTES):
        assert f"larger than {MOST_UPLOAD_BYTES >> 20} MiB" in upload(owner, bytes(size)).text
    assert "a PDF" in upload(owner, b"%PDF".ljust(MOST_UPLOAD_BYTES)).text
    large = {"file": ("a", bytes(1024**2))}
    assert owner.http.post("/console/language", files=large).status_code == 413
    broken = {"Content-Type": "multipart/form-data; boundary=x"}
    answer = owner.http.post("/console/books/statement", content=b"nonsense", headers=broken)
    assert Page(answer).status == 422


def test_a_strangers_upload_is_turned_away_unread(stack):
    url = urlsplit(stack.url)
    with socket.create_connection((url.hostname, url.port), timeout=60) as connection:
        connection.sendall(
            b"POST /console/books/statement HTTP/1.1\r\nHost: localhost\r\n"
            b"Content-Type: multipart/form-data; boundary=x\r\nContent-Length: 9999999\r\n\r\n"
        )

        assert b"location: /console/sign-in" in connection.recv(4096)


def test_an_import_that_is_cut_off_says_so_and_is_finished_later(bare_stack):
    account = Account(bare_stack)
    owner = Browser(bare_stack).join(account)
    preview = upload(owner, debits(lost_key(account, 0), lost_key(account, 1)))

    bare_stack.stop_role("ledger")
    try:
        cut_off = send(owner, preview, "/import")
    finally:
        bare_stack.start_role("ledger")

    assert (cut_off.status, "in the books so far: 0" in cut_off.text) == (503, True)
    ok(account.owner.put("/v1/payees/back", {"name": "Back", "destinations": {"sandbox": "NL02"}}))
    assert "is imported" in send(owner, cut_off, "/import").text
    assert causes(account) == ["unknown_to_us"] * 2


def moved(path, layout):
    reading = Reading(layout=parse_layout(layout, "layout")) if layout else Reading()
    _, *entries = read_file(path, reading)
    return [float(signed(e.direction, e.amount.value)) for e in entries if e.is_booked]


@pytest.mark.parametrize(
    ("content", "answer", "amounts"),
    [
        ("Amount,Status\n2026-03-02,-1.00,It's $ent", ("word", "booked", "It's $ent"), [-1]),
        ("Amount,Status\n2026-03-02,-1.00,no: [1]", ("word", "not_booked", "no: [1]"), []),
        ("Amount,Stato\n2026-03-02,-1.00,Boh", ("column", "text", "Stato"), [-1]),
        ("Amount\n2026-03-02,-1.234", ("decimal", "", "comma"), [-1234]),
        (
            "Amount,Balance\n2026-03-02,-1.00,9.00\n2026-03-03,-2.00,1.00",
            ("balances", "", "ignore"),
            [-1, -2],
        ),
    ],
)
def test_a_doubt_has_words_and_its_answer_settles_it(tmp_path, content, answer, amounts):
    (path := tmp_path / "export.csv").write_text(f"Date,{content}\n")
    with pytest.raises(BadBankStatement) as doubt:
        moved(path, "currency: EUR")

    assert "--" not in Reader("zh-Hans", "UTC").words_for(str(doubt.value))
    assert Choice(*answer) in offered_by(str(doubt.value))
    assert moved(path, with_choices("currency: EUR", [Choice(*answer)])) == amounts


def test_an_answer_wins_over_its_layout():
    layout = with_choices("Words: {Booked: [Sent, Done]}", [Choice("word", "failed", "sent")])

    words = parse_layout(layout, "layout").words
    assert words == {("status", "sent"): "failed", ("status", "done"): "booked"}
    with pytest.raises(BadLayout):
        with_choices("", [Choice("word", "unheard of", "x")])
