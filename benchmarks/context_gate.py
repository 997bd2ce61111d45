"""How often the context gate applies or discards a result against a generated user's wish."""

from collections.abc import Callable, Iterable, Sequence
from random import Random
from typing import Annotated, Final, NamedTuple

import typer

from benchmarks.context_gate_core import ITS_REQUEST, VIEW_FIELDS, Core, Integration, Result
from benchmarks.context_gate_user import STORIES, Verdict, session

Method = Callable[[Result], Verdict]

FLAWS: Final = {
    "None": Integration(),
    "Agent declares nothing": Integration(cosmetic=(), invalidating=()),
    "Agent calls the document cosmetic": Integration((*VIEW_FIELDS, "document", "text")),
    "Agent calls its request cosmetic": Integration((*VIEW_FIELDS, ITS_REQUEST), ()),
    "Agent calls scrolling invalidating": Integration(VIEW_FIELDS[1:], (ITS_REQUEST, "scroll")),
    "Agent forgets `supersedes`": Integration(supersedes=False),
    "Platform omits the document's name": Integration(omitted="document"),
    "Platform omits the request": Integration(omitted="request"),
    "Platform's last report comes late": Integration(last_report_is_late=True),
}


def gate(result: Result) -> Verdict:
    return result.gate


def always_apply(_: Result) -> Verdict:
    return "apply"


def hash_everything(result: Result) -> Verdict:
    return "apply" if result.context_is_identical else "discard"


class Errors(NamedTuple):
    """Per thousand results: each verdict, given where the user wanted another."""

    applies: float
    discards: float
    advisories: float

    @classmethod
    def of(cls, method: Method, results: Sequence[Result]) -> "Errors":
        wrong = [method(result) for result in results if method(result) != result.wanted]
        verdicts: tuple[Verdict, ...] = ("apply", "discard", "advisory")
        return cls(*(1000 * wrong.count(verdict) / len(results) for verdict in verdicts))

    def __str__(self) -> str:
        return " / ".join(f"{rate:.0f}" for rate in self)


def evaluate(
    integration: Integration, sessions: int, seed: int, *, limited: bool = False
) -> dict[str, list[Result]]:
    """So many sessions of each kind. A seed gives the same ones under every integration."""
    core = Core(integration, VIEW_FIELDS if limited else None)
    return {
        kind: [
            result
            for number in range(sessions)
            for result in core.play(session(kind, Random(f"{seed}/{kind}/{number}")))
        ]
        for kind in STORIES
    }


def pooled(by_kind: dict[str, list[Result]]) -> list[Result]:
    return [result for results in by_kind.values() for result in results]


def _print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(f"\n| {' | '.join(headers)} |\n{'|---' * len(headers)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")


def main(
    sessions: Annotated[int, typer.Option(min=1, help="Of each kind.")] = 250,
    flawed_sessions: Annotated[int, typer.Option(min=1, help="Of each kind, for each flaw.")] = 125,
    seed: int = 1,
) -> None:
    """Prints false applies / false discards / false advisories, per thousand results."""
    by_kind = evaluate(Integration(), sessions, seed)
    everything = pooled(by_kind)
    methods = (gate, always_apply, hash_everything)
    print("False applies / false discards / false advisories, per thousand results.")
    _print_table(
        ("The user", "Results", "Gate", "Always apply", "Hash everything"),
        (
            (kind, len(results), *(Errors.of(method, results) for method in methods))
            for kind, results in (by_kind | {"All": everything}).items()
        ),
    )

    rows = []
    for flaw, integration in FLAWS.items():
        free = pooled(evaluate(integration, flawed_sessions, seed))
        limited = pooled(evaluate(integration, flawed_sessions, seed, limited=True))
        errors = Errors.of(gate, free), Errors.of(gate, limited), Errors.of(hash_everything, free)
        rows.append((flaw, len(free), *errors))
        everything += free + limited
    _print_table(("Flaw", "Results", "Gate", "With `cosmetic_fields`", "Hash everything"), rows)
    lost = sum(not result.is_kept for result in everything)
    print(f"\nOverwritten or dropped in silence: {lost} of {len(everything)} results.")


if __name__ == "__main__":
    typer.run(main)
