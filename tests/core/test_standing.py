"""The operator suspends and closes accounts."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas.books import StatementLine
from paylatch_schemas.identifiers import provider_key
from paylatch_schemas.webhooks import WebhookTerms
from tests.core.harness import (
    ACCOUNT,
    ANNA,
    DAY,
    LEDGER_ID,
    MINUTE,
    OPERATOR,
    Ledger,
    bearer,
    digest,
    refusal,
)
from tests.core.mandates import coffee, statuses, with_first_run

SUSPEND, UNSUSPEND = c.SuspendAccount(), c.UnsuspendAccount()
CLOSE, REOPEN = c.CloseAccount(), c.ReopenAccount()


def test_a_suspension_freezes_what_waits_and_denies_what_is_new():
    ledger = Ledger.ready()
    ledger.propose("a")
    ledger.do(SUSPEND, OPERATOR)

    assert ledger.sent() == []
    assert ledger.decide("41") == "denied: agent_paused"

    ledger.do(UNSUSPEND, OPERATOR)
    assert ledger.sent() == ["a"]


def test_nothing_that_an_owner_does_lifts_a_suspension():
    ledger = Ledger.ready()
    ledger.propose("a")
    ledger.do(SUSPEND, OPERATOR)

    for command in (c.PauseAccount(), c.ResumeAccount(), c.PauseAgent("ops"), c.ResumeAgent("ops")):
        ledger.do(command)
    ledger.add_agent("fresh")

    assert refusal(ledger.send(UNSUSPEND)) == "forbidden"
    assert ledger.decide("41", agent="fresh") == "denied: agent_paused"
    assert ledger.sent() == []


def test_lifting_a_suspension_leaves_the_owners_pause():
    ledger = Ledger.ready()
    ledger.propose("a")
    ledger.do(SUSPEND, OPERATOR)
    ledger.do(c.PauseAccount())
    ledger.do(UNSUSPEND, OPERATOR)

    assert ledger.sent() == []


def test_a_late_lifting_cannot_undo_a_newer_suspension():
    ledger = Ledger.ready()
    seen = ledger.do(SUSPEND, OPERATOR).seq
    ledger.do(SUSPEND, OPERATOR)

    assert refusal(ledger.send(UNSUSPEND, OPERATOR, seen_seq=seen)) == "changed_meanwhile"


def test_what_has_left_still_settles_under_a_suspension():
    ledger = Ledger.ready()
    ledger.propose("a")
    job = ledger.next_job()
    ledger.do(SUSPEND, OPERATOR)
    ledger.report(job, "succeeded")

    assert ledger.status("a") == "settled"


@pytest.mark.parametrize("first", [None, SUSPEND, c.PauseAccount(), c.PauseAgent("ops")])
def test_closing_cancels_all_that_is_unsent_and_frees_its_budget(first):
    ledger = Ledger.ready(approval_above="100")
    ledger.propose("due", "10", execute_at=ledger.now_ms + DAY)
    ledger.propose("held", "20", hold=True)
    ledger.propose("asked", "120")
    ledger.propose("ready", "30")
    if first:
        ledger.do(first, OPERATOR if first is SUSPEND else bearer("owner"))

    ledger.do(CLOSE, OPERATOR)

    assert {ledger.status(id) for id in ("due", "held", "asked", "ready")} == {
        "cancelled: key_revoked"
    }
    assert ledger.payment("ready").recheck_denials[0].detail == "The account has been closed."
    assert ledger.used() == ("0.00", "0.00")
    assert ledger.sent() == []


def test_closing_ends_everything_in_one_entry_but_an_auditors_token():
    ledger = with_first_run()
    roles = ("owner", "reporter", "approver", "auditor", "monitor")
    for role in roles:
        ledger.do(c.IssueToken(f"a-{role}", role, digest(f"a-{role}")))
    ledger.delegate("trip")
    ledger.do(c.SetWebhook("hook", WebhookTerms(("runs",), "nonce")))
    for person in ("maria", "omar"):
        ledger.do(c.InvitePerson(person, person, "auditor", "en", digest(f"link-{person}")))
    visitor = c.Caller("visitor")
    ledger.do(c.AcceptInvitation(digest("link-maria"), digest("session")), visitor)
    seq = ledger.seq

    assert ledger.do(CLOSE, OPERATOR).seq == seq + 1

    tokens = ("owner", "ops", "trip", *(f"a-{role}" for role in roles))
    refused = {each: refusal(ledger.send(c.NoteTokenUse(), bearer(each))) for each in tokens}
    assert refused == {**dict.fromkeys(tokens, "invalid_token"), "a-auditor": None}
    session = c.Caller("session", token_digest=digest("session"))
    assert refusal(ledger.send(c.SignOut(digest("session")), session)) == "signed_out"
    joining = c.AcceptInvitation(digest("link-omar"), digest("other"))
    assert refusal(ledger.send(joining, visitor)) == "account_closed"
    assert (coffee(ledger).status, statuses(ledger)) == ("revoked", ["cancelled"])
    assert ledger.account.webhooks["hook"].removed

    ledger.do(REOPEN, OPERATOR)
    assert refusal(ledger.send(joining, visitor)) == "invalid_invitation"
    assert refusal(ledger.send(c.NoteTokenUse(), bearer("ops"))) == "invalid_token"


@pytest.mark.parametrize(
    "command",
    [
        SUSPEND,
        UNSUSPEND,
        c.RotateToken("owner", digest("new")),
        c.InvitePerson("maria", "Maria", "owner", "en", digest("link")),
        c.RegisterCharge("order-7", "bank", "ch_1", 100, "EUR"),
    ],
)
def test_the_operator_hands_out_no_authority_in_a_closed_account(command):
    ledger = Ledger.ready()
    ledger.do(CLOSE, OPERATOR)

    assert refusal(ledger.send(command, OPERATOR)) == "account_closed"
    ledger.do(CLOSE, OPERATOR)
    assert ledger.account.setup.state == "closed"


def test_the_operator_lets_an_auditor_into_a_closed_account_and_out_again():
    ledger = Ledger.ready()
    ledger.pay("a")
    ledger.do(CLOSE, OPERATOR)

    ledger.do(c.IssueToken("tax", "auditor", digest("tax")), OPERATOR)
    ledger.do(c.IssueReceipt("a"), bearer("tax"))
    ledger.do(c.RevokeCredential("tax"), OPERATOR)

    assert refusal(ledger.send(c.IssueReceipt("a"), bearer("tax"))) == "invalid_token"


def _at_the_rail(ledger, result=None):
    ledger.propose("a")
    job = ledger.next_job()
    if result:
        ledger.report(job, result)
    return job


def _with_a_stray_line(ledger):
    key = provider_key(LEDGER_ID, ACCOUNT, "never-proposed", 0)
    ledger.do(c.ReconcileLine(StatementLine("debit", 100, "EUR", "2026-03-10", key), "main"))


@pytest.mark.parametrize(
    ("doubt", "named"),
    [
        (_at_the_rail, "payment 'a' has no final outcome"),
        (lambda ledger: _at_the_rail(ledger, "pending"), "payment 'a' has no final outcome"),
        (lambda ledger: _at_the_rail(ledger, "no_answer"), "payment 'a' has no final outcome"),
        (_with_a_stray_line, "a line of a bank statement"),
        (lambda ledger: ledger.do(c.MarkRestored("r"), OPERATOR), "it was restored"),
    ],
)
def test_an_account_is_not_closed_while_money_is_in_doubt(doubt, named):
    ledger = Ledger.ready()
    doubt(ledger)

    refused = ledger.send(CLOSE, OPERATOR).refused

    assert (refused.kind, refused.code) == ("conflict", "money_in_doubt")
    assert named in refused.detail
    assert ledger.account.setup.state == "active"


def test_an_account_is_not_closed_while_its_journal_may_have_lost_a_send():
    ledger = Ledger.ready()
    ledger.shard.may_have_lost_tail = True

    assert refusal(ledger.send(CLOSE, OPERATOR)) == "being_looked_up"


def test_a_rails_late_word_is_booked_after_closing():
    ledger = Ledger.ready()
    job = ledger.pay("a")
    ledger.do(CLOSE, OPERATOR)

    ledger.callback(job, "returned")

    assert ledger.status("a").startswith("returned")
    assert not any(ledger.balances().values())


def test_a_case_that_opens_after_closing_can_be_ended_once_the_account_is_reopened():
    ledger = Ledger.ready()
    job = _at_the_rail(ledger, "failed")
    ledger.do(CLOSE, OPERATOR)
    ledger.callback(job, "succeeded")
    assert ledger.case("a") == "late_payment"

    ledger.do(REOPEN, OPERATOR)
    ledger.do(c.RotateToken("owner", digest("again")), OPERATOR)
    assert ledger.account.setup.state == "suspended"
    assert refusal(ledger.send(CLOSE, OPERATOR)) == "money_in_doubt"
    ledger.advance(MINUTE)
    statement = ledger.finding("a", "paid", ledger.payment("a").provider_ref)
    ledger.do(c.CloseCase(statement.case, ANNA.sign(statement.text)), bearer("again"))

    ledger.do(CLOSE, OPERATOR)
    assert (ledger.status("a"), ledger.case("a")) == ("settled", None)


def test_only_a_closed_account_is_reopened_and_not_by_a_late_request():
    ledger = Ledger.ready()
    assert refusal(ledger.send(REOPEN, OPERATOR)) == "not_closed"
    seen = ledger.seq
    ledger.do(CLOSE, OPERATOR)

    assert refusal(ledger.send(REOPEN, OPERATOR, seen_seq=seen)) == "changed_meanwhile"


def test_a_late_reopening_cannot_undo_a_repeated_closing():
    ledger = Ledger.ready()
    seen = ledger.do(CLOSE, OPERATOR).seq
    ledger.do(CLOSE, OPERATOR)

    assert refusal(ledger.send(REOPEN, OPERATOR, seen_seq=seen)) == "changed_meanwhile"


def test_a_restored_account_is_told_what_it_needs_until_it_can_be_closed():
    ledger = Ledger.ready()
    funding = ledger.account.setup.funding
    ledger.do(c.MarkRestored("r"), OPERATOR)
    day = ledger.account.setup.restore.last_day

    def obstacle():
        return ledger.send(CLOSE, OPERATOR).refused.detail

    assert "not been released" in obstacle()
    ledger.do(c.ReleaseSends(), OPERATOR)
    assert f"no statement of 'main' covers {day} to {day}" in obstacle()
    ledger.do(c.SetFunding(()), OPERATOR)
    assert "must be granted again" in obstacle()

    ledger.do(c.SetFunding(funding), OPERATOR)
    ledger.advance(DAY)
    for each in funding:
        ledger.do(c.NoteStatement(each.id, day, day))
    assert ledger.do(CLOSE, OPERATOR).appended
