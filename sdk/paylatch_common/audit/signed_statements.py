"""Compares a statement that was signed with the one that the journal implies."""

from typing import Any

from paylatch_common.audit.lines import Flaw
from paylatch_schemas.entry import Entry
from paylatch_schemas.money import format_amount
from paylatch_schemas.payments import Terms
from paylatch_schemas.signed_statements import SignedStatement, covered_by_hold
from paylatch_schemas.times import format_time


def amount_as_in(signed_amount: str, minor: int, currency: str) -> str:
    try:
        return format_amount(minor, currency)
    except ValueError:  # ISO 4217 has withdrawn the currency; go by the signed decimals.
        places = len(signed_amount.partition(".")[2])
        digits = str(minor).rjust(places + 1, "0")
        return f"{digits[:-places]}.{digits[-places:]}" if places else digits


def terms_as_signed(signed_amount: str, terms: Terms, captured_minor: int | None) -> dict[str, Any]:
    """What an approval says of the terms. Once a hold is captured, it names the final price."""
    total, purchase, due_ms = terms.invoice_total_minor, terms.purchase, terms.execute_at_ms
    amount = amount_as_in(signed_amount, captured_minor or terms.amount_minor, terms.currency)
    is_open_hold = terms.is_hold and captured_minor is None
    return {
        "agent": terms.agent,
        "payee": terms.payee,
        "amount": amount,
        "currency": terms.currency,
        "reference": terms.reference,
        "refund_of": terms.refund_of,
        "reverses": terms.reverses,
        "invoice_total": amount_as_in(signed_amount, total, terms.currency) if total else None,
        "method": purchase.method if purchase else None,
        "url": purchase.url if purchase else None,
        "request": purchase.request if purchase else None,
        "execute_at": None if due_ms is None else format_time(due_ms),
        "capture": "manual" if is_open_hold else None,
        "covers": covered_by_hold(amount, terms.currency) if is_open_hold else None,
    }


def require_same(signed: SignedStatement, entry: Entry, **implied: Any) -> None:
    """A field that is not among those `implied` must be at its default."""
    journaled = type(signed)(entry.ledger_id, entry.account, signed.expires_at, **implied)
    fields = signed.__struct_fields__
    if differing := [name for name in fields if getattr(signed, name) != getattr(journaled, name)]:
        raise Flaw(f"the signed statement differs from the journal in {', '.join(differing)}")
