"""Stopping agents: the kill switches, and risk levels. Only the owner can undo either."""

from typing import get_args

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.policy import RiskLevel
from paylatch_streams.core.account import Account
from paylatch_streams.core.context import Context, Refusal, find_agent, not_found


def pause_agent(account: Account, command: commands.PauseAgent, _: Context) -> list[Event]:
    # Written even if the agent is paused already: it must overtake a resume that is on its way.
    return [events.AgentPaused(find_agent(account, command.agent).id)]


def resume_agent(account: Account, command: commands.ResumeAgent, context: Context) -> list[Event]:
    agent = find_agent(account, command.agent)
    context.should_write(f"Agent {agent.id!r}", agent.pause_seq, already_so=not agent.paused)
    return [events.AgentResumed(agent.id)] if agent.paused else []


def auto_pause_agent(account: Account, command: commands.AutoPauseAgent, _: Context) -> list[Event]:
    """A late or repeated request must not undo a resume that the owner gave since."""
    agent = find_agent(account, command.agent)
    opted_in = account.policy_of(agent.id).auto_pause is not None
    resumed_seq = max(agent.pause_seq, 0 if account.setup.paused else account.setup.pause_seq)
    if not opted_in or agent.paused or resumed_seq > command.denial_seq:
        return []
    return [events.AgentPaused(agent.id)]


def pause_account(_account: Account, _command: commands.PauseAccount, _: Context) -> list[Event]:
    return [events.AccountPaused()]


def resume_account(account: Account, _: commands.ResumeAccount, context: Context) -> list[Event]:
    setup = account.setup
    context.should_write("The account's pause", setup.pause_seq, already_so=not setup.paused)
    return [events.AccountResumed()] if setup.paused else []


def set_risk_level(
    account: Account, command: commands.SetRiskLevel, context: Context
) -> list[Event]:
    if (account.agents if command.subject == "agent" else account.payees).get(command.id) is None:
        raise not_found(command.subject, command.id)
    standing = account.standing_of(command.subject, command.id)
    levels = get_args(RiskLevel)
    if levels.index(command.level) < levels.index(standing.level):
        if context.authority != "owner":
            detail = f"The level is {standing.level}, and only the owner can lower it."
            raise Refusal("forbidden", "forbidden", detail, "level")
        context.should_write("The risk level", standing.changed_seq, already_so=False)
    return [events.RiskLevelSet(command.subject, command.id, command.level)]
