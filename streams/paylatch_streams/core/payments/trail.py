"""An agent's recent payments, newest first.

Each payment names the one before it. So a window of any length needs no state of its own, and a
rule that is added later still sees the payments from before it.
"""

from collections.abc import Iterator

from paylatch_schemas.payments import Terms
from paylatch_streams.core.account import Account, spend_key
from paylatch_streams.core.budgets.state import Spend
from paylatch_streams.core.payments.state import Payment, Status, settled_key


def _pair(terms: Terms) -> str:
    return f"{terms.agent}/{terms.counterparty}"


def earlier_payments(
    account: Account,
    terms: Terms,
    window_ms: int,
    now_ms: int,
    payment: Payment | None,
    *,
    same_counterparty: bool = False,
) -> Iterator[Payment]:
    """The agent's payments in the window that ends now or, in a recheck, at `payment`'s start."""
    if payment is None:
        intent_id = account.latest_intent.get(_pair(terms) if same_counterparty else terms.agent)
    else:
        now_ms = payment.created_at_ms
        intent_id = payment.previous_to_same if same_counterparty else payment.previous
    while intent_id is not None:
        earlier = account.payments[intent_id]
        if earlier.created_at_ms <= now_ms - window_ms:
            return
        yield earlier
        intent_id = earlier.previous_to_same if same_counterparty else earlier.previous


def _link(account: Account, payment: Payment) -> None:
    terms = payment.terms
    payment.previous = account.latest_intent.get(terms.agent)
    account.latest_intent.put(terms.agent, payment.intent_id)
    if terms.payee is not None:
        payment.previous_to_same = account.latest_intent.get(_pair(terms))
        account.latest_intent.put(_pair(terms), payment.intent_id)


def extend_trail(account: Account, payment: Payment, before: Status) -> None:
    terms = payment.terms
    if before is Status.PROPOSED and payment.status is not Status.DENIED:
        if account.decides:
            _link(account, payment)
    elif payment.status is Status.SETTLED and terms.payee is not None:
        if not account.has_settled_with(payment.route):
            account.settled_with.put(settled_key(payment.routed), payment.intent_id)
        spend = account.spend.edit(spend_key(terms.agent, terms.currency), Spend.nothing)
        # The mean of about the last twenty, so that it follows an agent whose work changes.
        spend.settled_count += 1
        weight = min(spend.settled_count, 20)
        spend.settled_mean_minor += (terms.amount_minor - spend.settled_mean_minor) // weight
    elif before is Status.SETTLED and payment.status is Status.FAILED:
        key = settled_key(payment.routed)
        if account.settled_with.get(key) == payment.intent_id:
            account.settled_with.delete(key)  # The destination is new after all.
