"""An account's agents, and their policies."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.identifiers import agent_credential
from paylatch_schemas.policy import MAX_SECONDS, Policy
from paylatch_streams.core.access.credentials import FIRST_KEY, issue, issue_again
from paylatch_streams.core.account import Account, find_agent
from paylatch_streams.core.accounts.state import Agent, policy_key
from paylatch_streams.core.declarations import APPLY, REFUSE, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.refusals import check_currency, invalid
from paylatch_streams.core.tables import Stamp


def create_agent(account: Account, command: commands.CreateAgent, _: Envelope) -> list[Event]:
    check_policy(command.policy)
    credential = agent_credential(command.agent, FIRST_KEY)
    if account.agents.get(command.agent) is not None:
        same = account.policy_of(command.agent) == command.policy
        what = f"Agent {command.agent!r}"
        return issue_again(account.credentials[credential], command.token_digest, what, same=same)
    return [
        events.AgentCreated(command.agent),
        events.PolicySet(command.agent, 1, command.policy),
        *issue(credential, "agent", command.token_digest, command.agent),
    ]


def set_policy(account: Account, command: commands.SetPolicy, envelope: Envelope) -> list[Event]:
    agent = find_agent(account, command.agent)
    check_policy(command.policy)
    same = account.policy_of(agent.id) == command.policy
    if not envelope.should_write(f"The policy of {agent.id!r}", agent.policy_seq, already_so=same):
        return []
    version = agent.policy_version if same else agent.policy_version + 1
    return [events.PolicySet(agent.id, version, command.policy)]


def check_policy(policy: Policy) -> None:
    for currency in policy.currencies:
        check_currency(currency)
    if len(set(policy.currencies)) < len(policy.currencies):
        raise invalid("other_currencies", "give each currency once, and not the policy's")
    if not 1 <= policy.approval_ttl_s <= MAX_SECONDS:
        raise invalid("approval_ttl_s", f"must be from 1 to {MAX_SECONDS} seconds")


def _agent_created(account: Account, event: events.AgentCreated, stamp: Stamp) -> None:
    agent = Agent(event.agent)
    agent.update_clock(account.setup, stamp.at_ms)
    account.agents.put(agent.id, agent)


def _policy_set(account: Account, event: events.PolicySet, stamp: Stamp) -> None:
    agent = account.agents.edit(event.agent)
    if agent.policy_version and account.policy_of(agent.id).hours != event.policy.hours:
        agent.hours_changed_at_ms = stamp.at_ms
    account.policies.put(policy_key(event.agent, event.version), event.policy)
    agent.policy_version, agent.policy_seq = event.version, stamp.seq


COMMANDS: Final = (
    Command(commands.CreateAgent, create_agent, roles={"owner"},
            emits=(events.AgentCreated, events.PolicySet, events.CredentialIssued,
                   events.TokenAdded), when_late=APPLY, is_stop=False),
    Command(commands.SetPolicy, set_policy, roles={"owner"},
            emits=(events.PolicySet,), when_late=REFUSE, is_stop=False),
)  # fmt: skip

EVENTS: Final = (
    OnEvent(events.AgentCreated, _agent_created, rechecks=Rechecks.NOTHING),
    OnEvent(events.PolicySet, _policy_set, rechecks=Rechecks.EVERY_PAYMENT),
)
