"""Holds a statement's file against the journal, through a gateway."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Final

from paylatch._errors import PaylatchError
from paylatch._http import Api, Json, route
from paylatch._statements.coverage import (
    Covered,
    choose_funding,
    covered,
    in_every_currency,
    of_funding,
)
from paylatch._statements.files import read_file
from paylatch._statements.lines import Line, lines_of
from paylatch._statements.model import Reading, Statement
from paylatch._statements.spool import Numbered, Spool
from paylatch._statements.summary import Summary
from paylatch_schemas.identifiers import account_tag

DISCREPANCIES: Final = ("missing_at_bank", "unknown_to_us", "paid_twice", "amount_differs")
FINDINGS: Final = ("matched", "returned", *DISCREPANCIES, "not_ours")
GRACE_DAYS: Final = 2
MOST_LISTED: Final = 10_000


@dataclass(frozen=True, slots=True)
class Item:
    """A line of the file, or a payment that it lacks, whose `day` is the day it was sent."""

    finding: str
    line: int | None
    day: str | None
    direction: str | None
    amount: str | None
    currency: str
    fee: str | None = None
    key: str | None = None
    bank_ref: str | None = None
    text: str = ""
    intent_id: str | None = None
    expected: str | None = None
    imported_before: bool = False


@dataclass
class Report:
    """`counts` has everything, and `items` the first MOST_LISTED of each finding."""

    funding: str = ""
    counts: dict[str, int] = field(default_factory=lambda: dict.fromkeys(FINDINGS, 0))
    unbooked: int = 0
    checked_for_missing: list[Covered] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    items: list[Item] = field(default_factory=list)

    @property
    def discrepancies(self) -> int:
        return sum(self.counts[finding] for finding in DISCREPANCIES)

    def add(self, item: Item) -> None:
        self.counts[item.finding] += 1
        if self.counts[item.finding] <= MOST_LISTED:
            self.items.append(item)


def reconcile(
    api: Api,
    path: Path,
    *,
    funding: str | None = None,
    preview: bool = False,
    reading: Reading | None = None,
    first_day: date | None = None,
    last_day: date | None = None,
    grace_days: int = GRACE_DAYS,
) -> Report:
    """Needs the owner's token. If it breaks off, call it again: no line is booked twice."""
    if first_day and last_day and first_day > last_day:
        raise PaylatchError("--from is after --to.")
    account = api.get(route("account"))
    sources = {each["id"]: each["source"] for each in account["funding"]}
    report = Report()
    with closing(Spool()) as spool:
        summaries = _read(path, reading or Reading(), account_tag(account["id"]), spool, report)
        report.funding = choose_funding(sources, summaries, funding)
        ours = of_funding(summaries, sources, report.funding)
        report.checked_for_missing = list(covered(ours, first_day, last_day, grace_days))
        if len(ours) < len(summaries):
            report.warnings.append(f"The file covers a bank account that is not {report.funding}.")

        # One payment can have several references, and only the gateway knows which they are.
        for request in spool.requests():
            for item, (line, _) in zip(_send(api, report, request, True), request, strict=True):
                if item.intent_id is not None:
                    spool.note_payment(line, item.intent_id)
        for line in spool.lone_charges():
            report.add(_item("not_ours", line))
        for request in spool.requests():
            for item in _send(api, report, request, preview):
                report.add(item)
        for item in _missing(api, report, spool):
            report.add(item)
            if not (preview or item.imported_before):
                api.post(route("payments", item.intent_id or "", "missing"))
    if not preview:
        _note_coverage(api, report, ours)
    report.items.sort(key=lambda item: (FINDINGS.index(item.finding), item.line or 0))
    return report


def _note_coverage(api: Api, report: Report, summaries: list[Summary]) -> None:
    """These days show that a pending payment was not made, and what a restore has lost."""
    is_whole = all(each.is_whole for each in summaries)
    currencies = {currency for each in summaries for currency in each.currencies}
    for first, last in (
        in_every_currency(report.checked_for_missing, currencies) if is_whole else ()
    ):
        days = {"funding": report.funding, "first_day": str(first), "last_day": str(last)}
        api.post(route("reconciliation", "statements"), days)
    restore = api.get(route("account"))["restore"]
    report.warnings += (
        f"The restore still needs a whole statement from {each['first_day']} to "
        f"{each['last_day']}, with --grace-days more."
        for each in (restore["statements_needed"] if restore else ())
        if each["funding"] == report.funding
    )


def _read(path: Path, reading: Reading, tag: str, spool: Spool, report: Report) -> list[Summary]:
    summaries: list[Summary] = []
    for part in read_file(path, reading):
        if isinstance(part, Statement):
            summaries.append(Summary(part))
            continue
        summaries[-1].add(part)
        for line in lines_of(part, tag) if part.is_booked else ():
            if line.reference:
                spool.add(line)
            else:
                report.add(_item("not_ours", line))
    report.unbooked = sum(each.unbooked for each in summaries)
    report.warnings += (warning for each in summaries for warning in each.warnings())
    return summaries


def _send(api: Api, report: Report, request: list[Numbered], preview: bool) -> list[Item]:
    lines = [
        {
            "direction": line.direction,
            "currency": line.currency,
            "amount": line.amount,
            "fee": line.fee,
            "booked_on": line.booked_on,
            "key": line.key,
            "provider_ref": line.provider_ref,
            "bank_ref": line.bank_ref,
            "occurrence": occurrence,
        }
        for line, occurrence in request
    ]
    body = {"funding": report.funding, "lines": lines, "preview": preview}
    answers = api.post(route("reconciliation", "lines"), body)["items"]
    return [
        _item(answer["finding"], line, answer)
        for (line, _), answer in zip(request, answers, strict=True)
    ]


def _item(finding: str, line: Line, answer: Json | None = None) -> Item:
    answer = answer or {}
    return Item(
        finding,
        line.line,
        line.booked_on,
        line.direction,
        line.amount,
        line.currency,
        line.fee,
        line.key,
        line.bank_ref,
        line.text,
        answer.get("intent_id"),
        answer.get("expected"),
        answer.get("imported_before", False),
    )


def _missing(api: Api, report: Report, spool: Spool) -> Iterator[Item]:
    for currency, first_day, last_day in report.checked_for_missing:
        query = {"funding": report.funding, "first_day": str(first_day), "last_day": str(last_day)}
        for payment in api.items(route("reconciliation", "unlisted"), query):
            if currency in (None, payment["currency"]) and not spool.lists(payment["intent_id"]):
                yield Item(
                    "missing_at_bank",
                    line=None,
                    day=payment["sent_on"],
                    direction=None,
                    amount=payment["amount"],
                    currency=payment["currency"],
                    intent_id=payment["intent_id"],
                    imported_before=payment["flagged"],
                )
