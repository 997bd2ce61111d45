"""What the test bank puts on the wire."""

from dataclasses import dataclass
from http import HTTPStatus
from typing import Final, Literal

import msgspec

from paylatch_services.sandbox.books import Cancellation, Payment, Row
from paylatch_services.sandbox.faults import Handling

_REASONS: Final = {"failed": "insufficient_funds", "returned": "account_closed"}


@dataclass(frozen=True)
class Response:
    status_code: int
    body: bytes
    content_type: str = "application/json"


# The connection is closed without an answer, or is left open without one.
Silence = Literal["dropped", "silent"]


def result_of(row: Row) -> dict[str, object]:
    if isinstance(row, Cancellation):
        return {"key": row.key, "status": "cancelled"}
    return {
        "key": row.order.key,
        "status": row.status,
        "provider_ref": row.provider_ref,
        "amount_minor": row.order.amount_minor,
        "currency": row.order.currency,
        "reason": _REASONS.get(row.status),
    }


def refuse(status_code: int, cause: str | None = None) -> Response:
    error = cause or HTTPStatus(status_code).phrase
    return Response(status_code, msgspec.json.encode({"error": error}))


def respond(document: object) -> Response:
    return Response(200, msgspec.json.encode(document))


def respond_to_send(row: Row, handling: Handling) -> Response:
    """The result, distorted as the fault demands."""
    result = result_of(row)
    if handling.reply == "reshaped":
        return respond({"data": {"id": result.get("provider_ref"), "state": result["status"]}})
    if handling.reply == "no_reference":
        result.pop("provider_ref", None)
    if handling.reply == "wrong_amount" and isinstance(row, Payment):
        result["amount_minor"] = row.order.amount_minor + 1
    return respond(result)
