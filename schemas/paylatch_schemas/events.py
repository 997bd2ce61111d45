"""Every fact that the journal can hold. Names and fields here are kept for ever."""

import re
from typing import TYPE_CHECKING, Literal

from paylatch_schemas.books import LineOutcome, StatementLine
from paylatch_schemas.contexts import Ruling, Situation, TaskTerms
from paylatch_schemas.delegations import DelegationTerms
from paylatch_schemas.mandates import MandateTerms
from paylatch_schemas.passkeys import Passkey
from paylatch_schemas.payments import (
    Check,
    Claims,
    Decision,
    Destination,
    Funding,
    Posting,
    Route,
    Signature,
    Terms,
)
from paylatch_schemas.policy import Caps, Policy, RiskLevel
from paylatch_schemas.purchases import Checkout
from paylatch_schemas.rail_limits import RailLimits
from paylatch_schemas.record import Record, any_kind_of
from paylatch_schemas.settling import Evidence, Order, RailProfile, Wallet
from paylatch_schemas.signed_statements import Finding, Verdict
from paylatch_schemas.webhooks import WebhookTerms

Role = Literal["owner", "agent", "delegate", "reporter", "approver", "auditor", "monitor"]
PersonRole = Literal["owner", "approver", "auditor"]

# Why a send was allowed: it is the first; no earlier request ran; the earlier key was fenced;
# or the rail still honours the key and did not find it.
SendBasis = Literal["first", "none_ran", "fenced", "key_honoured"]


def snake_case(class_name: str) -> str:
    return re.sub(r"(?<!^)(?=[A-Z])", "_", class_name).lower()


class Fact(Record, frozen=True, tag_field="type", tag=snake_case):
    """An event's `type` is its class name in snake case."""


class AccountOpened(Fact, frozen=True):
    timezone: str


class FundingSet(Fact, frozen=True):
    funding: tuple[Funding, ...]


class AccountCapsSet(Fact, frozen=True):
    caps: tuple[Caps, ...]


class AccountPaused(Fact, frozen=True):
    pass


class AccountResumed(Fact, frozen=True):
    pass


class AccountSuspended(Fact, frozen=True):
    """The operator's pause, which no owner can lift."""


class AccountUnsuspended(Fact, frozen=True):
    pass


class AccountClosed(Fact, frozen=True):
    """It ends every session, invitation, key and token, except auditors' tokens."""


class AccountReopened(Fact, frozen=True):
    """As suspended. What the closing ended stays ended."""


class RiskLevelSet(Fact, frozen=True):
    subject: Literal["agent", "payee"]
    id: str
    level: RiskLevel


class PayeeSaved(Fact, frozen=True):
    payee: str
    name: str
    destinations: tuple[Destination, ...]
    category: str | None = None


class PayeeRetired(Fact, frozen=True):
    payee: str


class PayeeChangeSigned(Fact, frozen=True):
    """An approver vouches for every changed destination that the payee now has."""

    payee: str
    signed: Signature


class PayeeRequestFact(Fact, frozen=True):
    payee: str


class PayeeRequested(PayeeRequestFact, frozen=True):
    """An agent's own words, which change nothing. It replaces any earlier request for this ID."""

    agent: str
    name: str
    destinations: tuple[Destination, ...]
    category: str | None
    credential: str
    expires_at_ms: int


class PayeeRequestSigned(PayeeRequestFact, frozen=True):
    """A rejection ends the request. Its note, if it has one, is the entry's attachment."""

    verdict: Verdict
    signed: Signature


class PayeeRequestGranted(PayeeRequestFact, frozen=True):
    """It ends the entry that has the last approval, saves the payee and widens the policy."""


class AgentCreated(Fact, frozen=True):
    agent: str


class PolicySet(Fact, frozen=True):
    agent: str
    version: int
    policy: Policy


class PolicyPayeeSet(Fact, frozen=True):
    """The version before, with one payee added at the end or taken out."""

    agent: str
    version: int
    payee: str
    allowed: bool
    repeated: bool = False  # It was so already, and `version` is one that another event made.


class AgentRetired(Fact, frozen=True):
    """It revokes all of the agent's keys."""

    agent: str


class AgentPaused(Fact, frozen=True):
    agent: str


class AgentResumed(Fact, frozen=True):
    agent: str


class CredentialIssued(Fact, frozen=True):
    """With a `public_key` it signs records for Kafka; otherwise a token is added to it."""

    credential: str
    role: Role
    agent: str | None = None
    public_key: str | None = None


