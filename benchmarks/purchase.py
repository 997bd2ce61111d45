"""The time that Paylatch adds to a purchase, against the stock x402 client on the same seller.

python -m benchmarks.purchase
"""

import asyncio
import base64
import json
import os
import statistics
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from itertools import count, pairwise
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory
from typing import Annotated, Final

import httpx
import typer

from benchmarks.throughput.workload import require
from paylatch_infra.chain import Wallet, throwaway_chain
from paylatch_infra.files import write_private
from paylatch_infra.ports import LOOPBACK
from paylatch_infra.progress import step
from paylatch_services.commands.dev_stack import DevStack
from paylatch_services.proving.drill.buying import wire
from paylatch_services.proving.drill.buying.plan import PRICE_MINOR
from paylatch_services.proving.drill.buying.relay import Answer, Relay, Request, local_client
from paylatch_services.proving.drill.buying.stock_client import stock_client
from paylatch_services.proving.drill.caller import Caller
from paylatch_services.proving.drill.waiting import wait_until
from paylatch_services.sandbox.seller import running_seller

STOCK: Final = "Stock client"
PAYLATCH: Final = "Paylatch"

_AGENT: Final = "buyer"
_WARM_UP: Final = 5
_PAUSE_S: Final = 0.1  # So that what follows one purchase is seldom charged to the next.
# Each step ends at a mark: the proxy's, the caller's, or the time of an event's first entry.
_STEPS: Final = {
    "asked": "Until the seller is asked",
    "offered": "The seller's 402",
    "payment_proposed": "Until the ledger decides",
    "send_permitted": "Until the ledger permits the send",
    "evidence_recorded": "Until the ledger has the signature",
    "paid": "Until the seller has the signature",
    "served": "The seller verifies, serves and settles",
    "ended": "Until the caller has the response",
}

Buy = Callable[[str, str], Awaitable[bytes]]  # From a name and a URL to the goods.
Marks = dict[str, float]


@dataclass(frozen=True)
class Timed:
    name: str
    started: float
    ended: float

    @property
    def seconds(self) -> float:
        return self.ended - self.started


class Stopwatch(Relay):
    """Notes when each request reaches the seller, and when its answer leaves."""

    def __init__(self, seller_url: str) -> None:
        super().__init__(seller_url)
        self.marks: defaultdict[str, Marks] = defaultdict(dict)

    def answer(self, request: Request) -> Answer:
        came, answer, left = time.time(), self.forward(request), time.time()
        names = ("paid", "served") if wire.payment_in(request) else ("asked", "offered")
        self.marks[httpx.URL(request.target).params["item"]] |= zip(
            names, (came, left), strict=True
        )
        return answer


