"""The few kinds of request that every operation is made of."""

from collections.abc import Callable
from dataclasses import dataclass
from http import HTTPStatus
from typing import Final, Generic, TypeVar

from paylatch._results import parse
from paylatch_common.errors import PaylatchError
from paylatch_common.flow import Flow
from paylatch_common.http import Call, Json, NoAnswer, OutcomeUnknown, Problem, Query

T = TypeVar("T")

# The gateway gives these without asking the ledger, so they say nothing of an earlier try.
_BEFORE_THE_LEDGER: Final = (401, 403, 408, 429)


@dataclass(frozen=True)
class Pages(Generic[T]):
    kind: type[T]
    path: str
    query: Query | None = None

    def after(self, cursor: str | None) -> Flow[tuple[list[T], str | None]]:
        answer = yield Call("GET", self.path, query={**(self.query or {}), "cursor": cursor})
        return [parse(item, self.kind) for item in answer["items"]], answer["next"]


def get(kind: type[T], path: str, query: Query | None = None) -> Flow[T]:
    return parse((yield Call("GET", path, query=query)), kind)


def post(kind: type[T], path: str, body: Json | None = None) -> Flow[T]:
    return parse((yield from write(Call("POST", path, body))), kind)


def put(kind: type[T], path: str, body: Json) -> Flow[T]:
    return parse((yield from write(Call("PUT", path, body))), kind)


def write(call: Call) -> Flow[Json]:
    """Raises a `Problem` only if it is the ledger's last word."""
    try:
        return (yield call)
    except NoAnswer:
        raise
    except PaylatchError as error:
        if isinstance(error, Problem) and _is_conclusive(error):
            raise
        raise _unknown(error) from error


def write_once(
    call: Call,
    refused: HTTPStatus,
    path: str,
    is_done: Callable[[Json, Problem], bool],
    *,
    is_proof: bool = False,
) -> Flow[Json]:
    """For a write that works once, so that its retry after a lost answer is `refused`.

    It has then succeeded if what is now at `path` shows it. Where nobody else could have written
    that, it `is_proof` also of a success in an earlier call.
    """
    try:
        return (yield from write(call))
    except Problem as problem:
        if problem.status != refused or not (problem.after_doubt or is_proof):
            raise
        try:
            present = yield Call("GET", path)
        except PaylatchError as error:
            raise (_unknown(problem) if problem.after_doubt else problem) from error
        if not is_done(present, problem):
            raise
        return present


def _is_conclusive(problem: Problem) -> bool:
    in_doubt = problem.after_doubt and problem.status in _BEFORE_THE_LEDGER
    return problem.status < 500 and not in_doubt


def _unknown(cause: PaylatchError) -> OutcomeUnknown:
    return OutcomeUnknown(f"{cause} The outcome is not known: retry the same request.")
