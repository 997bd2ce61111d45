"""`paylatch policy`, and the flags with which a policy is written."""

import difflib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any, Final, Literal, cast

import typer

from paylatch._client import Client
from paylatch._policy import Policy, SavedPolicy
from paylatch.cli import output, policy_files
from paylatch.cli.arguments import given
from paylatch.cli.buying_flags import edited_origins, with_budgets, without_budgets
from paylatch.cli.option_groups import Commands
from paylatch.cli.policy_view import MOST_NAMES, print_policy
from paylatch.cli.session import Session
from paylatch_common.errors import PaylatchError
from paylatch_common.http import Call, Json, NoAnswer, Problem, route
from paylatch_common.policy_files import read_policy

app = Commands()
app.add_typer(policy_files.app)

_LONGEST_REPLAY_S: Final = 600
_MOST_TRIES: Final = 5


class Removable(StrEnum):
    DAILY = "daily"
    MONTHLY = "monthly"
    APPROVAL_ABOVE = "approval-above"
    REFUND_APPROVAL_ABOVE = "refund-approval-above"


def _flag(metavar: str | None, help: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=help, rich_help_panel="Policy")


AgentId = Annotated[str, typer.Argument(help="The agent's ID.")]
PayeeId = Annotated[str, typer.Argument(help="The payee's ID.")]
_Text = str | None
_Recovery = Literal["auto", "manual"]


@dataclass(frozen=True)
class PolicyFlags:
    currency: Annotated[_Text, _flag("CODE", "Its currency, such as EUR or USDC.")] = None
    per_payment: Annotated[_Text, _flag("AMOUNT", "The cap on one payment.")] = None
    payee: Annotated[
        list[str] | None, _flag("ID", "A payee it may pay. Repeat it to give the whole list.")
    ] = None
    may_request_payees: Annotated[
        bool | None,
        _flag(
            None,
            "Whether it may ask for a new payee, which a person must sign.",
            "--may-request-payees/--no-payee-requests",
        ),
    ] = None
    origin: Annotated[
        list[str] | None,
        _flag(
            "ORIGIN[=ADDRESS]",
            "Where it may buy over HTTP 402, such as https://api.example.com. With an address, "
            "only that is paid there. Repeat it to give the whole list.",
        ),
    ] = None
    daily: Annotated[_Text, _flag("AMOUNT", "The cap on a calendar day.")] = None
    monthly: Annotated[_Text, _flag("AMOUNT", "The cap on a calendar month.")] = None
    approval_above: Annotated[_Text, _flag("AMOUNT", "Larger payments need a signature.")] = None
    other_currency: Annotated[
        list[str] | None,
        _flag(
            "CODE:CAP=AMOUNT,...",
            "Another currency and its caps, such as USDC:per-payment=0.05,daily=2. Caps that are "
            "not named stay, and daily=none removes one.",
        ),
    ] = None
    approval_ttl_s: Annotated[
        int | None,
        _flag("SECONDS", "How long a payment waits for one."),
    ] = None
    recovery: Annotated[
        _Recovery | None, _flag(None, "Under manual, nothing is resent after an unknown outcome.")
    ] = None
    refunds: Annotated[
        bool | None, _flag(None, "Whether it may refund charges.", "--refunds/--no-refunds")
    ] = None
    refund_approval_above: Annotated[_Text, _flag("AMOUNT", "Larger refunds need a signature.")] = (
        None
    )

    def named(self) -> Json:
        return {name: value for name, value in given(**vars(self)).items() if value != []}

    def applied_to(self, policy: Json) -> Json:
        """A threshold for refunds alone does not allow them."""
        changes, present = self.named(), policy.get("refunds")
        if payees := changes.pop("payee", None):
            changes["payees"] = payees
        if origins := changes.pop("origin", None):
            changes["origins"] = edited_origins([], origins, [])
        if budgets := changes.pop("other_currency", None):
            changes["other_currencies"] = with_budgets(policy.get("other_currencies", []), budgets)
        threshold = changes.pop("refund_approval_above", None)
        if changes.pop("refunds", present is not None):
            return policy | changes | {"refunds": (present or {}) | given(approval_above=threshold)}
        if threshold is not None:
            raise PaylatchError("--refund-approval-above needs --refunds.")
        return policy | changes | {"refunds": None}


@app.command()
def backtest(
    session: Session,
    file: Annotated[Path, typer.Argument(help="The draft policy, as YAML or JSON.")],
    agent: Annotated[str, typer.Option(metavar="ID", help="Whose history to replay.")],
    since: Annotated[
        str | None, typer.Option(metavar="TIME", help="RFC 3339. Earlier decisions stand.")
    ] = None,
) -> None:
    """List the past decisions that a draft policy would have changed."""
    draft = read_policy(file).model_dump(exclude_none=True)
    path, query = route("agents", agent, "backtest"), {"since": since}
    report = session.api.call(Call("POST", path, draft, query, held_s=_LONGEST_REPLAY_S))
    session.show(report, _print_report)


@app.command()
def show(
    session: Session,
    agent: AgentId,
    version: Annotated[int | None, typer.Option(help="Default: the present one.")] = None,
) -> None:
    """Show an agent's policy."""
    session.show(session.client.get_policy(agent, version=version), print_policy)


