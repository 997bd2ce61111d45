"""How far each of an account's funding sources is reconciled."""

from datetime import date
from typing import NamedTuple

from paylatch_common.bank_statements.coverage import Covered, gaps, is_weekend
from paylatch_services.console.visit import Visit
from paylatch_services.operations.books import periods
from paylatch_streams.core.account import Account


class FundingBooks(NamedTuple):
    id: str
    source: str
    is_wallet: bool
    listed: list[Covered]
    gaps: list[Covered]
    needed: periods.Days | None  # Since a restore.
    layout: str


def _of(account: Account, id: str, source: str, *, is_wallet: bool) -> FundingBooks:
    listed = [
        Covered(each.currency, *map(date.fromisoformat, (each.first_day, each.last_day)))
        for each in periods.imported(account, id)
    ]
    between = [each for each in gaps(listed, []) if not is_weekend(each)]
    needed = next((e for e in periods.needed_since_restore(account) if e.funding == id), None)
    return FundingBooks(
        id, source, is_wallet, listed, between, needed, account.layouts.get(id) or ""
    )


async def funding_books(visit: Visit) -> dict[str, FundingBooks]:
    chains = visit.request.state.reconcilers
    return await visit.read(
        lambda account: {
            each.id: _of(account, each.id, each.source, is_wallet=each.rail in chains)
            for each in account.setup.funding
        }
    )
