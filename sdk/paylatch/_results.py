"""What the gateway answers. Later fields are ignored, and a `str` field may gain values."""

import json
from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from functools import cached_property
from typing import Any, Final, TypeVar

import msgspec

from paylatch_common.bodies import body_text
from paylatch_common.errors import PaylatchError

T = TypeVar("T")

_SECRETS: Final = ("token", "secret", "link", "url")  # A webhook's URL may hold one.


class Result(msgspec.Struct, frozen=True, dict=True):
    @cached_property
    def document(self) -> dict[str, Any]:
        """As JSON. That of a call's own result is the gateway's whole answer, as it came."""
        fields: dict[str, Any] = json.loads(msgspec.json.encode(self))
        return fields


class WithSecret(Result, frozen=True):
    """Printing it leaves the secret out, so that no log gets it by accident."""

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        shown = (name for name in self.__struct_fields__ if name not in _SECRETS)
        return ((name, getattr(self, name)) for name in shown)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.__rich_repr__())
        return f"{type(self).__name__}({shown})"


def parse(document: Any, kind: type[T], **more: object) -> T:
    try:
        result = msgspec.convert({**document, **more} if more else document, kind)
    except msgspec.ValidationError as error:
        raise PaylatchError(
            f"The answer is not a {kind.__name__}: {error}. "
            "Is it a Paylatch gateway? If so, match its version."
        ) from None
    if isinstance(result, Result):
        vars(result)["document"] = document
    return result


class Check(Result, frozen=True, kw_only=True):
    rule: str
    outcome: str
    detail: str


class Purchase(Result, frozen=True, kw_only=True):
    """What a payment bought. `delivered` is None until the paid request has ended."""

    method: str
    url: str
    recipient: str
    delivered: bool | None
    response_status: int | None


class Approval(Result, frozen=True, kw_only=True):
    """It is `voided` if people were asked again since, so that it no longer counts."""

    approver: str
    device: str
    verdict: str
    at: datetime
    signature: str
    voided: bool = False


class DestinationChange(Result, frozen=True, kw_only=True):
    rail: str
    old: str | None
    new: str
    changed_by: str
    changed_at: datetime


class EarlierPayment(Result, frozen=True, kw_only=True):
    """It is `in_doubt` if it ended unpaid, and yet money may have moved."""

    intent_id: str
    agent: str
    payee: str | None
    reference: str | None
    amount: Decimal
    currency: str
    created_at: datetime
    status: str
    reason: str | None
    in_doubt: bool
    delivered: bool | None = None


class VoidedRound(Result, frozen=True, kw_only=True):
    causes: tuple[str, ...]
    destination: str | None
    funding: str


class SellerRecord(Result, frozen=True, kw_only=True):
    paid: int
    undelivered: int


class Briefing(Result, frozen=True, kw_only=True):
    """What a person should know before they approve, such as what it may duplicate."""

    earlier_payments: tuple[EarlierPayment, ...]
    destination_change: DestinationChange | None
    voided_round: VoidedRound | None
    seller: SellerRecord | None = None


class Payment(Result, frozen=True, kw_only=True):
    """Only the `status` `settled` means paid. `next_step` says what is safe to do.

    An `authorized` one may have `waits_for`: `due_date`, `capture` or `hours`. `waits_until` is
    then when it is sent, or when its hold expires. A hold's `amount` becomes its final price.
    """

    intent_id: str
    status: str
    reason: str | None
    retry: str
    next_step: str
    frozen: bool
    amount: Decimal
    currency: str
    agent: str
    payee: str | None
    refund_of: str | None
    reverses: str | None
    reference: str | None
    run: str | None
    task: str | None
    description: str | None
    checks: tuple[Check, ...]
    provider_ref: str | None
    duplicate_of: str | None
    invoice_total: Decimal | None = None
    rejection_note: str | None = None
    purchase: Purchase | None = None
    execute_at: datetime | None = None
    capture: str = "automatic"
    hold_amount: Decimal | None = None
    captured_amount: Decimal | None = None
    waits_for: str | None = None
    waits_until: datetime | None = None
    delegation: str | None = None
    metadata: dict[str, str] = {}
    confidence: int | None = None
    evidence: dict[str, Any] | None = None
    approvals_required: int = 1
    approvals: tuple[Approval, ...] = ()
    briefing: Briefing | None = None  # Once a person has been asked. An agent is not told.
    expires_at: datetime | None
    approval_expires_at: datetime | None
    created_at: datetime
    updated_at: datetime


