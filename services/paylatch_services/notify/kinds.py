"""Every kind of notice, and what it holds.

A notice's data is made by its class here, and /openapi.json describes the same class.
"""

from collections.abc import Mapping
from functools import cache
from typing import Any, Final, Literal, NamedTuple

from pydantic import BaseModel, Field, TypeAdapter
from pydantic.json_schema import SkipJsonSchema

from paylatch_schemas.contexts import Delivery
from paylatch_schemas.events import CaseCause
from paylatch_schemas.webhooks import Subject
from paylatch_services.operations.payments.briefing import BriefingView, DestinationChangeView
from paylatch_streams.core.payments.waiting import Wait
from paylatch_streams.publisher.feed import Fields


class Heading(BaseModel):
    """What a notice has beside its `type` and its `data`."""

    id: str = Field(description="The same each time that this notice is sent.")
    timestamp: str = Field(description="The time of the journal's entry.")
    account: str
    seq: int = Field(description="The place of that entry in the account's journal.")


class PurchaseData(BaseModel):
    method: str
    url: str = Field(description="Without its query. An agent chose it, so do not follow it.")
    recipient: str
    delivered: bool | None = Field(description="Null while no response is recorded.")
    response_status: int | None


class PaymentData(BaseModel):
    intent_id: str
    agent: str
    payee: str | None
    amount: str = Field(description="Of a hold: the most, and once captured the final price.")
    currency: str
    run: str | None
    reference: str | None
    metadata: dict[str, str]
    execute_at: str | None
    capture: Literal["automatic", "manual"]
    hold_amount: str | None
    delegation: str | None
    purchase: PurchaseData | SkipJsonSchema[None] = Field(
        None, description="Only if it pays for a request.", exclude_if=lambda value: value is None
    )


class ApprovalData(PaymentData):
    round: int
    required: int = Field(description="How many people must approve.")
    reasons: list[str] = Field(description="The rules that ask for a person.")
    briefing: BriefingView | SkipJsonSchema[None] = Field(
        None, description="Left out for a webhook that is for one agent."
    )


class UnpaidData(PaymentData):
    reason: str | None


class DeliveryData(PaymentData):
    purchase: PurchaseData


class WaitData(PaymentData):
    waits_for: Wait | None
    waits_until: str | None


class CaseData(PaymentData):
    case: str


class NewCaseData(CaseData):
    cause: CaseCause
    due_at: str


class UnmatchedLineData(BaseModel):
    """A case about a line of a bank statement that no payment explains."""

    case: str
    cause: CaseCause
    due_at: str
    amount: str
    currency: str
    metadata: dict[str, str]
    intent_id: None
    agent: None
    payee: None
    run: None
    reference: None
    execute_at: None
    capture: None
    hold_amount: None
    delegation: None


class RunData(BaseModel):
    run: str
    mandate: str
    agent: str
    due_at: str
    expires_at: str | None


class InboxData(BaseModel):
    task: str
    agent: str
    delivery: Delivery


class PayeeData(BaseModel):
    payee: str
    agent: None
    actor: str
    destinations: dict[str, str]
    unsigned_changes: list[DestinationChangeView]
    shares_destination_with: list[str]


class UnverifiedPayee(BaseModel):
    """What an agent asked for, in its own words."""

    name: str
    destinations: dict[str, str]
    category: str | None


class PayeeRequestData(BaseModel):
    payee: str
    agent: str
    actor: str
    expires_at: str
    unverified: UnverifiedPayee


class DelegationData(BaseModel):
    delegation: str
    parent: str | None
    agent: str
    actor: str
    currency: str
    total: str
    per_payment: str | None
    payees: list[str] | None
    origins: list[str] | None
    expires_at: str


class PolicyData(BaseModel):
    agent: str
    version: int
    actor: str


class AgentData(BaseModel):
    agent: str
    actor: str


class AccountData(BaseModel):
    agent: None
    actor: str


class Kind(NamedTuple):
    subject: Subject
    data: Any  # A class, or a union of classes.


KINDS: Final[Mapping[str, Kind]] = {
    "approval.needed": Kind("approvals", ApprovalData),
    "payment.settled": Kind("outcomes", PaymentData),
    "payment.unknown": Kind("outcomes", PaymentData),
    "payment.denied": Kind("outcomes", UnpaidData),
    "payment.cancelled": Kind("outcomes", UnpaidData),
    "payment.failed": Kind("outcomes", UnpaidData),
    "payment.returned": Kind("outcomes", UnpaidData),
    "payment.undelivered": Kind("outcomes", DeliveryData),
    "payment.delivered": Kind("outcomes", DeliveryData),
    "payment.waiting": Kind("waits", WaitData),
    "payment.captured": Kind("waits", WaitData),
    "case.opened": Kind("cases", NewCaseData | UnmatchedLineData),
    "case.overdue": Kind("cases", CaseData),
    "run.due": Kind("runs", RunData),
    "run.needs_confirmation": Kind("runs", RunData),
    "run.missed": Kind("runs", RunData),
    "inbox.added": Kind("inbox", InboxData),
    "payee.changed": Kind("payees", PayeeData),
    "payee.retired": Kind("payees", PayeeData),
    "payee.change_signed": Kind("payees", PayeeData),
    "payee_request.asked": Kind("payee_requests", PayeeRequestData),
    "payee_request.approved": Kind("payee_requests", PayeeRequestData),
    "payee_request.rejected": Kind("payee_requests", PayeeRequestData),
    "delegation.created": Kind("delegations", DelegationData),
    "delegation.revoked": Kind("delegations", DelegationData),
    "policy.changed": Kind("policies", PolicyData),
    "agent.paused": Kind("pauses", AgentData),
    "agent.resumed": Kind("pauses", AgentData),
    "agent.retired": Kind("pauses", AgentData),
    "account.paused": Kind("pauses", AccountData),
    "account.resumed": Kind("pauses", AccountData),
    "account.suspended": Kind("pauses", AccountData),
    "account.unsuspended": Kind("pauses", AccountData),
}


def as_declared(kind: str, data: Fields) -> Fields:
    """Only what the kind declares is sent, so a notice cannot differ from its description."""
    declared: Fields = _adapter(kind).validate_python(data).model_dump()
    return declared


@cache
def _adapter(kind: str) -> TypeAdapter[BaseModel]:
    return TypeAdapter(KINDS[kind].data)
