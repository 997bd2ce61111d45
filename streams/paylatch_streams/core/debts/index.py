"""Lists each payment under the keys by which a later one could be the same debt."""

from paylatch_schemas.payments import Terms
from paylatch_streams.core.account import Account
from paylatch_streams.core.debts.references import Reference, read_reference
from paylatch_streams.core.debts.state import MOST_LISTED, NO_MANDATE, Listing, Lookalikes
from paylatch_streams.core.payment import OPEN, STANDING, Payment, Status
from paylatch_streams.core.tables import Table


def mandate_of(account: Account, terms: Terms) -> str:
    run = account.runs.get(terms.run) if terms.run else None
    return run.mandate if run else NO_MANDATE


def number_keys(terms: Terms, reference: Reference) -> list[str]:
    """A part is listed under its invoice's total too, so that the whole finds it."""
    amounts = dict.fromkeys((terms.amount_minor, terms.invoice_total_minor or terms.amount_minor))
    return [f"{terms.currency}/{amount}/{reference.key}" for amount in amounts]


def lookalike_key(terms: Terms, *, referenced: bool) -> str:
    return f"{terms.agent}/{terms.currency}/{terms.amount_minor}/{referenced:d}"


def index_payment(account: Account, payment: Payment, before: Status) -> None:
    terms, intent_id = payment.terms, payment.intent_id
    if payment.status is Status.DENIED:
        return
    reference, mandate = read_reference(terms.reference), mandate_of(account, terms)

    def relist(index: Table[Listing], key: str, belongs: bool) -> None:
        listing = index.edit(f"{terms.counterparty}/{key}", Listing)
        if belongs:
            listing.add(intent_id, mandate)
        else:
            listing.mandate_of_intent.pop(intent_id, None)

    stands = payment.status in STANDING
    if reference.folded and stands != (before in STANDING):
        relist(account.by_reference, reference.folded, stands)
        for key in number_keys(terms, reference):
            relist(account.by_numbers, key, stands)
    if reference.folded and (payment.was_rejected or payment.is_unpaid_on_word):
        relist(account.turned_down, reference.key, True)
    if payment.was_rejected:
        latest = account.latest_rejections.edit(f"{terms.counterparty}/{terms.agent}", list)
        latest[:] = [intent_id, *latest][:MOST_LISTED]

    opening = (payment.status in OPEN) - (before in OPEN)
    if opening or payment.status is Status.SETTLED:
        key = lookalike_key(terms, referenced=bool(reference.folded))
        by_mandate = account.lookalikes.edit(f"{terms.counterparty}/{key}", dict)
        _count(by_mandate.setdefault(mandate, Lookalikes()), payment, opening)


def _count(equal: Lookalikes, payment: Payment, opening: int) -> None:
    equal.open += opening
    if opening > 0:
        equal.latest = payment.intent_id
    elif equal.latest == payment.intent_id:
        equal.latest = None
    if payment.status is Status.SETTLED:
        equal.latest_settled, equal.settled_at_ms = payment.intent_id, payment.updated_at_ms
        equal.found_unpaid = None
    elif payment.is_unpaid_on_word:
        equal.found_unpaid = payment.intent_id
