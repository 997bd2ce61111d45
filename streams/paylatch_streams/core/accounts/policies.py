"""An agent's policy: setting it whole, and allowing or removing one payee."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.policy import MAX_PAYEES, MAX_SECONDS, Policy
from paylatch_schemas.record import canonical
from paylatch_streams.core.account import (
    Account,
    find_agent,
    find_working_agent,
    refuse_retired_payee,
)
from paylatch_streams.core.accounts.state import Agent, policy_key
from paylatch_streams.core.declarations import APPLY, REFUSE, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.refusals import Refusal, check_currency, invalid
from paylatch_streams.core.tables import Stamp

# With the longest list of payees, a policy then still fits in one Kafka record.
_MOST_BYTES_BESIDE_PAYEES: Final = 128 * 1024


def check_policy(policy: Policy) -> None:
    for currency in policy.currencies:
        check_currency(currency)
    if len(set(policy.currencies)) < len(policy.currencies):
        raise invalid("other_currencies", "give each currency once, and not the policy's")
    if not 1 <= policy.approval_ttl_s <= MAX_SECONDS:
        raise invalid("approval_ttl_s", f"must be from 1 to {MAX_SECONDS} seconds")
    if len(policy.payees) > MAX_PAYEES:
        raise invalid("payees", f"a policy holds at most {MAX_PAYEES}")
    if len(canonical(policy.without_payees())) > _MOST_BYTES_BESIDE_PAYEES:
        most = _MOST_BYTES_BESIDE_PAYEES // 1024
        raise invalid("policy", f"is over {most} KiB without its payees; shorten its other lists")


def check_room_for(policy: Policy, payee: str) -> None:
    if len(policy.payees) >= MAX_PAYEES and payee not in policy.payees:
        detail = f"A policy holds at most {MAX_PAYEES} payees. Remove one first."
        raise Refusal("conflict", "too_many", detail)


def set_policy(account: Account, command: commands.SetPolicy, envelope: Envelope) -> list[Event]:
    agent = find_working_agent(account, command.agent)
    check_policy(command.policy)
    same = account.policy_of(agent.id) == command.policy
    if not envelope.should_write(f"The policy of {agent.id!r}", agent.policy_seq, already_so=same):
        return []
    version = agent.policy_version if same else agent.policy_version + 1
    return [events.PolicySet(agent.id, version, command.policy)]


def allow_payee(account: Account, command: commands.AllowPayee, envelope: Envelope) -> list[Event]:
    """Only a removal can overtake it, so that many payees can be allowed at once."""
    agent, payee = find_working_agent(account, command.agent), command.payee
    refuse_retired_payee(account, payee)
    policy = account.policy_of(agent.id)
    is_listed = payee in policy.payees
    what = f"The policy of {agent.id!r}"
    if not envelope.should_write(what, agent.narrowed_seq, already_so=is_listed):
        return []
    check_room_for(policy, payee)
    return [_step(account, agent, payee, allowed=True)]


def disallow_payee(account: Account, command: commands.DisallowPayee, _: Envelope) -> list[Event]:
    # Written even if it is not listed: it must overtake a policy that is on its way.
    return [_step(account, find_agent(account, command.agent), command.payee, allowed=False)]


def _step(account: Account, agent: Agent, payee: str, *, allowed: bool) -> Event:
    repeated = allowed == (payee in account.policy_of(agent.id).payees)
    version = agent.policy_version if repeated else agent.policy_version + 1
    return events.PolicyPayeeSet(agent.id, version, payee, allowed, repeated)


def _replace_policy(
    account: Account, agent_id: str, version: int, policy: Policy, seq: int
) -> None:
    agent = account.agents.edit(agent_id)
    if 0 < agent.policy_version < version:
        earlier = account.policy_of(agent_id).without_payees()
        account.policies.put(policy_key(agent_id, agent.policy_version), earlier)
    account.policies.put(policy_key(agent_id, version), policy)
    agent.policy_version, agent.policy_seq = version, seq


def _policy_set(account: Account, event: events.PolicySet, stamp: Stamp) -> None:
    agent = account.agents.edit(event.agent)
    if agent.policy_version and account.policy_of(agent.id).hours != event.policy.hours:
        agent.hours_changed_at_ms = stamp.at_ms
    agent.narrowed_seq = stamp.seq
    for payee in account.payees_asked_by.get(agent.id) or ():
        if payee in account.policy_of(agent.id).payees and payee not in event.policy.payees:
            _overrule_request(account, agent.id, payee)
    _replace_policy(account, agent.id, event.version, event.policy, stamp.seq)


def _payee_set(account: Account, event: events.PolicyPayeeSet, stamp: Stamp) -> None:
    agent, policy = account.agents.edit(event.agent), account.policy_of(event.agent)
    if not event.repeated:
        policy = policy.with_payee(event.payee, allowed=event.allowed)
    if not event.allowed:
        agent.narrowed_seq = stamp.seq
        _overrule_request(account, agent.id, event.payee)
    _replace_policy(account, agent.id, event.version, policy, stamp.seq)


def _overrule_request(account: Account, agent_id: str, payee: str) -> None:
    """Or an approval that is on its way would allow the payee again."""
    request = account.payee_requests.get(payee)
    if request is not None and request.agent == agent_id:
        account.payee_requests.edit(payee).is_overruled = True


COMMANDS: Final = (
    Command(commands.SetPolicy, set_policy, roles={"owner"},
            emits=(events.PolicySet,), when_late=REFUSE, is_stop=False),
    Command(commands.AllowPayee, allow_payee, roles={"owner"},
            emits=(events.PolicyPayeeSet,), when_late=REFUSE, is_stop=False),
    Command(commands.DisallowPayee, disallow_payee, roles={"owner"},
            emits=(events.PolicyPayeeSet,), when_late=APPLY, is_stop=True),
)  # fmt: skip

EVENTS: Final = (
    OnEvent(events.PolicySet, _policy_set, rechecks=Rechecks.EVERY_PAYMENT),
    OnEvent(events.PolicyPayeeSet, _payee_set, rechecks=Rechecks.EVERY_PAYMENT),
)
