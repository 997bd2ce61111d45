"""Every command, and where its code is. Only the one that is invoked is imported."""

import pkgutil
from collections.abc import Mapping
from typing import Annotated, Any, Final, NamedTuple

import typer

from paylatch.cli.option_groups import Commands
from paylatch_common.errors import PaylatchError

SERVER_COMMANDS: Final = "paylatch.commands"

_RUN, _SET_UP, _PAY, _PROVE = "Run Paylatch", "Set up", "Pay", "Prove"
_LATER = "Work that outlives the conversation"


class Listing(NamedTuple):
    """`code` is in this package. A command without it comes from an entry point."""

    panel: str
    summary: str
    code: str | None = None
    extra: str | None = None


CATALOGUE: Final[Mapping[str, Listing]] = {
    "demo": Listing(_RUN, "Tell the demo story on a throwaway stack.", extra="dev-stack"),
    "dev": Listing(_RUN, "Run all of Paylatch on this machine.", extra="dev-stack"),
    "init": Listing(_RUN, "Make the topics, and each role's ACLs.", extra="server"),
    "doctor": Listing(_RUN, "Check a deployment for what could lose money.", extra="server"),
    "serve": Listing(_RUN, "Run one role against your own Kafka and Redis.", extra="server"),
    "caches": Listing(_RUN, "Prepare an upgrade, beside the running version.", extra="server"),
    "backup": Listing(_RUN, "Write the ledger to one file, while it runs.", extra="server"),
    "restore": Listing(_RUN, "Restore a ledger, and hold its accounts.", extra="server"),
    "account": Listing(_SET_UP, "Open, cap, pause, suspend and close accounts.", "account:app"),
    "payee": Listing(_SET_UP, "Say who can be paid and where, or ask to.", "payee:app"),
    "agent": Listing(_SET_UP, "Create, pause, resume and retire agents.", "agent:app"),
    "policy": Listing(_SET_UP, "Write, check and change what an agent may spend.", "policy:app"),
    "approver": Listing(_SET_UP, "Enrol the devices that people sign with.", "approver:app"),
    "people": Listing(_SET_UP, "Invite people to the console, and remove them.", "people:app"),
    "token": Listing(_SET_UP, "Issue, rotate and revoke an account's tokens.", "token:app"),
    "webhook": Listing(_SET_UP, "Have notices posted to your own server.", "webhook:app"),
    "whoami": Listing(_SET_UP, "Say whose token is in use.", "token:whoami"),
    "pay": Listing(_PAY, "Propose a payment, as an agent.", "pay:pay"),
    "fetch": Listing(_PAY, "Fetch a URL, and pay if it asks, as an agent.", "fetch:fetch"),
    "refund": Listing(_PAY, "Propose a refund of a charge, as an agent.", "pay:refund"),
    "reverse": Listing(_PAY, "Propose to take a payment back, as an agent.", "pay:reverse"),
    "mcp": Listing(_PAY, "Serve an agent's tools to a desktop MCP client.", "mcp:mcp"),
    "charge": Listing(_PAY, "Register the customers' payments that can be refunded.", "charge:app"),
    "payment": Listing(_PAY, "Find, inspect, capture and cancel payments.", "payment:app"),
    "delegation": Listing(_PAY, "Hand a budget down to a task or a sub-agent.", "delegation:app"),
    "approve": Listing(_PAY, "Sign an approval of a waiting payment.", "verdicts:approve"),
    "reject": Listing(_PAY, "Sign a rejection of a waiting payment.", "verdicts:reject"),
    "case": Listing(_PAY, "See, assign and close what needs a person.", "case:app"),
    "alerts": Listing(_PAY, "Show what the watch has seen of agents and rails.", "alerts:alerts"),
    "mandate": Listing(_LATER, "Let an agent pay on a schedule or a condition.", "mandate:app"),
    "run": Listing(_LATER, "List, confirm and skip the runs of mandates.", "run:app"),
    "signal": Listing(_LATER, "Report a value that a mandate may wait for.", "run:signal"),
    "context": Listing(_LATER, "Report and read a user's situation.", "context:app"),
    "task": Listing(_LATER, "Take background work through the context gate.", "task:app"),
    "inbox": Listing(_LATER, "Answer the results that were not applied.", "task:inbox"),
    "statement": Listing(_PROVE, "Read a bank's statement offline.", "statement:app"),
    "reconcile": Listing(_PROVE, "Hold a statement against the journal.", "reconcile:reconcile"),
    "explain": Listing(_PROVE, "Tell why a payment went as it did.", "payment:explain"),
    "history": Listing(_PROVE, "Show who changed or signed what, and when.", "history:history"),
    "receipt": Listing(_PROVE, "Prove one payment, to anyone, offline.", "receipt:app"),
    "rail": Listing(_PROVE, "Learn which guarantees your own rail keeps.", extra="server"),
    "books": Listing(_PROVE, "Show the trial balance; export or lock a period.", "books:app"),
    "audit": Listing(_PROVE, "Export the journal, and verify it offline.", "audit:app"),
    "erase": Listing(_PROVE, "Erase a payment's or an account's free text.", "erase:erase"),
    "notary": Listing(_PROVE, "Make and rotate the keys that sign checkpoints.", extra="server"),
    "replay": Listing(_PROVE, "Rebuild an account and decide it again.", extra="server"),
    "simulate": Listing(_PROVE, "Check the promises under simulated faults.", extra="server"),
    "drill": Listing(_PROVE, "Break a throwaway stack under load.", extra="dev-stack"),
}


def build_app(invoked: str) -> typer.Typer:
    app = Commands(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    app.callback()(_root)
    for name, listing in CATALOGUE.items():
        code = _load(name, listing) if name == invoked else _listed_only
        if isinstance(code, typer.Typer):
            app.add_typer(code, name=name, help=listing.summary, no_args_is_help=True)
        else:
            app.command(name, short_help=listing.summary, rich_help_panel=listing.panel)(code)
    return app


def _load(name: str, listing: Listing) -> Any:
    """A function that is one command, or a Typer that is a group of them."""
    if listing.code is not None:
        return pkgutil.resolve_name(f"paylatch.cli.{listing.code}")
    from importlib.metadata import entry_points

    for entry_point in entry_points(group=SERVER_COMMANDS, name=name):
        return entry_point.load()
    raise PaylatchError(f"`paylatch {name}` is not registered. Install Paylatch again.")


def _listed_only() -> None:
    """Holds a command's place in the help and in suggestions for a mistyped name."""


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"paylatch {version('paylatch')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Lets AI agents spend money safely: policy, approval, exactly-once settlement, proof."""
