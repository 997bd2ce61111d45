"""Keeps a file from `paylatch policy get` from undoing a change that was made after it."""

from http import HTTPStatus
from pathlib import Path

from paylatch._client import Client
from paylatch._policy import SavedPolicy
from paylatch.cli import output
from paylatch.cli.policy_view import print_changes
from paylatch_common.errors import PaylatchError
from paylatch_common.http import Json, Problem
from paylatch_common.policy_files.changes import changes
from paylatch_common.policy_files.versions import MARK, FileVersion, advance_version, bare_tag


def own_version(
    client: Client, file: Path, agent: str, version: FileVersion | None
) -> FileVersion | None:
    """A copy of another agent's policy has no version of this one."""
    if version is None or (version.account, version.agent) == (client.whoami().account, agent):
        return version
    output.remark(
        f"{file} was made from the policy of {version.agent} in {version.account}, "
        "so it is not checked for later changes to this one."
    )
    return None


def warn_if_stale(client: Client, file: Path, version: FileVersion, live: SavedPolicy) -> None:
    if _is_stale(version, _origin(client, version), live):
        output.remark(
            f"The policy has changed since {file} was made, so `apply` will refuse it.", "yellow"
        )


def refuse_if_stale(
    client: Client, file: Path, version: FileVersion, live: SavedPolicy, draft: Json
) -> None:
    if not _is_stale(version, origin := _origin(client, version), live):
        return
    if origin is None:
        tables = {"The file would now change:": changes(live.document, draft)}
    else:
        tables = {
            "Changed since the file was made:": changes(origin, live.document),
            "Your own edit:": changes(origin, draft),
        }
    for title, found in tables.items():
        if found:
            output.remark(title, "bold")
            print_changes(found, stderr=True)
    raise PaylatchError(
        f"Nothing was changed: the policy of {version.agent} has changed since {file} was made. "
        f"Get a new file with `paylatch policy get {version.agent}`, and make your edit again "
        f"there. Or, to undo the later changes, delete this file's {MARK} line."
    )


def bring_up_to_date(client: Client, file: Path, version: FileVersion, live: SavedPolicy) -> None:
    """The file now says what is live, so its next edit starts from there."""
    if (tag := bare_tag(live.etag)) == version.tag or not file.is_file():
        return
    try:
        number = client.get_agent(version.agent).policy_version
        advance_version(file, version, version._replace(number=number, tag=tag))
    except (PaylatchError, OSError) as error:
        output.remark(f"{file} keeps its old version, so get it again before you edit it: {error}")


def _origin(client: Client, version: FileVersion) -> Json | None:
    """The policy that the file was made from, unless a restore has lost it."""
    try:
        saved = client.get_policy(version.agent, version=version.number)
    except Problem as problem:
        if problem.status != HTTPStatus.NOT_FOUND:
            raise
        return None
    return saved.document if bare_tag(saved.etag) == version.tag else None


def _is_stale(version: FileVersion, origin: Json | None, live: SavedPolicy) -> bool:
    if bare_tag(live.etag) == version.tag:
        return False
    return origin is None or bool(changes(origin, live.document))  # Another order is no change.
