"""Handing a budget down, and taking it back."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.delegations import DEEPEST, DelegationTerms
from paylatch_schemas.events import Event
from paylatch_schemas.money import format_money
from paylatch_schemas.origins import is_listed
from paylatch_schemas.policy import MAX_SECONDS, Policy
from paylatch_schemas.times import format_time
from paylatch_streams.core.account import Account, find_delegation
from paylatch_streams.core.declarations import APPLY, Command, OnEvent, Rechecks
from paylatch_streams.core.delegations.standing import ending_of, lineage_of
from paylatch_streams.core.delegations.state import Delegation
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.refusals import Refusal, invalid
from paylatch_streams.core.tables import Stamp, ordered_key

_ONLY_NARROWS: Final = "a delegation can only narrow"


def delegate(account: Account, command: commands.Delegate, envelope: Envelope) -> list[Event]:
    agent, terms = account.agents[envelope.agent or ""], command.terms
    if agent.is_frozen:
        raise Refusal("conflict", "agent_paused", "A paused agent can hand nothing down.")
    token = events.DelegateTokenAdded(command.delegation, command.token_digest)
    if (earlier := account.delegations.get(command.delegation)) is not None:
        _check_is_a_retry(account, earlier, terms, envelope)
        # Its answer may have been lost. Another token gives no more: all share the one budget.
        is_known = account.delegation_of_token.get(command.token_digest) == earlier.id
        return [] if is_known else [token]

    above = lineage_of(account, envelope.delegation)
    if len(above) >= DEEPEST:
        detail = f"A budget can be handed down {DEEPEST} times, and this one has been."
        raise Refusal("conflict", "too_deep", detail)
    if not envelope.now_ms < terms.expires_at_ms <= envelope.now_ms + MAX_SECONDS * 1000:
        raise invalid("expires_at", "give a time in the future, within 366 days")
    _check_within_policy(terms, account.policy_of(agent.id).in_currency(terms.currency))
    for each in above:
        _check_within(terms, each.terms)
    made = events.Delegated(
        command.delegation, agent.id, envelope.credential, terms, envelope.delegation
    )
    return [made, token]


def _check_is_a_retry(
    account: Account, earlier: Delegation, terms: DelegationTerms, envelope: Envelope
) -> None:
    ours = (envelope.credential, envelope.delegation, terms)
    if (earlier.credential, earlier.parent, earlier.terms) != ours:
        detail = f"Delegation {earlier.id!r} exists, on other terms. Choose another ID."
        raise Refusal("conflict", "already_exists", detail, "id")
    if ending_of(account, earlier, envelope.now_ms):
        detail = f"Delegation {earlier.id!r} has ended for good. Choose another ID."
        raise Refusal("conflict", "delegation_ended", detail, "id")


def _check_within_policy(terms: DelegationTerms, policy: Policy) -> None:
    """Only so that a mistake shows now. Each payment meets the policy of its own day."""
    if terms.currency != policy.currency:
        raise invalid("currency", f"the policy has no budget in {terms.currency}")
    _check_at_most("per_payment", terms.per_payment_minor, policy.per_payment_minor, terms.currency)
    for payee in terms.payees or ():
        if payee not in policy.payees:
            raise invalid("payees", f"the policy does not list {payee}, and {_ONLY_NARROWS}")
    for origin in terms.origins or ():
        if not is_listed(policy.origins, origin):
            raise invalid("origins", f"the policy does not list {origin}, and {_ONLY_NARROWS}")


def _check_within(terms: DelegationTerms, above: DelegationTerms) -> None:
    if terms.currency != above.currency:
        raise invalid("currency", f"yours is in {above.currency}, and {_ONLY_NARROWS}")
    if terms.expires_at_ms > above.expires_at_ms:
        ends = format_time(above.expires_at_ms)
        raise invalid("expires_at", f"yours ends at {ends}, and {_ONLY_NARROWS}")
    _check_at_most("total", terms.total_minor, above.total_minor, terms.currency)
    _check_at_most("per_payment", terms.per_payment_minor, above.per_payment_minor, terms.currency)
    for payee in terms.payees or ():
        if not above.allows_payee(payee):
            raise invalid("payees", f"yours does not list {payee}, and {_ONLY_NARROWS}")
    for origin in terms.origins or ():
        if not above.allows_origin(origin):
            raise invalid("origins", f"yours does not list {origin}, and {_ONLY_NARROWS}")


def _check_at_most(field: str, minor: int | None, most_minor: int | None, currency: str) -> None:
    if minor is not None and most_minor is not None and minor > most_minor:
        most = format_money(most_minor, currency)
        raise invalid(field, f"give at most {most}, since {_ONLY_NARROWS}")


def revoke_delegation(
    account: Account, command: commands.RevokeDelegation, envelope: Envelope
) -> list[Event]:
    found = find_delegation(account, command.delegation, envelope.agent, envelope.delegation)
    return [] if found.revoked else [events.DelegationRevoked(found.id)]


def _delegated(account: Account, event: events.Delegated, stamp: Stamp) -> None:
    lineage = (event.delegation, *(each.id for each in lineage_of(account, event.parent)))
    made = Delegation(
        lineage[0], event.agent, event.credential, lineage, event.terms, stamp.seq, stamp.at_ms
    )
    account.delegations.put(made.id, made)
    account.delegations_of_agent.put(ordered_key(made.agent, made.seq), made.id)


def _token_added(account: Account, event: events.DelegateTokenAdded, _: Stamp) -> None:
    account.delegation_of_token.put(event.token_digest, event.delegation)


def _revoked(account: Account, event: events.DelegationRevoked, _: Stamp) -> None:
    account.delegations.edit(event.delegation).revoked = True


COMMANDS: Final = (
    Command(commands.Delegate, delegate, roles={"agent", "delegate"},
            emits=(events.Delegated, events.DelegateTokenAdded), when_late=APPLY, is_stop=False),
    Command(commands.RevokeDelegation, revoke_delegation, roles={"owner", "agent", "delegate"},
            emits=(events.DelegationRevoked,), when_late=APPLY, is_stop=True),
)  # fmt: skip

EVENTS: Final = (
    OnEvent(events.Delegated, _delegated, rechecks=Rechecks.NOTHING),
    OnEvent(events.DelegateTokenAdded, _token_added, rechecks=Rechecks.NOTHING),
    OnEvent(events.DelegationRevoked, _revoked, rechecks=Rechecks.EVERY_PAYMENT),
)