@app.command("allow-payee")
def allow_payee(session: Session, agent: AgentId, payee: PayeeId) -> None:
    """Let an agent pay one more payee, and leave the rest of its policy as it is."""
    session.show_done(
        session.client.allow_payee(agent, payee), f"The policy of {agent} allows {payee}."
    )


@app.command("remove-payee")
def remove_payee(session: Session, agent: AgentId, payee: PayeeId) -> None:
    """Take one payee off an agent's list, and cancel what is unsent to it."""
    # The list is read only afterwards, so that no read can delay a stop or make it seem to fail.
    removed = session.client.disallow_payee(agent, payee)
    with suppress(NoAnswer, Problem):
        before = session.client.get_policy(agent, version=max(removed.policy_version - 1, 1))
        if payee not in (listed := before.document["payees"]):
            raise _not_listed(payee, listed)
    session.show_done(removed, f"The policy of {agent} no longer allows {payee}.")


@app.command("set")
def set_policy(
    session: Session,
    agent: AgentId,
    flags: PolicyFlags,
    add_payee: Annotated[list[str] | None, _flag("ID", "Add a payee to the list.")] = None,
    remove_payee: Annotated[list[str] | None, _flag("ID", "Take a payee off the list.")] = None,
    add_origin: Annotated[
        list[str] | None, _flag("ORIGIN[=ADDRESS]", "Add an origin to the list, or pin one.")
    ] = None,
    remove_origin: Annotated[
        list[str] | None, _flag("ORIGIN[=ADDRESS]", "Take an origin off the list, or one pin.")
    ] = None,
    remove_currency: Annotated[
        list[str] | None, _flag("CODE", "Take one of the other currencies away.")
    ] = None,
    unset: Annotated[list[Removable] | None, _flag(None, "Remove a cap or a threshold.")] = None,
) -> None:
    """Change what the flags name and keep the rest. It applies to unsent payments too."""
    named = flags.named()
    edits = (add_payee, remove_payee, add_origin, remove_origin, remove_currency, unset)
    if not (named or any(edits)):
        raise PaylatchError("Name something to change, such as --daily 500.")

    def edit(live: Json) -> Json:
        policy = flags.applied_to(live)
        for flag in unset or ():
            if (field := flag.replace("-", "_")) in named:
                raise PaylatchError(f"Give either --{flag} or --unset {flag}, not both.")
            if flag is not Removable.REFUND_APPROVAL_ABOVE:
                policy.pop(field, None)
            elif policy["refunds"] is not None:
                policy["refunds"].pop("approval_above", None)
        policy["payees"] = _edited(policy["payees"], add_payee or [], remove_payee or [])
        if add_origin or remove_origin:
            origins = policy.get("origins", [])
            policy["origins"] = edited_origins(origins, add_origin or [], remove_origin or [])
        if remove_currency:
            budgets = policy.get("other_currencies", [])
            policy["other_currencies"] = without_budgets(budgets, remove_currency)
        return policy

    session.show(_change(session.client, agent, edit), print_policy)


def _change(client: Client, agent: str, edit: Callable[[Json], Json]) -> SavedPolicy:
    """If someone else changes the policy meanwhile, the edit is made again, on top of theirs."""
    for _ in range(_MOST_TRIES):
        live = client.get_policy(agent)
        try:
            return client.set_policy(agent, cast(Policy, edit(live.document)), if_match=live.etag)
        except Problem as problem:
            if problem.code != "precondition_failed":
                raise
            if problem.after_doubt:
                raise PaylatchError(
                    "The answer was lost, and someone else has changed the policy since. "
                    f"See whether it has your change: paylatch policy show {agent}"
                ) from None
    raise PaylatchError("The policy keeps changing, so nothing was changed. Run this again.")


def _edited(payees: list[str], added: list[str], removed: list[str]) -> list[str]:
    for payee in removed:
        if payee not in payees:
            raise _not_listed(payee, payees)
    return [payee for payee in dict.fromkeys(payees + added) if payee not in removed]


def _not_listed(payee: str, payees: list[str]) -> PaylatchError:
    """A slip of the keys would leave the real one payable."""
    if len(payees) <= MOST_NAMES:
        return PaylatchError(f"{payee!r} is not on the list: {', '.join(payees) or 'empty'}.")
    close = ", ".join(difflib.get_close_matches(payee, payees)) or "none"
    return PaylatchError(f"{payee!r} is not on the list of {len(payees):,}. Close to it: {close}.")


def _outcome(outcome: Json) -> str:
    status: str = outcome["status"]
    return f"{status} ({outcome['reason']})" if outcome["reason"] else status


def _print_report(report: Json) -> None:
    changes = report["changes"]
    if changes:
        output.print_rows(
            ("Intent", "At", "Payee", "Amount", "Was", "Would be"),
            (
                (
                    change["intent_id"],
                    change["at"],
                    change["payee"],
                    f"{change['amount']} {change['currency']}",
                    _outcome(change["was"]),
                    _outcome(change["would_be"]),
                )
                for change in changes
            ),
        )
    listed = f" The first {len(changes)} are listed." if len(changes) < report["changed"] else ""
    output.say(f"{report['changed']} of {report['decisions']} decisions would change.{listed}")
