"""Turns what was typed into parts of a request."""

import math
from collections.abc import Iterable
from typing import Annotated

import typer

from paylatch_common.http import Json
from paylatch_schemas.policy import RiskLevel

Run = Annotated[str | None, typer.Option(metavar="ID", help="The mandate's run that it pays for.")]
Task = Annotated[
    str | None, typer.Option(metavar="ID", help="The task whose context must still hold.")
]
Level = Annotated[RiskLevel, typer.Argument(help="Elevated asks a person, and high denies.")]
Metadata = Annotated[
    list[str] | None,
    typer.Option(metavar="KEY=VALUE", help="A label, such as a cost centre. Repeatable."),
]


def given(**fields: object) -> Json:
    return {name: value for name, value in fields.items() if value is not None}


def by_rail(pairs: Iterable[str], option: str) -> dict[str, str]:
    """Reads repeated `RAIL=VALUE` options, keeping their order."""
    values: dict[str, str] = {}
    for pair in pairs:
        rail, _, value = pair.partition("=")
        if not (rail and value):
            raise typer.BadParameter(
                f"write a rail and a value: sandbox={rail!r}", param_hint=option
            )
        if rail in values:
            raise typer.BadParameter(f"the rail {rail!r} is named twice", param_hint=option)
        values[rail] = value
    return values


def metadata_of(pairs: Iterable[str] | None) -> dict[str, str]:
    metadata: dict[str, str] = {}
    for pair in pairs or ():
        key, equals, value = pair.partition("=")
        if not (key and equals):
            raise typer.BadParameter(f"write KEY=VALUE, not {pair!r}", param_hint="--metadata")
        if key in metadata:
            raise typer.BadParameter(f"the key {key!r} is named twice", param_hint="--metadata")
        metadata[key] = value
    return metadata


def finite(number: float | None) -> float | None:
    if number is not None and not math.isfinite(number):
        raise typer.BadParameter("give a number, such as 10")
    return number
