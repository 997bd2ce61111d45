"""Asks before a command does what cannot be undone."""

from typing import Annotated

import typer

from paylatch.cli import output
from paylatch_common.errors import PaylatchError

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do it without asking.")]
Retired = Annotated[bool, typer.Option("--retired", help="Also list those that are retired.")]


def confirm(question: str, *, yes: bool) -> None:
    if not (yes or output.confirm(question)):
        raise PaylatchError("Nothing was changed. To do it without being asked, add --yes.")