class TokenAdded(Fact, frozen=True):
    """A retried creation adds another token. The first of them to be used retires the rest."""

    credential: str
    token_digest: str


class TokenFirstUsed(Fact, frozen=True):
    credential: str
    token_digest: str


class TokenRotated(Fact, frozen=True):
    credential: str
    token_digest: str


class CredentialRevoked(Fact, frozen=True):
    credential: str


class DelegationFact(Fact, frozen=True):
    delegation: str


class Delegated(DelegationFact, frozen=True):
    """`credential` is the agent's own key, also where a `parent` stands between."""

    agent: str
    credential: str
    terms: DelegationTerms
    parent: str | None = None


class DelegateTokenAdded(DelegationFact, frozen=True):
    token_digest: str


class DelegationRevoked(DelegationFact, frozen=True):
    """It also ends every delegation that was handed down from this one."""


class ApproverEnrolled(Fact, frozen=True):
    approver: str
    person: str
    name: str
    device: str
    public_key: str
    basis: Literal["first", "endorsed", "same_key", "operator_recovery"]
    endorsement: Signature | None = None
    passkey: Passkey | None = None  # If so, `public_key` is a COSE key.


class ApproverRevoked(Fact, frozen=True):
    approver: str


class PersonInvited(Fact, frozen=True):
    """To the console. It replaces their earlier invitation. The attachment has their email."""

    person: str
    name: str
    role: PersonRole
    language: str
    invitation_digest: str
    expires_at_ms: int


class PersonRemoved(Fact, frozen=True):
    person: str


class PasskeyAdded(Fact, frozen=True):
    """It can sign its person in. To approve, it must also be enrolled, under the same ID."""

    id: str
    person: str
    device: str
    public_key: str
    passkey: Passkey
    session_digest: str | None = None  # That made it. If None, any that the person had open.


class PasskeyRevoked(Fact, frozen=True):
    id: str


class SignedIn(Fact, frozen=True):
    """Without a passkey's signature, it uses up the person's invitation."""

    person: str
    session_digest: str
    expires_at_ms: int
    signed: Signature | None = None


class SignedOut(Fact, frozen=True):
    session_digest: str


class ChargeRegistered(Fact, frozen=True):
    """A customer's payment to the account, which may be refunded."""

    charge: str
    rail: str
    provider_ref: str
    amount_minor: int
    currency: str
    owned: bool = False  # The operator said that it is this account's, or no other could have it.


class SharedRailsNoted(Fact, frozen=True):
    """Other accounts use these rails too, so only a charge that is `owned` is refunded there."""

    rails: tuple[str, ...]


class RailLimitsNoted(Fact, frozen=True):
    rail: str
    limits: RailLimits


class LayoutKept(Fact, frozen=True):
    """How a funding source's CSV exports are read. An empty text forgets it."""

    funding: str
    layout: str


class WalletWatched(Fact, frozen=True):
    """The funding source stands for this wallet, so its transfers are reconciled."""

    funding: str
    wallet: Wallet


class WalletRead(Fact, frozen=True):
    """Every transfer out of the wallet before this time of the chain has been reconciled."""

    funding: str
    wallet: Wallet
    through_s: int


class DaysReconciled(Fact, frozen=True):
    """A bank statement showed every payment that the funding source made on these days."""

    funding: str
    first_day: str
    last_day: str


class PeriodImported(Fact, frozen=True):
    """A whole bank statement listed these booking days. No currency stands for all."""

    funding: str
    first_day: str
    last_day: str
    currency: str | None = None


class PeriodLocked(Fact, frozen=True):
    """The books up to this day stay as they are. Later news of them is booked after it."""

    last_day: str


StrayCause = Literal[
    "unknown_to_us",  # A bank statement has a key of this account that the journal does not.
    "ambiguous_line",  # A bank statement's line could be about any of several payments.
    "foreign_transfer",  # Money left a wallet, and no purchase accounts for it.
]


class StrayLineFound(Fact, frozen=True):
    """An unmatched line: ours by its key, but no one payment's. It is a case of its own."""

    case: str
    line: StatementLine
    funding: str
    postings: tuple[Posting, ...]
    owner: str
    due_at_ms: int
    cause: StrayCause = "unknown_to_us"


class StrayCaseReopened(Fact, frozen=True):
    """A new case about the line of the closed case `earlier`."""

    case: str
    earlier: str
    owner: str
    due_at_ms: int


class StrayLineCleared(Fact, frozen=True):
    """The movement that the finding in the same entry orders."""

    case: str
    line: StatementLine
    funding: str
    postings: tuple[Posting, ...]


