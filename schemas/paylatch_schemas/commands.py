"""Everything that can be asked of the ledger, and the envelope that carries it."""

from typing import TYPE_CHECKING, Annotated, Final, Literal

from msgspec import Meta

from paylatch_schemas.attachment import Attachment
from paylatch_schemas.books import MOST_LAYOUT_CHARACTERS, Day, StatementLine, WalletTransfer
from paylatch_schemas.contexts import Situation, TaskTerms
from paylatch_schemas.delegations import DelegationTerms
from paylatch_schemas.events import PersonRole, snake_case
from paylatch_schemas.mandates import MandateTerms
from paylatch_schemas.passkeys import Assertion, Base64, Passkey
from paylatch_schemas.payments import Claims, Destination, Funding, Terms
from paylatch_schemas.policy import Caps, Policy, RiskLevel
from paylatch_schemas.purchases import Checkout
from paylatch_schemas.rail_limits import RailLimits
from paylatch_schemas.record import (
    Amount,
    Count,
    Currency,
    Digest,
    Id,
    Instant,
    Label,
    Record,
    any_kind_of,
)
from paylatch_schemas.settling import Evidence, Offer, RailProfile, Wallet
from paylatch_schemas.webhooks import WebhookTerms

MOST_REQUESTED: Final = 5  # Destinations in a request for a payee, so that its statement fits.

CredentialId = Annotated[str, Meta(max_length=257)]


class Ask(Record, frozen=True, tag_field="type", tag=snake_case):
    """A command's `type` is its class name in snake case."""


class AccountCommand(Ask, frozen=True):
    """A command about one account, which may arrive from Kafka."""


class Signed(Record, frozen=True):
    """A signed statement as a person presents it, not yet checked."""

    approver: Id
    statement: Annotated[str, Meta(max_length=8192)]
    signature: Base64
    assertion: Assertion | None = None


class OpenAccount(AccountCommand, frozen=True):
    timezone: Label
    funding: tuple[Funding, ...]
    token_digest: Digest


class SetFunding(AccountCommand, frozen=True):
    funding: tuple[Funding, ...]


class SuspendAccount(AccountCommand, frozen=True):
    pass


class UnsuspendAccount(AccountCommand, frozen=True):
    pass


class CloseAccount(AccountCommand, frozen=True):
    pass


class ReopenAccount(AccountCommand, frozen=True):
    pass


class SavePayee(AccountCommand, frozen=True):
    payee: Id
    name: Label
    destinations: tuple[Destination, ...]
    category: Label | None = None


class RetirePayee(AccountCommand, frozen=True):
    payee: Id


class SignPayeeChange(AccountCommand, frozen=True):
    payee: Id
    signed: Signed


class RequestPayee(AccountCommand, frozen=True):
    payee: Id
    name: Label
    destinations: Annotated[tuple[Destination, ...], Meta(max_length=MOST_REQUESTED)]
    category: Label | None = None


class AnswerPayeeRequest(AccountCommand, frozen=True):
    payee: Id
    signed: Signed


class CreateAgent(AccountCommand, frozen=True):
    agent: Id
    policy: Policy
    token_digest: Digest


class SetPolicy(AccountCommand, frozen=True):
    agent: Id
    policy: Policy


class AllowPayee(AccountCommand, frozen=True):
    agent: Id
    payee: Id


class DisallowPayee(AccountCommand, frozen=True):
    agent: Id
    payee: Id


class RetireAgent(AccountCommand, frozen=True):
    agent: Id


class PauseAgent(AccountCommand, frozen=True):
    agent: Id


class ResumeAgent(AccountCommand, frozen=True):
    agent: Id


class AutoPauseAgent(AccountCommand, frozen=True):
    """From the watch. `denial_seq` is the denial that reached the policy's `auto_pause`."""

    agent: Id
    denial_seq: Count


class SetAccountCaps(AccountCommand, frozen=True):
    caps: tuple[Caps, ...]


class PauseAccount(AccountCommand, frozen=True):
    pass


class ResumeAccount(AccountCommand, frozen=True):
    pass


class SetRiskLevel(AccountCommand, frozen=True):
    subject: Literal["agent", "payee"]
    id: Id
    level: RiskLevel


class IssueToken(AccountCommand, frozen=True):
    credential: Id
    role: Literal["owner", "reporter", "approver", "auditor", "monitor"]
    token_digest: Digest


class IssueAgentKey(AccountCommand, frozen=True):
    agent: Id
    key_id: Id
    token_digest: Digest | None = None
    public_key: Label | None = None


class RotateToken(AccountCommand, frozen=True):
    credential: CredentialId
    token_digest: Digest


