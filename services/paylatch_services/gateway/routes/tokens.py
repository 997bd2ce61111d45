"""The account's own tokens, and agents' keys. A token is shown once and never stored."""

from fastapi import APIRouter
from pydantic import BaseModel

from paylatch_schemas.commands import IssueAgentKey, IssueToken, RevokeCredential, RotateToken
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.identifiers import agent_credential
from paylatch_services.gateway.access import (
    Giving,
    OperatorGiving,
    OwnerGiving,
    PageQuery,
    Paylatch,
    Reader,
)
from paylatch_services.operations.paging import Page
from paylatch_services.operations.tokens import (
    CredentialView,
    Key,
    NewAuditorToken,
    NewKey,
    NewToken,
    Token,
    add_key,
    find_credentials,
    issue,
    rotate,
)

router = APIRouter(tags=["tokens"])


class Revoked(BaseModel):
    id: str
    revoked: bool = True


class Retired(BaseModel):
    id: str
    retired: bool = True


@router.post("/tokens", status_code=201)
async def issue_token(body: NewToken, who: OwnerGiving[IssueToken], backend: Paylatch) -> Token:
    """An owner's token acts as `owner:ID`. It stops working with the token that issued it."""
    return await issue(backend, who, body)


@router.post("/accounts/{id}/tokens", status_code=201)
async def issue_auditor_token(
    id: Id, body: NewAuditorToken, who: OperatorGiving[IssueToken], backend: Paylatch
) -> Token:
    """So that a closed account can still be read."""
    return await issue(backend, who.within(id), body)


@router.post("/accounts/{id}/tokens/{token_id}/revoke")
async def revoke_account_token(
    id: Id, token_id: Id, who: OperatorGiving[RevokeCredential], backend: Paylatch
) -> Revoked:
    await backend.command(who.within(id), RevokeCredential(token_id))
    return Revoked(id=token_id)


@router.get("/tokens")
async def list_tokens(paging: PageQuery, who: Reader, backend: Paylatch) -> Page[CredentialView]:
    return await find_credentials(backend, who, paging)


@router.post("/tokens/{id}/rotate")
async def rotate_token(id: Id, who: OwnerGiving[RotateToken], backend: Paylatch) -> Token:
    """The earlier token stops working at once. The owner's own has the ID `owner`."""
    return Token(id=id, token=await rotate(backend, who, id))


@router.post("/tokens/{id}/revoke")
async def revoke_token(id: Id, who: OwnerGiving[RevokeCredential], backend: Paylatch) -> Revoked:
    await backend.command(who, RevokeCredential(id))
    return Revoked(id=id)


@router.post("/agents/{id}/keys", status_code=201, response_model_exclude_none=True)
async def add_agent_key(
    id: Id, who: Giving[IssueAgentKey], backend: Paylatch, body: NewKey | None = None
) -> Key:
    """A new bearer token or, with a `public_key`, a key that signs intents for Kafka."""
    return await add_key(backend, who, id, body.public_key if body else None)


@router.get("/agents/{id}/keys")
async def list_agent_keys(
    id: Id, paging: PageQuery, who: Reader, backend: Paylatch
) -> Page[CredentialView]:
    return await find_credentials(backend, who, paging, id)


@router.post("/agents/{id}/keys/{key_id}/rotate")
async def rotate_agent_key(
    id: Id, key_id: Id, who: OwnerGiving[RotateToken], backend: Paylatch
) -> Key:
    """The earlier token and its delegations end at once. A person checks what it scheduled."""
    return Key(key_id=key_id, token=await rotate(backend, who, agent_credential(id, key_id)))


@router.post("/agents/{id}/keys/{key_id}/revoke")
async def revoke_agent_key(
    id: Id, key_id: Id, who: OwnerGiving[RevokeCredential], backend: Paylatch
) -> Revoked:
    """What the key proposed is cancelled, unless it has been sent."""
    await backend.command(who, RevokeCredential(agent_credential(id, key_id)))
    return Revoked(id=key_id)