class SellerResponse(Result, frozen=True, kw_only=True):
    """What the seller answered, which may be an error."""

    status: int
    headers: dict[str, str]
    body: bytes = msgspec.field(name="body_base64")

    @property
    def text(self) -> str:
        """The body in the charset that its Content-Type names, or else in UTF-8."""
        return body_text(self.headers, self.body)

    def json(self) -> Any:
        return json.loads(self.body)


class Fetched(Result, frozen=True, kw_only=True):
    """`payment` is None if the URL was free. Without a `response`, the payment says why."""

    payment: Payment | None
    response: SellerResponse | None


class DryRun(Result, frozen=True, kw_only=True):
    """What an intent would become; or, if it `exists`, what it is."""

    status: str
    reason: str | None
    exists: bool
    duplicate_of: str | None
    checks: tuple[Check, ...]
    plan: dict[str, Any] | None
    next_step: str


class Delegation(Result, frozen=True, kw_only=True):
    """A budget handed down. `used` includes reservations, and what those below it have used."""

    id: str
    agent: str
    parent: str | None
    status: str
    currency: str
    total: Decimal
    used: Decimal
    remaining: Decimal
    per_payment: Decimal | None
    payees: tuple[str, ...] | None
    origins: tuple[str, ...] | None
    expires_at: datetime
    created_at: datetime


class NewDelegation(Delegation, WithSecret, frozen=True, kw_only=True):
    """Whoever has the `token` can spend the budget, so printing this leaves it out."""

    token: str


class Lookalike(Result, frozen=True, kw_only=True):
    payee: str
    name: str
    destinations: dict[str, str]
    because: tuple[str, ...]


class PresentPayee(Result, frozen=True, kw_only=True):
    """The payee that has a requested ID today. It is `paid_by` the agents that list it."""

    name: str
    category: str | None
    destinations: dict[str, str]
    paid_by: tuple[str, ...]


class RequestBriefing(Result, frozen=True, kw_only=True):
    """What the account knows, to hold the agent's words against."""

    saved: PresentPayee | None
    lookalikes: tuple[Lookalike, ...]
    follows_rejection: bool


class PayeeRequest(Result, frozen=True, kw_only=True):
    """Once its `status` is `approved`, the agent may pay the payee `id`."""

    id: str
    agent: str
    name: str
    category: str | None
    destinations: dict[str, str]
    status: str
    next_step: str
    approvals_required: int
    approved_by: tuple[str, ...]
    rejection_note: str | None
    briefing: RequestBriefing | None = None  # While it waits. An agent is not told.
    expires_at: datetime
    created_at: datetime


class BudgetWindow(Result, frozen=True, kw_only=True):
    """`used` includes reservations. Without a cap, `limit` and `remaining` are None."""

    limit: Decimal | None
    used: Decimal
    remaining: Decimal | None
    resets_at: datetime


class Budget(Result, frozen=True, kw_only=True):
    currency: str
    reserved: Decimal
    daily: BudgetWindow
    monthly: BudgetWindow
    per_payment: Decimal | None = None
    approval_above: Decimal | None = None
    other_currencies: "tuple[Budget, ...]" = ()
    origins: tuple[str, ...] = ()  # Where the agent may buy over HTTP 402.
    scheduled: dict[date, Decimal] = {}  # What is reserved for each later day of the account.
    delegation: Delegation | None = None  # For a delegate: its own budget, which limits it besides.


class Run(Result, frozen=True, kw_only=True):
    """One occasion on which a mandate lets its agent pay."""

    id: str
    mandate: str
    status: str
    purpose: str | None
    payees: tuple[str, ...]
    currency: str
    per_run: Decimal
    expected_amount: Decimal | None
    intent_id: str | None
    due_at: datetime
    expires_at: datetime | None


class Task(Result, frozen=True, kw_only=True):
    """Background work. `delivery` is None until it is finished."""

    id: str
    context: str
    delivery: str | None
    why: str | None
    summary: str | None
    inbox: str | None
    next_step: str
    started_at: datetime
