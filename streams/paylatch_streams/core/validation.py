"""What a command's types cannot say. The edges check it too, but the journal is for ever."""

from paylatch_schemas.money import decimals
from paylatch_schemas.payments import Terms
from paylatch_schemas.policy import MAX_SECONDS, Policy
from paylatch_streams.core.context import Refusal
from paylatch_streams.core.debts.references import read_reference


def invalid(field: str, detail: str) -> Refusal:
    return Refusal("invalid", "invalid_input", f"{field}: {detail}", field)


def check_currency(currency: str) -> None:
    try:
        decimals(currency)
    except ValueError as error:
        raise invalid("currency", str(error)) from None


def check_terms(terms: Terms) -> None:
    check_currency(terms.currency)
    if (terms.payee, terms.refund_of, terms.reverses).count(None) != 2:
        raise invalid("payee", "give exactly one of payee, refund_of and reverses")
    if terms.invoice_total_minor is not None and not read_reference(terms.reference).folded:
        raise invalid("invoice_total", "give the invoice's reference too, which ties its parts")


def check_policy(policy: Policy) -> None:
    check_currency(policy.currency)
    if not 1 <= policy.approval_ttl_s <= MAX_SECONDS:
        raise invalid("approval_ttl_s", f"must be from 1 to {MAX_SECONDS} seconds")
