"""`paylatch account`."""

from enum import StrEnum
from typing import Annotated, Literal

import typer

from paylatch._policy import Caps
from paylatch.cli import for_good, output
from paylatch.cli.arguments import by_rail, given
from paylatch.cli.budget_view import print_budget
from paylatch.cli.option_groups import Commands
from paylatch.cli.session import Columns, OperatorSession, Session
from paylatch_common.errors import PaylatchError
from paylatch_common.http import Json

app = Commands()

AccountId = Annotated[str, typer.Argument(help="The account's ID.")]
TokenId = Annotated[str, typer.Argument(help="Your name for the token.")]
Funding = Annotated[
    list[str],
    typer.Option(
        metavar="RAIL=SOURCE", help="Where money comes from. Repeat it, in order of preference."
    ),
]


class Window(StrEnum):
    DAILY = "daily"
    MONTHLY = "monthly"


@app.command()
def create(
    session: OperatorSession,
    account: AccountId,
    funding: Funding,
    timezone: Annotated[str, typer.Option(help="Where the caps' days and months begin.")] = "UTC",
) -> None:
    """Open an account and print its owner's token. For the operator."""
    sources = by_rail(funding, "--funding")
    owner = session.client.create_account(account, funding=sources, timezone=timezone)
    session.show_token(owner, f"Opened account {account}.")


@app.command("list")
def list_accounts(
    session: OperatorSession,
    state: Annotated[
        Literal["active", "suspended", "closed"] | None, typer.Option(help="Default: all.")
    ] = None,
) -> None:
    """List the accounts. For the operator."""
    columns: Columns = {"Account": "id", "State": lambda each: output.state(each["state"])}
    what = f"{state} accounts" if state else "accounts"
    session.show_list(session.client.accounts(state=state), what, columns)


@app.command()
def show(session: Session) -> None:
    """Show the account, with the hash of its latest entry."""
    session.show(session.client.get_account(), _print_account)


@app.command("set-funding")
def set_funding(session: OperatorSession, account: AccountId, funding: Funding) -> None:
    """Replace the account's funding sources. For the operator."""
    saved = session.client.set_funding(account, by_rail(funding, "--funding"))
    session.show_done(saved, f"Replaced the funding of {account}.")


@app.command("reissue-token")
def reissue_token(session: OperatorSession, account: AccountId) -> None:
    """Replace a lost owner's token. For the operator."""
    reissued = session.client.reissue_owner_token(account)
    session.show_token(reissued, "The owner's earlier token no longer works.")


@app.command("issue-auditor-token")
def issue_auditor_token(session: OperatorSession, account: AccountId, token_id: TokenId) -> None:
    """Print a token that only reads, also for a closed account. For the operator."""
    issued = session.client.issue_auditor_token(account, token_id)
    session.show_token(issued, f"Issued {token_id}, which can read all of {account}.")


@app.command("revoke-auditor-token")
def revoke_auditor_token(session: OperatorSession, account: AccountId, token_id: TokenId) -> None:
    """Stop an auditor's token from working. For the operator."""
    revoked = session.client.revoke_auditor_token(account, token_id)
    session.show_done(revoked, f"Revoked {token_id} of {account}.")


@app.command()
def suspend(session: OperatorSession, account: AccountId) -> None:
    """Freeze an account as a pause does, which its owner cannot lift. For the operator."""
    suspended = session.client.suspend_account(account)
    session.show_done(suspended, f"Suspended {account}. No further send is permitted.")


@app.command()
def unsuspend(session: OperatorSession, account: AccountId) -> None:
    """Lift a suspension. The owner's own pauses stay. For the operator."""
    session.show_done(session.client.unsuspend_account(account), f"{account} is active.")


@app.command()
def close(session: OperatorSession, account: AccountId, yes: for_good.Yes = False) -> None:
    """Cancel what is unsent, and end all access but auditors' for good. For the operator."""
    for_good.confirm(
        f"This cancels the unsent payments of {account}, and ends its tokens, sessions, webhooks "
        "and mandates for good. Close it?",
        yes=yes,
    )
    closed = session.client.close_account(account)
    session.show_done(closed, f"Closed {account}. Only an auditor's token can read it.")


@app.command()
def reopen(session: OperatorSession, account: AccountId) -> None:
    """Make a closed account suspended, to end a case that opened late. For the operator."""
    session.show_done(
        session.client.reopen_account(account),
        f"{account} is suspended. Its tokens stay ended, so give its owner a new one: "
        f"paylatch account reissue-token {account}",
    )


@app.command()
def erase(session: OperatorSession, account: AccountId, yes: for_good.Yes = False) -> None:
    """Erase a closed account's free text for good. Its journal stays. For the operator."""
    for_good.confirm(f"Erase the free text of {account}? This cannot be undone.", yes=yes)
    done = session.client.erase_account(account)
    session.show_done(done, f"Attachments erased: {done.erased}.")


@app.command()
def held(session: OperatorSession) -> None:
    """List the accounts that send nothing since a restore. For the operator."""
    columns: Columns = {
        "Account": "id",
        "Statements needed": lambda each: ", ".join(_statements_needed(each["restore"])),
    }
    session.show_list(session.client.held_accounts(), "held accounts", columns)


@app.command()
def release(
    session: OperatorSession,
    account: Annotated[str | None, typer.Argument(help="The account's ID.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Every account that is held.")] = False,
) -> None:
    """Permit sends again after a restore. Reconcile first. For the operator."""
    if every == (account is not None):
        raise PaylatchError("Give either an account's ID or --all.")
    client = session.client
    names = [each.id for each in client.held_accounts()] if account is None else [account]
    released = [client.release_account(name).document for name in names]
    session.show({"items": released}, _print_released)


@app.command()
def pause(session: Session) -> None:
    """The kill switch for every agent at once, also for those created later."""
    paused = session.client.pause_account()
    session.show_done(paused, f"Paused all of {paused.id}. No further send is permitted.")


@app.command()
def resume(session: Session) -> None:
    """Lift the account's pause. An agent that was paused by itself stays paused."""
    resumed = session.client.resume_account()
    session.show_done(resumed, f"Resumed {resumed.id}.")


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
    limits: dict[str, Json] = {
        each.currency: {"daily": each.daily.limit, "monthly": each.monthly.limit}
        for each in session.client.account_budgets()
    }
    limits.setdefault(currency.upper(), {}).update(dict.fromkeys(unset or ()), **named)
    kept: list[Caps] = [
        {"currency": code, "daily": each.get("daily"), "monthly": each.get("monthly")}
        for code, each in limits.items()
        if given(**each)
    ]
    session.show(session.client.set_account_caps(kept), _print_caps)


@app.command()
def budget(session: Session) -> None:
    """Show what all agents together have used and have left, in each currency."""
    budgets = [each.document for each in session.client.account_budgets()]
    session.show({"items": budgets}, _print_budgets)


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
    own_state = "paused" if account["paused"] else "held" if is_held else "active"
    output.print_fields(
        {
            "Account": account["id"],
            "State": output.state(own_state if account["state"] == "active" else account["state"]),
            "Hold": "Nothing is sent until the operator releases the account" if is_held else None,
            "Statements needed": _statements_needed(restore) or None,
            "Time zone": account["timezone"],
            "Funding": [f"{each['rail']}={each['source']}" for each in account["funding"]],
            "Entries": account["seq"],
            "Head": account["head"],
        }
    )
