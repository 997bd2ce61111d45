"""The kill switches, for one agent and for the whole account. Only the owner can undo them."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_streams.core.account import ONLY, Account, find_agent, find_working_agent
from paylatch_streams.core.declarations import APPLY, REFUSE, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.tables import Stamp


def pause_agent(account: Account, command: commands.PauseAgent, _: Envelope) -> list[Event]:
    # Written even if the agent is paused already: it must overtake a resume that is on its way.
    return [events.AgentPaused(find_agent(account, command.agent).id)]


def resume_agent(
    account: Account, command: commands.ResumeAgent, envelope: Envelope
) -> list[Event]:
    agent = find_working_agent(account, command.agent)
    envelope.should_write(f"Agent {agent.id!r}", agent.pause_seq, already_so=not agent.paused)
    return [events.AgentResumed(agent.id)] if agent.paused else []


def auto_pause_agent(
    account: Account, command: commands.AutoPauseAgent, _: Envelope
) -> list[Event]:
    """A late or duplicated request must not undo a resume that the owner gave since."""
    agent = find_agent(account, command.agent)
    opted_in = account.policy_of(agent.id).auto_pause is not None
    setup = account.setup
    unsuspended_seq = setup.state_seq if setup.state == "active" else 0
    resumed_seq = max(agent.pause_seq, 0 if setup.paused else setup.pause_seq, unsuspended_seq)
    if not opted_in or agent.paused or resumed_seq > command.denial_seq:
        return []
    return [events.AgentPaused(agent.id)]


def pause_account(_account: Account, _command: commands.PauseAccount, _: Envelope) -> list[Event]:
    return [events.AccountPaused()]


def resume_account(account: Account, _: commands.ResumeAccount, envelope: Envelope) -> list[Event]:
    setup = account.setup
    envelope.should_write("The account's pause", setup.pause_seq, already_so=not setup.paused)
    return [events.AccountResumed()] if setup.paused else []


def _agent_switched(
    account: Account, event: events.AgentPaused | events.AgentResumed, stamp: Stamp
) -> None:
    agent = account.agents.edit(event.agent)
    agent.paused, agent.pause_seq = isinstance(event, events.AgentPaused), stamp.seq
    agent.update_clock(account.setup, stamp.at_ms)


def _account_switched(account: Account, event: Event, stamp: Stamp) -> None:
    setup = account.setups.edit(ONLY)
    setup.paused, setup.pause_seq = isinstance(event, events.AccountPaused), stamp.seq
    update_clocks(account, stamp.at_ms)


def update_clocks(account: Account, at_ms: int) -> None:
    for agent_id, _ in list(account.agents.items()):
        account.agents.edit(agent_id).update_clock(account.setup, at_ms)


COMMANDS: Final = (
    Command(commands.PauseAgent, pause_agent, roles={"owner"},
            emits=(events.AgentPaused,), when_late=APPLY, is_stop=True),
    Command(commands.AutoPauseAgent, auto_pause_agent, roles={"watch"},
            emits=(events.AgentPaused,), when_late=APPLY, is_stop=True),
    Command(commands.ResumeAgent, resume_agent, roles={"owner"},
            emits=(events.AgentResumed,), when_late=REFUSE, is_stop=False),
    Command(commands.PauseAccount, pause_account, roles={"owner"},
            emits=(events.AccountPaused,), when_late=APPLY, is_stop=True),
    Command(commands.ResumeAccount, resume_account, roles={"owner"},
            emits=(events.AccountResumed,), when_late=REFUSE, is_stop=False),
)  # fmt: skip

EVENTS: Final = (
    OnEvent(events.AgentPaused, _agent_switched, rechecks=Rechecks.NOTHING),
    OnEvent(events.AgentResumed, _agent_switched, rechecks=Rechecks.EVERY_PAYMENT),
    OnEvent(events.AccountPaused, _account_switched, rechecks=Rechecks.NOTHING),
    OnEvent(events.AccountResumed, _account_switched, rechecks=Rechecks.EVERY_PAYMENT),
)
