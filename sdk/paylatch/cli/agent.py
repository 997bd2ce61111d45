"""`paylatch agent`, and `paylatch agent keys`."""

from pathlib import Path
from typing import Annotated

import typer
from rich.text import Text

from paylatch.cli import for_good, output, policy_files
from paylatch.cli.arguments import Level, given
from paylatch.cli.budget_view import print_budget
from paylatch.cli.option_groups import Commands
from paylatch.cli.policy import AgentId, PolicyFlags
from paylatch.cli.policy_view import policy_fields
from paylatch.cli.session import Columns, Session
from paylatch_common.errors import PaylatchError
from paylatch_common.http import Json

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
        limits = policy_files.read_for_account(session.client, file, unused).policy
    elif not (flags.currency and flags.per_payment):
        raise typer.BadParameter("give --currency and --per-payment, or --policy FILE")
    elif not (flags.payee or flags.origin or flags.refunds or flags.may_request_payees):
        others = "--origin, --refunds or --may-request-payees"
        raise typer.BadParameter(f"name one, or give {others}", param_hint="--payee")
    policy_files.create_agent(session, agent, limits)


@app.command("list")
def list_agents(session: Session, retired: for_good.Retired = False) -> None:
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
    session.show_list(session.client.agents(retired=retired), "agents", columns)


@app.command()
def show(session: Session, agent: AgentId) -> None:
    """Show an agent and its policy."""
    session.show(session.client.get_agent(agent), _print_agent)


@app.command()
def pause(session: Session, agent: AgentId) -> None:
    """The kill switch: nothing more is sent, and what is waiting freezes in place."""
    paused = session.client.pause_agent(agent)
    session.show_done(paused, f"Paused {agent}. No further send is permitted.")


@app.command()
def resume(session: Session, agent: AgentId) -> None:
    """Let a paused agent carry on. What was frozen is checked again."""
    session.show_done(session.client.resume_agent(agent), f"Resumed {agent}.")


@app.command()
def retire(session: Session, agent: AgentId, yes: for_good.Yes = False) -> None:
    """End an agent's keys and mandates for good, and cancel what is unsent. Its history stays."""
    for_good.confirm(
        f"This ends {agent} for good, and cancels its unsent payments. Retire it?", yes=yes
    )
    session.show_done(session.client.retire_agent(agent), f"Retired agent {agent}.")


@app.command()
def budget(
    session: Session,
    agent: Annotated[str | None, typer.Argument(help="Default: the token's own agent.")] = None,
) -> None:
    """Show what an agent has used, has scheduled and has left."""
    if agent is None and (agent := session.client.whoami().agent) is None:
        raise PaylatchError("This token is not an agent's, so name one: paylatch agent budget ID.")
    session.show(session.client.budget(agent=agent), print_budget)


@app.command("risk")
def set_risk(session: Session, agent: AgentId, level: Level) -> None:
    """Set an agent's risk level, also for what is unsent. A monitor can only raise it."""
    rated = session.client.set_agent_risk(agent, level)
    session.show_done(rated, f"The risk level of {agent} is {level}.")


def _state(agent: Json) -> Text:
    if agent["retired"]:
        return output.state("retired")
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
    session.show_list(session.client.agent_keys(agent), "keys", columns)


@keys.command("add")
def add_key(
    session: Session,
    agent: AgentId,
    public_key: Annotated[
        str | None, typer.Option(metavar="BASE64", help="Register this signing key instead.")
    ] = None,
) -> None:
    """Print another token for the agent."""
    if public_key is None:
        added = session.client.add_agent_token(agent)
        session.show_token(added, f"Added key {added.key_id}.")
    else:
        registered = session.client.add_agent_signing_key(agent, public_key)
        session.show_done(registered, f"Added key {registered.key_id}.")


@keys.command("rotate")
def rotate_key(session: Session, agent: AgentId, key_id: KeyId) -> None:
    """Print a new token in place of this one. What the old one proposed carries on."""
    rotated = session.client.rotate_agent_key(agent, key_id)
    session.show_token(rotated, "The earlier token no longer works.")


@keys.command("revoke")
def revoke_key(session: Session, agent: AgentId, key_id: KeyId) -> None:
    """Stop a key from working, and cancel what it proposed unless that has been sent."""
    revoked = session.client.revoke_agent_key(agent, key_id)
    session.show_done(revoked, f"Revoked key {key_id} of {agent}.")
