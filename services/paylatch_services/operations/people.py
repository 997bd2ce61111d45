"""Inviting people to the console, and endorsing their passkeys."""

from typing import Literal

from pydantic import BaseModel, Field

from paylatch_schemas import commands
from paylatch_schemas.documents.fields import Document, Line
from paylatch_schemas.events import PersonRole
from paylatch_schemas.identifiers import token_digest
from paylatch_schemas.minting import attach
from paylatch_schemas.signed_statements import EndorsementStatement
from paylatch_services.operations.backend import Backend, Principal
from paylatch_streams.core.access.approvers import endorsement_statement
from paylatch_streams.core.access.people import find_device
from paylatch_streams.core.account import Account
from paylatch_streams.ledger.clock import wall_ms


class PersonDocument(Document):
    name: Line
    role: PersonRole
    email: str | None = Field(
        None,
        max_length=254,
        pattern=r"^[A-Za-z0-9.!#$%&'*+/=?^_`{|}~-]+@[A-Za-z0-9.-]+$",
        description="Told of waiting approvals and overdue cases. Kept outside the journal.",
    )
    language: Literal["en", "zh-Hans"] = Field("en", description="Of their emails.")


class Invitation(BaseModel):
    id: str
    link: str = Field(description="Signs them in once, within three days.")


def statement_endorsing(account: Account, id: str) -> EndorsementStatement:
    device = find_device(account, id)
    return endorsement_statement(account, id, device.person, device.public_key, wall_ms())


async def invite(backend: Backend, who: Principal, id: str, person: PersonDocument) -> Invitation:
    code = who.mint_token()
    command = commands.InvitePerson(
        id, person.name, person.role, person.language, token_digest(code)
    )
    await backend.command(who, command, attach(email=person.email))
    return Invitation(id=id, link=f"{backend.cluster.settings.public_origin}/console/join/{code}")
