"""Reading a request for approval, and answering it with a passkey."""

import json
import re

from paylatch_services.console.rendering import templates
from paylatch_services.sandbox.client import SandboxClient
from tests.console.signing import add_passkey
from tests.system.api import POLICY, Account, ok
from tests.waiting import eventually


def test_the_page_shows_what_is_signed_and_sets_the_agents_words_apart(stack, account, li):
    evidence = {"instruction": "Pay the tiler", "reasoning": "It fits the order"}
    account.agent.propose("a", "120.00", reference="INV-9", description="Tiles", evidence=evidence)
    assert "Review a" in li.open("approvals").text

    page = li.open("approvals/a")

    signed, words = page.part("signed"), page.part("unverified")
    statement = json.loads(page.form("#approve").fields["statement"])
    for field in ("amount", "currency", "payee", "destination", "rail", "agent"):
        assert statement[field] in signed
    assert "more than this agent may pay on its own" in signed
    for said in ("INV-9", "Tiles", *evidence.values()):
        assert (said in words, said in signed) == (True, False)
    assert page.tree.xpath("//*[@data-live]//*[@id='signed' or @name='statement']") == []

    assert "Li approved" in li.submit(page, "#approve").text
    account.owner.reaches("a", "settled")
    with SandboxClient(stack.bank_url, stack.bank_secret) as bank:
        assert account.paid(bank) == ["a"]


def test_a_rejection_cancels(account, li):
    account.agent.propose("a", "120.00")

    page = li.submit(li.open("approvals/a"), "#reject")

    assert ("Li rejected" in page.text, account.owner.payment("a")["reason"]) == (True, "rejected")
    assert "Nothing waits for approval" in li.open("approvals").text


def test_two_signatures_need_two_people_and_a_pause_stops_the_deadline(account, li):
    ok(account.owner.put("/v1/agents/ops/policy", {**POLICY, "approvals_required": 2}))
    account.agent.propose("a", "120.00")
    ok(account.owner.post("/v1/agents/ops/pause"))
    form = li.fill(li.open("approvals/a"), "#approve")

    page = li.post(*form)

    for words in ("1 of 2", "It needs someone else too", "Frozen", "the deadline stands still"):
        assert words in page.text
    assert "Approve 120.00" not in page.text
    assert "Your answer is signed" in li.post(*form).text
    assert len(account.events("approval_signed")) == 1
    assert account.owner.payment("a")["status"] == "awaiting_approval"


def test_a_page_of_an_earlier_request_cannot_approve_a_new_destination(account, li):
    account.agent.propose("a", "120.00")
    stale = li.open("approvals/a")
    ok(account.owner.put("/v1/payees/nord", {"name": "Nord", "destinations": {"sandbox": "XX99"}}))
    if json.loads(account.signed("a")["statement"])["round"] == 1:
        account.approve("a")  # The gate looks again before it sends.
    account.owner.reaches("a", "awaiting_approval")

    refused, fresh = li.submit(stale, "#approve"), li.open("approvals/a")

    assert ("already moved on" in refused.text, "Li approved" in refused.text) == (True, False)
    assert account.owner.payment("a")["status"] == "awaiting_approval"
    assert "XX99" in fresh.part("signed")
    assert "has been replaced" in fresh.part("round-1")


def test_whoever_cannot_sign_is_told_the_next_step(account, owner):
    account.agent.propose("a", "120.00")
    assert "you have no passkey" in owner.open("approvals/a").text

    add_passkey(owner)

    page = owner.open("approvals/a")
    assert "must first be endorsed" in page.text
    assert page.tree.xpath("//form[@data-passkey]") == []


def test_an_approver_finds_only_their_accounts_requests(stack, account, li):
    account.agent.propose("small", "5.00")
    account.agent.propose("a", "120.00")
    Account(stack).agent.propose("theirs", "120.00")
    _, values = li.fill(li.open("approvals/a"), "#approve")

    for id in ("small", "theirs"):
        assert li.open(f"approvals/{id}").status == 404
        assert li.post(f"/console/approvals/{id}", values).status == 404
        assert f"Review {id}" not in li.open("approvals").text


def test_every_rule_that_asks_a_person_has_a_sentence(pytestconfig):
    manual = (pytestconfig.rootpath / "docs" / "reference" / "policy.md").read_text("utf-8")
    table = manual.partition("| Asks a person when |")[2].partition("\n\n")[0]
    rules = re.findall(r"^\| `(\w+)`", table, re.MULTILINE)
    reason = templates("zh-Hans").get_template("approvals/parts.html").module.reason

    assert "approval_threshold" in rules
    assert [rule for rule in rules if not reason(rule).endswith("。")] == []


def test_the_approver_sees_the_earlier_payment_and_the_agent_reads_the_note(account, li):
    account.agent.propose("first", "88.00", reference="INV-0088")
    account.agent.reaches("first", "settled")
    account.agent.propose("again", "88.00", reference="Invoice 88")
    page = li.open("approvals/again")

    earlier = page.part("earlier-1")
    assert all(fact in earlier for fact in ("first", "88.00 EUR", "Settled", "INV-0088"))
    assert page.tree.xpath("//*[@id='earlier-1']//time")
    assert page.tree.xpath("//textarea[@name='note']/@form") == [page.form("#reject").get("id")]
    path, fields = li.fill(page, "#reject")
    li.post(path, {**fields, "note": "Paid on <b>Monday</b>\r\nalready"})

    assert account.agent.payment("again")["rejection_note"] == "Paid on <b>Monday</b>\nalready"
    account.agent.propose("lower", "44.00", reference="88")
    assert "Rejected by a person" in li.open("approvals/lower").part("earlier-1")


def test_the_approver_sees_a_change_of_destination_and_the_round_that_it_voided(account, li):
    account.agent.propose("a", "120.00")
    ok(account.owner.put("/v1/payees/nord", {"name": "Nord", "destinations": {"sandbox": "XX99"}}))
    eventually(lambda: account.owner.payment("a")["reason"] == "destination_changed")

    page = li.open("approvals/a")

    assert all(fact in page.part("change") for fact in ("NL01", "XX99", "owner:owner"))
    assert all(fact in page.part("voided") for fact in ("is void", "has changed", "NL01"))


def test_an_approver_is_not_shown_a_destination_that_another_has_signed(account, owner, li):
    ok(account.owner.put("/v1/payees/nord", {"name": "Nord", "destinations": {"sandbox": "XX99"}}))
    account.sign_payee("nord")

    assert not account.add_token("approver").get("/v1/payees/nord/statement").is_success
    shown = ["XX99" in each.open("approvals-payee/nord").text for each in (owner, li)]
    assert shown == [True, False]


def test_an_approver_signs_a_change_of_destination(account, li):
    ok(account.owner.put("/v1/payees/nord", {"name": "Nord", "destinations": {"sandbox": "XX99"}}))
    assert "The destination of Nord has changed" in li.open("approvals").text
    page = li.open("approvals-payee/nord")
    assert all(fact in page.text for fact in ("NL01", "XX99"))

    signed = li.submit(page, "approvals-payee/nord")

    assert all(words in signed.text for words in ("The change is signed", "XX99"))
    assert "has changed" not in li.open("approvals").text
    assert ok(account.agent.propose("a", "40.00"))["status"] == "authorized"
    assert "No change of this payee waits" in li.open("approvals-payee/nord").text
