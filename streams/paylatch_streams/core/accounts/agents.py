"""Creating an agent, and retiring it."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.identifiers import agent_credential
from paylatch_streams.core.access.credentials import FIRST_KEY, issue, issue_again
from paylatch_streams.core.access.evolve import revoke
from paylatch_streams.core.account import Account, find_agent, find_working_agent
from paylatch_streams.core.accounts.policies import check_policy
from paylatch_streams.core.accounts.state import Agent
from paylatch_streams.core.declarations import APPLY, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.tables import Stamp


def create_agent(account: Account, command: commands.CreateAgent, _: Envelope) -> list[Event]:
    check_policy(command.policy)
    credential = agent_credential(command.agent, FIRST_KEY)
    if account.agents.get(command.agent) is not None:
        agent = find_working_agent(account, command.agent)
        same = account.policy_of(agent.id) == command.policy
        what = f"Agent {agent.id!r}"
        return issue_again(account.credentials[credential], command.token_digest, what, same=same)
    return [
        events.AgentCreated(command.agent),
        events.PolicySet(command.agent, 1, command.policy),
        *issue(credential, "agent", command.token_digest, command.agent),
    ]


def retire_agent(account: Account, command: commands.RetireAgent, _: Envelope) -> list[Event]:
    """What has been sent goes on to its end. The recheck cancels the rest."""
    if (agent := find_agent(account, command.agent)).retired:
        return []
    live = (account.mandates[id] for id, _ in account.live_mandates.items())
    mandates = (events.MandateRevoked(each.id) for each in live if each.terms.agent == agent.id)
    return [events.AgentRetired(agent.id), *mandates]


def _created(account: Account, event: events.AgentCreated, stamp: Stamp) -> None:
    agent = Agent(event.agent)
    agent.update_clock(account.setup, stamp.at_ms)
    account.agents.put(agent.id, agent)


def _retired(account: Account, event: events.AgentRetired, stamp: Stamp) -> None:
    agent = account.agents.edit(event.agent)
    agent.retired = True
    agent.update_clock(account.setup, stamp.at_ms)
    for key in list(account.credentials.values()):
        if key.agent == agent.id and not key.revoked:
            revoke(account, key.id, stamp)


COMMANDS: Final = (
    Command(commands.CreateAgent, create_agent, roles={"owner"},
            emits=(events.AgentCreated, events.PolicySet, events.CredentialIssued,
                   events.TokenAdded), when_late=APPLY, is_stop=False),
    Command(commands.RetireAgent, retire_agent, roles={"owner"},
            emits=(events.AgentRetired, events.MandateRevoked), when_late=APPLY, is_stop=True),
)  # fmt: skip

EVENTS: Final = (
    OnEvent(events.AgentCreated, _created, rechecks=Rechecks.NOTHING),
    OnEvent(events.AgentRetired, _retired, rechecks=Rechecks.EVERY_PAYMENT),
)
