"""Which facts move money. The books and the topic `settlements` both go by this."""

from typing import Literal, NamedTuple

from msgspec import Struct

from paylatch_schemas import events as e
from paylatch_schemas.books import LineOutcome, StatementLine
from paylatch_schemas.payments import Metadata, Posting, Route, Terms

Kind = Literal["payment", "refund", "reversal", "return", "fee", "correction"]
UnmatchedLineFact = e.StrayLineFound | e.StrayLineCleared
MovingFact = e.PaymentSettled | e.PaymentReturned | e.MovementBooked | UnmatchedLineFact


class Listing(NamedTuple):
    """A bank statement's line about a payment, and what the ledger made of it."""

    line: StatementLine
    outcome: LineOutcome


class Particulars(Struct, frozen=True):
    """What is known of a payment that has a route."""

    terms: Terms  # Once a hold is captured, with its final price.
    route: Route
    payee: str | None  # For a reversal, the original's.
    provider_ref: str | None = None
    listings: tuple[Listing, ...] = ()
    metadata: Metadata = ()


class Movement(Struct, frozen=True, kw_only=True):
    kind: Kind
    currency: str
    postings: tuple[Posting, ...]
    funding: str
    booked_on: str | None  # The bank's date. None until a bank statement has listed it.
    provider_ref: str | None
    intent_id: str | None = None
    agent: str | None = None
    payee: str | None = None
    reference: str | None = None
    refund_of: str | None = None
    reverses: str | None = None
    rail: str | None = None
    delegation: str | None = None
    metadata: Metadata = ()

    @property
    def amount_minor(self) -> int:
        return sum(max(posting.amount_minor, 0) for posting in self.postings)


def of_unmatched_line(fact: UnmatchedLineFact) -> Movement:
    line = fact.line
    return Movement(
        kind="correction",
        currency=line.currency,
        postings=fact.postings,
        funding=fact.funding,
        booked_on=line.booked_on,
        provider_ref=line.provider_ref or line.bank_ref or line.key,
    )


def of_payment(
    fact: e.PaymentSettled | e.PaymentReturned | e.MovementBooked, payment: Particulars, turn: int
) -> Movement:
    """A payment that came back can be paid again. `turn` counts its earlier settlements."""
    terms = payment.terms
    kind: Kind
    currency = terms.currency
    match fact:
        case e.PaymentSettled():
            kind = "refund" if terms.refund_of else "reversal" if terms.reverses else "payment"
            paying = (each.line for each in payment.listings if _pays(each, terms))
            dates = sorted(line.booked_on for line in paying)[turn:]
        case e.PaymentReturned():
            kind = "return"
            back = (each.line for each in payment.listings if each.outcome == "returned")
            dates = sorted(line.booked_on for line in back)[turn:]
        case e.MovementBooked():
            kind, currency = "fee" if fact.kind == "fee" else "correction", fact.currency
            dates = [fact.booked_on] if fact.booked_on else []
    return Movement(
        kind=kind,
        currency=currency,
        postings=fact.postings,
        funding=payment.route.funding,
        booked_on=min(dates, default=None),
        provider_ref=payment.provider_ref,
        intent_id=fact.intent_id,
        agent=terms.agent,
        payee=payment.payee,
        reference=terms.reference,
        refund_of=terms.refund_of,
        reverses=terms.reverses,
        rail=payment.route.rail,
        delegation=terms.delegation,
        metadata=payment.metadata,
    )


def _pays(listing: Listing, terms: Terms) -> bool:
    """A line for another amount is still the payment's: a correction books the difference."""
    line = listing.line
    is_another = listing.outcome in ("paid_twice", "fee")
    return line.is_outward(terms) and line.currency == terms.currency and not is_another
