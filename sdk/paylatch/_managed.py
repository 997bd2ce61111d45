"""What the gateway answers to the operator and to an owner."""

from datetime import date, datetime
from decimal import Decimal
from typing import Any, Self

from paylatch._results import DestinationChange, Result, WithSecret, parse
from paylatch_common.http import Json, etag_of


class Identity(Result, frozen=True, kw_only=True):
    """Whose token it is. `timezone` is the account's."""

    role: str
    account: str | None
    agent: str | None
    timezone: str | None = None
    delegation: str | None = None


class NewToken(WithSecret, frozen=True, kw_only=True):
    """The `token` is shown only this once."""

    id: str
    token: str


class NewKey(WithSecret, frozen=True, kw_only=True):
    key_id: str
    token: str


class SigningKeyId(Result, frozen=True, kw_only=True):
    key_id: str


class Credential(Result, frozen=True, kw_only=True):
    """A token or an agent's key. One that is not revoked and yet does not work can be rotated."""

    id: str
    role: str
    public_key: str | None
    issued_at: datetime
    issued_by: str
    used: bool
    revoked: bool
    works: bool


class Revoked(Result, frozen=True, kw_only=True):
    id: str
    revoked: bool


class Removed(Result, frozen=True, kw_only=True):
    id: str
    removed: bool


class Ended(Result, frozen=True, kw_only=True):
    id: str
    ended: bool


class Retired(Result, frozen=True, kw_only=True):
    id: str
    retired: bool


class Erased(Result, frozen=True, kw_only=True):
    """How many attachments were erased."""

    erased: int


class Change(Result, frozen=True, kw_only=True):
    """`seq` is its entry in the journal. `before` is None at a creation, and for a signature."""

    seq: int
    at: datetime
    actor: str
    before: dict[str, Any] | None
    after: dict[str, Any]


class Paused(Result, frozen=True, kw_only=True):
    id: str
    paused: bool


class RiskRating(Result, frozen=True, kw_only=True):
    id: str
    level: str


class AccountState(Result, frozen=True, kw_only=True):
    """`state` is `active`, `suspended` or `closed`."""

    id: str
    state: str


class FundingSource(Result, frozen=True, kw_only=True):
    id: str
    rail: str
    source: str


class AccountFunding(Result, frozen=True, kw_only=True):
    funding: tuple[FundingSource, ...]


class NeededStatement(Result, frozen=True, kw_only=True):
    funding: str
    first_day: date
    last_day: date


class Restore(Result, frozen=True, kw_only=True):
    """While it is `held`, nothing is sent until the operator releases the account."""

    seq: int
    held: bool
    statements_needed: tuple[NeededStatement, ...]


class HeldAccount(Result, frozen=True, kw_only=True):
    id: str
    restore: Restore | None


class Account(AccountState, frozen=True, kw_only=True):
    """`head` is the hash of entry `seq`, the latest. Keep it, to verify a later export."""

    timezone: str
    funding: tuple[FundingSource, ...]
    paused: bool
    restore: Restore | None
    seq: int
    head: str


class CurrencyCaps(Result, frozen=True, kw_only=True):
    currency: str
    daily: Decimal | None
    monthly: Decimal | None


class AccountCaps(Result, frozen=True, kw_only=True):
    caps: tuple[CurrencyCaps, ...]


class Agent(Result, frozen=True, kw_only=True):
    """It is `frozen` if it or its account is stopped. To edit its policy, use `get_policy`."""

    id: str
    paused: bool
    frozen: bool
    retired: bool
    risk_level: str
    policy_version: int
    policy: dict[str, Any]


class AllowedPayee(Result, frozen=True, kw_only=True):
    agent: str
    payee: str
    allowed: bool
    policy_version: int


class Payee(Result, frozen=True, kw_only=True):
    """The first payment that follows one of its `unsigned_changes` waits for a person."""

    id: str
    name: str
    category: str | None
    destinations: dict[str, str]
    retired: bool
    risk_level: str
    unsigned_changes: tuple[DestinationChange, ...]
    shares_destination_with: tuple[str, ...]
    remark: str | None


class SavedPayee(Payee, frozen=True, kw_only=True):
    """To edit it, give `set_payee` this `etag`."""

    etag: str

    @classmethod
    def of(cls, answer: Json) -> Self:
        return parse(answer, cls, etag=etag_of(answer))


class Approver(Result, frozen=True, kw_only=True):
    """One person's one key."""

    id: str
    person: str
    name: str
    device: str
    public_key: str
    revoked: bool


class Passkey(Result, frozen=True, kw_only=True):
    id: str
    person: str
    device: str
    fingerprint: str
    synced: bool
    may_approve: bool
    added_at: datetime


class ConsoleSession(Result, frozen=True, kw_only=True):
    """One browser that is signed in. It `began_with` an `invitation` or a `passkey`."""

    id: str
    person: str
    began_with: str
    began_at: datetime
    expires_at: datetime
    devices: tuple[str, ...]


class Person(Result, frozen=True, kw_only=True):
    id: str
    name: str
    role: str
    language: str
    invitation_expires_at: datetime | None
    passkeys: tuple[Passkey, ...]
    sessions: tuple[ConsoleSession, ...] = ()


class Invitation(WithSecret, frozen=True, kw_only=True):
    """The `link` signs them in to the console once, within three days."""

    id: str
    link: str


class ScheduleWarning(Result, frozen=True, kw_only=True):
    """`instead` is the schedule that was probably meant."""

    code: str
    detail: str
    instead: dict[str, str | int] | None


class MandateState(Result, frozen=True, kw_only=True):
    id: str
    status: str


class Mandate(MandateState, frozen=True, kw_only=True):
    """`spent` is under every version, with what is reserved."""

    agent: str
    purpose: str | None
    payees: tuple[str, ...]
    currency: str
    per_run: Decimal
    total: Decimal | None
    expected_amount: Decimal | None
    tolerance_percent: float | None
    funding: tuple[str, ...] | None
    valid_from: datetime | None
    valid_until: datetime
    schedule: dict[str, str | int] | None
    at: datetime | None
    when: dict[str, str] | None
    run_ttl_s: int
    confirm: bool
    version: int
    spent: Decimal
    next_run_at: datetime | None
    next_runs: tuple[datetime, ...]
    last_run_at: datetime | None
    warnings: tuple[ScheduleWarning, ...]
    skipped_runs: tuple[datetime, ...] = ()


class SavedWebhook(WithSecret, frozen=True, kw_only=True):
    """Check its notices with the `secret`."""

    id: str
    subjects: tuple[str, ...]
    agent: str | None
    url: str
    secret: str


class WebhookDelivery(Result, frozen=True, kw_only=True):
    """`state` is `failing` while a notice awaits a retry."""

    state: str
    waiting: int
    waiting_since: datetime | None
    delivered: int
    abandoned: int
    last_delivered_at: datetime | None
    last_error: str | None
    last_error_at: datetime | None
    last_abandoned_seq: int | None


class Webhook(Result, frozen=True, kw_only=True):
    """`origin` is its URL without the path. `delivery` is None while no notifier reports."""

    id: str
    subjects: tuple[str, ...]
    agent: str | None
    origin: str | None
    delivery: WebhookDelivery | None
