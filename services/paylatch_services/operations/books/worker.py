"""Does one job with the command line's own code, as a child process, and so holds up no payment."""

import hashlib
import os
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Final

import msgspec

from paylatch_common.bank_statements.files import is_csv
from paylatch_common.bank_statements.layout import Layout
from paylatch_common.bank_statements.layout_files import parse_layout
from paylatch_common.bank_statements.model import Reading
from paylatch_common.bank_statements.reconciling import reconcile
from paylatch_common.bank_statements.report import Item, Report
from paylatch_common.books.exports import as_beancount, as_csv
from paylatch_common.books.fold import Books
from paylatch_common.books.loose_ends import loose_ends
from paylatch_common.books.reading import read_books
from paylatch_common.errors import PaylatchError
from paylatch_common.http import Call, Json, Requests
from paylatch_services.operations.books import jobs, layouts
from paylatch_streams.archive.database import Archive

_NICENESS: Final = 5
_LINES_AT_ONCE: Final = 500
_MOST_SHOWN: Final = 200


def _say(message: object) -> None:
    sys.stdout.buffer.write(jobs.framed(message))
    sys.stdout.buffer.flush()


def _hear() -> bytes:
    if not (size := int.from_bytes(sys.stdin.buffer.read(jobs.HEADER_BYTES))):
        sys.exit(1)  # The gateway is gone.
    return sys.stdin.buffer.read(size)


class _Parent(Requests):
    def call(self, call: Call) -> Json:
        _say(jobs.Asking(call.path, call.method != "GET", dict(call.body or call.query or {})))
        return msgspec.json.decode(_hear(), type=Json)


def _fingerprint(report: Report, layout: str) -> str:
    """What an import would do. A line that was booked meanwhile keeps its finding."""
    found = [(each.finding, each.line, each.intent_id, each.amount) for each in report.items]
    facts = (layout, report.funding, report.counts, report.is_whole, found)
    return hashlib.sha256(msgspec.json.encode(facts)).hexdigest()


def _first_of_each(items: list[Item]) -> Iterator[Item]:
    shown = Counter[str]()
    for item in items:
        shown[item.finding] += 1
        if shown[item.finding] <= _MOST_SHOWN:
            yield item


def _reconcile(job: jobs.StatementJob) -> jobs.Reconciled:
    path = Path(job.file)
    text = layouts.with_choices(job.layout, job.choices) if is_csv(path) else ""
    encoding = next((each.value for each in job.choices if each.option == "encoding"), None)
    run = partial(
        reconcile,
        _Parent(),
        path,
        funding=job.funding,
        reading=Reading(encoding, parse_layout(text, layouts.NAME) if text else Layout()),
        first_day=job.first_day,
        last_day=job.last_day,
        grace_days=job.grace_days,
    )
    report = run(preview=True)
    fingerprint = _fingerprint(report, text)
    if is_as_previewed := fingerprint == job.import_if:
        report = run(preview=False)
    figures = report.discrepancies, sum(each.imported_before for each in report.items)
    report.items = list(_first_of_each(report.items))
    return jobs.Reconciled(report, *figures, text, fingerprint, is_as_previewed)


def _books(journal: jobs.Journal) -> Books:
    """Reads in short turns, since an open transaction would hold up the archivist."""
    with closing(Archive(Path(journal.archive))) as archive:
        return read_books(
            line
            for after in range(0, journal.seq, _LINES_AT_ONCE)
            for line in archive.lines(journal.account, after, journal.seq, _LINES_AT_ONCE)
        )


def _do(job: jobs.Job) -> jobs.Result:
    if isinstance(job, jobs.StatementJob):
        return _reconcile(job)
    books = _books(job.journal)
    if isinstance(job, jobs.BalanceJob):
        return jobs.Balanced(books.trial_balance(job.as_of), books.seq, books.head)
    if isinstance(job, jobs.LooseEndsJob):
        return jobs.LooseEnds(list(loose_ends(_Parent(), books, job.last_day)))
    bookings = books.period(job.first_day, job.last_day)
    with Path(job.file).open("wb") as file:
        file.writelines(as_csv(bookings) if job.form == "csv" else as_beancount(books, bookings))
    return jobs.Exported(len(bookings), books.seq, books.head)


if __name__ == "__main__":
    os.nice(_NICENESS)
    try:
        _say(_do(msgspec.json.decode(_hear(), type=jobs.Job)))
    except PaylatchError as error:
        _say(jobs.Failed(str(error)))
