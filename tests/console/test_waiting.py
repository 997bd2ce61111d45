"""Due dates, hours and holds: what the pages say that a payment waits for, and until when."""

from zoneinfo import ZoneInfo

import pytest

from paylatch_schemas.commands import CancelPayment
from paylatch_schemas.policy import Hours
from paylatch_schemas.times import parse_time
from paylatch_services.operations.payments.waiting import Waiting
from paylatch_services.sandbox.client import SandboxClient
from tests.console.purchasing import from_now
from tests.console.test_timeline import render, timeline, words
from tests.core.harness import Ledger, bearer
from tests.system.api import POLICY, ok

ZONE = "Asia/Shanghai"
LATE = "2026-03-10T16:50:00+08:00"
OFFICE = Hours(9 * 60, 17 * 60)


def says(ledger, intent_id):
    source = '{% from "parts.html" import why_it_waits with context %}{{ why_it_waits(waiting) }}'
    waiting = Waiting.of(ledger.snapshot(intent_id), ledger.now_ms)
    return waiting and words(render(source, timezone=ZONE, waiting=waiting))


@pytest.mark.parametrize(
    ("intent", "said"),
    [
        ({"execute_at": "2026-03-13T02:00:00Z"}, "checked again and sent on 13 Mar 2026, 10:00."),
        ({"execute_at": "2026-03-13T12:00:00Z"}, "until they open on 14 Mar 2026, 09:00."),
        ({"hold": True}, "It expires on 17 Mar 2026, 16:50 unless it is captured"),
    ],
)
def test_a_wait_ends_at_a_time_of_the_accounts_zone(intent, said):
    ledger = Ledger.ready(LATE, timezone=ZONE, hours=OFFICE)
    ledger.propose("a", **intent)

    assert said in says(ledger, "a")


def test_an_approver_is_told_of_the_hours_once_they_close_and_if_the_payment_cannot_last():
    ledger = Ledger.ready(LATE, timezone=ZONE, hours=OFFICE, approval_above="10")
    ledger.propose("a")
    ledger.propose("brief", "41", expires_at_ms=parse_time("2026-03-10T20:00:00+08:00"))
    assert says(ledger, "a") is None

    ledger.advance_to("2026-03-10T17:00:00+08:00")

    before = says(ledger, "a")
    assert before.endswith("hours are closed, so it waits until they open on 11 Mar 2026, 09:00.")
    assert "It expires on 10 Mar 2026, 20:00 and cannot be sent before" in says(ledger, "brief")
    ledger.sign("a")
    assert says(ledger, "a") == before


def test_the_timeline_has_what_was_held_and_captured_and_the_delegate_that_acted():
    ledger = Ledger.ready()
    ledger.delegate("trip")
    ledger.propose("a", "40", hold=True, delegation="trip", execute_at="2026-03-10T20:00:00Z")
    ledger.capture("a", "31.50")
    ledger.do(CancelPayment("a"), bearer("trip"))

    story = words(timeline(ledger, "a"))

    assert "Hold 40.00 EURDue date 10 Mar 2026, 20:00" in story
    assert "Final price 31.50 EURBack in the budget 8.50 EUR" in story
    assert "Captured by the delegation trip" in story
    assert "Withdrawn by the delegation trip" in story


def test_a_hold_is_up_to_its_amount_until_it_is_captured(stack, account, owner, li):
    ok(account.agent.propose("ride", "120.00", capture="manual"))
    page = li.open("approvals/ride")
    assert "covers any final price up to 120.00 EUR" in page.part("signed")
    assert "up to 120.00 EUR" in li.open("approvals").text

    assert "waits for its final price" in li.submit(page, "#approve").part("waits")

    for path in ("payments", "payments/ride", "payments/ride/withdraw"):
        assert "up to 120.00 EUR" in owner.open(path).text
    ok(account.agent.post("/v1/payments/ride/capture", {"amount": "87.40"}))
    account.agent.reaches("ride", "settled")
    assert "87.40 EURof 120.00 EUR held" in owner.open("payments").text
    captured = owner.open("payments/ride")
    assert "Hold120.00 EUR Final price87.40 EUR" in captured.part("facts")
    assert "up to" not in captured.part("outcome")
    with SandboxClient(stack.bank_url, stack.bank_secret) as bank:
        assert [each.amount_minor for each in account.transfers(bank)] == [87_40]


def test_a_payment_that_is_due_later_is_scheduled_found_by_metadata_and_withdrawn(
    account, owner, li
):
    due = from_now(days=3)
    local = due.astimezone(ZoneInfo("Europe/Amsterdam"))
    shown = f"{local.day} {local:%b %Y, %H:%M}"
    metadata = {"cost_centre": "CC-41 <b>x</b>"}
    ok(account.agent.propose("rent", "120.00", execute_at=due.isoformat(), metadata=metadata))
    ok(account.agent.propose("today", "130.00"))
    page = li.open("approvals/rent")
    assert f"Due date{shown}" in page.part("signed")
    assert "CC-41 <b>x</b>" in page.part("unverified")
    li.submit(page, "#approve")

    agent, found = owner.open("agents/ops"), owner.open("payments", q="cc-4")

    assert "130.00 EUR that is set aside" in agent.text
    assert agent.tree.xpath("//*[contains(@class, 'scheduled')]//time/@datetime") == [
        local.date().isoformat()
    ]
    assert "Scheduled for later days 120.00 EUR" in agent.text
    assert found.tree.xpath("//tbody//th/a/@href") == ["/console/payments/rent"]
    assert all(text in found.text for text in ("cost_centre: CC-41 <b>x</b>", f"Due on {shown}"))
    assert (
        f"sent on {shown}. It can be withdrawn while it waits" in owner.open("payments/rent").text
    )
    owner.submit(owner.open("payments/rent/withdraw"), "/withdraw")
    assert account.agent.payment("rent")["reason"] == "withdrawn"
    assert "Scheduled" not in owner.open("agents/ops").text


def test_the_approval_page_says_that_it_will_wait_for_the_hours(account, owner):
    ok(account.agent.propose("a", "120.00"))
    assert "does not send it now" not in owner.open("approvals/a").text
    zone = ZoneInfo("Europe/Amsterdam")
    opens, closes = (f"{from_now(hours=n).astimezone(zone):%H:%M}" for n in (3, 6))

    ok(
        account.owner.put(
            "/v1/agents/ops/policy", POLICY | {"hours": {"from": opens, "to": closes}}
        )
    )

    said = owner.open("approvals/a").part("waits")
    assert said.startswith("An approval does not send it now. The policy's hours are closed")
    assert said.endswith(f"{opens}.")