class StrayCaseAssigned(Fact, frozen=True):
    case: str
    owner: str
    due_at_ms: int


class StrayCaseClosed(Fact, frozen=True):
    case: str
    signed: Signature


class JournalRestored(Fact, frozen=True):
    """Entries may have been lost before this one. It comes first in its entry."""

    restore_id: str
    first_day: str  # Bank statements must cover these two days, and those between.
    last_day: str
    lost_checkpoint: str | None = None  # A signed note of a tree that this journal is not.


class SendsReleased(Fact, frozen=True):
    pass


class StatementCovered(Fact, frozen=True):
    """After a restore: the first day that no bank statement has covered, if one is left."""

    funding: str
    next_day: str | None = None


class TextErased(Fact, frozen=True):
    attachments: tuple[str, ...]


class PersonsWord(Record, frozen=True):
    """A verdict or a finding, with what is needed to check its signature."""

    said: Verdict | Finding
    name: str
    at_ms: int
    signed: Signature
    passkey: Passkey | None = None


class ReceiptIssued(Fact, frozen=True):
    """One payment as it stands, and nothing else of the account. It is alone in its entry."""

    intent_id: str
    terms: Terms
    status: str
    proposed_at_ms: int
    changed_at_ms: int
    reason: str | None = None
    route: Route | None = None
    provider_ref: str | None = None
    signatures: tuple[PersonsWord, ...] = ()
    delivered: bool | None = None  # Of a purchase, once its response has been reported.
    response_status: int | None = None
    captured_minor: int | None = None  # Of a hold, whose `terms` give the amount that was held.


class WebhookSet(Fact, frozen=True):
    webhook: str
    terms: WebhookTerms


class WebhookRemoved(Fact, frozen=True):
    webhook: str


class SignalReported(Fact, frozen=True):
    id: str
    name: str
    value: str


class MandateFact(Fact, frozen=True):
    mandate: str


class MandateSet(MandateFact, frozen=True):
    """Times are journaled wherever they are worked out, so that a replay needs no calendar."""

    version: int
    terms: MandateTerms
    next_due_ms: int | None = None
    condition_holds: bool = False


class MandateSuspended(MandateFact, frozen=True):
    """Its open runs are cancelled, as they are by a revocation."""


class MandateResumed(MandateFact, frozen=True):
    next_due_ms: int | None = None


class MandateRevoked(MandateFact, frozen=True):
    pass


class MandateExpired(MandateFact, frozen=True):
    pass


class SkipPlanned(MandateFact, frozen=True):
    due_at_ms: int


class SkipUndone(MandateFact, frozen=True):
    due_at_ms: int


class ConditionChanged(MandateFact, frozen=True):
    holds: bool


class RunFact(MandateFact, frozen=True):
    run: str


class RunOpened(RunFact, frozen=True):
    due_at_ms: int
    expires_at_ms: int
    next_due_ms: int | None = None
    needs_confirmation: bool = False


class RunMissed(RunFact, frozen=True):
    due_at_ms: int
    next_due_ms: int | None = None


class RunSkipped(RunFact, frozen=True):
    """It fell due and never opened, as its owner had planned."""

    due_at_ms: int
    next_due_ms: int | None = None


class RunConfirmed(RunFact, frozen=True):
    pass


class RunClosed(RunFact, frozen=True):
    """A run that is paid needs no such event: its payment's settlement closes it."""

    outcome: Literal["expired", "skipped"]


class ContextReported(Fact, frozen=True):
    context: str
    situation: Situation


class TaskFact(Fact, frozen=True):
    task: str


class TaskStarted(TaskFact, frozen=True):
    terms: TaskTerms
    snapshot_hash: str  # Of the context's situation at this moment, in canonical form.


class TaskWithdrawn(TaskFact, frozen=True):
    pass


class TaskDelivered(TaskFact, frozen=True):
    ruling: Ruling


class InboxItemAnswered(TaskFact, frozen=True):
    answer: Literal["accepted", "dismissed"]


class PaymentFact(Fact, frozen=True):
    intent_id: str


class PaymentProposed(PaymentFact, frozen=True):
    """Followed, in the same entry, by a denial, an approval request or an authorization."""

    terms: Terms
    credential: str
    received_at_ms: int
    decision: Decision
    claims: Claims = Claims()
    route: Route | None = None


class PaymentDenied(PaymentFact, frozen=True):
    reason: str


