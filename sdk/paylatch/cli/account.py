"""`paylatch account`."""

from enum import StrEnum
from typing import Annotated

import typer

from paylatch.cli import output
from paylatch.cli.arguments import by_rail, given
from paylatch.cli.budget_view import print_budget
from paylatch.cli.option_groups import Commands
from paylatch.cli.session import Columns, OperatorSession, Session
from paylatch_common.errors import PaylatchError
from paylatch_common.http import Json, route

app = Commands()

AccountId = Annotated[str, typer.Argument(help="The account's ID.")]
Funding = Annotated[
    list[str],
    typer.Option(
        metavar="RAIL=SOURCE", help="Where money comes from. Repeat it, in order of preference."
    ),
]


class Window(StrEnum):
    DAILY = "daily"
    MONTHLY = "monthly"


def _sources(funding: list[str]) -> list[Json]:
    sources = by_rail(funding, "--funding")
    return [{"id": rail, "rail": rail, "source": source} for rail, source in sources.items()]


@app.command()
def create(
    session: OperatorSession,
    account: AccountId,
    funding: Funding,
    timezone: Annotated[str, typer.Option(help="Where the caps' days and months begin.")] = "UTC",
) -> None:
    """Open an account and print its owner's token. For the operator."""
    body = {"id": account, "timezone": timezone, "funding": _sources(funding)}
    session.show_token(session.api.post(route("accounts"), body), f"Opened account {account}.")


@app.command()
def show(session: Session) -> None:
    """Show the account, with the hash of its latest entry."""
    session.show(session.api.get(route("account")), _print_account)


@app.command("set-funding")
def set_funding(session: OperatorSession, account: AccountId, funding: Funding) -> None:
    """Replace the account's funding sources. For the operator."""
    saved = session.api.put(route("accounts", account, "funding"), {"funding": _sources(funding)})
    session.show_done(saved, f"Replaced the funding of {account}.")


@app.command("reissue-token")
def reissue_token(session: OperatorSession, account: AccountId) -> None:
    """Replace a lost owner's token. For the operator."""
    reissued = session.api.post(route("accounts", account, "token"))
    session.show_token(reissued, "The owner's earlier token no longer works.")


@app.command()
def held(session: OperatorSession) -> None:
    """List the accounts that send nothing since a restore. For the operator."""
    columns: Columns = {
        "Account": "id",
        "Statements needed": lambda each: ", ".join(_statements_needed(each["restore"])),
    }
    session.show_list(session.api.items(route("accounts", "held")), "held accounts", columns)


@app.command()
def release(
    session: OperatorSession,
    account: Annotated[str | None, typer.Argument(help="The account's ID.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every account that is held.")] = False,
) -> None:
    """Permit sends again after a restore. Reconcile first. For the operator."""
    if every == (account is not None):
        raise PaylatchError("Give either an account's ID or --all.")
    listed = session.api.items(route("accounts", "held"))
    names = [each["id"] for each in listed] if account is None else [account]
    released = [session.api.post(route("accounts", name, "release")) for name in names]
    session.show({"items": released}, _print_released)


@app.command()
def pause(session: Session) -> None:
    """The kill switch for every agent at once, also for those created later."""
    paused = session.api.post(route("account", "pause"))
    session.show_done(paused, f"Paused all of {paused['id']}. No further send is permitted.")


@app.command()
def resume(session: Session) -> None:
    """Lift the account's pause. An agent that was paused by itself stays paused."""
    resumed = session.api.post(route("account", "resume"))
    session.show_done(resumed, f"Resumed {resumed['id']}.")


@app.command()
def caps(
    session: Session,
    currency: Annotated[str, typer.Argument(help="Such as EUR or USDC.")],
    daily: Annotated[str | None, typer.Option(metavar="AMOUNT", help="On a calendar day.")] = None,
    monthly: Annotated[str | None, typer.Option(metavar="AMOUNT", help="On a month.")] = None,
    unset: Annotated[list[Window] | None, typer.Option(help="Remove a cap.")] = None,
) -> None:
    """Cap what all agents together spend in a currency. Caps that are not named stay."""
    named = given(daily=daily, monthly=monthly)
    if not (named or unset):
        raise PaylatchError("Name a cap, such as --daily 500. `account budget` shows them.")
    if both := [window for window in unset or () if window in named]:
        raise PaylatchError(f"Give either --{both[0]} or --unset {both[0]}, not both.")
    limits = {
        budget["currency"]: {window.value: budget[window]["limit"] for window in Window}
        for budget in session.api.items(route("account", "budget"))
    }
    limits.setdefault(currency.upper(), {}).update(dict.fromkeys(unset or ()), **named)
    kept = [{"currency": code, **each} for code, each in limits.items() if given(**each)]
    session.show(session.api.put(route("account", "caps"), {"caps": kept}), _print_caps)


@app.command()
def budget(session: Session) -> None:
    """Show what all agents together have used and have left, in each currency."""
    session.show({"items": list(session.api.items(route("account", "budget")))}, _print_budgets)


def _print_caps(saved: Json) -> None:
    if saved["caps"]:
        rows = ((each["currency"], each["daily"], each["monthly"]) for each in saved["caps"])
        output.print_rows(("Currency", "Daily", "Monthly"), rows)
    else:
        output.say("The account has no caps.")


def _print_budgets(budgets: Json) -> None:
    for each in budgets["items"]:
        print_budget(each)
    if not budgets["items"]:
        output.remark("The account has no caps, and has spent nothing.")


def _statements_needed(restore: Json | None) -> list[str]:
    needed = restore["statements_needed"] if restore else ()
    return [f"{each['funding']} from {each['first_day']} to {each['last_day']}" for each in needed]


def _print_released(released: Json) -> None:
    for each in released["items"]:
        output.say(f"{each['id']} is not held. Its owner resumes the agents that are paused.")
        for needed in _statements_needed(each["restore"]):
            output.remark(f"It still needs a statement of {needed}.")
    if not released["items"]:
        output.remark("No account is held.")


def _print_account(account: Json) -> None:
    restore = account["restore"]
    is_held = restore and restore["held"]
    output.print_fields(
        {
            "Account": account["id"],
            "State": output.state(
                "paused" if account["paused"] else "held" if is_held else "active"
            ),
            "Hold": "Nothing is sent until the operator releases the account" if is_held else None,
            "Statements needed": _statements_needed(restore) or None,
            "Time zone": account["timezone"],
            "Funding": [f"{each['rail']}={each['source']}" for each in account["funding"]],
            "Entries": account["seq"],
            "Head": account["head"],
        }
    )
