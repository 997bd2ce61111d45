"""`ETag`, `If-Match` and `If-None-Match`."""

from typing import Annotated, Any, Final

from fastapi import Depends, Header, Request, Response

from paylatch_services.operations.editing import Precondition

TAGGED: Final[dict[int | str, dict[str, Any]]] = {
    200: {
        "headers": {
            "ETag": {"description": "For `If-Match` in an edit.", "schema": {"type": "string"}}
        }
    }
}


def set_etag(response: Response, tag: str) -> None:
    response.headers["ETag"] = f'"{tag}"'


def _tags(lines: list[str]) -> frozenset[str]:
    """A proxy that compresses marks a tag as weak, and a shell eats its quotes."""
    given = (each.strip() for line in lines for each in line.split(","))
    return frozenset(each.removeprefix("W/").strip('"') for each in given)


# The headers are parameters only for OpenAPI, since either may come on several lines.
async def _precondition(
    request: Request,
    if_match: Annotated[
        str | None, Header(description="The `ETag` that was read. If it is stale: 412.")
    ] = None,
    if_none_match: Annotated[
        str | None, Header(description="With `*`, what exists already is not replaced: 412.")
    ] = None,
) -> Precondition:
    return Precondition(
        None if if_match is None else _tags(request.headers.getlist("if-match")),
        frozenset() if if_none_match is None else _tags(request.headers.getlist("if-none-match")),
    )


Conditional = Annotated[Precondition, Depends(_precondition)]
