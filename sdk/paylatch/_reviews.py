"""What a person is shown before they sign."""

from datetime import datetime
from typing import Protocol

import msgspec

from paylatch._results import DestinationChange, PayeeRequest, Payment, Result
from paylatch_common.errors import PaylatchError
from paylatch_schemas.signed_statements import (
    ApprovalStatement,
    PayeeRequestStatement,
    PayeeStatement,
    S,
    parse_signed_statement,
)


class SigningKey(Protocol):
    """A `DeviceKey`, or a key that is kept elsewhere, as in a key service."""

    def sign(self, text: str, /) -> str:
        """Ed25519 over the text's UTF-8, in standard base64."""


def read_statement(text: str, kind: type[S], **asked_for: object) -> S:
    """The gateway is not trusted to have sent the text to sign that was asked for."""
    try:
        statement = parse_signed_statement(text, kind)
    except ValueError as error:
        raise PaylatchError(f"Nothing was signed: {error}.") from None
    for name, wanted in asked_for.items():
        if (found := getattr(statement, name)) != wanted:
            raise PaylatchError(
                f"Nothing was signed: the statement's {name} is {found!r}, not {wanted!r}."
            )
    return statement


class ApprovalReason(Result, frozen=True, kw_only=True):
    """`why` is the rule's reason for asking, and `detail` the same with this payment's figures."""

    rule: str
    why: str
    detail: str


class ApprovalAnswer(Result, frozen=True, kw_only=True):
    person: str
    name: str
    device: str
    verdict: str
    at: datetime


class ApprovalWait(Result, frozen=True, kw_only=True):
    """An approved payment is not sent at once. It may be cancelled first, at `expires_first_at`."""

    cause: str
    until: datetime
    outside_hours: bool
    expires_first_at: datetime | None


class ApprovalRequest(Result, frozen=True, kw_only=True):
    """The payment's reference, description, evidence and metadata are the agent's own words."""

    payment: Payment
    round: int
    payee_name: str | None
    rail: str
    destination: str | None
    original_ref: str | None
    timezone: str
    reasons: tuple[ApprovalReason, ...]
    answers: tuple[ApprovalAnswer, ...]
    wait: ApprovalWait | None


class PayeeChange(Result, frozen=True, kw_only=True):
    id: str
    name: str
    changes: tuple[DestinationChange, ...]


class PaymentReview(msgspec.Struct, frozen=True, kw_only=True):
    """The `statement` is what is signed. The `request` agrees with it, and says why it is asked."""

    statement: ApprovalStatement
    request: ApprovalRequest


class PayeeChangeReview(msgspec.Struct, frozen=True, kw_only=True):
    statement: PayeeStatement
    change: PayeeChange


class PayeeRequestReview(msgspec.Struct, frozen=True, kw_only=True):
    statement: PayeeRequestStatement
    request: PayeeRequest
