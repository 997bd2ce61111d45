"""The account's own tokens, and agents' keys. A token is shown once and never stored."""

import secrets
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from paylatch_schemas.commands import IssueAgentKey, IssueToken, RevokeCredential, RotateToken
from paylatch_schemas.documents.fields import Document, Id, PublicKey
from paylatch_schemas.identifiers import agent_credential, token_digest
from paylatch_schemas.record import sha256_hex
from paylatch_schemas.times import format_time
from paylatch_services.gateway.access import (
    Giving,
    OperatorGiving,
    OwnerGiving,
    PageQuery,
    Paylatch,
    Reader,
)
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.paging import Page, page_of_table
from paylatch_streams.core.access.state import Credential
from paylatch_streams.core.account import Account, find_agent, key_id_of

router = APIRouter(tags=["tokens"])


class NewToken(Document):
    id: Id
    role: Literal["owner", "reporter", "approver", "auditor", "monitor"]


class NewAuditorToken(Document):
    id: Id
    role: Literal["auditor"]


class NewKey(Document):
    public_key: PublicKey | None = None


class Token(BaseModel):
    id: str
    token: str


class Key(BaseModel):
    key_id: str
    token: str | None = None


class Revoked(BaseModel):
    id: str
    revoked: bool = True


class Retired(BaseModel):
    id: str
    retired: bool = True


class CredentialView(BaseModel):
    id: str
    role: str
    public_key: str | None
    issued_at: str
    issued_by: str = Field(description="The actor who was handed its present token.")
    used: bool
    revoked: bool
    works: bool = Field(description="If it is neither this nor revoked, rotate it.")

    @classmethod
    def of(cls, _: Account, credential: Credential) -> "CredentialView":
        has_secret = bool(credential.token_digests or credential.public_key)
        return cls(
            id=key_id_of(credential),
            role=credential.role,
            public_key=credential.public_key,
            issued_at=format_time(credential.issued_at_ms),
            issued_by=credential.issued_by,
            used=credential.used,
            revoked=credential.revoked,
            works=has_secret and not credential.revoked,
        )


async def rotate(backend: Backend, who: Principal, credential: str) -> str:
    token = who.mint_token()
    await backend.command(who, RotateToken(credential, token_digest(token)))
    return token


async def _issue(backend: Backend, who: Principal, body: NewToken | NewAuditorToken) -> Token:
    token = who.mint_token()
    await backend.command(who, IssueToken(body.id, body.role, token_digest(token)))
    return Token(id=body.id, token=token)


@router.post("/tokens", status_code=201)
async def issue_token(body: NewToken, who: OwnerGiving[IssueToken], backend: Paylatch) -> Token:
    """An owner's token acts as `owner:ID`. It stops working with the token that issued it."""
    return await _issue(backend, who, body)


@router.post("/accounts/{id}/tokens", status_code=201)
async def issue_auditor_token(
    id: Id, body: NewAuditorToken, who: OperatorGiving[IssueToken], backend: Paylatch
) -> Token:
    """So that a closed account can still be read."""
    return await _issue(backend, who.within(id), body)


@router.post("/accounts/{id}/tokens/{token_id}/revoke")
async def revoke_account_token(
    id: Id, token_id: Id, who: OperatorGiving[RevokeCredential], backend: Paylatch
) -> Revoked:
    await backend.command(who.within(id), RevokeCredential(token_id))
    return Revoked(id=token_id)


@router.get("/tokens")
async def list_tokens(paging: PageQuery, who: Reader, backend: Paylatch) -> Page[CredentialView]:
    return await page_of_table(
        backend,
        who,
        paging,
        lambda a: a.credentials,
        CredentialView.of,
        lambda _, row: not row.agent,
    )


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
    if body is not None and body.public_key is not None:
        key_id = f"key-{sha256_hex(body.public_key.encode())[:16]}"  # So a retry adds nothing.
        await backend.command(who, IssueAgentKey(id, key_id, public_key=body.public_key))
        return Key(key_id=key_id)
    key_id, token = f"key-{secrets.token_hex(8)}", who.mint_token()
    await backend.command(who, IssueAgentKey(id, key_id, token_digest(token)))
    return Key(key_id=key_id, token=token)


@router.get("/agents/{id}/keys")
async def list_agent_keys(
    id: Id, paging: PageQuery, who: Reader, backend: Paylatch
) -> Page[CredentialView]:
    await backend.read(who, lambda account: find_agent(account, id))
    return await page_of_table(
        backend, who, paging, lambda a: a.credentials, CredentialView.of, group=id
    )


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
