"""A command whose caller gave up cannot undo what came after it."""

import pytest
from msgspec.structs import replace

from paylatch_schemas import commands as c
from tests.core.harness import (
    ANNA,
    FUNDING,
    OPERATOR,
    OWNER,
    Ledger,
    account_caps,
    digest,
    policy,
    refusal,
)

ENROLMENT = Ledger.ready().enrolment(ANNA)

# Who asks, what is delayed, and what overtakes it.
RACES = [
    (OWNER, c.SetPolicy("ops", policy(daily="900")), c.SetPolicy("ops", policy(daily="9"))),
    (OWNER, c.SetPolicy("ops", policy(daily="900")), c.SetPolicy("ops", policy())),
    (OWNER, c.SavePayee("nord", "Old", ()), c.SavePayee("nord", "New", ())),
    (OWNER, c.RotateToken("ops/first", digest("old")), c.RotateToken("ops/first", digest("new"))),
    (OWNER, c.ResumeAgent("ops"), c.PauseAgent("ops")),
    (OWNER, c.SetAccountCaps(()), account_caps(daily="9")),
    (OPERATOR, c.SetFunding(FUNDING), c.SetFunding(())),
    (OPERATOR, replace(ENROLMENT, device="old"), replace(ENROLMENT, device="new")),
]


@pytest.mark.parametrize(("caller", "delayed", "later"), RACES)
def test_a_late_command_is_refused_if_its_target_has_changed(caller, delayed, later):
    ledger = Ledger.ready()
    seen = ledger.seq
    ledger.do(later, caller, seen_seq=seen)

    assert refusal(ledger.send(delayed, caller, seen_seq=seen)) == "changed_meanwhile"
    assert ledger.seq == seen + 1


@pytest.mark.parametrize(("caller", "command"), [race[:2] for race in RACES])
def test_a_command_may_be_repeated_after_its_answer_was_lost(caller, command):
    ledger = Ledger.ready()
    seen = ledger.pause().seq

    assert ledger.do(command, caller, seen_seq=seen).appended
    assert not ledger.do(command, caller, seen_seq=seen).appended


def test_a_delayed_resume_cannot_undo_a_second_pause():
    ledger = Ledger.ready()
    seen = ledger.pause().seq
    ledger.pause()

    assert refusal(ledger.send(c.ResumeAgent("ops"), seen_seq=seen)) == "changed_meanwhile"
    assert ledger.propose("a").reason == "agent_paused"


@pytest.mark.parametrize(
    "command", [c.PauseAgent("ops"), c.RevokeCredential("ops/first"), c.RevokeApprover("anna")]
)
def test_pause_and_revoke_always_apply(command):
    ledger = Ledger.ready()
    ledger.pause()
    ledger.resume()

    assert ledger.do(command, seen_seq=0).appended


def test_a_busy_agent_does_not_make_its_owner_late():
    ledger = Ledger.ready()
    seen = ledger.seq
    ledger.pay("a")

    assert ledger.do(c.SetPolicy("ops", policy(daily="9")), seen_seq=seen).appended
