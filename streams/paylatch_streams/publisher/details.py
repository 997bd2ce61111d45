"""What the header `details` says of an event's payment. A plain payment has none."""

from paylatch_schemas.times import format_time
from paylatch_streams.core.payments.state import Payment


def labels_of(payment: Payment) -> dict[str, object]:
    due_ms = payment.terms.execute_at_ms
    return {
        "metadata": dict(payment.claims.metadata) or None,
        "execute_at": None if due_ms is None else format_time(due_ms),
        "delegation": payment.terms.delegation,
    }


def labels_and_hold_of(payment: Payment) -> dict[str, object]:
    hold_minor = payment.proposed_terms.amount_minor if payment.terms.is_hold else None
    return labels_of(payment) | {"hold_minor": hold_minor, "captured_minor": payment.captured_minor}
