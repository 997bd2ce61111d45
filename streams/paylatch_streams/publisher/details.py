"""What the header `details` says of an event's payment. A plain payment has none."""

from paylatch_schemas.times import format_time
from paylatch_streams.core.payments.state import Payment


def labels_of(payment: Payment) -> dict[str, object]:
    labels: dict[str, object] = {}
    if payment.claims.metadata:
        labels["metadata"] = dict(payment.claims.metadata)
    if payment.terms.execute_at_ms is not None:
        labels["execute_at"] = format_time(payment.terms.execute_at_ms)
    if payment.terms.delegation is not None:
        labels["delegation"] = payment.terms.delegation
    return labels


def labels_and_hold_of(payment: Payment) -> dict[str, object]:
    details = labels_of(payment)
    if payment.terms.is_hold:
        details["hold_minor"] = payment.proposed_terms.amount_minor
        details["captured_minor"] = payment.captured_minor
    return details
