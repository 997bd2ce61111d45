"""Writes one export. A gateway runs this as a child process, so that it holds up no payment."""

import os
import sys
import threading
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Final

import msgspec

from paylatch_services.operations.exports import files
from paylatch_services.operations.exports.job import EXIT_TOO_MANY_ROWS, Job, TooManyRows, Written
from paylatch_services.operations.exports.rows import RowReader
from paylatch_services.operations.exports.tables import Cell, Table, Tables
from paylatch_streams.archive.frozen import FrozenAccount

_NICENESS: Final = 5


def write(job: Job, path: Path) -> Written:
    in_archive = replace(job.wanted, payee=None, metadata=())  # The reader applies these two.
    with closing(FrozenAccount(Path(job.archive), job.account, in_archive)) as account:
        reader, last = RowReader(account, job), account.entry(account.seq)
        tables = Tables(reader.rows())
    about: dict[str, str | int | None] = {
        "account": job.account,
        "first_day": job.first_day,
        "last_day": job.last_day,
        "dated_by": job.dated_by,
        "timezone": reader.timezone,
        "seq": last.seq,
        "head": last.hash,
        "as_of": last.at,
    }
    with closing(tables):
        table = tables.totals(job.totals_by) if job.totals_by else tables.payments()
        if job.form == "csv":
            rows = files.write_csv(path, table)
        elif job.form == "json":
            rows = files.write_json(path, table, about | {"by": job.totals_by})
        else:
            sums = () if job.totals_by else ("agent", "payee")
            notes: list[list[Cell]] = [list(pair) for pair in (about | job.filters).items()]
            sheets = [tables.totals(by, f"By {by}") for by in sums]
            rows = files.write_xlsx(
                path, [table, *sheets, Table("About", ["name", "value"], notes)]
            )
    return Written(last.seq, last.hash, rows)


def _exit_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _main() -> None:
    job = msgspec.json.decode(sys.stdin.buffer.readline(), type=Job)
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    os.nice(_NICENESS)
    try:
        sys.stdout.buffer.write(msgspec.json.encode(write(job, Path(sys.argv[1]))))
    except TooManyRows:
        sys.exit(EXIT_TOO_MANY_ROWS)


if __name__ == "__main__":
    _main()
