"""Writes that apply only to the version that was read, so that they undo nobody's change."""

from http import HTTPStatus

from paylatch._operations.requests import write, write_once
from paylatch_common.flow import Flow
from paylatch_common.http import Call, Json, Problem, require_etag


def replace_policy(path: str, policy: Json, if_match: str | None) -> Flow[Json]:
    call = Call("PUT", path, policy, headers=_unless_changed(if_match))
    return write_once(
        call, HTTPStatus.PRECONDITION_FAILED, path, lambda live, _: _is_policy(live, policy)
    )


def replace_payee(path: str, payee: Json, if_match: str | None) -> Flow[Json]:
    call = Call("PUT", path, payee, headers=_unless_changed(if_match))
    return write_once(
        call, HTTPStatus.PRECONDITION_FAILED, path, lambda saved, _: _is_payee(saved, payee)
    )


def add_payee(path: str, payee: Json) -> Flow[Json]:
    try:
        return (yield from write(Call("PUT", path, payee, headers={"If-None-Match": "*"})))
    except Problem as problem:
        if problem.status != HTTPStatus.PRECONDITION_FAILED:
            raise
        saved = yield Call("GET", path)
        if saved.get("retired") or not _is_payee(saved, payee):
            raise
        return saved


def _unless_changed(etag: str | None) -> dict[str, str]:
    return {} if etag is None else {"If-Match": require_etag(etag)}


def _is_policy(live: Json, sent: Json) -> bool:
    # A gateway fills in defaults and decimals. Only this rare path needs the slow import.
    from paylatch_schemas.documents.policy import PolicyDocument

    try:
        ours, theirs = (PolicyDocument.model_validate(each).to_policy() for each in (sent, live))
    except ValueError:  # One of them has a rule that is newer than this client.
        return live == sent
    return ours == theirs


def _is_payee(saved: Json, sent: Json) -> bool:
    return (
        (saved["name"], saved["category"]) == (sent["name"], sent.get("category"))
        and saved["destinations"].keys() == sent["destinations"].keys()
        and all(
            saved["destinations"][rail] in _spellings(address)
            for rail, address in sent["destinations"].items()
        )
    )


def _spellings(address: str) -> tuple[str, ...]:
    """A rail may store an address without its spaces, and in one case."""
    compact = "".join(address.split())
    return address, compact, compact.upper(), compact.lower()
