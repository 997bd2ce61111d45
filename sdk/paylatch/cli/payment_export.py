"""`paylatch payment export` and `totals`."""

import hashlib
import shutil
import sys
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import Annotated, Final, Literal

import httpx
import typer
from rich.text import Text

from paylatch.cli import output
from paylatch.cli.arguments import Metadata, metadata_of
from paylatch.cli.audit import save_whole
from paylatch.cli.session import Session
from paylatch_common.errors import PaylatchError
from paylatch_common.http import Call, Json, NoAnswer, route
from paylatch_common.text import visible

_PATIENCE_S: Final = 3600  # A gateway answers only once it has written the whole file.
_SELDOM: Final = ("refunded", "reversed", "returned", "fees", "differences")


def _text(metavar: str, help: str, *names: str) -> object:
    return typer.Option(*names, metavar=metavar, help=help)


@dataclass(frozen=True)
class Selection:
    month: Annotated[str | None, _text("YYYY-MM", "In the account's time zone.")] = None
    first_day: Annotated[str | None, _text("DAY", "In place of a month.", "--from")] = None
    last_day: Annotated[str | None, _text("DAY", "Included.", "--to")] = None
    dated_by: Annotated[
        Literal["settlement", "proposal"],
        typer.Option(help="What puts a payment in the period. The books go by settlement."),
    ] = "settlement"
    status: Annotated[str | None, _text("STATUS", "Its status now, such as settled.")] = None
    agent: Annotated[str | None, _text("ID", "Only this agent's.")] = None
    payee: Annotated[str | None, _text("ID", "Only to this payee.")] = None
    approver: Annotated[str | None, _text("ID", "Only those that this approver signed.")] = None
    reference: Annotated[str | None, _text("TEXT", "Only with this reference.")] = None
    metadata: Metadata = None
    delegation: Annotated[str | None, _text("ID", "Only under this one, or one below it.")] = None
    since: Annotated[str | None, _text("TIME", "Proposed from, in RFC 3339.")] = None
    until: Annotated[str | None, _text("TIME", "Proposed before, likewise.")] = None

    def query(self) -> Json:
        labels = {f"metadata.{key}": value for key, value in metadata_of(self.metadata).items()}
        return asdict(self) | {"metadata": None} | labels


def export(
    session: Session,
    file: Annotated[
        Path, typer.Argument(help="Ends in .xlsx or .csv. With - CSV goes to standard output.")
    ],
    selection: Selection,
) -> None:
    """Write a spreadsheet with a row for each payment, and its metadata."""
    _save(session, "payments", selection.query(), file)


def totals(
    session: Session,
    by: Annotated[str, typer.Option(metavar="WHAT", help="agent, payee or metadata.KEY.")],
    file: Annotated[
        Path | None, typer.Option("--output", metavar="FILE", help="Ends in .xlsx or .csv.")
    ] = None,
    *,
    selection: Selection,
) -> None:
    """Sum the payments by agent, payee or a key of their metadata, in each currency."""
    query = selection.query() | {"by": by}
    if file is None:
        session.show(session.api.call(_call("totals", query)), _print_totals)
    else:
        _save(session, "totals", query, file)


def _call(what: str, query: Json) -> Call:
    return Call("GET", route("exports", what), query=query, held_s=_PATIENCE_S)


def _save(session: Session, what: str, query: Json, file: Path) -> None:
    is_piped = str(file) == "-"
    form = "csv" if is_piped else file.suffix.lower().removeprefix(".")
    if form not in ("xlsx", "csv"):
        raise PaylatchError(f"The name {file} must end in .xlsx for a spreadsheet, or in .csv.")
    if is_piped and session.as_json:
        raise PaylatchError("--json describes the file that was written, so it needs a name.")
    with closing(session.api.send(_call(what, query | {"format": form}), stream=True)) as answer:
        if is_piped:
            _print_whole(_checked(answer))
        else:
            save_whole(_checked(answer), file)
    rows, seq, head = (answer.headers[f"Paylatch-{name}"] for name in ("Rows", "Seq", "Head"))
    if session.as_json:
        output.print_json({"file": str(file), "rows": int(rows), "seq": int(seq), "head": head})
    else:
        output.remark(f"Rows written: {rows}. As of seq {seq}, head {head}.")


def _checked(answer: httpx.Response) -> Iterator[bytes]:
    """A proxy may drop the length, and then end a broken answer as if it were complete."""
    digest = hashlib.sha256()
    try:
        for chunk in answer.iter_bytes():
            digest.update(chunk)
            yield chunk
    except httpx.RequestError as error:
        raise NoAnswer(f"The download broke off: {error}. Nothing was written.") from None
    if digest.hexdigest() != answer.headers["Paylatch-Sha256"]:
        raise NoAnswer("The download was cut short, or changed on its way. Nothing was written.")


def _print_whole(chunks: Iterator[bytes]) -> None:
    """A pipe cannot take back half a file."""
    with TemporaryFile() as whole:
        whole.writelines(chunks)
        whole.seek(0)
        shutil.copyfileobj(whole, sys.stdout.buffer)


def _print_totals(document: Json) -> None:
    first, last = document["first_day"] or "the start", document["last_day"] or "now"
    output.say(f"From {first} to {last} ({document['timezone']}), by {document['dated_by']}.")
    if not (items := document["items"]):
        output.say("No payments.")
        return
    used = [name for name in _SELDOM if any(item[name].strip("0.") for item in items)]
    names = ["payments", "paid", *used, "net", "open", "in_doubt"]
    by = document["by"]
    output.print_rows(
        [
            visible(by.removeprefix("metadata.")) if "." in by else by.capitalize(),
            "Currency",
            *(name.replace("_", " ").capitalize() for name in names),
        ],
        (
            [each["group"], each["currency"], *(Text(str(each[n]), justify="right") for n in names)]
            for each in items
        ),
    )
