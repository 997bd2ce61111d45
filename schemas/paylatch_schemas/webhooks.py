"""A subscription as the journal holds it. Its URL may hold a secret, so that is its attachment."""

from typing import Literal

from paylatch_schemas.record import Id, Label, Record

Subject = Literal[
    "approvals",
    "runs",
    "outcomes",
    "cases",
    "inbox",
    "payees",
    "policies",
    "pauses",
    "waits",
    "payee_requests",
    "delegations",
]


class WebhookTerms(Record, frozen=True):
    subjects: tuple[Subject, ...]
    nonce: Label  # With the operator's key, this gives the signing secret, which is never stored.
    agent: Id | None = None
