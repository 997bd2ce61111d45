from datetime import datetime, timedelta
from io import BytesIO
from zoneinfo import ZoneInfo

import pytest
from openpyxl import load_workbook

from paylatch_services.console.payment_search import PAGE_SIZE
from tests.cli.terminal import run
from tests.console.browser import Browser
from tests.system.api import Account, in_parallel, ok
from tests.waiting import eventually

HOSTILE = '"><b>x</b>\u202e\x1b'
ZONE = "Pacific/Kiritimati"


@pytest.fixture(scope="module")
def account(stack):
    account = Account(stack, timezone=ZONE)
    grounds = {"instruction": f"Pay Nord {HOSTILE}", "tool_calls": [{"name": HOSTILE}]}
    ok(account.agent.propose("paid", "120.00", reference="INV-088", evidence=grounds))
    account.approve("paid")
    ok(account.add_agent("travel").propose("denied", "900.00", payee="stranger"))
    ok(account.agent.propose("waits", "130.00", reference="<b>x</b>"))
    account.owner.reaches("paid", "settled")
    return account


@pytest.fixture(scope="module")
def owner(stack, account):
    return Browser(stack).join(account)


def listed(page):
    return [link.rpartition("/")[2] for link in page.tree.xpath("//tbody//th/a/@href")]


def links(page):
    return page.tree.xpath("//main//a/@href")


def test_payments_are_found_by_any_of_their_names_and_by_filters(owner, account):
    provider_ref = account.owner.payment("paid")["provider_ref"]

    def found(**query):
        return listed(owner.open("payments", **query))

    assert found(q="", status="", agent="") == ["waits", "denied", "paid"]
    assert found(q="pai") == found(q=" inv-0 ") == found(q=provider_ref) == ["paid"]
    assert found(q="NOR") == found(payee="nord") == ["waits", "paid"]
    assert found(agent="travel") == found(q="stranger") == found(status="denied") == ["denied"]
    assert found(q="nord", status="settled", agent="ops") == ["paid"]
    assert found(q="088") == found(q="120") == found(q="nord €120,00") == ["paid"]
    assert found(approver="dana") == ["paid"]
    assert "No payment matches" in owner.open("payments", q="%\x00").text


def test_the_list_is_downloaded_with_its_filters_but_not_for_a_search(owner):
    def downloaded(**query):
        [link] = [each for each in links(owner.open("payments", **query)) if "export" in each]
        book = load_workbook(BytesIO(owner.http.get(link).content))
        cells = {cell for row in book.worksheets[0].values for cell in row}
        return cells & {"paid", "denied", "waits"}

    assert downloaded() == {"paid", "denied", "waits"}
    assert downloaded(approver="dana", to="2999-01-01") == {"paid"}
    assert "Download this list" not in owner.open("payments", q="nord").text


def test_an_owner_captures_a_hold_at_a_typed_price_and_erases_its_text(stack):
    account = Account(stack)
    owner = Browser(stack).join(account)
    ok(account.agent.propose("ride", "50.00", capture="manual", description="Taxi to the clinic"))
    assert "/console/payments/ride/capture" in links(owner.open("payments/ride"))
    asking = owner.open("payments/ride/capture")

    for wrong in ("", "50,01", "a lot"):
        refused = owner.submit(asking, "capture", amount=wrong)
        assert (refused.status, refused.tree.xpath("//*[@aria-invalid]/@name")) == (422, ["amount"])
    for _ in range(2):
        assert "The hold is captured" in owner.submit(asking, "capture", amount="42,10").text
    assert "already moved on" in owner.submit(asking, "capture", amount="43").text
    assert account.owner.reaches("ride", "settled")["amount"] == "42.10"
    assert listed(owner.open("payments", q="42,1")) == ["ride"]

    asking = owner.open("payments/ride/erase")
    assert "clinic" in owner.open("payments/ride").text
    erased = owner.submit(asking, "erase")
    assert ("clinic" in erased.text, "Erase the text" in erased.text) == (False, False)
    assert account.owner.payment("ride")["description"] is None


def test_days_are_those_of_the_accounts_time_zone(owner, account):
    at = datetime.fromisoformat(account.owner.payment("paid")["created_at"])
    day, one = at.astimezone(ZoneInfo(ZONE)).date(), timedelta(days=1)

    assert "paid" in listed(owner.open("payments", **{"from": day, "to": day}))
    assert "paid" not in listed(owner.open("payments", **{"from": day + one}))
    assert "paid" not in listed(owner.open("payments", to=day - one))


