"""An intent as an agent writes it."""

import json
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from paylatch_schemas.attachment import Attachment
from paylatch_schemas.commands import ProposePayment
from paylatch_schemas.documents.fields import (
    Amount,
    Currency,
    Document,
    Id,
    Line,
    Text,
    Time,
    wrong_field,
)
from paylatch_schemas.minting import attach
from paylatch_schemas.money import parse_amount
from paylatch_schemas.payments import MOST_METADATA, Claims, Terms
from paylatch_schemas.times import parse_time

Metadata = Annotated[
    dict[Annotated[Line, Field(max_length=40)], Annotated[Text, Field(max_length=256)]],
    Field(max_length=MOST_METADATA),
]


class Grounds(Document):
    """Why the agent pays, in its own words. Kept for people to read; no rule trusts it."""

    instruction: str | None = None
    reasoning: str | None = None
    tool_calls: list[Any] | None = None


class Circumstances(Document):
    """What an agent may say beside any payment that it asks for."""

    run: Id | None = Field(None, description="The open run of a mandate that this pays for.")
    task: Id | None = Field(None, description="The background task that this comes from.")
    description: str | None = None
    expires_at: Time | None = Field(
        None, description="No send starts after this. To pay later, use `execute_at`."
    )
    confidence: Annotated[float, Field(ge=0, le=100)] | None = Field(
        None, description="Percent; rounded down."
    )
    evidence: Grounds | None = None
    metadata: Metadata | None = Field(
        None,
        description="Labels such as a cost centre. They cannot be erased, so name no person.",
    )

    def to_claims(self) -> Claims:
        return Claims(
            expires_at_ms=None if self.expires_at is None else parse_time(self.expires_at),
            confidence=None if self.confidence is None else int(self.confidence),
            metadata=tuple(sorted((self.metadata or {}).items())),
        )

    def to_attachment(self, url: str | None = None, method: str | None = None) -> Attachment | None:
        if self.evidence is None:
            return attach(description=self.description, url=url, method=method)
        calls = self.evidence.tool_calls
        return attach(
            description=self.description,
            url=url,
            method=method,
            instruction=self.evidence.instruction,
            reasoning=self.evidence.reasoning,
            tool_calls_json=None if calls is None else json.dumps(calls, ensure_ascii=False),
        )


class IntentDocument(Circumstances):
    """A proposed payment. Retrying it with the same `intent_id` never pays twice."""

    intent_id: Id
    payee: Id | None = Field(None, description="Required, except for a refund or a reversal.")
    refund_of: Id | None = Field(None, description="The charge whose customer is paid back.")
    reverses: Id | None = Field(None, description="The settled intent whose money comes back.")
    currency: Currency
    amount: Amount
    reference: Annotated[Line, Field(max_length=140)] | None = Field(
        None, description="The payee's invoice or order number."
    )
    invoice_total: Amount | None = Field(
        None, description="The whole invoice, if this pays a part. Give it with every part."
    )
    execute_at: Time | None = Field(
        None, description="Its due date. It is decided and approved now, and sent then."
    )
    capture: Literal["automatic", "manual"] | None = Field(
        None, description="`manual` only holds the amount, until you capture the final price."
    )

    @model_validator(mode="after")
    def _has_one_counterparty(self) -> Self:
        if (self.payee, self.refund_of, self.reverses).count(None) != 2:
            raise wrong_field("payee", "exactly one of payee, refund_of and reverses is required")
        return self

    @model_validator(mode="after")
    def _is_due_before_it_expires(self) -> Self:
        due, ends = self.execute_at, self.expires_at
        if due and ends and parse_time(ends) <= parse_time(due):
            raise wrong_field("expires_at", "must be later than execute_at")
        return self

    def to_command(
        self, agent: str, received_at_ms: int, delegation: str | None = None
    ) -> ProposePayment:
        total = self.invoice_total
        terms = Terms(
            agent=agent,
            amount_minor=parse_amount(self.amount, self.currency),
            currency=self.currency,
            payee=self.payee,
            reference=self.reference,
            refund_of=self.refund_of,
            reverses=self.reverses,
            run=self.run,
            task=self.task,
            invoice_total_minor=None if total is None else parse_amount(total, self.currency),
            execute_at_ms=None if self.execute_at is None else parse_time(self.execute_at),
            is_hold=self.capture == "manual",
            delegation=delegation,
        )
        return ProposePayment(self.intent_id, terms, received_at_ms, self.to_claims())
