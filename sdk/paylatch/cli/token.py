"""`paylatch token` and `paylatch whoami`."""

from typing import Annotated

import typer

from paylatch._operations.access import TokenRole
from paylatch.cli import output
from paylatch.cli.option_groups import Commands
from paylatch.cli.session import Columns, Session

app = Commands()

TokenId = Annotated[str, typer.Argument(help="The token's ID. The owner's own is `owner`.")]


@app.command()
def issue(
    session: Session,
    token_id: Annotated[str, typer.Argument(help="Your name for it.")],
    role: Annotated[TokenRole, typer.Option(help="What it may do.")],
) -> None:
    """Print a new token. The journal names an owner's by its ID, so give each program its own."""
    issued = session.client.issue_token(token_id, role=role)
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
    session.show_list(session.client.tokens(), "tokens", columns)


@app.command()
def rotate(session: Session, token_id: TokenId) -> None:
    """Print a new token in place of this one."""
    rotated = session.client.rotate_token(token_id)
    session.show_token(rotated, "The earlier token no longer works.")


@app.command()
def revoke(session: Session, token_id: TokenId) -> None:
    """Stop a token from working, for good."""
    session.show_done(session.client.revoke_token(token_id), f"Revoked {token_id}.")


def whoami(session: Session) -> None:
    """Say whose token is in use."""
    session.show(
        session.client.whoami(),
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
