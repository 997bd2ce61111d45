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
from paylatch_streams.core.tables import Table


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
    return f"{terms.agent}/{terms.currency}/{terms.amount_minor}/{referenced:d}"


def recipient_name(purchase: Purchase) -> str:
    """Sellers that are paid at one address are one counterparty, whatever their hosts."""
    return f"recipient:{destination_key(purchase.rail, purchase.recipient)}"


def index_payment(account: Account, payment: Payment, before: Status) -> None:
    terms, intent_id = payment.terms, payment.intent_id
    opening = (payment.status in OPEN) - (before in OPEN)
    if payment.status is Status.DENIED or (payment.status in OPEN and not opening):
        return
    reference, mandate = read_reference(terms.reference), mandate_of(account, terms)

    def relist(index: Table[Listing], key: str, belongs: bool) -> None:
        listing = index.edit(f"{terms.counterparty}/{key}", Listing)
        if belongs:
            listing.add(intent_id, mandate)
        else:
            listing.mandate_of_intent.pop(intent_id, None)

    is_counted = payment.status in COUNTED
    if reference.folded and is_counted != (before in COUNTED):
        relist(account.by_reference, reference.folded, is_counted)
        for price in _prices(payment):
            for key in number_keys(price, reference):
                relist(account.by_numbers, key, is_counted)
    if payment.is_in_doubt:
        index_doubt(account, payment)
    if payment.was_rejected:
        if reference.folded:
            relist(account.turned_down, reference.key, True)
        recipient = [recipient_name(terms.purchase)] if terms.purchase else []
        for name in (terms.counterparty, *recipient):
            latest = account.latest_rejections.edit(f"{name}/{terms.agent}", list)
            latest[:] = [intent_id, *latest][:MOST_LISTED]

    if terms.purchase is None and (opening or payment.status is Status.SETTLED):
        for price in _prices(payment):
            _count(_lookalikes_of(account, price), payment, opening)


def _prices(payment: Payment) -> list[Terms]:
    """A repeat of a captured hold could be for the quote, or for the final price."""
    is_reduced = payment.hold_minor not in (None, payment.terms.amount_minor)
    return [payment.proposed_terms, payment.terms] if is_reduced else [payment.terms]


def index_final_price(account: Account, payment: Payment) -> None:
    terms, reference = payment.terms, read_reference(payment.terms.reference)
    if reference.folded and payment.status in COUNTED:
        key = f"{terms.counterparty}/{number_keys(terms, reference)[0]}"
        account.by_numbers.edit(key, Listing).add(payment.intent_id, mandate_of(account, terms))
    _count(_lookalikes_of(account, terms), payment, int(payment.status in OPEN))


def index_doubt(account: Account, payment: Payment) -> None:
    terms, reference = payment.terms, read_reference(payment.terms.reference)
    if reference.folded:
        listing = account.turned_down.edit(f"{terms.counterparty}/{reference.key}", Listing)
        listing.add(payment.intent_id, mandate_of(account, terms))
    if terms.purchase is not None:
        return
    for price in _prices(payment):
        equal = _lookalikes_of(account, price)
        if payment.intent_id not in equal.in_doubt:
            equal.in_doubt = (*equal.in_doubt, payment.intent_id)[-MOST_LISTED:]


def _lookalikes_of(account: Account, terms: Terms) -> Lookalikes:
    key = lookalike_key(terms, referenced=bool(read_reference(terms.reference).folded))
    by_mandate = account.lookalikes.edit(f"{terms.counterparty}/{key}", dict)
    return by_mandate.setdefault(mandate_of(account, terms), Lookalikes())


def _count(equal: Lookalikes, payment: Payment, opening: int) -> None:
    equal.open += opening
    if opening > 0:
        equal.latest = payment.intent_id
    elif equal.latest == payment.intent_id:
        equal.latest = None
    if payment.status is Status.SETTLED:
        destination = destination_key(payment.routed.rail, payment.routed.destination or "")
        equal.settled[destination] = (payment.updated_at_ms, payment.intent_id)
