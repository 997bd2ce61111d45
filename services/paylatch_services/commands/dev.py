"""`paylatch dev`."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from paylatch_infra.errors import StackError
from paylatch_infra.signals import until_signalled
from paylatch_services.commands.dev_folder import SELLER_PORT
from paylatch_services.commands.dev_stack import DevStack
from paylatch_services.sandbox.errors import SandboxError

_KEEP_AGENTS_OUT = """
Whoever can read {data} controls the money, so an agent must not be able to.
Only your user can. Run an agent that has a shell as another user, with only its own token:
    sudo -u agent env PAYLATCH_URL={url} PAYLATCH_TOKEN=... YOUR_AGENT"""


def dev(
    data: Annotated[
        Path, typer.Option(metavar="DIR", help="Where data, logs and dev.json are kept.")
    ] = Path(".paylatch"),
    port: Annotated[
        int | None,
        typer.Option(metavar="N", help="The gateway's port. Default: as last time, or a free one."),
    ] = None,
    rails: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Your own rails, in place of the sandbox bank."),
    ] = None,
    chain: Annotated[
        bool,
        typer.Option(
            "--chain", help="Add a local chain, a wallet and a seller. The folder then keeps them."
        ),
    ] = False,
    seller_port: Annotated[
        int | None,
        typer.Option(
            metavar="N", help=f"The sample seller's port. Default: as last time, or {SELLER_PORT}."
        ),
    ] = None,
) -> None:
    """Run Kafka, Redis, the sandbox bank and every role on loopback, until stopped."""
    stack = DevStack(
        data, port=port, rails=rails, chain=chain, seller_port=seller_port, shared=True
    )
    with until_stopped(), stack:
        typer.echo(f"Paylatch is ready at {stack.url}")
        typer.echo(f"Sign in to the console, once, at {stack.new_start_link()}")
        if stack.chain:
            typer.echo(stack.chain.describe())
        typer.echo(f"The operator token is in {data / 'dev.json'}. Ctrl-C stops everything.")
        typer.echo(_KEEP_AGENTS_OUT.format(data=data, url=stack.url))
        # Not signal.pause(), which sleeps on if another thread receives the signal.
        while True:
            time.sleep(1)


@contextmanager
def until_stopped() -> Iterator[None]:
    """Ends quietly on Ctrl-C. If the stack fails, prints why and exits 1."""
    try:
        with until_signalled():
            yield
    except (StackError, SandboxError) as error:
        typer.echo(str(error), err=True)
        raise typer.Exit(1) from None
