"""Budgets that agents hand down, whichever protocol asks."""

from typing import Literal

from pydantic import BaseModel, Field

from paylatch_schemas import commands
from paylatch_schemas.documents.delegation import DelegationDocument, WrongAmount
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.identifiers import token_digest
from paylatch_schemas.minting import new_token
from paylatch_schemas.money import format_amount
from paylatch_schemas.times import format_time
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.paging import Page, Paging, page_of_table
from paylatch_streams.core.account import Account, find_delegation
from paylatch_streams.core.delegations.standing import ending_of, left_minor
from paylatch_streams.core.delegations.state import Delegation, Ending
from paylatch_streams.core.refusals import invalid
from paylatch_streams.ledger.clock import wall_ms


class DelegationView(BaseModel):
    id: str
    agent: str
    parent: str | None = Field(description="The delegation that it was handed down from.")
    status: Literal["active"] | Ending
    currency: str
    total: str
    used: str = Field(description="With what is reserved, and what those below it have used.")
    remaining: str = Field(description="Also within those above it. The policy applies besides.")
    per_payment: str | None
    payees: list[str] | None
    origins: list[str] | None
    expires_at: str
    created_at: str

    @classmethod
    def of(cls, account: Account, delegation: Delegation) -> "DelegationView":
        terms, ending = delegation.terms, ending_of(account, delegation, wall_ms())
        each_minor = terms.per_payment_minor
        return cls(
            id=delegation.id,
            agent=delegation.agent,
            parent=delegation.parent,
            status=ending or "active",
            currency=terms.currency,
            total=format_amount(terms.total_minor, terms.currency),
            used=format_amount(delegation.spent_minor, terms.currency),
            remaining=format_amount(
                0 if ending else left_minor(account, delegation), terms.currency
            ),
            per_payment=None if each_minor is None else format_amount(each_minor, terms.currency),
            payees=None if terms.payees is None else list(terms.payees),
            origins=None if terms.origins is None else list(terms.origins),
            expires_at=format_time(terms.expires_at_ms),
            created_at=format_time(delegation.created_at_ms),
        )


class NewDelegation(DelegationView):
    token: str = Field(description="It is not shown again. Repeat the request to get another.")


class Revocation(BaseModel):
    id: str
    status: Literal["revoked"] = "revoked"


class DelegationsQuery(Paging):
    agent: Id | None = None


async def hand_down(
    backend: Backend, who: Principal, document: DelegationDocument
) -> NewDelegation:
    def own_currency(account: Account) -> str:
        if above := account.delegations.get(who.delegation or ""):
            return above.terms.currency
        return account.policy_of(who.agent or "").currency

    try:
        terms = document.to_terms(document.currency or await backend.read(who, own_currency))
    except WrongAmount as error:
        raise invalid(*error.args) from None
    token = new_token(who.account)
    await backend.command(who, commands.Delegate(document.id, terms, token_digest(token)))
    return NewDelegation(**dict(await read_delegation(backend, who, document.id)), token=token)


async def revoke_delegation(backend: Backend, who: Principal, id: str) -> Revocation:
    """It reads nothing, since a stop must be answered while the archive is rebuilt."""
    await backend.command(who, commands.RevokeDelegation(id))
    return Revocation(id=id)


async def read_delegation(backend: Backend, who: Principal, id: str) -> DelegationView:
    return await backend.read(
        who, lambda a: DelegationView.of(a, find_delegation(a, id, who.agent, who.delegation))
    )


async def find_delegations(
    backend: Backend, who: Principal, query: DelegationsQuery
) -> Page[DelegationView]:
    """By agent, and each agent's newest first."""
    if who.agent is not None and query.agent not in (None, who.agent):
        return Page(items=[], next=None)

    def is_below(account: Account, id: str) -> bool:
        return who.delegation in account.delegations[id].lineage

    return await page_of_table(
        backend,
        who,
        query,
        lambda account: account.delegations_of_agent,
        lambda account, id: DelegationView.of(account, account.delegations[id]),
        is_below if who.delegation else None,
        group=who.agent or query.agent,
        backwards=True,
    )