class Bench:
    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup, self._numbers, self._random = cleanup, count(1), Random(1)
        self._loop = cleanup.enter_context(asyncio.Runner())
        self.chain = cleanup.enter_context(throwaway_chain())
        self.seller = cleanup.enter_context(running_seller(self.chain.rpc_url))
        self.stopwatch = Stopwatch(self.seller.url)
        cleanup.enter_context(self.stopwatch.running())
        self._wallets: dict[str, Wallet] = {}
        self._buyers: dict[str, Buy] = {}
        self._bought: dict[str, int] = defaultdict(int)

    def start_stock(self) -> None:
        key = self._new_wallet(STOCK).key
        client = stock_client(self.chain, key, recipient=self.seller.pay_to, most_minor=PRICE_MINOR)
        self._cleanup.callback(lambda: self._loop.run(client.aclose()))

        async def buy(_name: str, url: str) -> bytes:
            return (await client.get(url)).raise_for_status().content

        self._buyers[STOCK] = buy

    def start_paylatch(self, folder: Path) -> None:
        rail = self.chain.rail_settings({"main": self._new_wallet(PAYLATCH)})
        write_private(rails := folder / "rails.json", json.dumps({"chain": rail}))
        env = {name: "" for name in os.environ if name.upper().startswith("PAYLATCH_")}
        env |= {"PAYLATCH_FETCH_ALLOW": LOOPBACK, "PAYLATCH_MARKS": str(folder / "marks")}
        stack = self._cleanup.enter_context(DevStack(folder, rails=rails, env=env))
        http = self._cleanup.enter_context(local_client(stack.url))
        self._account = Caller(http, stack.operator_token)
        self._account.create_account("bench", {"id": "wallet", "rail": "chain", "source": "main"})
        origins = [self.seller.url, self.stopwatch.url]
        policy = {"currency": "USDC", "per_payment": "0.01", "daily": "1000", "origins": origins}
        self._account.create_agent(_AGENT, policy)
        token = {"Authorization": f"Bearer {self._account.tokens[_AGENT]}"}
        client = httpx.AsyncClient(base_url=stack.url, headers=token, timeout=90, trust_env=False)
        self._cleanup.callback(lambda: self._loop.run(client.aclose()))

        async def buy(name: str, url: str) -> bytes:
            asked = {"intent_id": name, "url": url, "max_amount": "0.01", "currency": "USDC"}
            answer = (await client.post("/v1/fetch", json=asked)).raise_for_status().json()
            require(f"{name} gets a response", answer["response"] is not None, True)
            return base64.b64decode(answer["response"]["body_base64"])

        self._buyers[PAYLATCH] = buy

    def take_turns(self, origin: str, times: int) -> dict[str, list[Timed]]:
        """Each buyer buys once a turn, in an order drawn anew."""
        timed: dict[str, list[Timed]] = {buyer: [] for buyer in self._buyers}
        for _ in range(times):
            for buyer in self._random.sample(list(timed), len(timed)):
                time.sleep(_PAUSE_S)
                timed[buyer].append(self._loop.run(self._buy(buyer, origin)))
        return timed

    def check(self) -> None:
        def settled() -> int:
            return len(self._account.items("payments", status="settled"))

        wait_until("each purchase has settled", lambda: settled() == self._bought[PAYLATCH], 0.5)
        for buyer, wallet in self._wallets.items():
            paid = [(each.to, each.amount) for each in self.chain.transfers(wallet.address)]
            due = [(self.seller.pay_to, PRICE_MINOR)] * self._bought[buyer]
            require(f"{buyer} paid once for each purchase", paid, due)

    def journal_marks(self) -> Mapping[str, Marks]:
        marks: defaultdict[str, Marks] = defaultdict(dict)
        for entry in map(json.loads, self._account.export()):
            at = datetime.fromisoformat(entry["at"]).timestamp()
            for event in entry["events"]:
                marks[event.get("intent_id")].setdefault(event["type"], at)
        return marks

    def _new_wallet(self, buyer: str) -> Wallet:
        self._wallets[buyer] = self.chain.new_wallet(100_000 * PRICE_MINOR)
        return self._wallets[buyer]

    async def _buy(self, buyer: str, origin: str) -> Timed:
        name = f"item-{next(self._numbers)}"
        started = time.time()
        goods = await self._buyers[buyer](name, f"{origin}/weather?item={name}")
        ended = time.time()
        require(f"{name} is delivered", json.loads(goods)["request"]["query"], {"item": name})
        self._bought[buyer] += 1
        return Timed(name, started, ended)


def summary_ms(seconds: Iterable[float]) -> dict[str, float]:
    took = [1000 * each for each in seconds]
    p95 = statistics.quantiles(took, n=20, method="inclusive")[-1]
    return {"median": statistics.median(took), "p95": p95, "mean": statistics.mean(took)}


