"""`paylatch policy get`, `check`, `diff`, `apply`, `schema` and `template`."""

from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path
from typing import Annotated, NamedTuple, cast

import typer

from paylatch._client import Client
from paylatch._policy import Policy, SavedPolicy
from paylatch.cli import output, stale_files
from paylatch.cli.option_groups import Commands
from paylatch.cli.policy_view import policy_fields, print_changes
from paylatch.cli.session import OptionalSession, Session
from paylatch_common.errors import Mistakes, PaylatchError
from paylatch_common.http import Json, Problem
from paylatch_common.policy_files import canonical_text, policy_json, read_policy
from paylatch_common.policy_files.categories import near_misses
from paylatch_common.policy_files.changes import Change, changes
from paylatch_common.policy_files.reading import read_with_version
from paylatch_common.policy_files.schema import policy_schema
from paylatch_common.policy_files.starters import Starter
from paylatch_common.policy_files.versions import FileVersion, bare_tag, policy_yaml
from paylatch_schemas.documents.loosening import folded

app = Commands()

PolicyFile = Annotated[Path, typer.Argument(help="A policy, as YAML or JSON.")]
UnusedCategories = Annotated[
    list[str] | None,
    typer.Option(
        "--unused-category",
        metavar="NAME",
        help="This blocked category is spelt as meant, though it is close to a payee's.",
    ),
]


class Draft(NamedTuple):
    policy: Json
    version: FileVersion | None


@app.command()
def get(session: Session, agent: Annotated[str, typer.Argument(help="The agent's ID.")]) -> None:
    """Print an agent's policy as a file to edit. It cannot undo a change that is made later."""
    client = session.client
    number = client.get_agent(agent).policy_version
    saved = client.get_policy(agent, version=number)
    version = FileVersion(client.whoami().account or "", agent, number, bare_tag(saved.etag))
    session.show(
        {"version": str(version), "policy": saved.document},
        lambda _: print(policy_yaml(saved.document, version), end=""),
    )


@app.command()
def check(file: PolicyFile) -> None:
    """Print a policy file as canonical JSON, or exit 1 with each error. Offline."""
    print(canonical_text(read_policy(file)))


@app.command()
def diff(
    session: OptionalSession,
    file: PolicyFile,
    agent: Annotated[
        str | None, typer.Option(metavar="ID", help="Compare with this agent's live policy.")
    ] = None,
    against: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Compare with this earlier file. Offline.")
    ] = None,
    unused: UnusedCategories = None,
) -> None:
    """Say what a policy file would change, and whether each change loosens or tightens."""
    if agent is not None and against is None:
        client = session.client
        (draft, version), live = read_for_account(client, file, unused), client.get_policy(agent)
        found = changes(live.document, draft)
        if found and (version := stale_files.own_version(client, file, agent, version)):
            stale_files.warn_if_stale(client, file, version, live)
    elif against is not None and agent is None:
        found = changes(policy_json(read_policy(against)), policy_json(read_policy(file)))
    else:
        raise typer.BadParameter("give either --agent ID or --against FILE")
    session.show(
        _report(found), lambda _: print_changes(found) if found else output.say("No changes.")
    )


@app.command()
def apply(
    session: Session,
    file: PolicyFile,
    agent: Annotated[str, typer.Option(metavar="ID", help="Whose policy it becomes.")],
    create: Annotated[
        bool, typer.Option("--create", help="If there is no such agent, make it; prints its token.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Loosen without asking.")] = False,
    unused: UnusedCategories = None,
) -> None:
    """Make a file an agent's policy. Shows what changes, and asks before it loosens anything."""
    client = session.client
    draft, version = read_for_account(client, file, unused)
    if (live := _live_policy(client, agent)) is None:
        if not create:
            raise PaylatchError(f"There is no agent {agent!r}. To make it, add --create.")
        output.print_fields(policy_fields(draft), stderr=True)
        create_agent(session, agent, draft)
        return
    version = stale_files.own_version(client, file, agent, version)
    if found := changes(live.document, draft):
        if version:
            stale_files.refuse_if_stale(client, file, version, live, draft)
        print_changes(found, stderr=True)
        must_ask = any(change.may_loosen for change in found) and not yes
        if must_ask and not output.confirm(f"This loosens the policy of {agent}. Apply it?"):
            raise PaylatchError("Nothing was changed. To loosen without being asked, add --yes.")
        live = _replace(client, agent, draft, live)
    if version:
        stale_files.bring_up_to_date(client, file, version, live)
    done = f"Applied {file} to {agent}." if found else f"{agent} has this policy already."
    session.show_done(_report(found), done)


@app.command()
def schema() -> None:
    """Print the JSON Schema of a policy, for editors and other tools."""
    output.print_json(policy_schema())


@app.command()
def template(
    name: Annotated[Starter | None, typer.Argument(help="Default: list them.")] = None,
) -> None:
    """Print a starter policy. Each allows more than the one before."""
    if name is None:
        output.print_fields({starter.value: starter.summary for starter in Starter})
    else:
        print(name.text, end="")


def create_agent(session: Session, agent: str, policy: Json) -> None:
    created = session.client.create_agent(agent, cast(Policy, policy))
    session.show_token(created, f"Created agent {agent}.")


def read_for_account(client: Client, file: Path, unused: list[str] | None) -> Draft:
    """The file's policy, unless a category that it blocks looks like a slip of the keys."""
    policy, version = read_with_version(file)
    if blocked := folded(policy.blocked_categories or ()):
        in_use = (payee.category for payee in client.payees() if payee.category)
        if slips := [
            f"{file}: blocked_categories: no payee is in {name!r}, so it blocks nothing; did you "
            f"mean {alike!r}? If it is right as it is, add --unused-category {name!r}."
            for name, alike in near_misses(blocked, in_use).items()
            if name not in folded(unused or ())
        ]:
            raise Mistakes(*slips)
    return Draft(policy_json(policy), version)


def _live_policy(client: Client, agent: str) -> SavedPolicy | None:
    try:
        return client.get_policy(agent)
    except Problem as problem:
        if problem.status != HTTPStatus.NOT_FOUND:
            raise
        return None


def _replace(client: Client, agent: str, draft: Json, live: SavedPolicy) -> SavedPolicy:
    try:
        return client.set_policy(agent, cast(Policy, draft), if_match=live.etag)
    except Problem as problem:
        if problem.status != HTTPStatus.PRECONDITION_FAILED:
            raise
        raise PaylatchError(
            "The policy changed while you read this. Run the command again."
        ) from None


def _report(found: Sequence[Change]) -> Json:
    return {
        "loosens": any(change.may_loosen for change in found),
        "changes": [change._asdict() for change in found],
    }
