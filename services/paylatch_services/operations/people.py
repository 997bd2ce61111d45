"""Inviting people to the console, their sessions, and endorsing their passkeys."""

from typing import Literal

from pydantic import BaseModel, Field

from paylatch_schemas import commands
from paylatch_schemas.documents.fields import Document, Line
from paylatch_schemas.events import PersonRole
from paylatch_schemas.identifiers import token_digest
from paylatch_schemas.minting import attach
from paylatch_schemas.signed_statements import EndorsementStatement
from paylatch_schemas.times import format_time
from paylatch_services.operations.backend import Backend, Principal
from paylatch_streams.core.access.approvers import endorsement_statement
from paylatch_streams.core.access.people import find_device
from paylatch_streams.core.access.sessions import open_sessions, session_id
from paylatch_streams.core.access.state import Person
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


class ConsoleSessionView(BaseModel):
    id: str
    person: str
    began_with: Literal["invitation", "passkey"]
    began_at: str
    expires_at: str
    devices: list[str] = Field(description="Of the passkeys that it began with or has made.")


def sessions_of(account: Account, person: Person) -> list[ConsoleSessionView]:
    """Those that are open, newest first."""
    return [
        ConsoleSessionView(
            id=session_id(digest),
            person=person.id,
            began_with="invitation" if session.device is None else "passkey",
            began_at=format_time(session.began_at_ms),
            expires_at=format_time(session.expires_at_ms),
            devices=[account.devices[each].device for each in session.passkeys],
        )
        for digest, session in reversed(open_sessions(account, person, wall_ms()).items())
    ]


def signers(account: Account) -> dict[str, str]:
    """The names, by ID, of those who have a key that may approve."""
    return {key.person: key.name for key in account.approvers.values() if not key.revoked}


def known_people(account: Account) -> dict[str, str]:
    """The `signers`, and those who may use the console."""
    return signers(account) | {it.id: it.name for it in account.people.values() if not it.removed}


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
