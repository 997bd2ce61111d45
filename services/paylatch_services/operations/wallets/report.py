"""Reconciles an account's wallets now, and says how each stands."""

import asyncio
from contextlib import suppress
from typing import Final

from pydantic import BaseModel, Field

from paylatch_schemas.payments import Funding
from paylatch_schemas.times import format_time
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.wallets.missing import unlisted_purchases
from paylatch_services.operations.wallets.reconciler import Reconciler, Reconcilers
from paylatch_services.operations.wallets.watchers import Watcher
from paylatch_services.rails.chain import NodeError
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.funding import check_funding
from paylatch_streams.core.refusals import Refusal, invalid
from paylatch_streams.core.wallets.watches import restore_seq_of, watches_of

_PATIENCE_S: Final = 20


class WalletReport(BaseModel):
    funding: str
    chain_id: int
    address: str
    read_through: str | None = Field(description="The time of the last final block that was read.")
    is_complete: bool = Field(description="False if time ran out. Ask again to read on.")
    open_cases: list[str] = Field(description="About transfers that the journal or chain lacks.")


async def reconcile_wallets(
    backend: Backend, reconcilers: Reconcilers, who: Principal, funding: str | None
) -> list[WalletReport]:
    await backend.confirm(who)
    wallets = await backend.read(who, lambda account: _chosen(account, reconcilers, funding))
    finished = set()
    with suppress(TimeoutError):
        async with asyncio.timeout(_PATIENCE_S):
            for rail in sorted({each.rail for each in wallets}):
                try:
                    await reconcilers[rail].reconcile(who.account)
                except NodeError as cause:
                    detail = f"The chain of rail {rail!r} cannot be read: {cause}. Try again later."
                    raise Refusal("conflict", "chain_unreadable", detail) from None
                finished.add(rail)

    def look(account: Account) -> list[WalletReport]:
        return [
            _report(
                backend, reconcilers[each.rail], account, each.id, is_complete=each.rail in finished
            )
            for each in wallets
        ]

    return await backend.read(who, look)


def _chosen(account: Account, reconcilers: Reconcilers, funding: str | None) -> list[Funding]:
    wallets = [each for each in account.setup.funding if each.rail in reconcilers]
    if funding is None:
        return wallets
    check_funding(account, funding)
    if not (named := [each for each in wallets if each.id == funding]):
        raise invalid("funding", f"{funding!r} is no wallet; reconcile it with a bank statement")
    return named


def _report(
    backend: Backend, reconciler: Reconciler, account: Account, funding: str, *, is_complete: bool
) -> WalletReport:
    if not (watches := watches_of(account, funding)):
        detail = f"No settler has said which address {funding!r} has. Start one, and try again."
        raise Refusal("conflict", "wallet_unknown", detail)
    watch = watches[-1]
    through_s = reconciler.through_s(Watcher(account.id, watch, restore_seq_of(account)))
    strays = (account.unmatched_lines[case] for case in account.open_unmatched.values())
    missing = (each for each in unlisted_purchases(backend, account, funding) if each.found_missing)
    return WalletReport(
        funding=funding,
        chain_id=watch.wallet.chain_id,
        address=watch.wallet.address,
        read_through=format_time(through_s * 1000) if through_s else None,
        is_complete=is_complete,
        open_cases=[
            *(each.case.id for each in strays if each.funding == funding),
            *(each.case.id for each in missing if each.case),
        ],
    )
