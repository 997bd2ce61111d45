"""The people who use the console."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from paylatch_schemas import commands
from paylatch_schemas.documents.fields import Document, Id, Line
from paylatch_schemas.events import PersonRole
from paylatch_schemas.identifiers import token_digest
from paylatch_schemas.minting import attach, new_token
from paylatch_services.gateway.access import Owner, Paylatch
from paylatch_services.gateway.backend import Backend, Principal

router = APIRouter(tags=["people"])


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


async def invite(backend: Backend, who: Principal, id: str, person: PersonDocument) -> Invitation:
    code = new_token(who.account)
    command = commands.InvitePerson(
        id, person.name, person.role, person.language, token_digest(code)
    )
    await backend.command(who, command, attach(email=person.email))
    return Invitation(id=id, link=f"{backend.cluster.settings.public_origin}/console/join/{code}")


@router.put("/people/{id}")
async def invite_person(id: Id, body: PersonDocument, who: Owner, backend: Paylatch) -> Invitation:
    """Sets their details and makes a new link, which ends any earlier one."""
    return await invite(backend, who, id, body)
