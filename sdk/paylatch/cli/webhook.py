"""`paylatch webhook`."""

from collections.abc import Callable
from typing import Annotated, get_args

import typer

from paylatch.cli.option_groups import Commands
from paylatch.cli.session import Columns, Session
from paylatch_common.http import Json
from paylatch_schemas.webhooks import Subject

app = Commands()

WebhookId = Annotated[str, typer.Argument(help="A name of your choice for the webhook.")]


def _delivery(field: str, otherwise: str | None = None) -> Callable[[Json], object]:
    return lambda webhook: webhook["delivery"][field] if webhook["delivery"] else otherwise


_COLUMNS: Columns = {
    "Webhook": "id",
    "Origin": "origin",
    "Subjects": "subjects",
    "Agent": "agent",
    "Delivery": _delivery("state", "no notifier reports"),
    "Delivered": _delivery("delivered"),
    "Waiting": _delivery("waiting"),
    "Abandoned": _delivery("abandoned"),
    "Last error": _delivery("last_error"),
}


@app.command("set")
def set_webhook(
    session: Session,
    webhook: WebhookId,
    address: Annotated[str, typer.Argument(metavar="URL", help="Where notices are posted.")],
    subject: Annotated[
        list[str] | None,
        typer.Option(help=f"One of {', '.join(get_args(Subject))}. Repeats. Default: all."),
    ] = None,
    agent: Annotated[str | None, typer.Option(help="Only what concerns this agent.")] = None,
    rotate: Annotated[bool, typer.Option("--rotate", help="Replace the signing secret.")] = False,
) -> None:
    """Add or replace a webhook, and print its signing secret."""
    saved = session.client.set_webhook(
        webhook, address, subjects=subject or None, agent=agent, rotate=rotate
    )
    advice = f"Saved webhook {webhook}. Check its notices with this secret."
    session.show_secret(saved, "secret", advice)


@app.command("list")
def list_webhooks(session: Session) -> None:
    """List the account's webhooks, with how delivery is going."""
    session.show_list(session.client.webhooks(), "webhooks", _COLUMNS)


@app.command()
def remove(session: Session, webhook: WebhookId) -> None:
    """Stop a webhook's notices, also those that still wait."""
    removed = session.client.remove_webhook(webhook)
    session.show_done(removed, f"Removed webhook {webhook}.")
