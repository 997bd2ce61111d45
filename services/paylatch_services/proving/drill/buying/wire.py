"""Reads payments and rewrites offers as they pass. It shares no code with the rail."""

import base64
import json
from dataclasses import dataclass
from typing import Any, Final

import httpx

from paylatch_services.proving.drill.buying.plan import Dialect
from paylatch_services.proving.drill.buying.relay import Answer, Request

_PAYMENT_HEADERS: Final = ("payment-signature", "x-payment", "authorization")
_DEMAND: Final = "payment-required"


@dataclass(frozen=True)
class Signed:
    authorization: dict[str, str]
    signature: str

    @property
    def nonce(self) -> str:
        return self.authorization["nonce"].lower()

    @property
    def payer(self) -> str:
        return self.authorization["from"]

    @property
    def recipient(self) -> str:
        return self.authorization["to"].lower()


def payment_in(request: Request) -> Signed | None:
    for name in _PAYMENT_HEADERS:
        if value := request.headers.get(name):
            payload = _decode(value.removeprefix("Payment "))["payload"]
            return Signed(payload.get("authorization", payload), payload["signature"])
    return None


def dialect_of(paid: Request) -> Dialect:
    if "payment-signature" not in paid.headers:
        return Dialect.X402_V1 if "x-payment" in paid.headers else Dialect.MPP
    extensions = _decode(paid.headers["payment-signature"]).get("extensions") or ()
    return Dialect.MPPX if "mppx" in extensions else Dialect.X402


def without_payment(request: Request) -> Request:
    return request._replace(headers=without(request.headers, *_PAYMENT_HEADERS))


def without(headers: httpx.Headers, *names: str) -> httpx.Headers:
    return httpx.Headers([each for each in headers.multi_items() if each[0] not in names])


def with_price(demand: Answer, amount_minor: int) -> Answer:
    field = "amount" if _DEMAND in demand.headers else "maxAmountRequired"
    return _changed(demand, field, str(amount_minor))


def with_recipient(demand: Answer, address: str) -> Answer:
    return _changed(demand, "payTo", address)


def encode(message: object) -> str:
    return base64.b64encode(json.dumps(message).encode()).decode()


def _changed(demand: Answer, field: str, value: str) -> Answer:
    """Version 2 has its offers in a header, and version 1 in the body."""
    is_in_header = _DEMAND in demand.headers
    message = _decode(demand.headers[_DEMAND]) if is_in_header else json.loads(demand.body)
    for offer in message["accepts"]:
        offer[field] = value
    if not is_in_header:
        return demand._replace(body=json.dumps(message).encode())
    headers = demand.headers.copy()
    headers[_DEMAND] = encode(message)
    return demand._replace(headers=headers)


def _decode(text: str) -> Any:
    """Takes either alphabet of base64, padded or not."""
    return json.loads(base64.urlsafe_b64decode(text + "=="))
