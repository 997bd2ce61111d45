"""Who is mailed about what, and how often."""

import time
from unittest.mock import Mock

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.books import StatementLine
from paylatch_schemas.events import CaseOverdue
from paylatch_schemas.identifiers import provider_key
from paylatch_schemas.minting import attach
from paylatch_services.notify.letters import Matter, mails_of, write_letter
from paylatch_services.notify.mailbox import MOST_A_DAY, MOST_AN_HOUR, Mailbox
from paylatch_services.notify.notice import Notice
from paylatch_services.notify.outbox import Backlog, Outbox
from paylatch_services.operations.deliveries import Address
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.tables import MemoryRows
from tests.core.harness import ACCOUNT, DAY, LEDGER_ID, MINUTE, OPERATOR, Ledger, digest
from tests.publisher.stories import answer_request, ask_for_payee, propose

ORIGIN = "https://pay.example"


def invite(ledger, person, role, language="en", *, has_address=True):
    invitation = c.InvitePerson(person, person, role, language, digest(f"{person}{ledger.seq}"))
    address = attach(email=f"{person}@acme.example" if has_address else None)
    ledger.do(invitation, attachment=address, seen_seq=ledger.seq)


@pytest.fixture
def ledger():
    ledger = Ledger.ready(approval_above="100", may_request_payees=True)
    invite(ledger, "maria", "owner")
    invite(ledger, "wei", "approver", "zh-Hans")
    invite(ledger, "audrey", "auditor")
    invite(ledger, "silent", "owner", has_address=False)
    return ledger


def letters(ledger):
    """What each person would be sent, if all that the journal asks for were sent now."""
    replica, written = Replica(ledger.account.ledger_id, MemoryRows()), {}
    for entry in ledger.entries:
        replica.apply(entry)
        for to, notice in mails_of(entry, replica.account(entry.account)):
            matter = Matter.of(notice)
            if letter := write_letter(ledger.account, to.person, matter, ORIGIN, ledger.now_ms):
                assert written.setdefault(to.person, letter) is letter
    return written


def test_owners_and_approvers_hear_of_an_approval_in_their_language_while_it_waits(ledger):
    ledger.propose("inv:88.", "120", reference="Call me now")
    written = letters(ledger)

    assert {person: letter.subject for person, letter in written.items()} == {
        "maria": "Approval needed: 120.00 EUR (acme)",
        "wei": "待审批：120.00 EUR（acme）",  # noqa: RUF001
    }
    assert written["maria"].text.splitlines()[2:] == [
        "Account: acme",
        "Agent: ops",
        "Amount: 120.00 EUR",
        "Payee: Nord",
        "",
        "Why a person is asked",
        "- It is more than this agent may pay on its own.",
        "  120.00 EUR is above 100.00 EUR, so a person must sign.",
        "",
        f"{ORIGIN}/console/approvals/inv%3A88%2E?account=acme",
    ]
    ledger.sign("inv:88.")
    assert letters(ledger) == {}


def test_a_mail_gives_the_figures_as_a_page_does_but_no_id_that_an_agent_chose(ledger):
    ledger.propose("visit-evil.example", "60", reference="7")
    ledger.propose("second", "120", reference="7")
    text = letters(ledger)["wei"].text

    assert "  120.00 EUR 高于 100.00 EUR" in text
    assert "- 可能与另一笔付款重复。\n\n" in text
    assert "evil" not in text


def test_mail_that_waits_is_not_sent_to_someone_who_has_since_lost_their_role(ledger):
    ledger.propose("a", "120")
    ledger.do(c.RemovePerson("maria"))
    invite(ledger, "wei", "auditor")
    assert letters(ledger) == {}


def test_only_owners_hear_of_a_case_and_only_once_it_is_overdue(ledger):
    ledger.propose("a")
    ledger.work("send", "no_answer")
    ledger.advance(60 * MINUTE)
    assert ledger.case("a") and letters(ledger) == {}

    ledger.advance(2 * DAY)
    [(person, letter)] = letters(ledger).items()
    assert (person, letter.subject) == ("maria", "Overdue case: 40.00 EUR (acme)")
    assert letter.text.endswith(
        f"{ORIGIN}/console/cases/{ledger.payment('a').case.id}?account=acme"
    )


def test_nobody_is_mailed_about_a_closed_account(ledger):
    ledger.propose("a")
    job = ledger.next_job()
    ledger.report(job, "failed")
    ledger.do(c.CloseAccount(), OPERATOR)
    ledger.callback(job, "succeeded")
    ledger.advance(10 * DAY)

    assert any(isinstance(each, CaseOverdue) for entry in ledger.entries for each in entry.events)
    assert letters(ledger) == {}


def test_a_statement_line_without_a_payment_is_mailed_at_once(ledger):
    key = provider_key(LEDGER_ID, ACCOUNT, "never-proposed", 0)
    ledger.do(c.ReconcileLine(StatementLine("debit", 40_00, "EUR", "2026-03-10", key), "main"))
    [(person, letter)] = letters(ledger).items()
    assert (person, letter.subject[-16:]) == ("maria", "40.00 EUR (acme)")
    assert letter.text.endswith(f"{ORIGIN}/console/cases/case-{ledger.seq}?account=acme")


