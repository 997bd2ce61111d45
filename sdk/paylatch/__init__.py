"""The Paylatch client. Only the names in `__all__`, here and in `paylatch.kafka`, are public."""

from importlib import import_module
from typing import TYPE_CHECKING

__all__ = [
    "AsyncClient",
    "AsyncTransport",
    "Budget",
    "BudgetWindow",
    "Check",
    "Client",
    "Delegation",
    "DryRun",
    "FetchRequest",
    "Fetched",
    "Intent",
    "NewDelegation",
    "NoAnswer",
    "OutcomeUnknown",
    "PayeeRequest",
    "PaylatchError",
    "Payment",
    "Problem",
    "Purchase",
    "PurchaseDenied",
    "PurchaseError",
    "PurchaseRefused",
    "PurchaseTimeout",
    "PurchaseUndelivered",
    "PurchaseUnreachable",
    "PurchaseWaiting",
    "Run",
    "SellerResponse",
    "Task",
    "Transport",
    "derive_intent_id",
]

# Each name is imported when it is first used, because every command starts by importing this file.
_MODULES = {
    "paylatch._async_client": ["AsyncClient"],
    "paylatch._client": ["Client"],
    "paylatch_common.errors": ["PaylatchError"],
    "paylatch_common.http": ["NoAnswer", "OutcomeUnknown", "Problem"],
    "paylatch._intent": ["FetchRequest", "Intent", "derive_intent_id"],
    "paylatch._purchase_errors": [
        *("PurchaseDenied", "PurchaseError", "PurchaseRefused", "PurchaseTimeout"),
        *("PurchaseUndelivered", "PurchaseUnreachable", "PurchaseWaiting"),
    ],
    "paylatch._results": [
        *("Budget", "BudgetWindow", "Check", "Delegation", "DryRun", "Fetched", "NewDelegation"),
        *("PayeeRequest", "Payment", "Purchase", "Run", "SellerResponse", "Task"),
    ],
    "paylatch._transport": ["AsyncTransport", "Transport"],
}

if TYPE_CHECKING:
    from paylatch._async_client import AsyncClient
    from paylatch._client import Client
    from paylatch._intent import FetchRequest, Intent, derive_intent_id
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
        Budget,
        BudgetWindow,
        Check,
        Delegation,
        DryRun,
        Fetched,
        NewDelegation,
        PayeeRequest,
        Payment,
        Purchase,
        Run,
        SellerResponse,
        Task,
    )
    from paylatch._transport import AsyncTransport, Transport
    from paylatch_common.errors import PaylatchError
    from paylatch_common.http import NoAnswer, OutcomeUnknown, Problem
else:

    def __getattr__(name: str) -> object:
        for module, names in _MODULES.items():
            if name in names:
                return getattr(import_module(module), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
