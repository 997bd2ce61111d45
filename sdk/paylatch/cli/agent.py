"""`paylatch agent`."""

from operator import itemgetter
from typing import Annotated

import typer
from rich.text import Text

from paylatch._http import Json, route
from paylatch.cli import agent_keys, output, policy
from paylatch.cli.arguments import given
from paylatch.cli.policy import AgentId
from paylatch.cli.session import Columns, Session, connected

app = typer.Typer()
app.add_typer(agent_keys.app, name="keys")


@app.command()
@connected
def create(
    session: Session,
    agent: AgentId,
    currency: Annotated[str, policy.CURRENCY],
    per_payment: Annotated[str, policy.PER_PAYMENT],
    payee: Annotated[list[str] | None, policy.PAYEE] = None,
    daily: policy.Daily = None,
    monthly: policy.Monthly = None,
    approval_above: policy.ApprovalAbove = None,
    approval_ttl_s: policy.ApprovalTtl = None,
    recovery: policy.Recovery = None,
    refunds: policy.Refunds = None,
    refund_approval_above: policy.RefundApprovalAbove = None,
) -> None:
    """Create an agent with its policy, and print its token."""
    if not (payee or refunds):
        raise typer.BadParameter("name one, or give --refunds", param_hint="--payee")
    limits = given(
        currency=currency,
        per_payment=per_payment,
        payees=payee or [],
        daily=daily,
        monthly=monthly,
        approval_above=approval_above,
        approval_ttl_s=approval_ttl_s,
        recovery=recovery,
        refunds=policy.refunds_after(None, refunds, refund_approval_above),
    )
    created = session.api.post(route("agents"), {"id": agent, "policy": limits})
    session.show_token(created, f"Created agent {agent}.")


@app.command("list")
@connected
def list_agents(session: Session) -> None:
    """List the account's agents."""
    columns: Columns = {
        "Agent": itemgetter("id"),
        "State": _state,
        "Currency": lambda agent: agent["policy"]["currency"],
        "Per payment": lambda agent: agent["policy"]["per_payment"],
        "Daily": lambda agent: agent["policy"].get("daily"),
        "Monthly": lambda agent: agent["policy"].get("monthly"),
        "Approval above": lambda agent: agent["policy"].get("approval_above"),
    }
    session.show_list(session.api.items(route("agents")), "agents", columns)


@app.command()
@connected
def show(session: Session, agent: AgentId) -> None:
    """Show an agent and its policy."""
    session.show(session.api.get(route("agents", agent)), _print_agent)


@app.command()
@connected
def pause(session: Session, agent: AgentId) -> None:
    """The kill switch: nothing more is sent, and what is waiting freezes in place."""
    paused = session.api.post(route("agents", agent, "pause"))
    session.show_done(paused, f"Paused {agent}. No further send is permitted.")


@app.command()
@connected
def resume(session: Session, agent: AgentId) -> None:
    """Let a paused agent carry on. What was frozen is checked again."""
    session.show_done(session.api.post(route("agents", agent, "resume")), f"Resumed {agent}.")


@app.command()
@connected
def budget(session: Session, agent: AgentId) -> None:
    """Show what an agent has used and has left."""
    session.show(session.api.get(route("agents", agent, "budget")), _print_budget)


def _state(agent: Json) -> Text:
    return output.state("paused" if agent["paused"] else "active")


def _print_agent(agent: Json) -> None:
    about = {"Agent": agent["id"], "State": _state(agent), "Policy": agent["policy_version"]}
    output.print_fields(about | policy.policy_fields(agent["policy"]))


def _print_budget(budget: Json) -> None:
    figures = itemgetter("limit", "used", "remaining", "resets_at")
    output.print_rows(
        (budget["currency"], "Limit", "Used", "Remaining", "Resets"),
        ((window, *figures(budget[window])) for window in ("daily", "monthly")),
    )
    output.say(f"Used includes {budget['reserved']} that is reserved and not yet sent.", "dim")