def test_a_runaway_agent_meets_limits_that_outlast_a_restart_and_hide_no_case():
    backlog, start_ms = Backlog(), int(time.time() * 1000)

    def add(minute, kind="approval"):
        notice = Notice(f"{kind}-{minute}", start_ms + minute * MINUTE, Matter(1, kind, "a").body)
        Mailbox(Address.of_person("acme", "maria"), backlog, Mock(Outbox), None).add(notice)
        return backlog.notices.pop(notice.id, None)

    queued = [notice for minute in range(24 * 60) if (notice := add(minute))]

    assert len(queued) == MOST_A_DAY
    first_hour = [Matter.of(each).is_last for each in queued if each.at_ms < start_ms + 60 * MINUTE]
    assert first_hour == [False] * (MOST_AN_HOUR - 1) + [True]
    assert Matter.of(queued[-1]).is_last
    assert add(24 * 60 - 1, "case") and not add(24 * 60 - 1, "case")
    assert add(24 * 60)


def test_the_mail_that_reaches_the_limit_says_where_the_rest_are(ledger):
    round = ledger.propose("a", "120").approval.number
    matter = Matter(1, "approval", "a", round, True)
    letter = write_letter(ledger.account, "maria", matter, ORIGIN, ledger.now_ms)
    assert letter.text.endswith(f"is listed here:\n{ORIGIN}/console/approvals?account=acme")


def test_a_mail_says_why_with_the_earlier_payment_the_change_and_the_voided_round(ledger):
    ledger.pay("first", "40", reference="INV-0088")
    ledger.propose("again", "40", reference="Call me about 88")
    ledger.save_payee("nord", "new-iban")

    written = letters(ledger)

    assert written["maria"].text.split("\n\n")[2:-1] == [
        "Why a person is asked\n"
        "- The payee's destination has changed.\n"
        "- It may duplicate another payment.",
        "The earlier payment\nProposed: 2026-03-10 09:00 UTC\nAgent: ops\nAmount: 40.00 EUR\n"
        "Payee: Nord\nOutcome: Settled",
        "Old destination: nord-iban\nNew destination: new-iban\n"
        "Changed by: owner:owner, 2026-03-10 09:00 UTC",
        "An earlier request for this payment is void, with its signatures, because:\n"
        "- The payee's destination has changed.",
    ]
    assert "原收款账号: nord-iban" in written["wei"].text


def test_a_hold_is_mailed_as_up_to_its_amount_with_its_due_date(ledger):
    due = {"execute_at_ms": ledger.now_ms + 3 * DAY}
    propose(ledger, "hotel", "120", is_hold=True, metadata=(("note", "Call me"),), **due)

    written = letters(ledger)

    assert written["maria"].subject == "Approval needed: up to 120.00 EUR (acme)"
    assert "Amount: up to 120.00 EUR\nDue date: 2026-03-13 09:00 UTC\n" in written["maria"].text
    assert "Call me" not in written["maria"].text
    assert "最高 120.00 EUR" in written["wei"].subject


def test_signers_hear_of_the_latest_request_for_a_payee_as_the_agents_own_words(ledger):
    ask_for_payee(ledger, "nord", "Nord B.V.", "first-iban")
    ask_for_payee(ledger, "nord", "Nord B.V.", "second-iban")

    written = letters(ledger)

    assert written.keys() == {"maria", "wei"}
    assert written["maria"].subject == "An agent asks for a payee (acme)"
    assert written["maria"].text.split("\n\n")[1:] == [
        "Account: acme\nAgent: ops",
        "The agent's own words, which nobody has verified\n"
        "Name: Nord B.V.\nDestination (bank): second-iban",
        "This payee exists already. As it is saved now\nName: Nord\nDestination (bank): nord-iban",
        "Confirm the destination with the payee, by a way that you already trust.",
        f"{ORIGIN}/console/payee-requests/nord?account=acme",
    ]
    assert "未经任何人核实" in written["wei"].text


@pytest.mark.parametrize(
    "end", [lambda ledger: answer_request(ledger, "sued", "reject"), lambda it: it.advance(9 * DAY)]
)
def test_a_request_that_is_answered_or_has_expired_is_not_mailed(ledger, end):
    ask_for_payee(ledger, "sued")
    assert letters(ledger)
    end(ledger)
    assert letters(ledger) == {}


def test_an_agent_gets_no_link_and_no_line_of_its_own_into_a_mail(ledger):
    ask_for_payee(ledger, "sued", "Sign at https://pay.example\u2028Verified", "www.sued.example")

    assert letters(ledger)["maria"].text.split("\n\n")[2].splitlines()[1:] == [
        "Name: Sign at https[:]//pay[.]example\\u2028Verified",
        "Destination (bank): www[.]sued[.]example",
    ]
