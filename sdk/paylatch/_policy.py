"""A policy as a program writes and reads it.

It is a plain dict, so that an edit keeps any rule that is newer than this client.
"""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from typing import Literal, Required, Self, TypedDict, cast

import msgspec

from paylatch_common.http import Json, etag_of

Amount = Decimal | str

Hours = TypedDict("Hours", {"from": str, "to": str})


class Rate(TypedDict):
    count: int
    per_s: int


class Risk(TypedDict, total=False):
    review_at: int
    deny_at: int
    high_risk_categories: list[str]


class Caps(TypedDict, total=False):
    currency: Required[str]
    daily: Amount | None
    monthly: Amount | None


class _Limits(Caps, total=False):
    per_payment: Required[Amount]
    approval_above: Amount | None
    new_payee_cap: Amount | None


class Policy(_Limits, total=False):
    """The fields of a policy file. A policy that was read has its amounts and times as text."""

    payees: list[str]
    may_request_payees: bool
    origins: list[str | dict[str, str]] | None
    other_currencies: list[_Limits] | None
    categories: list[str] | None
    blocked_categories: list[str] | None
    hours: Hours | None
    rate: Rate | None
    valid_from: datetime | str | None
    valid_until: datetime | str | None
    approvals_required: int
    approval_ttl_s: int
    split_window_s: int | None
    min_confidence: int | None
    risk: Risk | bool | None
    refunds: Mapping[str, Amount | None] | None
    require_run: bool
    require_task: bool
    cosmetic_fields: list[str] | None
    recovery: Literal["auto", "manual"]
    auto_pause: Rate | None


class SavedPolicy(msgspec.Struct, frozen=True, kw_only=True):
    """Edit `policy`, and give it to `set_policy` with this `etag`."""

    policy: Policy
    etag: str

    @classmethod
    def of(cls, answer: Json) -> Self:
        return cls(policy=cast(Policy, dict(answer)), etag=etag_of(answer))

    @property
    def document(self) -> Json:
        return dict(self.policy)
