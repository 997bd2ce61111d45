import gzip

import pytest

from paylatch_streams.backup.file import BadBackup, Journaled, check_backup, write_backup
from paylatch_streams.backup.forks import lost_among, read_kept
from tests.backup.journals import HEADER, back_up, note_of, with_a_payment
from tests.core.harness import LEDGER_ID, Ledger


@pytest.fixture(scope="module")
def ledger():
    return with_a_payment()


@pytest.fixture
def path(ledger, tmp_path):
    return back_up(ledger, tmp_path / "backup")


def test_a_backup_is_private_and_holds_the_very_lines(ledger, path):
    lines = gzip.decompress(path.read_bytes()).splitlines()[1:-1]

    assert [line.removeprefix(b"entry ") for line in lines] == ledger.lines
    assert check_backup(path).heads == {"acme": ledger.account.head.hash}
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_cut_or_a_changed_byte_anywhere_is_refused(path):
    whole = path.read_bytes()
    for place in range(10, len(whole), 23):  # A gzip header has ten bytes, mostly idle.
        changed = whole[:place] + bytes([whole[place] ^ 0xFF]) + whole[place + 1 :]
        for damaged in (whole[:place], changed):
            path.write_bytes(damaged)
            with pytest.raises(BadBackup):
                check_backup(path)


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda _: [], "is not a backup"),
        (lambda lines: lines[:-1], "cut short"),
        (lambda lines: [*lines[:-2], lines[-1]], "do not match its digest"),
        (lambda lines: [*lines[:2], *lines[3:]], "line 3: entry 3 of account acme does not follow"),
        (lambda lines: [line.replace(b"4000", b"9000") for line in lines], "match its hash"),
        (lambda lines: lines * 2, "more follows"),
        (lambda lines: [b'paylatch-backup {"version":2}\n', *lines[1:]], "upgrade Paylatch"),
    ],
)
def test_damage_inside_a_sound_gzip_is_named(path, edit, cause):
    lines = gzip.decompress(path.read_bytes()).splitlines(keepends=True)
    path.write_bytes(gzip.compress(b"".join(edit(lines))))

    with pytest.raises(BadBackup, match=cause):
        check_backup(path)


def test_a_backup_that_breaks_off_leaves_the_one_before_it(ledger, path):
    before = path.read_bytes()

    def items():
        yield Journaled(ledger.entries[0], ledger.lines[0])
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write_backup(path, HEADER, items())

    assert (path.read_bytes(), list(path.parent.iterdir())) == (before, [path])


def test_a_kept_checkpoint_is_lost_unless_it_is_a_prefix(ledger, tmp_path):
    def is_lost(entries):
        (tmp_path / "note").write_text(note_of(entries) + "\n", "utf-8-sig", newline="\r\n")
        kept = read_kept(tmp_path / "note", LEDGER_ID)
        assert kept.note == note_of(entries)
        return lost_among([kept], ledger.entries[:5]) == {"acme": kept}

    assert [is_lost(ledger.entries[:size]) for size in (3, 5, 6)] == [False, False, True]
    assert is_lost(Ledger.ready("2026-04-01T00:00:00Z").entries)