class RevokeCredential(AccountCommand, frozen=True):
    credential: CredentialId


class Delegate(AccountCommand, frozen=True):
    delegation: Id
    terms: DelegationTerms
    token_digest: Digest


class RevokeDelegation(AccountCommand, frozen=True):
    delegation: Id


class NoteTokenUse(AccountCommand, frozen=True):
    """Sent for a token's first read, which the ledger would otherwise never see."""


class EnrolApprover(AccountCommand, frozen=True):
    approver: Id
    person: Id
    name: Label
    device: Label
    public_key: Label
    endorsement: Signed | None = None


class EnrolPasskey(AccountCommand, frozen=True):
    id: Id
    endorsement: Signed | None = None


class RevokeApprover(AccountCommand, frozen=True):
    approver: Id


class InvitePerson(AccountCommand, frozen=True):
    person: Id
    name: Label
    role: PersonRole
    language: Id
    invitation_digest: Digest


class RemovePerson(AccountCommand, frozen=True):
    person: Id


class AcceptInvitation(AccountCommand, frozen=True):
    invitation_digest: Digest
    session_digest: Digest


class SignIn(AccountCommand, frozen=True):
    signed: Signed


class SignOut(AccountCommand, frozen=True):
    session_digest: Digest


class EndSession(AccountCommand, frozen=True):
    """One of one's own, or anyone's if an owner asks."""

    id: Id


class AddPasskey(AccountCommand, frozen=True):
    """For the person who is signed in."""

    device: Label
    public_key: Base64
    passkey: Passkey


class RegisterCharge(AccountCommand, frozen=True):
    charge: Id
    rail: Id
    provider_ref: Label
    amount_minor: Amount
    currency: Currency
    owned: bool = False  # Set by a gateway, since only it sees every shard's accounts.


class NoteSharedRails(AccountCommand, frozen=True):
    rails: tuple[Id, ...]


class NoteRailLimits(AccountCommand, frozen=True):
    rail: Id
    limits: RailLimits


class KeepLayout(AccountCommand, frozen=True):
    funding: Id
    layout: Annotated[str, Meta(max_length=MOST_LAYOUT_CHARACTERS)]


class AssignCase(AccountCommand, frozen=True):
    case: Id
    owner: Label
    due_at_ms: Instant | None = None


class CloseCase(AccountCommand, frozen=True):
    case: Id
    signed: Signed


class ReopenCase(AccountCommand, frozen=True):
    case: Id


class ReconcileLine(AccountCommand, frozen=True):
    line: StatementLine
    funding: Id | None = None  # Whose bank statement it is. Needed for a line unknown to us.


class WatchWallet(AccountCommand, frozen=True):
    funding: Id
    wallet: Wallet


class ReconcileTransfer(AccountCommand, frozen=True):
    funding: Id
    wallet: Wallet
    transfer: WalletTransfer


class NoteWalletRead(AccountCommand, frozen=True):
    """Every transfer out of the wallet before this time of the chain has been reconciled."""

    funding: Id
    wallet: Wallet
    through_s: Count
    restore_seq: Count  # Of the latest restore when the reading began, or zero.
    signature_life_s: Count


class FlagMissing(AccountCommand, frozen=True):
    intent_id: Id


class NoteStatement(AccountCommand, frozen=True):
    """Every line of a bank statement for these days has been reconciled."""

    funding: Id
    first_day: Day
    last_day: Day


class NotePeriod(AccountCommand, frozen=True):
    """A whole bank statement of these booking days has been imported."""

    funding: Id
    first_day: Day
    last_day: Day
    currency: Currency | None = None
    is_final: bool = False  # The bank has closed its last day, which may therefore be today.


class LockPeriod(AccountCommand, frozen=True):
    last_day: Day


class MarkRestored(AccountCommand, frozen=True):
    """Sent again with the latest `restore_id`, it does nothing."""

    restore_id: Id
    lost_checkpoint: Annotated[str, Meta(max_length=16384)] | None = None


class ReleaseSends(AccountCommand, frozen=True):
    pass


class EraseText(AccountCommand, frozen=True):
    attachments: Annotated[tuple[Digest, ...], Meta(min_length=1, max_length=500)]


class IssueReceipt(AccountCommand, frozen=True):
    intent_id: Id


class SetWebhook(AccountCommand, frozen=True):
    webhook: Id
    terms: WebhookTerms


class RemoveWebhook(AccountCommand, frozen=True):
    webhook: Id


class SetMandate(AccountCommand, frozen=True):
    mandate: Id
    terms: MandateTerms


class SuspendMandate(AccountCommand, frozen=True):
    mandate: Id


