"""Finds a payment that comes again under a new ID, as it does when a model retries."""

import re
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import Final

from paylatch_schemas.payments import Terms
from paylatch_streams.core.account import Account, Lookalikes
from paylatch_streams.core.payment import OPEN, STANDING, Payment, Status

LOOKALIKE_WINDOW_MS: Final = 600_000

# Invisible, though not in category Cf: the grapheme joiner, fillers and variation selectors.
_IGNORABLE: Final = re.compile(
    r"[\u034f\u115f\u1160\u17b4\u17b5\u180b-\u180f\ufe00-\ufe0f\U000e0100-\U000e01ef]"
)


@lru_cache(maxsize=1024)
def comparable(reference: str | None) -> str:
    """The reference without case, width, spacing or a leading `#`. Empty if there is none."""
    if reference and reference.isascii():
        return "".join(reference.lower().split()).lstrip("#")
    folded = unicodedata.normalize(
        "NFKC", unicodedata.normalize("NFKC", reference or "").casefold()
    )
    visible = (c for c in folded if not c.isspace() and unicodedata.category(c) != "Cf")
    return unicodedata.normalize("NFC", _IGNORABLE.sub("", "".join(visible))).lstrip("#")


def _reference_key(terms: Terms) -> str | None:
    reference = comparable(terms.reference)
    return f"{terms.counterparty}/{reference}" if reference else None


def _lookalike_key(terms: Terms, *, referenced: bool) -> str:
    return (
        f"{terms.agent}/{terms.counterparty}/{terms.currency}/{terms.amount_minor}/{referenced:d}"
    )


def with_same_reference(account: Account, terms: Terms) -> list[str]:
    """The account's open and settled payments to this counterparty under this reference."""
    key = _reference_key(terms)
    return (account.intents_of_reference.get(key) or []) if key else []


def _equals(account: Account, terms: Terms) -> Iterator[Lookalikes]:
    for referenced in (False,) if comparable(terms.reference) else (False, True):
        if equal := account.lookalikes.get(_lookalike_key(terms, referenced=referenced)):
            yield equal


def lookalikes_paid_since(account: Account, payment: Payment) -> Iterator[str]:
    """Earlier equal payments that settled after this one was proposed, as a failed one can."""
    for equal in _equals(account, payment.terms):
        other = equal.latest_settled if equal.settled_at_ms >= payment.created_at_ms else None
        if other is not None and account.payments[other].seq < payment.seq:
            yield other


def lookalikes(account: Account, terms: Terms, now_ms: int) -> Iterator[str | None]:
    """Equal payments that no reference tells apart, open or lately settled.

    None stands for an open one that cannot be named, because a later one has come and gone.
    """
    for equal in _equals(account, terms):
        if equal.open and equal.latest:
            yield equal.latest
        elif equal.latest_settled and now_ms < equal.settled_at_ms + LOOKALIKE_WINDOW_MS:
            yield equal.latest_settled
        elif equal.open:
            yield None


def index_repeats(account: Account, payment: Payment, before: Status) -> None:
    terms, intent_id, status = payment.terms, payment.intent_id, payment.status
    key = _reference_key(terms)
    if key is not None and (status in STANDING) != (before in STANDING):
        others = [other for other in with_same_reference(account, terms) if other != intent_id]
        account.intents_of_reference.put(
            key, [*others, intent_id] if status in STANDING else others
        )

    opening = (status in OPEN) - (before in OPEN)
    if opening or status is Status.SETTLED:
        equal = account.lookalikes.edit(_lookalike_key(terms, referenced=bool(key)), Lookalikes)
        equal.open += opening
        if opening > 0:
            equal.latest = intent_id
        elif equal.latest == intent_id:
            equal.latest = None
        if status is Status.SETTLED:
            equal.latest_settled, equal.settled_at_ms = intent_id, payment.updated_at_ms
