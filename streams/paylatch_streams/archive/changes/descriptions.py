"""Parts of an account's state, under the API's names. Each is None while it does not exist.

None of them holds a digest, a secret or text that can be erased. A policy and a mandate's terms
stay as the journal has them, and are spelled out when they are read: that validates them, and
the archive must take in whatever any release has written.
"""

from typing import Any

from paylatch_schemas.money import format_amount
from paylatch_schemas.passkeys import fingerprint
from paylatch_schemas.policy import Caps
from paylatch_schemas.times import format_time
from paylatch_streams.core.account import ONLY, Account, key_id_of

Fields = dict[str, Any]


def _named(row: object | None, *names: str) -> Fields | None:
    return None if row is None else {name: getattr(row, name) for name in names}


def payee(id: str, account: Account) -> Fields | None:
    """A seller is a payee that has only a risk level."""
    rated = {"id": id, "risk_level": account.risk_rating_of("payee", id).level}
    if (row := account.payees.get(id)) is None:
        return None if account.sellers.get(id) is None else rated
    return {
        "id": id,
        "name": row.name,
        "category": row.category,
        "destinations": {each.rail: each.address for each in row.destinations},
        **rated,
        "retired": row.retired,
    }


def agent(id: str, account: Account) -> Fields | None:
    if (row := account.agents.get(id)) is None:
        return None
    level = account.risk_rating_of("agent", id).level
    return {"paused": row.paused, "risk_level": level, "retired": row.retired}


def policy(agent: str, account: Account) -> Fields | None:
    if (row := account.agents.get(agent)) is None:
        return None
    return {"policy": account.policy_of(agent), "policy_version": row.policy_version}


def allowed_payee(agent: str, payee: str, account: Account) -> Fields | None:
    if (row := account.agents.get(agent)) is None:
        return None
    is_listed = payee in account.policy_of(agent).payees
    return {"payee": payee, "allowed": is_listed, "policy_version": row.policy_version}


def mandate(id: str, account: Account) -> Fields | None:
    return _named(account.mandates.get(id), "id", "version", "status", "terms")


def setting(name: str, account: Account) -> Fields | None:
    return _named(account.setups.get(ONLY), name)


def caps(account: Account) -> Fields | None:
    setup = account.setups.get(ONLY)
    return None if setup is None else {"caps": [_caps(each) for each in setup.caps]}


def _caps(caps: Caps) -> Fields:
    amounts = {"daily": caps.daily_minor, "monthly": caps.monthly_minor}
    return {"currency": caps.currency} | {
        name: minor and format_amount(minor, caps.currency) for name, minor in amounts.items()
    }


def restore(account: Account) -> Fields | None:
    setup = account.setups.get(ONLY)
    return None if setup is None else {"restore": _named(setup.restore, "seq", "held")}


def layout(funding: str, account: Account) -> Fields:
    return {"id": funding, "layout": account.layouts.get(funding) or None}


def credential(id: str, account: Account) -> Fields | None:
    if (row := account.credentials.get(id)) is None:
        return None
    return {
        "id": key_id_of(row),
        "role": row.role,
        "public_key": row.public_key,
        "issued_at": format_time(row.issued_at_ms),
        "issued_by": row.issued_by,
        "revoked": row.revoked,
        "works": not row.revoked and bool(row.token_digests or row.public_key),
    }


def approver(id: str, account: Account) -> Fields | None:
    row = account.approvers.get(id)
    return _named(row, "id", "person", "name", "device", "public_key", "revoked")


def person(id: str, account: Account) -> Fields | None:
    if (row := account.people.get(id)) is None:
        return None
    is_invited = row.invitation_digest is not None
    return {
        "id": id,
        "name": row.name,
        "role": row.role,
        "language": row.language,
        "invitation_expires_at": format_time(row.invitation_expires_at_ms) if is_invited else None,
        "removed": row.removed,
    }


def passkey(id: str, account: Account) -> Fields | None:
    if (row := account.devices.get(id)) is None:
        return None
    return {
        "id": id,
        "person": row.person,
        "device": row.device,
        "fingerprint": fingerprint(row.public_key),
        "revoked": row.revoked,
    }


def webhook(id: str, account: Account) -> Fields | None:
    if (row := account.webhooks.get(id)) is None:
        return None
    terms = row.terms
    return {"id": id, "subjects": terms.subjects, "agent": terms.agent, "removed": row.removed}


def nothing(_: Account) -> None:
    """A signature changes no part, and is all news."""
