"""`paylatch agent`, and `paylatch agent keys`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from paylatch.cli import output, policy_files, risk
from paylatch.cli.arguments import given
from paylatch.cli.budget_view import print_budget
from paylatch.cli.option_groups import Commands
from paylatch.cli.policy import AgentId, PolicyFlags
from paylatch.cli.policy_view import policy_fields
from paylatch.cli.session import Columns, Session
from paylatch_common.errors import PaylatchError
from paylatch_common.http import Json, route

app = Commands()
keys = Commands(help="List, add, rotate and revoke an agent's keys.", no_args_is_help=True)
app.add_typer(keys, name="keys")

KeyId = Annotated[str, typer.Argument(help="The key's ID. The original is `first`.")]


@app.command()
def create(
    session: Session,
    agent: AgentId,
    flags: PolicyFlags,
    file: Annotated[
        Path | None,
        typer.Option("--policy", metavar="FILE", help="YAML or JSON, in place of the flags."),
    ] = None,
    unused: policy_files.UnusedCategories = None,
) -> None:
    """Create an agent with its policy, and print its token."""
    limits = given(**flags.applied_to({"payees": []}))
    if file is not None:
        if flags.named():
            raise typer.BadParameter("give either a file or policy flags", param_hint="--policy")
        limits = policy_files.read_for_account(session.api, file, unused)
    elif not (flags.currency and flags.per_payment):
        raise typer.BadParameter("give --currency and --per-payment, or --policy FILE")
    elif not (flags.payee or flags.origin or flags.refunds or flags.may_request_payees):
        others = "--origin, --refunds or --may-request-payees"
        raise typer.BadParameter(f"name one, or give {others}", param_hint="--payee")
    policy_files.create_agent(session, agent, limits)


@app.command("list")
def list_agents(session: Session) -> None:
    """List the account's agents."""
    columns: Columns = {
        "Agent": "id",
        "State": _state,
        "Risk": "risk_level",
        "Currency": lambda agent: agent["policy"]["currency"],
        "Per payment": lambda agent: agent["policy"]["per_payment"],
        "Daily": lambda agent: agent["policy"].get("daily"),
        "Monthly": lambda agent: agent["policy"].get("monthly"),
        "Approval above": lambda agent: agent["policy"].get("approval_above"),
        "Other currencies": lambda agent: [
            each["currency"] for each in agent["policy"].get("other_currencies") or ()
        ],
    }
    session.show_list(session.api.items(route("agents")), "agents", columns)


@app.command()
def show(session: Session, agent: AgentId) -> None:
    """Show an agent and its policy."""
    session.show(session.api.get(route("agents", agent)), _print_agent)


@app.command()
def pause(session: Session, agent: AgentId) -> None:
    """The kill switch: nothing more is sent, and what is waiting freezes in place."""
    paused = session.api.post(route("agents", agent, "pause"))
    session.show_done(paused, f"Paused {agent}. No further send is permitted.")


@app.command()
def resume(session: Session, agent: AgentId) -> None:
    """Let a paused agent carry on. What was frozen is checked again."""
    session.show_done(session.api.post(route("agents", agent, "resume")), f"Resumed {agent}.")


@app.command()
def budget(
    session: Session,
    agent: Annotated[str | None, typer.Argument(help="Default: the token's own agent.")] = None,
) -> None:
    """Show what an agent has used, has scheduled and has left."""
    if agent is None and (agent := session.api.get(route("whoami"))["agent"]) is None:
        raise PaylatchError("This token is not an agent's, so name one: paylatch agent budget ID.")
    session.show(session.api.get(route("agents", agent, "budget")), print_budget)


@app.command("risk")
def set_risk(session: Session, agent: AgentId, level: risk.Level) -> None:
    """Set an agent's risk level, also for what is unsent. A monitor can only raise it."""
    risk.set_level(session, "agents", agent, level)


def _state(agent: Json) -> Text:
    if agent["frozen"] and not agent["paused"]:
        return output.state("paused").append(", with the account")
    return output.state("paused" if agent["paused"] else "active")


def _print_agent(agent: Json) -> None:
    about = {
        "Agent": agent["id"],
        "State": _state(agent),
        "Risk level": agent["risk_level"],
        "Policy": agent["policy_version"],
    }
    output.print_fields(about | policy_fields(agent["policy"]))


@keys.command("list")
def list_keys(session: Session, agent: AgentId) -> None:
    """List an agent's keys."""
    columns: Columns = {
        "Key": "id",
        "Kind": lambda key: "signing key" if key["public_key"] else "token",
        "Issued": "issued_at",
        "Used": "used",
        "State": output.credential_state,
    }
    session.show_list(session.api.items(route("agents", agent, "keys")), "keys", columns)


@keys.command("add")
def add_key(
    session: Session,
    agent: AgentId,
    public_key: Annotated[
        str | None, typer.Option(metavar="BASE64", help="Register this signing key instead.")
    ] = None,
) -> None:
    """Print another token for the agent."""
    added = session.api.post(route("agents", agent, "keys"), given(public_key=public_key))
    show = session.show_token if public_key is None else session.show_done
    show(added, f"Added key {added['key_id']}.")


@keys.command("rotate")
def rotate_key(session: Session, agent: AgentId, key_id: KeyId) -> None:
    """Print a new token in place of this one. What the old one proposed carries on."""
    rotated = session.api.post(route("agents", agent, "keys", key_id, "rotate"))
    session.show_token(rotated, "The earlier token no longer works.")


@keys.command("revoke")
def revoke_key(session: Session, agent: AgentId, key_id: KeyId) -> None:
    """Stop a key from working, and cancel what it proposed unless that has been sent."""
    revoked = session.api.post(route("agents", agent, "keys", key_id, "revoke"))
    session.show_done(revoked, f"Revoked key {key_id} of {agent}.")