def steps_ms(timed: Iterable[Timed], *sources: Mapping[str, Marks]) -> dict[str, float]:
    """The median of each step. One that a buyer lacks is part of its next."""
    took = defaultdict(list)
    for each in timed:
        marks = {mark: at for source in sources for mark, at in source[each.name].items()}
        marks["ended"] = each.ended
        line = [("", each.started), *((mark, marks[mark]) for mark in _STEPS if mark in marks)]
        for (_, before), (mark, at) in pairwise(line):
            took[_STEPS[mark]].append(1000 * (at - before))
    return {name: statistics.median(each) for name, each in took.items()}


def seller_s(marks: Marks) -> float:
    return marks["offered"] - marks["asked"] + marks["served"] - marks["paid"]


def by_sellers_pace(
    timed: Mapping[str, Sequence[Timed]], marks: Mapping[str, Marks]
) -> dict[str, dict[str, float]]:
    """The facilitator looks for its receipt at once, and then every 100 ms. The median of all
    purchases jumps with whichever is more common, and these do not.
    """
    rows = {}
    for pace, is_slow in (("The seller took under 100 ms", False), ("It took longer", True)):
        took = {
            buyer: [it.seconds for it in each if (seller_s(marks[it.name]) >= 0.1) == is_slow]
            for buyer, each in timed.items()
        }
        if all(took.values()):
            row = {buyer: 1000 * statistics.median(each) for buyer, each in took.items()}
            share = sum(map(len, took.values())) / sum(map(len, timed.values()))
            rows[pace] = {**row, "Ratio": row[PAYLATCH] / row[STOCK], "Share": share}
    return rows


def print_table(corner: str, rows: Mapping[str, Mapping[str, float]], places: int = 1) -> None:
    columns = dict.fromkeys(column for row in rows.values() for column in row)
    print(f"\n| {corner} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, row in rows.items():
        cells = (f"{row[each]:.{places}f}" if each in row else "" for each in columns)
        print(f"| {name} | {' | '.join(cells)} |")


def main(
    purchases: Annotated[int, typer.Option(min=4, help="How many are timed for each.")] = 200,
) -> None:
    """Buy from the official x402 seller, one purchase at a time."""
    load_before = os.getloadavg()[0]
    with TemporaryDirectory(prefix="paylatch-bench-") as folder, ExitStack() as cleanup:
        bench = Bench(cleanup)
        bench.start_stock()
        bench.start_paylatch(Path(folder))
        with step("Timing both, in turns"):
            # The roles that no decision waits for are still starting at first.
            bench.take_turns(bench.seller.url, max(_WARM_UP, purchases // 10))
            timed = bench.take_turns(bench.seller.url, purchases)
        with step("Timing the steps, through a proxy"):
            stepped = bench.take_turns(bench.stopwatch.url, purchases)
        bench.check()
        marks = (bench.stopwatch.marks, bench.journal_marks())

    totals = {name: summary_ms(it.seconds for it in each) for name, each in timed.items()}
    outside = {
        buyer: summary_ms(it.seconds - seller_s(marks[0][it.name]) for it in each)
        for buyer, each in stepped.items()
    }
    ratio = {figure: ms / totals[STOCK][figure] for figure, ms in totals[PAYLATCH].items()}
    steps = {buyer: steps_ms(each, *marks) for buyer, each in stepped.items()}
    print_table("A purchase, in ms", totals)
    print_table("", {"Paylatch over the stock client": ratio}, places=2)
    print_table("Outside the seller, in ms", outside)
    print_table("A purchase's median, in ms", by_sellers_pace(stepped, marks[0]), places=2)
    by_step = {s: {b: ms[s] for b, ms in steps.items() if s in ms} for s in _STEPS.values()}
    print_table("A step's median, in ms", by_step)
    print(f"\nThe machine's load before the run was {load_before:.2f}.")
    print(
        json.dumps(
            {
                "purchases": purchases,
                "ms": totals,
                "ratio": ratio,
                "outside_ms": outside,
                "steps": steps,
            }
        )
    )


if __name__ == "__main__":
    typer.run(main)
