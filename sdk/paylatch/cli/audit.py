"""`paylatch audit`."""

import os
import re
import stat
import sys
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated

import typer

from paylatch._audit import BadJournal, Verified, verify
from paylatch._errors import PaylatchError
from paylatch._http import route
from paylatch.cli import output
from paylatch.cli.session import AsJson, Session, connected

app = typer.Typer()


@app.command()
@connected
def export(
    session: Session,
    file: Annotated[Path | None, typer.Argument(help="Default: standard output.")] = None,
) -> None:
    """Write the account's journal as JSON Lines, byte for byte."""
    with session.api.download(route("audit")) as chunks:
        if file is None or str(file) == "-":
            sys.stdout.buffer.writelines(chunks)
            return
        entries = _save(chunks, file)
    session.show_done(
        {"file": str(file), "entries": entries}, f"Wrote {entries} entries to {file}."
    )


def _save(chunks: Iterable[bytes], file: Path) -> int:
    """All or nothing, because half an export would pass for a shorter journal."""
    file = file.resolve()
    if not file.parent.is_dir():
        raise PaylatchError(f"There is no folder {file.parent}.")
    if file.exists() and not file.is_file():
        raise PaylatchError(f"{file} is not a regular file. Name none for standard output.")
    entries = 0
    with TemporaryDirectory(dir=file.parent, prefix=".paylatch-export-") as folder:
        draft = Path(folder, file.name)
        with draft.open("wb") as stream:
            for chunk in chunks:
                stream.write(chunk)
                entries += chunk.count(b"\n")
            stream.flush()
            os.fsync(stream.fileno())
        if file.exists():
            draft.chmod(stat.S_IMODE(file.stat().st_mode))
        draft.replace(file)
    return entries


@app.command("verify")
def verify_export(
    file: Annotated[Path, typer.Argument(help="An export, or - for standard input.")],
    head: Annotated[
        str | None,
        typer.Option(metavar="HASH", help="A hash noted earlier. Some entry must have it."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Check an export offline. Exits 0 if it is intact, else 1, naming the first bad entry."""
    if head is not None and not re.fullmatch(r"[0-9a-f]{64}", head := head.lower()):
        raise PaylatchError("--head takes an entry's hash: 64 hexadecimal digits.")
    try:
        with sys.stdin.buffer if str(file) == "-" else file.open("rb") as lines:
            verified = verify(lines, head)
    except BadJournal as bad:
        if as_json:
            output.print_json(
                {"intact": False, "seq": bad.seq, "line": bad.line, "reason": bad.reason}
            )
        else:
            output.say(str(bad), "bold red")
        raise typer.Exit(1) from None
    if as_json:
        output.print_json({"intact": True, **asdict(verified)})
    else:
        _print_verified(verified)


def _print_verified(verified: Verified) -> None:
    output.say("The journal is intact.", "bold green")
    output.print_fields(
        {
            "Account": verified.account,
            "Ledger": verified.ledger_id,
            "Entries": verified.entries,
            "Signatures": verified.signatures,
            "Head": verified.head,
        }
    )
    for seq in verified.operator_recoveries:
        output.say(f"In entry {seq} the operator enrolled a key that nobody endorsed.", "yellow")
    if verified.known_head_seq is None:
        output.say(
            "A cut tail cannot be ruled out, nor can a rewrite with every later hash redone. "
            "Keep the head somewhere else, and pass it next time as --head."
        )
    elif verified.known_head_seq == verified.entries:
        output.say("The hash you gave is that of the last entry.")
    else:
        output.say(
            f"The hash you gave is that of entry {verified.known_head_seq}. "
            "It vouches for the entries up to there; the journal has grown since."
        )
