"""Payments that a restore lost, and that a statement has since shown.

A statement's line gives only a key and an amount. So the amount counts against every agent's
caps, and any payment of that amount may be the same debt.
"""

from typing import Final

from paylatch_schemas.events import StrayLineFound
from paylatch_schemas.payments import Route, Terms
from paylatch_streams.core.account import Account
from paylatch_streams.core.cases.state import UnmatchedLine

_REMEMBERED_MS: Final = 90 * 86_400_000


def count_if_lost(account: Account, found: StrayLineFound) -> None:
    line = found.line
    if account.setup.restore is None or line.direction != "debit":
        return
    if (
        found.cause == "foreign_transfer"
        and found.funding not in account.setup.restore.uncovered_from
    ):
        return  # The chain has been read past all that lost entries can have signed.
    by_day = account.lost_spend.edit(line.currency, dict)
    by_day[line.booked_on] = by_day.get(line.booked_on, 0) + line.amount_minor
    account.case_of_lost_amount.put(f"{line.currency}/{line.amount_minor}", found.case)


def may_be_lost_purchase(account: Account, terms: Terms, route: Route | None) -> int | None:
    """The restore's entry, if lost entries may have paid this under a nonce that nobody knows."""
    restore, purchase = account.setup.restore, terms.purchase
    if restore and route and purchase and purchase.seller_sets_nonce:
        return restore.seq if route.funding in restore.uncovered_from else None
    return None


def lost_payment_like(account: Account, terms: Terms, now_ms: int) -> UnmatchedLine | None:
    """While its case is open, and for 90 days after it was found.

    Equal prices are ordinary, so a purchase that the chain knows by its key is asked about only
    while the case is open.
    """
    if not account.setup.has_unmatched_lines or terms.reverses is not None:
        return None
    if (case := account.case_of_lost_amount.get(f"{terms.currency}/{terms.amount_minor}")) is None:
        return None
    lost = account.unmatched_lines[case]
    is_known_by_key = terms.purchase is not None and not terms.purchase.seller_sets_nonce
    is_old = now_ms > lost.case.opened_at_ms + _REMEMBERED_MS
    return None if lost.closed and (is_old or is_known_by_key) else lost
