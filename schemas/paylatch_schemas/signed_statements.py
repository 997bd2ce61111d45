"""The texts that people sign with a device key. Each is canonical JSON with its own `type`."""

import base64
from typing import Literal, TypeVar

import msgspec
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from paylatch_schemas.money import format_amount
from paylatch_schemas.passkeys import Assertion, Passkey, is_asserted_by
from paylatch_schemas.payments import Posting
from paylatch_schemas.record import Record, canonical

Verdict = Literal["approve", "reject"]
Finding = Literal["paid", "not_paid"]


class SignedStatement(Record, frozen=True, tag_field="type"):
    ledger_id: str
    account: str
    expires_at: str

    @property
    def text(self) -> str:
        return canonical(self).decode()


class ApprovalStatement(SignedStatement, frozen=True, tag="paylatch.approval.v1"):
    """`round` counts the payment's approval requests, so an old signature fits no new one."""

    intent_id: str
    round: int
    agent: str
    payee: str | None
    rail: str
    destination: str | None
    amount: str
    currency: str
    verdict: Verdict
    reference: str | None = None
    refund_of: str | None = None
    reverses: str | None = None
    original_ref: str | None = None
    invoice_total: str | None = None
    method: str | None = None  # These three are a purchase's.
    url: str | None = None  # Without its query.
    request: str | None = None  # The digest of the method, the whole URL and the body.
    execute_at: str | None = None
    capture: Literal["manual"] | None = None  # These two are a hold's, until it is captured.
    covers: str | None = None


def covered_by_hold(amount: str, currency: str) -> str:
    """Signed, so the words never change."""
    return f"any final price up to {amount} {currency}"


class PayeeRequestStatement(SignedStatement, frozen=True, tag="paylatch.payee-request.v1"):
    """Addresses by rail. An approval saves the payee, and lets the agent pay it."""

    payee: str
    agent: str
    name: str
    category: str | None
    old: dict[str, str]
    new: dict[str, str]
    request_seq: int
    payee_seq: int  # The entry that last saved the payee, or zero for a new one.
    verdict: Verdict


class PayeeStatement(SignedStatement, frozen=True, tag="paylatch.payee.v1"):
    """Addresses by rail. `payee_seq` is the entry that last saved the payee."""

    payee: str
    old: dict[str, str | None]
    new: dict[str, str]
    payee_seq: int


class Clearing(Record, frozen=True):
    """A movement between two accounts of the books, which a finding orders."""

    debit: str
    credit: str
    amount: str
    currency: str

    @classmethod
    def of(cls, currency: str, postings: tuple[Posting, ...]) -> "Clearing":
        credit, debit = sorted(postings, key=lambda each: each.amount_minor)
        amount = format_amount(debit.amount_minor, currency)
        return cls(debit.account, credit.account, amount, currency)

    def __str__(self) -> str:
        return f"{self.amount} {self.currency}: debit {self.debit}, credit {self.credit}"


class FindingStatement(SignedStatement, frozen=True, tag="paylatch.finding.v1"):
    """`sends` counts the permits so far, so a finding cannot speak for a later one."""

    case: str
    intent_id: str
    sends: int
    amount: str
    currency: str
    finding: Finding
    provider_ref: str | None
    returned: str | None = None  # What came back of the payment. The rest was kept as a fee.
    clear_to: str | None = None  # The account that takes what is in suspense.
    clearings: tuple[Clearing, ...] = ()


class EndorsementStatement(SignedStatement, frozen=True, tag="paylatch.endorsement.v1"):
    """`replaces_seq` is the entry that last changed this approver, so the text works once."""

    approver: str
    person: str
    public_key: str
    replaces_seq: int


class SignInStatement(SignedStatement, frozen=True, tag="paylatch.sign-in.v1"):
    """`account` is empty: only the passkey that answers will tell it."""

    session_digest: str


S = TypeVar("S", bound=SignedStatement)


def parse_signed_statement(text: str, kind: type[S]) -> S:
    """Raises ValueError unless the text is exactly a statement of this kind."""
    try:
        statement = msgspec.json.decode(text, type=kind)
    except msgspec.DecodeError as error:
        raise ValueError(f"the statement is not one that Paylatch issues ({error})") from None
    if statement.text != text:
        raise ValueError("the statement was reformatted; sign and send its text unchanged")
    return statement


def is_signed_by(
    public_key: str,
    text: str,
    signature: str,
    passkey: Passkey | None = None,
    assertion: Assertion | None = None,
) -> bool:
    """Checks a passkey's assertion, or else an Ed25519 signature over the text's UTF-8."""
    if passkey is not None and assertion is not None:
        return is_asserted_by(public_key, passkey, text, signature, assertion)
    if passkey is not None or assertion is not None:
        return False
    try:
        key = Ed25519PublicKey.from_public_bytes(base64.b64decode(public_key, validate=True))
        key.verify(base64.b64decode(signature, validate=True), text.encode())
    except (InvalidSignature, ValueError):
        return False
    return True
