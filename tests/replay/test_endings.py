"""Replays of accounts that are suspended or closed, of what is retired, and of named owners."""

import pytest

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_streams.core.payments.state import Status
from paylatch_streams.replay.backtest import backtest
from tests.core.harness import OPERATOR, OWNER, Ledger, bearer, digest, policy
from tests.core.mandates import mandate
from tests.replay.journals import permit, planted, replayed, save


@pytest.fixture
def ledger():
    return Ledger.ready()


@pytest.fixture
def found(tmp_path):
    def findings(lines):
        answer = replayed("--file", save(tmp_path, lines), "--redecide")
        assert answer["intact"], answer
        return " ".join(f"{each['kind']}: {each['detail']}." for each in answer["findings"])

    return findings


def test_an_honest_life_from_opening_to_closing_has_no_findings(ledger, found):
    eva = bearer("eva")
    ledger.do(c.IssueToken("eva", "owner", digest("eva")))
    ledger.save_payee("sud", by=eva)
    for command in (*[c.AllowPayee("ops", "sud")] * 2, *[c.DisallowPayee("ops", "nord")] * 2):
        ledger.do(command, eva)
    ledger.pay("paid", payee="sud")
    ledger.add_agent("spare")
    for agent in ("ops", "spare"):
        ledger.do(mandate(agent, agent=agent))
    ledger.propose("of-spare", agent="spare")
    ledger.do(c.RetireAgent("spare"), eva)
    ledger.do(c.RetirePayee("nord"))
    ledger.propose("unsent", "50", payee="sud")
    ledger.do(c.SuspendAccount(), OPERATOR)
    ledger.propose("denied", "60", payee="sud")
    ledger.do(c.UnsuspendAccount(), OPERATOR)
    ledger.do(c.CloseAccount(), OPERATOR)
    ledger.do(c.IssueToken("audit", "auditor", digest("audit")), OPERATOR)
    ledger.do(c.IssueReceipt("paid"), bearer("audit"))
    ledger.do(c.RevokeCredential("audit"), OPERATOR)
    ledger.do(c.ReopenAccount(), OPERATOR)

    assert found(ledger.lines) == ""
    outcomes = {r.intent_id: r.would_be for r in backtest(ledger.entries, "ops", policy())}
    assert outcomes["paid"] == (Status.DENIED, "payee_not_allowed")
    assert outcomes["denied"] == (Status.DENIED, "agent_paused")


@pytest.mark.parametrize(
    ("command", "by", "why"),
    [
        (c.SuspendAccount(), OPERATOR, "the account was suspended"),
        (c.CloseAccount(), OPERATOR, "the account was closed"),
        (c.RetireAgent("ops"), OWNER, "the agent was retired"),
        (c.RetirePayee("nord"), OWNER, "the payee was retired"),
    ],
)
def test_a_send_right_after_a_stop_is_found(ledger, found, command, by, why):
    ledger.propose("late")
    send, stop_seq = permit(ledger, "late"), ledger.seq + 1
    ledger.do(command, by)
    del ledger.lines[stop_seq:], ledger.entries[stop_seq:]  # The recheck's cancellation.

    assert found(planted(ledger, send)) == f"send_without_authority: {why}."


def test_a_named_owner_whose_issuer_was_rotated_may_not_act(ledger, found):
    ledger.do(c.IssueToken("eva", "owner", digest("eva")))
    ledger.do(c.RotateToken("owner", digest("new")))

    lines = planted(ledger, e.AgentPaused("ops"), actor="owner:eva")

    assert found(lines) == "wrong_actor: owner:eva is no credential in force."


@pytest.mark.parametrize(
    ("event", "actor", "finding"),
    [
        (e.AccountUnsuspended(), "owner:owner", "may not cause account_unsuspended"),
        (e.CredentialIssued("mine", "owner"), "operator", "may issue only auditors' tokens"),
        (e.PolicyPayeeSet("ops", 2, "sud", True), "agent:ops/first", "may not cause policy_payee"),
        (e.PolicyPayeeSet("ops", 7, "sud", True), "owner:owner", "unjustified: in policy_payee"),
    ],
)
def test_a_planted_change_is_found(ledger, found, event, actor, finding):
    ledger.do(c.SuspendAccount(), OPERATOR)

    assert finding in found(planted(ledger, event, actor=actor))


def test_closing_with_money_at_a_rail_is_found(ledger, found):
    ledger.propose("sent")
    ledger.next_job()

    assert "cannot be closed yet" in found(planted(ledger, e.AccountClosed(), actor="operator"))


def test_a_closed_account_is_not_revived_unnoticed(ledger, found):
    ledger.do(c.CloseAccount(), OPERATOR)

    assert "is closed" in found(planted(ledger, e.AccountUnsuspended(), actor="operator"))
    assert "closed account" in found(planted(ledger, e.AgentPaused("ops"), actor="owner:owner"))