class ResumeMandate(AccountCommand, frozen=True):
    mandate: Id


class RevokeMandate(AccountCommand, frozen=True):
    mandate: Id


class ConfirmRun(AccountCommand, frozen=True):
    run: Id


class SkipRun(AccountCommand, frozen=True):
    run: Id


class PlanSkip(AccountCommand, frozen=True):
    """Skips a run that is yet to fall due. It has no ID until then, so its time names it."""

    mandate: Id
    due_at_ms: Instant


class UndoSkip(AccountCommand, frozen=True):
    mandate: Id
    due_at_ms: Instant


class ReportSignal(AccountCommand, frozen=True):
    id: Id
    name: Id
    value: Label


class ReportContext(AccountCommand, frozen=True):
    context: Id
    situation: Situation


class StartTask(AccountCommand, frozen=True):
    task: Id
    terms: TaskTerms


class WithdrawTask(AccountCommand, frozen=True):
    task: Id


class DeliverResult(AccountCommand, frozen=True):
    task: Id


class AnswerInboxItem(AccountCommand, frozen=True):
    task: Id
    answer: Literal["accepted", "dismissed"]


class AboutPayment(Ask, frozen=True):
    intent_id: Id


class ProposePayment(AboutPayment, AccountCommand, frozen=True):
    terms: Terms
    received_at_ms: Instant
    claims: Claims = Claims()
    checkout: Checkout | None = None  # Of a purchase, which is sent only while one is open.


class ReportResponse(AboutPayment, AccountCommand, frozen=True):
    """From the gateway that carried a purchase's signature. It says nothing about the money."""

    status: Annotated[int, Meta(ge=100, le=999)] | None


class CapturePayment(AboutPayment, AccountCommand, frozen=True):
    amount_minor: Amount


class CancelPayment(AboutPayment, AccountCommand, frozen=True):
    pass


class AnswerApproval(AboutPayment, AccountCommand, frozen=True):
    signed: Signed


class ReportEvidence(AccountCommand, frozen=True):
    """From a settler or a provider. The key in the evidence finds the account and payment."""

    evidence: Evidence


class RequestWork(Ask, frozen=True):
    """A settler waits for jobs from one shard until `deadline_ms`."""

    offers: tuple[Offer, ...]
    deadline_ms: Instant


class Ping(Ask, frozen=True):
    """Answered by whichever process has the shard."""


class Identify(Ask, frozen=True):
    """Asks whose token or session this is, for a gateway that cannot look in its archive."""

    tag: Id


class JournalMark(Record, frozen=True):
    """The latest entry that somebody saw on a shard. A journal with it has all before it too."""

    account: Id
    seq: Count
    hash: Digest
    at_ms: Instant


class AttestJournal(Ask, frozen=True):
    """A gateway or a notary says what it remembers of a shard's journal.

    `positions_end` is where that topic ended just before, which shows how fresh this is. None
    asks the ledger to wait, since its sender is still checking.
    """

    positions_end: Count | None
    mark: JournalMark | None = None


class ReviewPayment(AboutPayment, frozen=True):
    """Raised by the ledger when a timer is due or authority has changed."""

    case_after_ms: Count


class ReviewMandate(Ask, frozen=True):
    """Raised by the ledger when a mandate's trigger, a run's end or its own is due."""

    mandate: Id


class PermitSend(AboutPayment, frozen=True):
    """Raised by the ledger when a settler has room for this payment."""

    rail: RailProfile


# What may arrive from Kafka. The ledger's own commands are deliberately not among them.
_ShardCommand = RequestWork | Ping | Identify | AttestJournal
if TYPE_CHECKING:
    Command = AccountCommand | _ShardCommand
else:
    Command = any_kind_of(AccountCommand) | _ShardCommand
LedgerCommand = ReviewPayment | ReviewMandate | PermitSend


class Caller(Record, frozen=True):
    """Who asks. The ledger looks a `token`, `key` or `session` up again before it acts.

    A `key` gives its `credential`, and the `public_key` that the intent's signature fits.
    """

    kind: Literal[
        "operator",
        "token",
        "key",
        "session",
        "visitor",
        "settler",
        "rail",
        "watch",
        "notary",
        "ledger",
    ]
    name: Label = ""
    token_digest: Digest | None = None
    credential: CredentialId | None = None
    public_key: Label | None = None


class Request(Record, frozen=True):
    """One record on a lane. `seen_seq` is the account's `seq` as its gateway last saw it."""

    id: Label
    caller: Caller
    command: Command
    account: Id | None = None
    reply_to: Id | None = None
    seen_seq: Count | None = None
    attachment: Attachment | None = None
