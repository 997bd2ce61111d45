"""Whether the actor that an entry names may make its changes."""

from collections.abc import Iterator
from functools import cache
from typing import Final, cast

from paylatch_schemas import commands as c
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.times import parse_time
from paylatch_streams.core.access.approvers import may_revoke
from paylatch_streams.core.access.credentials import READS_AFTER_EXPIRY_MS
from paylatch_streams.core.account import Account
from paylatch_streams.core.delegations.standing import ending_of
from paylatch_streams.core.engine.router import COMMANDS
from paylatch_streams.core.envelope import Authority, Envelope

_WITHOUT_CREDENTIALS: Final = (
    "operator",
    "settler",
    "rail",
    "watch",
    "notary",
    "ledger",
    "visitor",
)
_SHUT_OUT: Final = ("owner", "agent", "delegate", "reporter", "approver", "monitor", "visitor")


@cache
def _may_cause(role: str) -> frozenset[type]:
    """In an account that is open. Opening it again can only add a token for its owner."""
    return frozenset(
        kind
        for row in COMMANDS.values()
        if role in row.roles
        for kind in ((e.TokenAdded,) if row.kind is c.OpenAccount else row.emits)
    )


def envelope_of(account: Account, entry: Entry) -> Envelope:
    """As the ledger had it, if the entry names its actor truly."""
    role, _, name = entry.actor.partition(":")
    at_ms, person = parse_time(entry.at), name[1:] if name.startswith("@") else None
    if role == "delegate" and (given := account.delegations.get(name)):
        key, owner = given.credential, given.agent
        return Envelope(at_ms, "delegate", entry.actor, key, owner, delegation=given.id)
    held = None if role in _WITHOUT_CREDENTIALS else account.credentials.get(name)
    credential, agent = (held.id, held.agent) if held else ("", None)
    return Envelope(at_ms, cast("Authority", role), entry.actor, credential, agent, person=person)


def objections_to_actor(account: Account, entry: Entry) -> Iterator[str]:
    role, _, name = entry.actor.partition(":")
    if not account.is_open:
        if role not in COMMANDS[c.OpenAccount].roles:
            yield f"{entry.actor} may not open an account"
        return
    if name.startswith("@"):
        person = account.people.get(name[1:])
        if person is None or person.removed or person.role != role:
            yield f"{entry.actor} is no person in that role"
    elif role == "delegate":
        # For a while after its expiry it may still propose, and is then denied.
        given, at_ms = account.delegations.get(name), parse_time(entry.at)
        if given is None or ending_of(account, given, at_ms - READS_AFTER_EXPIRY_MS):
            yield f"{entry.actor} is no delegation in force"
    elif role not in _WITHOUT_CREDENTIALS:
        held = account.credentials.get(name)
        # A named owner's token is void, though not revoked, once its issuer's has ended.
        is_live = held and not held.revoked and (held.token_digests or held.public_key)
        if held is None or not is_live or held.role != role:
            yield f"{entry.actor} is no credential in force"
    if account.setup.state == "closed" and (name.startswith("@") or role in _SHUT_OUT):
        yield f"{entry.actor} may not act in a closed account"
    issued = {each.role for each in entry.events if isinstance(each, e.CredentialIssued)}
    if role == "operator" and issued - {"auditor"}:
        yield f"{entry.actor} may issue only auditors' tokens"
    for kind in dict.fromkeys(map(type, entry.events)):
        if kind not in _may_cause(role):
            yield f"{entry.actor} may not cause {e.snake_case(kind.__name__)}"
    if role in ("agent", "delegate"):
        yield from _objections_to_reach(account, entry)
    for event in entry.events if role in ("approver", "auditor") else ():
        if isinstance(event, e.ApproverRevoked | e.PasskeyRevoked):
            key = event.id if isinstance(event, e.PasskeyRevoked) else event.approver
            if not may_revoke(account, key, envelope_of(account, entry)):
                yield f"{entry.actor} may not revoke {key}"
                return


def _objections_to_reach(account: Account, entry: Entry) -> Iterator[str]:
    """An agent reaches only its own payments, and a delegate only those under its delegation."""
    if entry.intent_id is None or (payment := account.payments.get(entry.intent_id)) is None:
        return
    envelope = envelope_of(account, entry)
    if envelope.agent != payment.terms.agent or envelope.delegation not in (None, *payment.lineage):
        yield f"{entry.actor} may not change payment {entry.intent_id}, which is another's"
