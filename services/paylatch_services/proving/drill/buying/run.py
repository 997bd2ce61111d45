"""The same purchases and faults twice: through Paylatch, and through the stock client."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from paylatch_infra.progress import say, step
from paylatch_services.proving.drill.buying.agents import Agents
from paylatch_services.proving.drill.buying.buyer import Buyer
from paylatch_services.proving.drill.buying.closing import close
from paylatch_services.proving.drill.buying.market import Market
from paylatch_services.proving.drill.buying.plan import Plan, Want
from paylatch_services.proving.drill.buying.report import BuyerResult, BuyingReport
from paylatch_services.proving.drill.buying.seller_proxy import SellerProxy
from paylatch_services.proving.drill.buying.through_paylatch import ThroughPaylatch
from paylatch_services.proving.drill.buying.through_stock import ThroughStock
from paylatch_services.proving.drill.run import seconds_since
from paylatch_services.proving.drill.waiting import GIVEN_UP, wait_until

StartBuyer = Callable[[Path, ExitStack, Market, Plan, str], Buyer]


def run_buying_drill(folder: Path, plan: Plan) -> BuyingReport:
    started = time.monotonic()
    with ThreadPoolExecutor(1) as closer, ExitStack() as cleanup:
        cleanup.callback(GIVEN_UP.clear)
        with step("Starting the chain and the sellers"):
            market = Market(cleanup)
        # Paylatch's last payments end while the stock client buys.
        paylatch = closer.submit(buy_all(folder, cleanup, market, plan, ThroughPaylatch))
        close_stock = buy_all(folder, cleanup, market, plan, ThroughStock)
        with step("Waiting for the last retries, and reading the chain"):
            stock = close_stock()
            results = (paylatch.result(), stock)
    return BuyingReport(plan.seed, seconds_since(started), *results)


def buy_all(
    folder: Path, cleanup: ExitStack, market: Market, plan: Plan, start: StartBuyer
) -> Callable[[], BuyerResult]:
    """Returns once each purchase has been tried. Call the result to wait for the rest."""
    sellers = SellerProxy(market, plan)
    buyer = start(folder, cleanup, market, plan, sellers.url)
    cleanup.enter_context(sellers.serving(buyer))
    agents = cleanup.enter_context(Agents(buyer, sellers, len(plan.wants)))
    cleanup.callback(GIVEN_UP.set)  # If the drill is stopped, no thread waits on.
    started, victim = time.monotonic(), None
    for each in plan.rounds:
        if victim is not None:
            _wait_out(victim, sellers, agents)
            buyer.wait_until_back()
        if each.is_race:
            sellers.line_up(each.wants)
        victim = each.victim if each.victim and sellers.is_armed(each.victim) else None
        if victim is not None:
            say(f"{buyer.name}: {victim.fault}, after {agents.started:,} purchases")
        agents.try_each(each.wants)
    return lambda: close(market, sellers, buyer, plan, agents.finish(), started)


def _wait_out(victim: Want, sellers: SellerProxy, agents: Agents) -> None:
    wait_until(
        f"{victim.fault} has struck",
        lambda: not sellers.is_armed(victim) or agents.is_done_with(victim),
    )
    sellers.wait_out(victim)
