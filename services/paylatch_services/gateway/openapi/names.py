"""The names of schemas, which become the names of types in a user's program."""

import re
from collections import Counter
from collections.abc import Iterable, Set
from typing import Final

# Classes whose own names are clear only inside their modules.
_CLEARER: Final = {
    "AnswerDocument": "SignedAnswer",
    "Assignment": "CaseAssignment",
    "BudgetDocument": "CurrencyLimits",
    "ConsistencyView": "ConsistencyProof",
    "Days": "StatementDays",
    "Erased": "Erasure",
    "Fetched": "FetchResult",
    "Healthy": "Health",
    "HoldView": "AccountHold",
    "InclusionView": "InclusionProof",
    "Key": "AgentKey",
    "LineDocument": "StatementLineInput",
    "LinesDocument": "StatementLinesInput",
    "LineView": "ReconciledLine",
    "LockDocument": "BooksLockInput",
    "LockView": "BooksLock",
    "Matching": "LineMatch",
    "NotedView": "NotedPeriod",
    "Plan": "PaymentPlan",
    "Received": "ReceivedCallback",
    "Report": "WebhookDelivery",
    "RequestBriefing": "PayeeRequestBriefing",
    "ResponseView": "SellerResponse",
    "ResultDocument": "TaskResultInput",
    "Revocation": "RevokedDelegation",
    "RiskView": "RiskLevel",
    "SignedDocument": "SignedStatement",
    "StatementView": "StatementToSign",
    "Stopped": "RevokedMandate",
    "StrayLineView": "UnmatchedLine",
    "Switch": "PauseState",
    "TrialDocument": "DryRunInput",
    "UnlistedView": "UnlistedPayment",
    "WhichWallets": "WalletsInput",
    "WindowView": "BudgetWindow",
}


def public_names(classes: Iterable[str], in_answers: Set[str]) -> dict[str, str]:
    """Two classes that would get the same name keep their own, and a test then asks for better."""
    wanted = {name: _public_name(name, name in in_answers) for name in classes}
    uses = Counter(wanted.values())
    return {old: new if uses[new] == 1 else old for old, new in wanted.items()}


def _public_name(name: str, is_answered: bool) -> str:
    """`PayeeView` is `Payee`, `PayeeDocument` is `PayeeInput`, and their page is `PayeePage`."""
    if page := re.fullmatch(r"Page_(\w+)_", name):
        return f"{_public_name(page[1], is_answered=True)}Page"
    if name in _CLEARER:
        return _CLEARER[name]
    stem = re.sub(r"(View|Document)?(-Input|-Output)?$", "", name)
    return stem if is_answered or stem == name else f"{stem}Input"
