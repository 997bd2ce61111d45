"""Results go to stdout and remarks to stderr. Nothing printed is ever read as markup."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from contextlib import redirect_stdout
from typing import Final

import typer
from rich.console import Console
from rich.padding import Padding
from rich.table import Column, Table
from rich.text import Text

from paylatch_common.text import visible

_UNWRAPPED: Final = 100_000  # A pipe gets one row to a line, for grep.

_COLOURS: Final = {
    **dict.fromkeys(("settled", "pass", "active", "kept", "approved"), "green"),
    **dict.fromkeys(("awaiting_approval", "unknown", "escalate", "paused"), "yellow"),
    **dict.fromkeys(("not tested", "suspended", "needs rotating"), "yellow"),
    **dict.fromkeys(("broken", "rejected"), "red"),
    **dict.fromkeys(("denied", "failed", "cancelled", "returned", "deny", "revoked"), "red"),
}


def _console(*, stderr: bool = False) -> Console:
    is_terminal = (sys.stderr if stderr else sys.stdout).isatty()
    return Console(stderr=stderr, width=None if is_terminal else _UNWRAPPED)


def _cell(value: object) -> Text:
    if isinstance(value, Text):
        return value
    if isinstance(value, bool):
        return Text("yes" if value else "no")
    if isinstance(value, list | tuple):
        value = ", ".join(map(str, value)) or None
    return Text("-", "dim") if value is None else Text(visible(str(value)))


def _print_indented(block: Table | Text, *, indent: int = 0, stderr: bool = False) -> None:
    _console(stderr=stderr).print(Padding(block, (0, 0, 0, indent), expand=False))


def state(word: str) -> Text:
    return Text(visible(word), _COLOURS.get(word, ""))


def credential_state(credential: Mapping[str, object]) -> Text:
    if credential["revoked"]:
        return state("revoked")
    return state("active" if credential.get("works", True) else "needs rotating")


def say(message: str, style: str = "") -> None:
    _console().print(Text(visible(message), style), soft_wrap=True)


def remark(message: str, style: str = "") -> None:
    _console(stderr=True).print(Text(visible(message), style), soft_wrap=True)


def confirm(question: str) -> bool:
    """Without anyone to answer, the answer is no."""
    try:
        with redirect_stdout(sys.stderr):  # The prompt's last space would go to stdout.
            return typer.confirm(visible(question), err=True)
    except typer.Abort:
        return False


def paragraph(message: str, style: str = "", *, indent: int = 0) -> None:
    _print_indented(Text(visible(message), style), indent=indent)


def heading(title: str, *, indent: int = 0) -> None:
    say("")
    paragraph(title, "bold", indent=indent)


def print_json(document: object) -> None:
    print(json.dumps(document, indent=2))


def print_fields(fields: Mapping[str, object], *, indent: int = 0, stderr: bool = False) -> None:
    """Names and values, without those that are None."""
    grid = Table.grid(Column(style="dim", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in fields.items():
        if value is not None:
            grid.add_row(_cell(name), _cell(value))
    _print_indented(grid, indent=indent, stderr=stderr)


def print_rows(
    headers: Sequence[str],
    rows: Iterable[Sequence[object]],
    *,
    indent: int = 0,
    stderr: bool = False,
) -> None:
    # Folded, not cut short: half an ID or an amount would mislead.
    columns = (Column(header, overflow="fold") for header in headers)
    table = Table(*columns, box=None, pad_edge=False, header_style="dim")
    for row in rows:
        table.add_row(*map(_cell, row))
    _print_indented(table, indent=indent, stderr=stderr)
