"""What the operator did to an account. The operator can take any account over, so it must show."""

from collections.abc import Mapping
from typing import Final, Literal

from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry

# The name under which a gateway books what a chain shows. It hides none of the acts below.
RECONCILER: Final = "reconciler"

Act = Literal[
    "issued_token",
    "revoked_token",
    "invited_person",
    "enrolled_key",
    "set_funding",
    "assigned_charge",
    "noted_shared_rails",
    "noted_rail_limits",
    "held",
    "released",
    "erased_text",
    "suspended",
    "unsuspended",
    "closed",
    "reopened",
    "other",
]

# Each completes "The operator ...", for the command line and the console.
OPERATOR_DID: Final[Mapping[Act, str]] = {
    "issued_token": "issued a new token, with which anyone can act as its holder",
    "revoked_token": "revoked a token",
    "invited_person": "invited a person to the console",
    "enrolled_key": "enrolled a key that can approve",
    "set_funding": "set the funding sources",
    "assigned_charge": "assigned a charge, which can then be refunded",
    "noted_shared_rails": "noted that other accounts share a rail",
    "noted_rail_limits": "noted what a rail cannot carry",
    "held": "held the account after a restore",
    "released": "released the account after a restore",
    "erased_text": "erased free text",
    "suspended": "suspended the account",
    "unsuspended": "lifted the account's suspension",
    "closed": "closed the account",
    "reopened": "reopened the account",
    "other": "made another change",
}

_ACT_OF: Final[Mapping[type, Act]] = {
    e.TokenAdded: "issued_token",
    e.TokenRotated: "issued_token",
    e.CredentialRevoked: "revoked_token",
    e.PersonInvited: "invited_person",
    e.ApproverEnrolled: "enrolled_key",
    e.FundingSet: "set_funding",
    e.ChargeRegistered: "assigned_charge",
    e.SharedRailsNoted: "noted_shared_rails",
    e.RailLimitsNoted: "noted_rail_limits",
    e.JournalRestored: "held",
    e.SendsReleased: "released",
    e.TextErased: "erased_text",
    e.AccountSuspended: "suspended",
    e.AccountUnsuspended: "unsuspended",
    e.AccountClosed: "closed",
    e.AccountReopened: "reopened",
}


def operator_act(entry: Entry) -> Act | None:
    """It goes by the actor, so a new kind of event cannot hide. Opening the account is no act."""
    if entry.seq == 1 or entry.actor.partition(":")[0] != "operator":
        return None
    is_reconciler = entry.actor == f"operator:{RECONCILER}"
    if is_reconciler and not any(type(each) in _ACT_OF for each in entry.events):
        return None
    if all(isinstance(each, e.ResponseReported) for each in entry.events):
        return None  # A gateway's routine, which moves no money and grants nothing.
    return next((_ACT_OF[type(each)] for each in entry.events if type(each) in _ACT_OF), "other")
