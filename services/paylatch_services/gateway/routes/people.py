"""The people who use the console, their passkeys and their sessions."""

from typing import Self

from fastapi import APIRouter
from pydantic import BaseModel, Field

from paylatch_schemas.commands import EndSession, EnrolPasskey, InvitePerson, RemovePerson
from paylatch_schemas.documents.fields import Document, Id
from paylatch_schemas.events import PersonRole
from paylatch_schemas.passkeys import fingerprint
from paylatch_schemas.times import format_time
from paylatch_services.gateway.access import (
    Giving,
    OperatorGiving,
    OwnerGiving,
    PageQuery,
    Paylatch,
    Reader,
    Signer,
)
from paylatch_services.gateway.routes.approvers import SignedDocument, StatementView
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.paging import Page, page_of_table
from paylatch_services.operations.people import (
    ConsoleSessionView,
    Invitation,
    PersonDocument,
    invite,
    sessions_of,
    statement_endorsing,
)
from paylatch_streams.core.access.people import devices_of, may_approve
from paylatch_streams.core.access.state import Device, Person
from paylatch_streams.core.account import Account

router = APIRouter(tags=["people"])


class PasskeyView(BaseModel):
    id: str = Field(description="Also its ID as an approver, by which it is revoked.")
    person: str
    device: str
    fingerprint: str
    synced: bool = Field(description="It may be on several devices.")
    may_approve: bool
    added_at: str

    @classmethod
    def of(cls, account: Account, device: Device) -> Self:
        return cls(
            id=device.id,
            person=device.person,
            device=device.device,
            fingerprint=fingerprint(device.public_key),
            synced=device.passkey.synced,
            may_approve=may_approve(account, device),
            added_at=format_time(device.added_at_ms),
        )


class PersonView(BaseModel):
    id: str
    name: str
    role: PersonRole
    language: str
    invitation_expires_at: str | None = Field(description="Until their link is used.")
    passkeys: list[PasskeyView]
    sessions: list[ConsoleSessionView] = Field(description="Those that are open, newest first.")

    @classmethod
    def of(cls, account: Account, person: Person) -> Self:
        is_invited = person.invitation_digest is not None
        expires_at = format_time(person.invitation_expires_at_ms) if is_invited else None
        devices = sorted(devices_of(account, person.id), key=lambda each: each.added_at_ms)
        return cls(
            id=person.id,
            name=person.name,
            role=person.role,
            language=person.language,
            invitation_expires_at=expires_at,
            passkeys=[PasskeyView.of(account, device) for device in devices],
            sessions=sessions_of(account, person),
        )


class RemovedPerson(BaseModel):
    id: str
    removed: bool = True


class EndedSession(BaseModel):
    id: str
    ended: bool = True


class PasskeyEnrolment(Document):
    endorsement: SignedDocument | None = None


async def _enrol(backend: Backend, who: Principal, command: EnrolPasskey) -> PasskeyView:
    await backend.command(who, command)
    return await backend.read(
        who, lambda account: PasskeyView.of(account, account.devices[command.id])
    )


@router.put("/people/{id}")
async def invite_person(
    id: Id, body: PersonDocument, who: OwnerGiving[InvitePerson], backend: Paylatch
) -> Invitation:
    """Sets their details and makes a new link, which ends any earlier one and its session."""
    return await invite(backend, who, id, body)


@router.get("/people")
async def list_people(paging: PageQuery, who: Reader, backend: Paylatch) -> Page[PersonView]:
    return await page_of_table(
        backend, who, paging, lambda a: a.people, PersonView.of, lambda _, each: not each.removed
    )


@router.post("/people/{id}/remove")
async def remove_person(id: Id, who: Giving[RemovePerson], backend: Paylatch) -> RemovedPerson:
    """Ends their sessions and revokes all their keys, so their unsent approvals count no more."""
    await backend.command(who, RemovePerson(id))
    return RemovedPerson(id=id)


@router.post("/sessions/{id}/end")
async def end_session(id: Id, who: OwnerGiving[EndSession], backend: Paylatch) -> EndedSession:
    """Signs one browser out. A passkey there can sign in again, unless it is revoked."""
    await backend.command(who, EndSession(id))
    return EndedSession(id=id)


@router.get("/passkeys/{id}/statement")
async def get_passkey_statement(id: Id, who: Signer, backend: Paylatch) -> StatementView:
    """What an enrolled approver signs to endorse it."""
    statement = await backend.read(who, lambda a: statement_endorsing(a, id))
    return StatementView(statement=statement.text)


@router.post("/passkeys/{id}/enrol")
async def enrol_passkey(
    id: Id, who: OwnerGiving[EnrolPasskey], backend: Paylatch, body: PasskeyEnrolment | None = None
) -> PasskeyView:
    """Lets it approve. Every key after the account's first needs an endorsement."""
    endorsement = body.endorsement.to_signed() if body and body.endorsement else None
    return await _enrol(backend, who, EnrolPasskey(id, endorsement))


@router.post("/accounts/{id}/passkeys/{passkey}/enrol")
async def recover_passkey(
    id: Id, passkey: Id, who: OperatorGiving[EnrolPasskey], backend: Paylatch
) -> PasskeyView:
    """Lets it approve without endorsement. The journal shows that an operator did."""
    return await _enrol(backend, who.within(id), EnrolPasskey(passkey))
