"""Holds a statement's file against the journal, through a gateway."""

from collections.abc import Iterator
from contextlib import closing
from datetime import date
from pathlib import Path
from typing import Final

from msgspec.structs import asdict

from paylatch_common.bank_statements.coverage import (
    Covered,
    choose_funding,
    covered,
    in_every_currency,
    of_funding,
    periods_of,
)
from paylatch_common.bank_statements.files import read_file
from paylatch_common.bank_statements.lines import Line, lines_of, may_be_ours
from paylatch_common.bank_statements.missing import Search, imported_periods
from paylatch_common.bank_statements.model import BankStatement, Reading
from paylatch_common.bank_statements.report import FINDINGS, Item, Report, with_fees_folded
from paylatch_common.bank_statements.spool import Numbered, Spool
from paylatch_common.bank_statements.summary import Summary
from paylatch_common.errors import PaylatchError
from paylatch_common.http import Json, Requests, route
from paylatch_schemas.identifiers import account_tag

GRACE_DAYS: Final = 2
_MOST_WARNINGS: Final = 100


def reconcile(
    api: Requests,
    path: Path,
    *,
    funding: str | None = None,
    preview: bool = False,
    reading: Reading | None = None,
    first_day: date | None = None,
    last_day: date | None = None,
    grace_days: int = GRACE_DAYS,
) -> Report:
    """An auditor's token can only preview. If it breaks off, call it again: no line books twice."""
    if first_day and last_day and first_day > last_day:
        raise PaylatchError("--from is after --to.")
    account = api.get(route("account"))
    sources = {each["id"]: each["source"] for each in account["funding"]}
    report = Report()
    with closing(Spool()) as spool:
        summaries = _read(path, reading or Reading(), account_tag(account["id"]), spool, report)
        report.funding = choose_funding(sources, summaries, funding)
        ours = of_funding(summaries, sources, report.funding)
        own, earlier = periods_of(ours, first_day, last_day), imported_periods(api, report.funding)
        if len(ours) < len(summaries):
            report.warnings.append(f"The file covers a bank account that is not {report.funding}.")

        # One payment can have several references, and only the gateway knows which they are.
        for request in spool.requests():
            for item, (line, _) in zip(_send(api, report, request, True), request, strict=True):
                if item.intent_id is not None:
                    spool.note_payment(line, item.intent_id)
        for request in spool.requests():
            for item in with_fees_folded(_send(api, report, request, preview)):
                report.add(item)
        states = first_day is not None or all(each.statement.kind != "csv" for each in ours)
        search = Search(own, earlier, grace_days, states=states)
        for item in search.missing(api, report.funding, spool.lists):
            report.add(item)
            if not (preview or item.imported_before):
                api.post(route("payments", item.intent_id or "", "missing"))
    search.conclude(report)
    report.is_whole = all(each.is_whole for each in ours)
    if not preview:
        if report.is_whole and own:
            is_final = last_day is None and all(_is_final(each.statement) for each in ours)
            report.open_from = _note_periods(api, report.funding, own, is_final=is_final)
            before = [each for each in earlier if each.last_day <= max(p.last_day for p in own)]
            _note_due_days(api, report.funding, own, covered(own, before, grace_days))
        report.warnings += _needs_of_restore(api, report.funding)
    report.items.sort(key=lambda item: (FINDINGS.index(item.finding), item.line or 0))
    return report


def _is_final(statement: BankStatement) -> bool:
    return statement.kind == "camt.053" and statement.closing is not None


def _note_periods(api: Requests, funding: str, own: list[Covered], *, is_final: bool) -> str | None:
    """Gives the first of the days that had yet to end, which are left out."""
    left_out = []
    for currency, first, last in own:
        days = {"funding": funding, "first_day": str(first), "last_day": str(last)}
        period = {**days, "currency": currency, "is_final": is_final}
        left_out.append(api.post(route("reconciliation", "periods"), period)["open_from"])
    return min(filter(None, left_out), default=None)


def _note_due_days(api: Requests, funding: str, own: list[Covered], due: list[Covered]) -> None:
    """These days show that a pending payment was not made, and what a restore has lost."""
    for first, last in in_every_currency(due, {each.currency for each in own if each.currency}):
        days = {"funding": funding, "first_day": str(first), "last_day": str(last)}
        api.post(route("reconciliation", "statements"), days)


def _needs_of_restore(api: Requests, funding: str) -> Iterator[str]:
    restore = api.get(route("account"))["restore"]
    return (
        f"The restore still needs a whole statement from {each['first_day']} to "
        f"{each['last_day']}, with --grace-days more."
        for each in (restore["statements_needed"] if restore else ())
        if each["funding"] == funding
    )


def _read(path: Path, reading: Reading, tag: str, spool: Spool, report: Report) -> list[Summary]:
    summaries: list[Summary] = []
    for part in read_file(path, reading):
        if isinstance(part, BankStatement):
            summaries.append(Summary(part))
            continue
        summaries[-1].add(part, may_be_ours=part.is_booked or may_be_ours(part, tag))
        for line in lines_of(part, tag) if part.is_booked else ():
            if not line.reference:
                report.add(_item("not_ours", line))
            elif (same := spool.add(line)) is not None and len(report.warnings) < _MOST_WARNINGS:
                report.warnings.append(
                    f"Line {line.line} repeats line {same}, with the same bank reference, so it "
                    "counts once."
                )
    report.unbooked = sum(each.unbooked for each in summaries)
    report.warnings += (warning for each in summaries for warning in each.warnings())
    return summaries


def _send(api: Requests, report: Report, request: list[Numbered], preview: bool) -> list[Item]:
    lines = [asdict(line) | {"occurrence": occurrence} for line, occurrence in request]
    for each in lines:
        del each["line"], each["text"]  # These are only for the report.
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
