"""Writes exports of a harness's ledger, as a gateway's child process does."""

import csv
import io
from contextlib import closing
from decimal import Decimal

from paylatch_schemas.entry import unseal
from paylatch_services.operations.exports.job import Job
from paylatch_services.operations.exports.rows import FIGURES
from paylatch_services.operations.exports.writer import write
from paylatch_streams.archive.database import Archive, prepare_archive
from paylatch_streams.core.engine.replica import Replica
from tests.core.harness import ACCOUNT, LEDGER_ID

MARCH = {"first_day": "2026-03-01", "last_day": "2026-03-31"}
APRIL = {"first_day": "2026-04-01", "last_day": "2026-04-30"}


def archived(ledger, folder):
    """Brings the folder's archive up to date."""
    prepare_archive(path := folder / "archive.sqlite", "test")
    with closing(Archive(path)) as archive, archive.transaction():
        replica = Replica(LEDGER_ID, archive)
        saved = [(unseal(line), 0, line) for line in ledger.lines[archive.trees.size(ACCOUNT) :]]
        assert all(replica.apply(entry) for entry, *_ in saved)
        archive.save_entries(saved, replica.take_changes())
    return path


def exported(ledger, folder, form="csv", **job):
    job = Job(archive=str(archived(ledger, folder)), account=ACCOUNT, form=form, **job)
    write(job, path := folder / f"export.{form}")
    return path


def rows_in(content, delimiter=","):
    text = io.StringIO(content.decode("utf-8-sig"), newline="")
    return list(csv.DictReader(text, delimiter=delimiter))


def rows(ledger, folder, **job):
    return rows_in(exported(ledger, folder, **job).read_bytes())


def figures(row):
    """Those that are not zero."""
    return {name: row[name] for name in FIGURES if Decimal(row[name])}


def by_payment(ledger, folder, **job):
    found = rows(ledger, folder, **job)
    assert len(found) == len({row["intent_id"] for row in found})
    return {row["intent_id"]: figures(row) for row in found}
