"""Passes each command and event to the subject that declares it."""

from collections.abc import Mapping
from typing import Final, get_args

from paylatch_schemas import commands as c
from paylatch_schemas.events import Event
from paylatch_streams.core.access import approvers, credentials, people, sessions
from paylatch_streams.core.access import evolve as access
from paylatch_streams.core.account import ONLY, Account
from paylatch_streams.core.accounts import (
    agents,
    erasure,
    funding,
    pauses,
    policies,
    rail_limits,
    risk_levels,
    standing,
    webhooks,
)
from paylatch_streams.core.accounts.payees import changes, requests
from paylatch_streams.core.accounts.payees import evolve as payees
from paylatch_streams.core.budgets import caps
from paylatch_streams.core.cases import evolve as cases
from paylatch_streams.core.cases import (
    findings,
    layouts,
    reconciled_days,
    reconciling,
    wallet_transfers,
)
from paylatch_streams.core.declarations import Command, OnEvent
from paylatch_streams.core.delegations import lifecycle as delegations
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.mandates import evolve as mandates
from paylatch_streams.core.mandates import lifecycle, runs, skips
from paylatch_streams.core.payments import evolve as payments
from paylatch_streams.core.payments import receipts, refunds
from paylatch_streams.core.policy import approvals, capture, checkout, decision
from paylatch_streams.core.policy import evolve as policy
from paylatch_streams.core.refusals import Refusal, not_found
from paylatch_streams.core.restore import holding, lookups
from paylatch_streams.core.settlement import evidence, permits, responses, timers
from paylatch_streams.core.settlement import evolve as settlement
from paylatch_streams.core.tables import Stamp
from paylatch_streams.core.tasks import delivery
from paylatch_streams.core.tasks import evolve as tasks
from paylatch_streams.core.wallets import watches

# Every module that has a table of `COMMANDS` or `EVENTS`, a subject to a line.
_MODULES: Final = (
    access, credentials, approvers, people, sessions,
    funding, standing, agents, policies, pauses, risk_levels, webhooks, rail_limits, erasure,
    payees, changes, requests,
    caps,
    delegations,
    mandates, lifecycle, runs, skips,
    tasks, delivery,
    payments, refunds, receipts,
    watches,
    holding, lookups,
    policy, decision, checkout, approvals, capture,
    settlement, permits, evidence, responses, timers,
    cases, findings, reconciling, reconciled_days, layouts, wallet_transfers,
)  # fmt: skip

COMMANDS: Final[Mapping[type, Command]] = {
    row.kind: row for module in _MODULES for row in getattr(module, "COMMANDS", ())
}
EVENTS: Final[Mapping[type, OnEvent]] = {
    kind: row
    for module in _MODULES
    for row in getattr(module, "EVENTS", ())
    for kind in get_args(row.kinds) or (row.kinds,)
}


def decide(
    account: Account, command: c.AccountCommand | c.LedgerCommand, envelope: Envelope
) -> list[Event]:
    """The events of one entry, or none for an idempotent replay. It changes nothing.

    Raises Refusal if the command cannot apply.
    """
    row = COMMANDS[type(command)]
    if envelope.authority not in row.roles:
        raise Refusal("forbidden", "forbidden", f"The {envelope.authority} role may not do this.")
    if (setup := account.setups.get(ONLY)) is None:
        if not isinstance(command, c.OpenAccount):
            raise not_found("account", account.id)
    elif setup.state == "closed":
        standing.refuse_unless_open_to(account, command, envelope)
    events = row.decide(account, command, envelope)
    credentials.check_tokens_are_free(account, events)
    return events


def evolve(account: Account, event: Event, stamp: Stamp) -> None:
    """Applies an event in place. It judges nothing, and needs no time-zone data."""
    EVENTS[type(event)].evolve(account, event, stamp)
