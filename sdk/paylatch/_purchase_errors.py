"""Why a transport has no response. Code that catches httpx's errors catches these too."""

import httpx

from paylatch._results import Payment
from paylatch_common.errors import PaylatchError
from paylatch_common.http import OutcomeUnknown


class PurchaseError(PaylatchError, httpx.TransportError):
    """After any of these, repeating the same request buys nothing twice."""

    __module__ = "paylatch"
    intent_id: str | None = None
    payment: Payment | None = None  # None if there is none, or Paylatch did not show it.
    code: str | None = None  # The API's, if the gateway refused the request.


class PurchaseRefused(PurchaseError):
    """This request was not taken, as when the price is above the most that may be paid."""

    __module__ = "paylatch"


class PurchaseDenied(PurchaseError):
    """It ended unpaid: the policy or a person said no, or it was cancelled or failed."""

    __module__ = "paylatch"
    payment: Payment


class PurchaseWaiting(PurchaseError):
    """It waits for an approval, a pause to end or the hours. Repeat the request to go on."""

    __module__ = "paylatch"
    payment: Payment


class PurchaseUndelivered(PurchaseError):
    """It is paid or may be, and its response was lost or is no longer kept."""

    __module__ = "paylatch"
    payment: Payment


class PurchaseTimeout(PurchaseError, OutcomeUnknown, httpx.ReadTimeout):
    """It may have been bought. Repeat the request to get the response."""

    __module__ = "paylatch"


class PurchaseUnreachable(PurchaseError, httpx.NetworkError):
    """The gateway or the seller could not be reached, and this request paid nothing."""

    __module__ = "paylatch"
