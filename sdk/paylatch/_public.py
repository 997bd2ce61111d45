"""Every public name. `paylatch` imports this when the first of them is used."""

from paylatch._async_client import AsyncClient
from paylatch._client import Client
from paylatch._intent import FetchRequest, Intent, derive_intent_id
from paylatch._managed import (
    Account,
    AccountCaps,
    AccountFunding,
    AccountState,
    Agent,
    AllowedPayee,
    Approver,
    Change,
    ConsoleSession,
    Credential,
    CurrencyCaps,
    Ended,
    Erased,
    FundingSource,
    HeldAccount,
    Identity,
    Invitation,
    Mandate,
    MandateState,
    NeededStatement,
    NewKey,
    NewToken,
    Passkey,
    Paused,
    Payee,
    Person,
    Removed,
    Restore,
    Retired,
    Revoked,
    RiskRating,
    SavedPayee,
    SavedWebhook,
    ScheduleWarning,
    SigningKeyId,
    Webhook,
    WebhookDelivery,
)
from paylatch._policy import Caps, Policy, SavedPolicy
from paylatch._purchase_errors import (
    PurchaseDenied,
    PurchaseError,
    PurchaseRefused,
    PurchaseTimeout,
    PurchaseUndelivered,
    PurchaseUnreachable,
    PurchaseWaiting,
)
from paylatch._results import (
    Approval,
    Briefing,
    Budget,
    BudgetWindow,
    Check,
    Delegation,
    DestinationChange,
    DryRun,
    EarlierPayment,
    Fetched,
    Lookalike,
    NewDelegation,
    PayeeRequest,
    Payment,
    PresentPayee,
    Purchase,
    RequestBriefing,
    Run,
    SellerRecord,
    SellerResponse,
    Task,
    VoidedRound,
)
from paylatch._reviews import (
    ApprovalAnswer,
    ApprovalReason,
    ApprovalRequest,
    ApprovalWait,
    PayeeChange,
    PayeeChangeReview,
    PayeeRequestReview,
    PaymentReview,
    SigningKey,
)
from paylatch._transport import AsyncTransport, Transport
from paylatch_common.device_key import DeviceKey
from paylatch_common.errors import PaylatchError
from paylatch_common.http import NoAnswer, OutcomeUnknown, Problem
from paylatch_schemas.signed_statements import (
    ApprovalStatement,
    EndorsementStatement,
    PayeeRequestStatement,
    PayeeStatement,
)

# fmt: off
__all__ = [
    "Account", "AccountCaps", "AccountFunding", "AccountState", "Agent", "AllowedPayee", "Approval",
    "ApprovalAnswer", "ApprovalReason", "ApprovalRequest", "ApprovalStatement", "ApprovalWait",
    "Approver", "AsyncClient", "AsyncTransport", "Briefing", "Budget", "BudgetWindow", "Caps",
    "Change", "Check", "Client", "ConsoleSession", "Credential", "CurrencyCaps", "Delegation",
    "DestinationChange", "DeviceKey", "DryRun", "EarlierPayment", "Ended", "EndorsementStatement",
    "Erased", "FetchRequest", "Fetched", "FundingSource", "HeldAccount", "Identity", "Intent",
    "Invitation", "Lookalike", "Mandate", "MandateState", "NeededStatement", "NewDelegation",
    "NewKey", "NewToken", "NoAnswer", "OutcomeUnknown", "Passkey", "Paused", "Payee", "PayeeChange",
    "PayeeChangeReview", "PayeeRequest", "PayeeRequestReview", "PayeeRequestStatement",
    "PayeeStatement", "PaylatchError", "Payment", "PaymentReview", "Person", "Policy",
    "PresentPayee", "Problem", "Purchase", "PurchaseDenied", "PurchaseError", "PurchaseRefused",
    "PurchaseTimeout", "PurchaseUndelivered", "PurchaseUnreachable", "PurchaseWaiting", "Removed",
    "RequestBriefing", "Restore", "Retired", "Revoked", "RiskRating", "Run", "SavedPayee",
    "SavedPolicy", "SavedWebhook", "ScheduleWarning", "SellerRecord", "SellerResponse",
    "SigningKey", "SigningKeyId", "Task", "Transport", "VoidedRound", "Webhook", "WebhookDelivery",
    "derive_intent_id",
]
# fmt: on