class ApprovalRequested(PaymentFact, frozen=True):
    """Starts a round. Signatures from an earlier round no longer count."""

    round: int
    escalations: tuple[Check, ...]
    route: Route
    ttl_ms: int
    policy_version: int
    required: int = 1  # How many different people must approve.


class ApprovalSigned(PaymentFact, frozen=True):
    """The note of a rejection, if it has one, is the entry's attachment."""

    verdict: Verdict
    signed: Signature


class PaymentAuthorized(PaymentFact, frozen=True):
    pass


class PaymentCaptured(PaymentFact, frozen=True):
    """A hold's final price. From here on, this is the payment's amount."""

    amount_minor: int


class PaymentCancelled(PaymentFact, frozen=True):
    reason: str
    denials: tuple[Check, ...] = ()  # What the recheck objected to, if it was the recheck.


class CheckoutOpened(PaymentFact, frozen=True):
    """It replaces any earlier checkout, and one send uses it up."""

    checkout: Checkout


class ResponseReported(PaymentFact, frozen=True):
    """The seller's HTTP status for the paid request. None if no whole response came."""

    status: int | None


class PreparationRequested(PaymentFact, frozen=True):
    order: Order


class PaymentPrepared(PaymentFact, frozen=True):
    key: str
    prepared_id: str


class LookupRequested(PaymentFact, frozen=True):
    """After a restore, the rail is asked whether lost entries sent this order."""

    order: Order


class LookupCleared(PaymentFact, frozen=True):
    key: str


class SendPermitted(PaymentFact, frozen=True):
    """The recheck passed. The amount is booked into `day` and its month."""

    permit: int
    basis: SendBasis
    order: Order
    rail: RailProfile
    not_after_ms: int
    day: str
    policy_version: int


class EvidenceRecorded(PaymentFact, frozen=True):
    evidence: Evidence


class OutcomeUnknown(PaymentFact, frozen=True):
    day: str | None = None  # Where to book the amount, if no send has booked it.


class SendsRuledOut(PaymentFact, frozen=True):
    """No request under the key ran. The payment returns to the recheck with the same key."""


class KeyFenced(PaymentFact, frozen=True):
    """The key never ran and never will. The payment returns to the recheck with the next key."""


class PaymentSettled(PaymentFact, frozen=True):
    key: str
    provider_ref: str
    postings: tuple[Posting, ...]
    day: str | None = None  # Where to book the amount, if no send has booked it.


class PaymentFailed(PaymentFact, frozen=True):
    reason: str


class PaymentReturned(PaymentFact, frozen=True):
    postings: tuple[Posting, ...]
    reason: str | None = None


class StatementLineBooked(PaymentFact, frozen=True):
    key: str
    line: StatementLine
    outcome: LineOutcome


class MovementBooked(PaymentFact, frozen=True):
    """A movement beside the payment itself. It counts against no cap.

    A bank statement shows a `fee` or a `correction`. A finding orders a `clearing` of suspense, or
    the `void` of a settlement that never took place, which therefore has no booking date.
    """

    kind: Literal["fee", "correction", "clearing", "void"]
    currency: str
    postings: tuple[Posting, ...]
    booked_on: str | None


class MissingAtBank(PaymentFact, frozen=True):
    pass


CaseCause = Literal[
    "unresolved",  # Not final after the rail's `case_after_s`.
    "manual_recovery",  # Nothing ran, and the policy lets only a person act on that.
    "late_fence",  # The rail said `cancelled` after it may have forgotten the key.
    "late_payment",  # Money moved after the ledger had been told that it had not.
    "paid_twice",
    "amount_differs",  # A bank statement shows another amount than the payment's.
    "missing_at_bank",  # A bank statement should list the payment, and does not.
    "conflicting_evidence",
    "returned",
    "name_mismatch",  # The payee's bank knows the account under another name.
    "reopened",  # By a person, or because money came back after its suspense was cleared.
    StrayCause,
]


class CaseOpened(PaymentFact, frozen=True):
    case: str
    cause: CaseCause
    owner: str
    due_at_ms: int


class CaseAssigned(PaymentFact, frozen=True):
    case: str
    owner: str
    due_at_ms: int


class CaseOverdue(PaymentFact, frozen=True):
    case: str


class FindingSigned(PaymentFact, frozen=True):
    """A person says what became of the payment. Their note is the entry's attachment."""

    case: str
    finding: Finding
    signed: Signature
    provider_ref: str | None = None


class CaseClosed(PaymentFact, frozen=True):
    case: str


if TYPE_CHECKING:
    Event = Fact
else:
    Event = any_kind_of(Fact)
