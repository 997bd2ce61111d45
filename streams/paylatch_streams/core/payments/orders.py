"""What a rail is asked to do for a payment, under its present key."""

from paylatch_schemas.identifiers import provider_key
from paylatch_schemas.settling import Order
from paylatch_streams.core.account import Account
from paylatch_streams.core.payments.state import Payment


def key_of(account: Account, payment: Payment) -> str:
    return provider_key(account.ledger_id, account.id, payment.intent_id, payment.generation)


def order_for(account: Account, payment: Payment) -> Order:
    terms, route = payment.terms, payment.routed
    payee = account.payees.get(terms.payee) if terms.payee else None
    return Order(
        key=key_of(account, payment),
        intent_id=payment.intent_id,
        amount_minor=terms.amount_minor,
        currency=terms.currency,
        source=route.source,
        destination=route.destination,
        reference=terms.reference,
        refund_of=route.original_ref,
        payee_name=payee.name if payee else None,
        is_reversal=terms.reverses is not None,
        checkout=payment.checkout,
    )
