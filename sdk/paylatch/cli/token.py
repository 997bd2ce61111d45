"""`paylatch token` and `paylatch whoami`."""

from typing import Annotated, Literal

import typer

from paylatch.cli import output
from paylatch.cli.option_groups import Commands
from paylatch.cli.session import Columns, Session
from paylatch_common.http import route

app = Commands()

TokenId = Annotated[str, typer.Argument(help="The token's ID. The owner's own is `owner`.")]
Role = Literal["reporter", "approver", "auditor", "monitor"]


@app.command()
def issue(
    session: Session,
    token_id: Annotated[str, typer.Argument(help="Your name for it.")],
    role: Annotated[Role, typer.Option(help="What it may do.")],
) -> None:
    """Print a new token that may do less than the owner's."""
    issued = session.api.post(route("tokens"), {"id": token_id, "role": role})
    session.show_token(issued, f"Issued {token_id}, with the role {role}.")


@app.command("list")
def list_tokens(session: Session) -> None:
    """List the account's tokens. Agents' are under `paylatch agent keys`."""
    columns: Columns = {
        "Token": "id",
        "Role": "role",
        "Issued": "issued_at",
        "Used": "used",
        "State": output.credential_state,
    }
    session.show_list(session.api.items(route("tokens")), "tokens", columns)


@app.command()
def rotate(session: Session, token_id: TokenId) -> None:
    """Print a new token in place of this one."""
    rotated = session.api.post(route("tokens", token_id, "rotate"))
    session.show_token(rotated, "The earlier token no longer works.")


@app.command()
def revoke(session: Session, token_id: TokenId) -> None:
    """Stop a token from working, for good."""
    session.show_done(session.api.post(route("tokens", token_id, "revoke")), f"Revoked {token_id}.")


def whoami(session: Session) -> None:
    """Say whose token is in use."""
    session.show(
        session.api.get(route("whoami")),
        lambda who: output.print_fields(
            {
                "Role": who["role"],
                "Account": who["account"],
                "Agent": who["agent"],
                "Delegation": who.get("delegation"),
                "Gateway": session.api.url,
            }
        ),
    )
