"""What the gateway answers. Later fields are ignored, and a `str` field may gain values."""

import json
from collections.abc import Iterator
from datetime import date, datetime
from decimal import Decimal
from typing import Any, TypeVar

import msgspec

from paylatch_common.bodies import body_text
from paylatch_common.errors import PaylatchError

T = TypeVar("T")


def parse(document: object, kind: type[T]) -> T:
    try:
        return msgspec.convert(document, kind)
    except msgspec.ValidationError as error:
        raise PaylatchError(f"The answer is not a {kind.__name__}: {error}.") from None


class Check(msgspec.Struct, frozen=True, kw_only=True):
    rule: str
    outcome: str
    detail: str


class Purchase(msgspec.Struct, frozen=True, kw_only=True):
    """What a payment bought. `delivered` is None until the paid request has ended."""

    method: str
    url: str
    recipient: str
    delivered: bool | None
    response_status: int | None


class Payment(msgspec.Struct, frozen=True, kw_only=True):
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
    expires_at: datetime | None
    approval_expires_at: datetime | None
    created_at: datetime
    updated_at: datetime


class SellerResponse(msgspec.Struct, frozen=True, kw_only=True):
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


class Fetched(msgspec.Struct, frozen=True, kw_only=True):
    """`payment` is None if the URL was free. Without a `response`, the payment says why."""

    payment: Payment | None
    response: SellerResponse | None


class DryRun(msgspec.Struct, frozen=True, kw_only=True):
    """What an intent would become; or, if it `exists`, what it is."""

    status: str
    reason: str | None
    exists: bool
    duplicate_of: str | None
    checks: tuple[Check, ...]
    plan: dict[str, Any] | None
    next_step: str


class Delegation(msgspec.Struct, frozen=True, kw_only=True):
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


class NewDelegation(Delegation, frozen=True, kw_only=True):
    """Whoever has the `token` can spend the budget, so printing this leaves it out."""

    token: str

    def __rich_repr__(self) -> Iterator[tuple[str, Any]]:  # type: ignore[override]
        return ((name, getattr(self, name)) for name in Delegation.__struct_fields__)

    def __repr__(self) -> str:
        shown = ", ".join(f"{name}={value!r}" for name, value in self.__rich_repr__())
        return f"NewDelegation({shown})"


class PayeeRequest(msgspec.Struct, frozen=True, kw_only=True):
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
    expires_at: datetime
    created_at: datetime


class BudgetWindow(msgspec.Struct, frozen=True, kw_only=True):
    """`used` includes reservations. Without a cap, `limit` and `remaining` are None."""

    limit: Decimal | None
    used: Decimal
    remaining: Decimal | None
    resets_at: datetime


class Budget(msgspec.Struct, frozen=True, kw_only=True):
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


class Run(msgspec.Struct, frozen=True, kw_only=True):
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


class Task(msgspec.Struct, frozen=True, kw_only=True):
    """Background work. `delivery` is None until it is finished."""

    id: str
    context: str
    delivery: str | None
    why: str | None
    summary: str | None
    inbox: str | None
    next_step: str
    started_at: datetime