@pytest.mark.parametrize(
    ("query", "field"),
    [
        ({"from": "tomorrow"}, "from"),
        ({"to": "9999-12-31"}, "to"),
        ({"from": "2026-03-02", "to": "2026-03-01"}, "to"),
        ({"status": HOSTILE}, "status"),
        ({"q": "x" * 257}, "q"),
    ],
)
def test_a_mistake_comes_back_beside_its_field(owner, query, field):
    page = owner.open("payments", **query)

    assert page.status == 422
    assert page.tree.xpath("//*[@aria-invalid]/@name") == [field]
    assert page.form("payments").fields[field] is not None
    assert page.tree.xpath("//b") == []


def test_the_next_page_keeps_the_filter_and_skips_nothing(stack):
    account = Account(stack)
    owner, ids = Browser(stack).join(account), [f"p{n}" for n in range(PAGE_SIZE + 1)]
    assert "No payments yet" in owner.open("payments").text
    ok(account.agent.propose("other", "130.00"))
    in_parallel(lambda id: ok(account.agent.propose(id, "900.00")), ids)

    first = owner.open("payments", status="denied")
    second = owner.open(f"payments{links(first)[-1]}")

    assert sorted(listed(first) + listed(second)) == sorted(ids)
    assert "Next page" not in second.text


def test_a_timeline_runs_from_the_instruction_to_the_settlement(owner, account):
    page = owner.open("payments/paid")
    story = [
        "The money has moved",
        "unverifiedPay Nord",
        "version 1 of the policy",
        "Approval threshold Needs a person",
        "Checks passed",
        "Signed by Dana on phone.",
        "Attempt 1: sent over sandbox",
        "It is reported as paid.",
    ]

    places = [page.text.index(part) for part in story]
    assert places == sorted(places)
    assert account.owner.payment("paid")["provider_ref"] in page.text
    assert "/console/payments/paid/withdraw" not in links(page)


@pytest.mark.parametrize("path", ["payments", "payments/paid", "payments/waits"])
def test_an_agents_words_stay_text(owner, path):
    page = owner.open(path)

    assert "<b>x</b>" in page.text
    assert page.tree.xpath("//b") == []
    assert not set(page.response.text) & set("\u202e\x1b")


def test_a_downloaded_receipt_verifies_offline(owner, account, tmp_path):
    page = eventually(lambda: (p := owner.open("payments/paid/receipt")).status == 200 and p)
    (tmp_path / "receipt.json").write_bytes(page.response.content)
    key = ok(account.owner.get("/v1/audit/checkpoint"))["key"]

    assert "receipt-paid.json" in page.response.headers["content-disposition"]
    assert run("receipt", "verify", tmp_path / "receipt.json", "--key", key).code == 0


def test_an_unsent_payment_is_withdrawn_after_a_question_and_a_sent_one_is_not(stack):
    account = Account(stack)
    owner = Browser(stack).join(account)
    for id in ("early", "late"):
        ok(account.agent.propose(id, "130.00"))
    assert "/console/approvals/early" in links(owner.open("payments/early"))
    early, late = (owner.open(f"payments/{id}/withdraw") for id in ("early", "late"))
    assert account.owner.payment("early")["status"] == "awaiting_approval"
    account.approve("late")
    account.owner.reaches("late", "settled")

    withdrawn = owner.submit(early, "withdraw")

    assert "No money moved" in withdrawn.text
    assert "Withdrawn by maria" in withdrawn.text
    assert account.owner.payment("early")["status"] == "cancelled"
    assert "This payment will not be sent" in owner.submit(early, "withdraw").text
    too_late = owner.submit(late, "withdraw").text
    assert ("already moved on" in too_late, "The money has moved" in too_late) == (True, True)


def test_an_auditor_only_reads_and_an_approver_or_a_stranger_sees_nothing(stack, account):
    auditor = Browser(stack).join(account, "otto", "auditor")
    approver = Browser(stack).join(account, "anna", "approver")
    stranger = Browser(stack).join(Account(stack))

    assert links(auditor.open("payments/waits")) == [
        "/console/payments/waits/receipt",
        "/console/payments/waits/receipt?full=true",
        "/console/agents/ops",
    ]
    assert auditor.open("payments/waits/withdraw").status == 403
    assert approver.open("payments").status == 403
    assert listed(stranger.open("payments", q="paid")) == []
    for path in ("payments/waits", "payments/waits/receipt", "payments/waits/withdraw"):
        assert approver.open(path).status == 403
        assert stranger.open(path).status == 404
