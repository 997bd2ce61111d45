"""The decision that an intent would get, and the plan that a person would see."""

import secrets
from typing import Final

from pydantic import BaseModel, Field

from paylatch_schemas.documents.fields import Id
from paylatch_schemas.documents.intent import IntentDocument
from paylatch_schemas.identifiers import agent_credential
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.payments.view import CheckView, PaymentView, PublicStatus
from paylatch_streams.core.access.state import Credential
from paylatch_streams.core.account import Account, find_agent
from paylatch_streams.core.engine.rehearsal import rehearse
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.waiting import Wait
from paylatch_streams.core.refusals import invalid
from paylatch_streams.ledger.clock import wall_ms

_SHOWN_TO_AGENT: Final = 4  # The last characters of a destination: enough to tell two apart.


class TrialDocument(IntentDocument):
    intent_id: Id = Field(default_factory=lambda: f"dry-run-{secrets.token_hex(8)}")


class Plan(BaseModel):
    payee: str | None
    payee_name: str | None
    destination: str | None = Field(description="An agent sees only its end.")
    amount: str
    currency: str
    reference: str | None
    waits_for: Wait | None
    waits_until: str | None
    rail: str
    funding: str
    approvals_required: int
    asks_because: list[str]


class DryRun(BaseModel):
    status: PublicStatus = Field(description="What the intent would become.")
    reason: str | None
    exists: bool = Field(description="The intent ID is in use, and this is that payment's state.")
    duplicate_of: str | None
    checks: list[CheckView]
    plan: Plan | None = Field(description="Null if it would be denied.")
    next_step: str


async def dry_run(
    backend: Backend, who: Principal, intent: IntentDocument, agent_id: str | None = None
) -> DryRun:
    agent_id = agent_id or who.agent
    if agent_id is None:
        raise invalid("agent", "say whose intent it would be, with ?agent=ID")
    await backend.confirm(who)

    def look(scratch: Account) -> DryRun:
        agent = find_agent(scratch, agent_id, who.agent)
        now_ms = max(wall_ms(), scratch.head.at_ms)
        key = agent_credential(agent.id, "")  # Stands for any valid key of the agent.
        scratch.credentials.put(key, Credential(key, "agent", agent.id, None, now_ms, 0))
        exists = scratch.payments.get(intent.intent_id) is not None
        envelope = Envelope(
            now_ms, "agent", f"agent:{key}", key, agent.id, delegation=who.delegation
        )
        snapshot = rehearse(scratch, intent.to_command(agent.id, now_ms, who.delegation), envelope)
        view = PaymentView.of(snapshot, None)
        route = snapshot.payment.route
        plan = None
        if route is not None and view.status != "denied":
            destination = route.destination
            if destination is not None and who.agent is not None:
                destination = f"…{destination[len(destination) // 2 :][-_SHOWN_TO_AGENT:]}"
            payee = scratch.payees.get(view.payee or "")
            plan = Plan(
                payee=view.payee,
                payee_name=payee.name if payee else None,
                destination=destination,
                amount=view.amount,
                currency=view.currency,
                reference=view.reference,
                waits_for=view.waits_for,
                waits_until=view.waits_until,
                rail=route.rail,
                funding=route.funding,
                approvals_required=view.approvals_required,
                asks_because=[
                    each["detail"] for each in view.checks if each["outcome"] == "escalate"
                ],
            )
        return DryRun(
            status=view.status,
            reason=view.reason,
            exists=exists,
            duplicate_of=view.duplicate_of,
            checks=view.checks,
            plan=plan,
            next_step=view.next_step
            if exists
            else "No money moved and nothing is reserved: this was only a dry run.",
        )

    return await backend.read(who, look)
