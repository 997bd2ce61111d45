"""Plants one bug at a time in suspending, closing, retiring, and removing a payee."""

import dataclasses

import pytest
from msgspec.structs import replace

from paylatch_schemas import commands, events
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts import agents, policies, standing
from paylatch_streams.core.accounts.state import Agent
from paylatch_streams.core.declarations import Rechecks
from paylatch_streams.core.engine.router import COMMANDS, EVENTS
from paylatch_streams.core.payments.state import Status
from paylatch_streams.core.settlement import timers
from tests.proving.planting import assert_is_caught
from tests.proving.test_simulator_purchase_bugs import OUTSIDE, STUCK, replace_decision

pytestmark = pytest.mark.slow


def never_late(patch, kind):
    decide = COMMANDS[kind].decide
    replace_decision(patch, kind, lambda *it: decide(*it[:2], replace(it[2], seen_seq=None)))


def suspension_freezes_nothing(patch):
    update_clock = Agent.update_clock

    def update_as_if_active(agent, setup, at_ms):
        state = setup.state.replace("suspended", "active")
        update_clock(agent, replace(setup, state=state), at_ms)

    patch.setattr(Agent, "update_clock", update_as_if_active)


def resume_thaws_a_suspended_account(patch):
    row = EVENTS[events.AccountResumed]

    def resume_and_thaw(account, event, stamp):
        row.evolve(account, event, stamp)
        for agent in list(account.agents.values()):
            as_if_active = replace(account.setup, state="active")
            account.agents.edit(agent.id).update_clock(as_if_active, stamp.at_ms)

    patch.setitem(EVENTS, events.AccountResumed, dataclasses.replace(row, evolve=resume_and_thaw))


def owner_may_unsuspend(patch):
    row = COMMANDS[commands.UnsuspendAccount]
    patch.setitem(COMMANDS, row.kind, dataclasses.replace(row, roles={"operator", "owner"}))


def second_suspension_not_written(patch):
    replace_decision(
        patch,
        commands.SuspendAccount,
        lambda account, *_: [events.AccountSuspended()] * (account.setup.state == "active"),
    )


def late_unsuspension_applied(patch):
    never_late(patch, commands.UnsuspendAccount)


def late_reopening_applied(patch):
    never_late(patch, commands.ReopenAccount)


def closes_while_a_provider_is_at_work(patch):
    patch.setattr(standing, "SENT", ())


def closes_over_an_open_case(patch):
    doubts = standing._doubts
    patch.setattr(standing, "_doubts", lambda it: (d for d in doubts(it) if "is open" not in d))


def unsent_payment_prevents_closing(patch):
    patch.setattr(standing, "SENT", {*standing.SENT, Status.AUTHORIZED})


def closing_ends_no_key(patch):
    patch.setattr(standing, "end_access", lambda *_: None)


def closing_leaves_mandates(patch):
    replace_decision(patch, commands.CloseAccount, lambda *it: standing.close_account(*it)[:1])


def retirement_ends_no_key(patch):
    patch.setattr(agents, "revoke", lambda *_: None)


def pause_hides_a_stop(patch):
    patch.setattr(timers, "recheck_frozen", lambda *_: [])


def closing_cancels_nothing(patch):
    row = EVENTS[events.AccountClosed]
    patch.setitem(EVENTS, events.AccountClosed, dataclasses.replace(row, rechecks=Rechecks.NOTHING))


def retired_payee_is_still_paid(patch):
    patch.setattr(Account, "is_retired_payee", lambda *_: False)


def removal_changes_no_policy(patch):
    def remove(account, command, _):
        version = account.agents[command.agent].policy_version
        return [events.PolicyPayeeSet(command.agent, version, command.payee, False, repeated=True)]

    replace_decision(patch, commands.DisallowPayee, remove)


def late_allowing_applied(patch):
    never_late(patch, commands.AllowPayee)


def late_policy_applied(patch):
    never_late(patch, commands.SetPolicy)


def request_outlives_a_removal(patch):
    patch.setattr(policies, "_overrule_request", lambda *_: None)


STALE, NOT_CANCELLED = "never stale: .*", f"{STUCK} has lost its authority and is not cancelled"

# A seed only says where the search starts, so that it is short today.
BUGS = [
    (suspension_freezes_nothing, 1, f"{STALE} despite suspension"),
    (resume_thaws_a_suspended_account, 1, f"{STALE} despite suspension"),
    (owner_may_unsuspend, 1, f"{OUTSIDE} is made active by owner"),
    (second_suspension_not_written, 1, f"{STALE} is told of a stop that is not written"),
    (late_unsuspension_applied, 2, f"{STALE} late UnsuspendAccount undo a suspension"),
    (late_reopening_applied, 11, f"{STALE} late ReopenAccount undo a closing"),
    (closes_while_a_provider_is_at_work, 3, "never guess: .* and its account is closed"),
    (closes_over_an_open_case, 12, "never guess: .* and its account is closed"),
    (unsent_payment_prevents_closing, 1, f"{STUCK} cannot close, with no doubt"),
    (closing_ends_no_key, 1, f"{NOT_CANCELLED}|{STALE} (despite closing|is closed, and)"),
    (closing_leaves_mandates, 1, f"{STALE} outlives its account or its agent"),
    (closing_cancels_nothing, 1, NOT_CANCELLED),
    (retirement_ends_no_key, 3, f"{NOT_CANCELLED}|{STALE} despite agent's retirement"),
    (pause_hides_a_stop, 66, NOT_CANCELLED),
    (retired_payee_is_still_paid, 1, f"{NOT_CANCELLED}|{STALE} despite payee's retirement"),
    (removal_changes_no_policy, 1, f"{NOT_CANCELLED}|{STALE} despite removal"),
    (late_allowing_applied, 1, f"{STALE} late AllowPayee undo the removal"),
    (late_policy_applied, 7, f"{STALE} late SetPolicy undo the removal"),
    (request_outlives_a_removal, 1, f"{STALE} undoes a later removal"),
]


@pytest.mark.parametrize(("plant", "seed", "cause"), BUGS, ids=[bug[0].__name__ for bug in BUGS])
def test_a_planted_bug_is_caught(monkeypatch, plant, seed, cause):
    plant(monkeypatch)

    assert_is_caught(seed, cause)
