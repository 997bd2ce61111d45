"""Statements end the lookups, on a ledger that was restored some days ago."""

import secrets
from datetime import date
from unittest.mock import patch

from paylatch_schemas import commands
from paylatch_schemas.identifiers import token_digest
from paylatch_schemas.minting import new_token
from paylatch_streams.backup.restoring import restore_file
from paylatch_streams.settings import Settings
from tests.backup.journals import back_up
from tests.cli import terminal
from tests.core.harness import DAY, FUNDING, OPERATOR, Ledger
from tests.statements.writing import camt, entry, period


def test_only_a_whole_statement_that_is_really_imported_covers_the_lost_days(
    start_stack, kafka, tmp_path, monkeypatch
):
    ledger, token, prefix = Ledger("2025-03-10T09:00:00Z"), new_token("acme"), secrets.token_hex(4)
    ledger.do(commands.OpenAccount("UTC", FUNDING, token_digest(token)), OPERATOR)
    with patch("paylatch_streams.backup.holding.wall_ms", lambda: ledger.now_ms + 2 * DAY):
        restore_file(Settings(kafka=kafka, topic_prefix=prefix), back_up(ledger, tmp_path / "b"))

    with start_stack(extras=(), PAYLATCH_TOPIC_PREFIX=prefix) as stack:
        as_owner = ("--url", stack.url, "--token", token)

        def needed_after(first, last, *options, lines=()):
            path = tmp_path / "statement.xml"
            path.write_text(camt(period(date(2025, 3, first), date(2025, 3, last)), *lines))
            terminal.ok("reconcile", path, *options, *as_owner)
            needed = terminal.as_json("account", "show", *as_owner)["restore"]["statements_needed"]
            return [each["first_day"][-2:] for each in needed]

        assert needed_after(1, 31, "--preview") == ["10"]
        assert needed_after(1, 31, lines=[entry("-1.00", status="PDNG")]) == ["10"]
        assert needed_after(11, 31) == ["10"]
        assert needed_after(1, 12) == ["11"]  # What was sent in its last days may be booked later.
        assert needed_after(11, 12, "--grace-days", 0) == []
