"""What a drill found, and whether that is a pass."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from typing import Final

from paylatch.cli import output
from paylatch_schemas.money import format_money
from paylatch_services.proving.drill.bookkeeping import BooksResult
from paylatch_services.proving.drill.cluster_result import ClusterResult, print_cluster
from paylatch_services.proving.drill.customer import CURRENCY
from paylatch_services.proving.drill.judge import Verdict

LEDGER_BACK_WITHIN_S: Final = 15.0


@dataclass(frozen=True)
class BankResult:
    bank: str
    payments: int
    transfers: int
    statuses: dict[str, int]
    verdict: Verdict
    approvals: int
    human_interventions: int  # Cases that only a signed finding closed.
    found_not_paid: int
    unresolved_cases: int  # Cases that not even a finding closed.
    export_entries: int
    export_flaw: str | None
    faults: dict[str, int]  # How often each chosen fault really happened.
    books: BooksResult


@dataclass(frozen=True)
class SystemResult:
    fault: str
    proof: str | None = None
    decides_s: float | None = None
    pays_s: float | None = None
    error: str | None = None
    is_stuck: bool = False


@dataclass(frozen=True)
class Report:
    seed: int
    duration_s: float
    banks: list[BankResult]
    system_faults: list[SystemResult]
    client_errors: list[str]
    cluster: ClusterResult | None = None
    stuck: str | None = None  # If so, the drill stopped there, and judged no bank.

    def failures(self) -> Iterator[str]:
        if self.stuck is not None:
            yield f"The stack is stuck {self.stuck}"
        yield from self.client_errors
        if self.cluster is not None:
            yield from self.cluster.failures()
        for bank in self.banks:
            for name, intents in asdict(bank.verdict).items():
                if intents:
                    yield f"{bank.bank}: {len(intents)} {_words(name)}: {', '.join(intents[:5])}"
            if bank.unresolved_cases:
                yield f"{bank.bank}: {bank.unresolved_cases} cases that no finding could close"
            if bank.export_flaw is not None:
                yield f"{bank.bank}: {bank.export_flaw}"
            yield from (f"{bank.bank}: {f} never happened" for f, n in bank.faults.items() if not n)
            yield from (f"{bank.bank}: {flaw}" for flaw in bank.books.flaws)
            for planted, is_found in bank.books.planted_found.items():
                if not is_found:
                    yield f"{bank.bank}: the planted {planted} was not found as such"
        for result in self.system_faults:
            is_slow = (result.decides_s or 0) > LEDGER_BACK_WITHIN_S
            if result.error is not None:
                yield f"{result.fault}: {result.error}"
            elif is_slow and result.fault.startswith("kill:ledger"):
                yield (
                    f"{result.fault}: decided again after {result.decides_s} s, "
                    f"not within {LEDGER_BACK_WITHIN_S:g} s"
                )

    def as_json(self) -> dict[str, object]:
        failures = list(self.failures())
        return {"passed": not failures, "failures": failures, **asdict(self)}


def print_report(report: Report) -> None:
    banks = report.banks
    names = [bank.bank for bank in banks]
    if faults := dict.fromkeys(fault for bank in banks for fault in bank.faults):
        output.heading("Bank and client faults that happened")
        output.print_rows(["", *names], ([f, *(b.faults.get(f) for b in banks)] for f in faults))
    if report.system_faults:
        output.heading("System faults, and seconds until a new payment is decided and settled")
        output.print_rows(
            ["", "Decided", "Settled", "What happened"],
            ([r.fault, r.decides_s, r.pays_s, r.proof or r.error] for r in report.system_faults),
        )
    if report.cluster is not None:
        print_cluster(report.cluster)
    if counts := [_counts(bank) for bank in banks]:
        output.heading("By the banks' own records")
        output.print_rows(["", *names], ([r, *(each[r] for each in counts)] for r in counts[0]))
    payments = sum(bank.payments for bank in banks)
    done = f"{payments:,} payments in" if banks else "no payment was judged; stopped after"
    summary = f"{done} {report.duration_s:.0f} s, with seed {report.seed}"
    print_verdict(list(report.failures()), summary)


def print_verdict(failures: Sequence[str], summary: str) -> None:
    output.say("")
    for failure in failures:
        output.say(failure, "red")
    word, colour = ("Failed", "red") if failures else ("Passed", "green")
    output.say(f"{word}: {summary}.", f"bold {colour}")


def _counts(bank: BankResult) -> dict[str, object]:
    planted = bank.books.planted_found
    return {
        "payments": bank.payments,
        "paid by the bank": bank.transfers,
        **{_words(f.name): len(getattr(bank.verdict, f.name)) for f in fields(Verdict)},
        "human interventions": bank.human_interventions,
        "of those, found not paid": bank.found_not_paid,
        "unresolved cases": bank.unresolved_cases,
        "approvals signed": bank.approvals,
        "export verifies": bank.export_flaw is None,
        "paid out, by the bank": _money(bank.books.bank_minor),
        "paid out, by the books": _money(bank.books.books_minor),
        "planted lines found": f"{sum(planted.values())} of {len(planted)}",
    }


def _money(minor: int | None) -> str | None:
    return None if minor is None else format_money(minor, CURRENCY)


def _words(name: str) -> str:
    return name.replace("_", " ")
