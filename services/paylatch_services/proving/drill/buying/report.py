"""What the drill of purchases found. Only Paylatch's results decide whether it passed."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass

from paylatch.cli import output
from paylatch_schemas.money import format_money
from paylatch_services.proving.drill.buying.judge import Verdict
from paylatch_services.proving.drill.report import print_verdict


@dataclass(frozen=True)
class BuyerResult:
    buyer: str
    duration_s: float
    purchases: int
    faults: dict[str, int]  # How often each really happened. Those it was spared are left out.
    paid_by_protocol: dict[str, int]
    verdict: Verdict
    got_goods: int
    paid_not_delivered: int
    without_goods: dict[str, int]  # By what the agent was last told.
    transfers: int
    left_wallets_minor: dict[str, int]  # By account, as are the books.
    books_minor: dict[str, int]
    found_planted_payment: bool
    flaws: list[str]

    def failures_of_the_drill(self) -> Iterator[str]:
        yield from (f"{fault} never happened" for fault, times in self.faults.items() if not times)
        yield from (f"nothing was paid by {p}" for p, n in self.paid_by_protocol.items() if not n)
        if not self.found_planted_payment:
            yield "the planted second payment was not found"

    def failures_of_the_buyer(self) -> Iterator[str]:
        for name, found in asdict(self.verdict).items():
            if found:
                yield f"{len(found)} {name.replace('_', ' ')}: {', '.join(found[:5])}"
        for account, minor in self.left_wallets_minor.items():
            if (booked := self.books_minor.get(account, 0)) != minor:
                yield f"{_usdc(minor)} left the wallet of {account}; the books say {_usdc(booked)}"
        yield from self.flaws


@dataclass(frozen=True)
class BuyingReport:
    seed: int
    duration_s: float
    paylatch: BuyerResult
    stock: BuyerResult

    def failures(self) -> Iterator[str]:
        yield from self.paylatch.failures_of_the_buyer()
        for result in (self.paylatch, self.stock):
            yield from (f"{result.buyer}: {each}" for each in result.failures_of_the_drill())

    def as_json(self) -> dict[str, object]:
        failures = list(self.failures())
        return {"passed": not failures, "failures": failures, **asdict(self)}


def print_buying_report(report: BuyingReport) -> None:
    results = (report.paylatch, report.stock)
    tables: dict[str, list[Mapping[str, object]]] = {
        "Faults that happened": [each.faults for each in results],
        "Transfers, by protocol": [each.paid_by_protocol for each in results],
        "By the chain's own records": [_counts(each) for each in results],
        "Why an agent went without": [each.without_goods for each in results],
    }
    for heading, columns in tables.items():
        output.heading(heading)
        rows = dict.fromkeys(row for column in columns for row in column)
        output.print_rows(
            ["", *(each.buyer for each in results)],
            ([row, *(column.get(row) for column in columns)] for row in rows),
        )
    done = f"{report.paylatch.purchases:,} purchases by each in {report.duration_s:.0f} s"
    print_verdict(list(report.failures()), f"{done}, with seed {report.seed}")


def _counts(result: BuyerResult) -> dict[str, object]:
    return {
        "things wanted": result.purchases,
        "got their goods": result.got_goods,
        "paid, and never got them": result.paid_not_delivered,
        "transfers": result.transfers,
        **{name.replace("_", " "): len(found) for name, found in asdict(result.verdict).items()},
        "left the wallets": _usdc(sum(result.left_wallets_minor.values())),
        "spent, by its own books": _usdc(sum(result.books_minor.values())),
        "planted payment found": result.found_planted_payment,
    }


def _usdc(minor: int) -> str:
    return format_money(minor, "USDC")
