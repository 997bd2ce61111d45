"""Budgets that agents hand down, to a task or a sub-agent."""

from fastapi import APIRouter

from paylatch_schemas.commands import Delegate, RevokeDelegation
from paylatch_schemas.documents.delegation import DelegationDocument
from paylatch_schemas.documents.fields import Id
from paylatch_services.gateway.access import Giving, InQuery, Paylatch, ReaderOrPayer
from paylatch_services.operations import delegations
from paylatch_services.operations.delegations import (
    DelegationsQuery,
    DelegationView,
    NewDelegation,
    Revocation,
)
from paylatch_services.operations.paging import Page

router = APIRouter(tags=["delegations"])


@router.post("/delegations", status_code=201)
async def create_delegation(
    body: DelegationDocument, who: Giving[Delegate], backend: Paylatch
) -> NewDelegation:
    """A repeat answers with another token for the same budget, and the first still works."""
    return await delegations.hand_down(backend, who, body)


@router.get("/delegations")
async def list_delegations(
    query: InQuery[DelegationsQuery], who: ReaderOrPayer, backend: Paylatch
) -> Page[DelegationView]:
    """An agent sees its own, and a delegate its own and those below it."""
    return await delegations.find_delegations(backend, who, query)


@router.get("/delegations/{id}")
async def get_delegation(id: Id, who: ReaderOrPayer, backend: Paylatch) -> DelegationView:
    return await delegations.read_delegation(backend, who, id)


@router.post("/delegations/{id}/revoke")
async def revoke_delegation(id: Id, who: Giving[RevokeDelegation], backend: Paylatch) -> Revocation:
    """It also ends those below it. What they proposed is cancelled, unless it has been sent."""
    return await delegations.revoke_delegation(backend, who, id)
