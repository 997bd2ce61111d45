"""Lists each payment under the keys by which a later one could be the same debt."""

from paylatch_schemas.payments import Terms
from paylatch_schemas.purchases import Purchase
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.state import destination_key
from paylatch_streams.core.payments.duplicates.references import Reference, read_reference
from paylatch_streams.core.payments.duplicates.state import (
    MOST_LISTED,
    NO_MANDATE,
    Listing,
    Lookalikes,
)
from paylatch_streams.core.payments.state import COUNTED, OPEN, Payment, Status


def mandate_of(account: Account, terms: Terms) -> str:
    run = account.runs.get(terms.run) if terms.run else None
    return run.mandate if run else NO_MANDATE


def number_keys(terms: Terms, reference: Reference) -> list[str]:
    """A part is listed under its invoice's total too, so that the whole finds it."""
    keys = [f"{terms.currency}/{terms.amount_minor}/{reference.key}"]
    if terms.invoice_total_minor not in (None, terms.amount_minor):
        keys.append(f"{terms.currency}/{terms.invoice_total_minor}/{reference.key}")
    return keys


def lookalike_key(terms: Terms, *, referenced: bool) -> str:
    return f"{terms.agent}/{terms.currency}/{terms.amount_minor}/{1 if referenced else 0}"


def recipient_name(purchase: Purchase) -> str:
    """Sellers that are paid at one address are one counterparty, whatever their hosts."""
    return f"recipient:{destination_key(purchase.rail, purchase.recipient)}"


def index_payment(account: Account, payment: Payment, before: Status) -> None:
    terms, status = payment.terms, payment.status
    opening, is_counted = (status in OPEN) - (before in OPEN), status in COUNTED
    if status is Status.DENIED or (status in OPEN and not opening):
        return
    reference, prices = read_reference(terms.reference), _prices(payment)
    if reference.folded and is_counted != (before in COUNTED):
        counterparty, mandate = terms.counterparty, mandate_of(account, terms)
        listings = [account.by_reference.edit(f"{counterparty}/{reference.folded}", Listing)]
        for price in prices:
            for key in number_keys(price, reference):
                listings.append(account.by_numbers.edit(f"{counterparty}/{key}", Listing))
        for listing in listings:
            if is_counted:
                listing.add(payment.intent_id, mandate)
            else:
                listing.mandate_of_intent.pop(payment.intent_id, None)
    if not is_counted and payment.is_in_doubt:
        index_doubt(account, payment)
    if not is_counted and payment.was_rejected:
        _index_rejection(account, payment)
    if terms.purchase is None and (opening or status is Status.SETTLED):
        for price in prices:
            _count(_lookalikes_of(account, price, reference), payment, opening)


def _index_rejection(account: Account, payment: Payment) -> None:
    terms = payment.terms
    _turn_down(account, payment)
    recipient = [recipient_name(terms.purchase)] if terms.purchase else []
    for name in (terms.counterparty, *recipient):
        latest = account.latest_rejections.edit(f"{name}/{terms.agent}", list)
        latest[:] = [payment.intent_id, *latest][:MOST_LISTED]


def _turn_down(account: Account, payment: Payment) -> None:
    terms, reference = payment.terms, read_reference(payment.terms.reference)
    account.ever_turned_down.put(terms.counterparty, True)
    if reference.folded:
        listing = account.turned_down.edit(f"{terms.counterparty}/{reference.key}", Listing)
        listing.add(payment.intent_id, mandate_of(account, terms))


def _prices(payment: Payment) -> list[Terms]:
    """A repeat of a captured hold could be for the quote, or for the final price."""
    is_reduced = payment.hold_minor not in (None, payment.terms.amount_minor)
    return [payment.proposed_terms, payment.terms] if is_reduced else [payment.terms]


def index_final_price(account: Account, payment: Payment) -> None:
    terms, reference = payment.terms, read_reference(payment.terms.reference)
    if reference.folded and payment.status in COUNTED:
        key = f"{terms.counterparty}/{number_keys(terms, reference)[0]}"
        account.by_numbers.edit(key, Listing).add(payment.intent_id, mandate_of(account, terms))
    _count(_lookalikes_of(account, terms, reference), payment, int(payment.status in OPEN))


def index_doubt(account: Account, payment: Payment) -> None:
    _turn_down(account, payment)
    if payment.terms.purchase is not None:
        return
    for price in _prices(payment):
        equal = _lookalikes_of(account, price, read_reference(price.reference))
        if payment.intent_id not in equal.in_doubt:
            equal.in_doubt = (*equal.in_doubt, payment.intent_id)[-MOST_LISTED:]


def _lookalikes_of(account: Account, terms: Terms, reference: Reference) -> Lookalikes:
    key = lookalike_key(terms, referenced=bool(reference.folded))
    by_mandate = account.lookalikes.edit(f"{terms.counterparty}/{key}", dict)
    if (mandate := mandate_of(account, terms)) not in by_mandate:
        by_mandate[mandate] = Lookalikes()
    return by_mandate[mandate]


def _count(equal: Lookalikes, payment: Payment, opening: int) -> None:
    equal.open += opening
    if opening > 0:
        equal.latest = payment.intent_id
    elif equal.latest == payment.intent_id:
        equal.latest = None
    if payment.status is Status.SETTLED:
        destination = destination_key(payment.routed.rail, payment.routed.destination or "")
        equal.settled[destination] = (payment.updated_at_ms, payment.intent_id)
