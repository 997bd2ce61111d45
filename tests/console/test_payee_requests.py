"""Reading an agent's request for a payee, and answering it with a passkey."""

import pytest

from paylatch_services.sandbox.client import SandboxClient
from tests.console.browser import Browser
from tests.console.purchasing import ask_for
from tests.console.signing import able_to_sign
from tests.system.api import POLICY, Account, ok


@pytest.fixture
def account(stack):
    return Account(stack, may_request_payees=True)


def unverified(page):
    return [each.text_content() for each in page.tree.xpath("//*[@class='unverified']/blockquote")]


def test_a_new_payee_is_listed_marked_as_the_agents_word_and_paid_once_signed(
    stack, account, owner, li
):
    ask_for(account.agent, "sud", "FR76", name="<b>Sud</b> Tiles", category="tiles")
    assert "Requests for payees: 1" in owner.open("agents").text
    for listing in ("approvals", "payee-requests"):
        assert "/console/payee-requests/sud" in li.open(listing).tree.xpath("//a/@href")

    page = li.open("payee-requests/sud")

    assert unverified(page) == ["<b>Sud</b> Tiles", "tiles", "FR76"]
    assert "ops asks for a new payee" in page.text
    assert page.tree.xpath("//b | //*[@data-live]//*[@id='signed' or @name='statement']") == []
    assert "Li approved" in li.submit(page, "#approve").part("answers")
    assert "Nothing waits for approval" in li.open("approvals").text
    assert "already moved on" in li.submit(page, "#reject").text
    ok(account.agent.propose("a", "20.00", payee="sud"))
    account.agent.reaches("a", "settled")
    with SandboxClient(stack.bank_url, stack.bank_secret) as bank:
        assert [each.destination for each in account.transfers(bank)] == ["FR76"]


def test_a_change_shows_old_beside_new_and_whom_it_concerns(account, li):
    travel = account.add_agent("travel", payees=[], may_request_payees=True)
    ask_for(travel, "nord", "NL01")
    assert "changes nothing about the payee" in li.open("payee-requests/nord").part("effect")
    ask_for(travel, "nord", "XX99")

    page = li.open("payee-requests/nord")

    assert "Name Saved nowNord Stays as it is" in page.text
    assert "Destination on sandbox Changes Saved nowNL01" in page.text
    assert (unverified(page), page.part("paid-by")) == (["XX99"], "ops")
    assert "for every agent that pays it. travel may then pay it" in page.part("effect")


def test_lookalikes_and_an_earlier_rejection_are_shown_and_the_agent_reads_the_note(account, li):
    ask_for(account.agent, "north", "NL01", name="N0rd Ltd")
    first = li.open("payee-requests/north")
    assert "rejected an earlier" not in first.text
    for words in ("Nord nord", "It has the destination", "looks like the one", "NL01"):
        assert words in first.part("lookalikes")

    rejected = li.submit(first, "#reject", note="Use <b>nord</b>")

    assert all(words in rejected.part("answers") for words in ("Li rejected", "Use <b>nord</b>"))
    assert ok(account.agent.get("/v1/payee-requests/north"))["rejection_note"] == "Use <b>nord</b>"
    ask_for(account.agent, "north", "XX99", name="Other")
    assert "rejected an earlier request" in li.open("payee-requests/north").part("signed")


def test_a_page_signs_only_the_request_and_the_payee_that_it_showed(account, li):
    ask_for(account.agent, "sud", "FR76")
    of_first_request = li.open("payee-requests/sud")
    ask_for(account.agent, "sud", "XX99")
    of_unsaved_payee = li.open("payee-requests/sud")
    ok(account.owner.put("/v1/payees/sud", {"name": "Sud", "destinations": {"sandbox": "FR01"}}))

    for stale in (of_first_request, of_unsaved_payee):
        for verdict in ("#approve", "#reject"):
            refused = li.submit(stale, verdict)
            assert "already moved on" in refused.text
    assert account.events("payee_request_signed") == []


def test_two_signatures_need_two_people_and_an_auditor_only_looks(stack, account, owner, li):
    policy = {**POLICY, "may_request_payees": True, "approvals_required": 2}
    ok(account.owner.put("/v1/agents/ops/policy", policy))
    longest = "\U00020bb7" * 256  # Four bytes each, which makes a long statement.
    ask_for(account.agent, "sud", longest, name=longest, category=longest)
    form = li.fill(li.open("payee-requests/sud"), "#approve")

    half = li.post(*form)

    assert all(words in half.part("answers") for words in ("1 of 2", "needs someone else"))
    assert "Approve this payee" not in half.text
    assert "1 of 2" in li.post(*form).part("answers")
    assert len(account.events("payee_request_signed")) == 1
    assert "1 of 2, you signed" in li.open("approvals").text
    audited = Browser(stack).join(account, "ada", "auditor").open("payee-requests/sud")
    assert ("1 of 2" in audited.text, audited.tree.xpath("//main//form")) == (True, [])
    assert Browser(stack).join(Account(stack)).open("payee-requests/sud").status == 404
    able_to_sign(account, owner)
    assert "2 of 2" in owner.submit(owner.open("payee-requests/sud"), "#approve").text


def test_many_requests_leave_room_for_payments_and_lapse_with_the_policy(account, owner):
    for number in range(8):
        ask_for(account.agent, f"p{number}", f"XX{number}")

    approvals, all_of_them = owner.open("approvals"), owner.open("payee-requests")

    assert [len(page.tree.xpath("//article")) for page in (approvals, all_of_them)] == [6, 8]
    assert "Requests for payees: 8" in approvals.text
    form = owner.open("agents/ops/policy")
    assert form.tree.xpath("//input[@name='may_request_payees']/@checked")
    ok(account.owner.put("/v1/agents/ops/policy", POLICY))
    assert "no longer allows requests" in owner.open("payee-requests/p0").text
    assert "No request for a payee waits" in owner.open("payee-requests").text
