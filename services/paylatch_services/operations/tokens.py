"""The account's own tokens, and agents' keys. A token is shown once and never stored."""

from typing import Literal

from pydantic import BaseModel, Field

from paylatch_schemas.commands import IssueAgentKey, IssueToken, RotateToken
from paylatch_schemas.documents.fields import Document, Id, PublicKey
from paylatch_schemas.identifiers import token_digest
from paylatch_schemas.record import sha256_hex
from paylatch_schemas.times import format_time
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.paging import Page, Paging, page_of_table
from paylatch_streams.core.access.state import Credential
from paylatch_streams.core.account import Account, find_agent, key_id_of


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


async def issue(backend: Backend, who: Principal, body: NewToken | NewAuditorToken) -> Token:
    token = who.mint_token()
    await backend.command(who, IssueToken(body.id, body.role, token_digest(token)))
    return Token(id=body.id, token=token)


async def add_key(backend: Backend, who: Principal, agent: str, public_key: str | None) -> Key:
    """Its ID derives from it, so that the same key is never added twice."""
    if public_key is not None:
        key_id = f"key-{sha256_hex(public_key.encode())[:16]}"
        await backend.command(who, IssueAgentKey(agent, key_id, public_key=public_key))
        return Key(key_id=key_id)
    digest = token_digest(token := who.mint_token())
    await backend.command(who, IssueAgentKey(agent, key_id := f"key-{digest[:16]}", digest))
    return Key(key_id=key_id, token=token)


async def find_credentials(
    backend: Backend, who: Principal, paging: Paging, agent: str | None = None
) -> Page[CredentialView]:
    """An agent's keys, or else the account's own tokens."""
    if agent is not None:
        await backend.read(who, lambda account: find_agent(account, agent))
    return await page_of_table(
        backend,
        who,
        paging,
        lambda account: account.credentials,
        CredentialView.of,
        lambda _, row: row.agent == agent,
        group=agent,
    )
