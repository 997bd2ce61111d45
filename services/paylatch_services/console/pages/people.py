"""Who may use the console, and which keys may approve."""

from typing import Annotated, Final

from fastapi import APIRouter, Response
from pydantic import TypeAdapter

from paylatch_common.namesakes import namesakes
from paylatch_schemas.commands import (
    EndSession,
    EnrolPasskey,
    InvitePerson,
    RemovePerson,
    RevokeApprover,
)
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.identifiers import token_digest
from paylatch_schemas.passkeys import fingerprint
from paylatch_services.console.access import Giving, Owner, giving
from paylatch_services.console.ceremonies import in_plain_words, signed_in_form, signing_options
from paylatch_services.console.forms import Mistakes
from paylatch_services.console.keyring import Keyring, keys_in_force, own_session, revoking_page
from paylatch_services.console.language import N_
from paylatch_services.console.policy_form import Form
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations.people import (
    PersonDocument,
    invite,
    known_people,
    sessions_of,
    signers,
    statement_endorsing,
)
from paylatch_streams.core.access.people import find_device
from paylatch_streams.core.access.state import Person
from paylatch_streams.core.account import Account
from paylatch_streams.core.refusals import Refusal, not_found
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter()

_PEOPLE: Final = f"{ROOT}/people"
_TAKEN: Final = N_("Someone has this ID. Choose another, or give them a new link from the list.")
_NOT_AN_ADDRESS: Final = N_("Write an address such as maria@example.com, or leave it empty.")
_PROBABLY_KNOWN: Final = N_("This is probably someone who is here already.")
_ONLY_OWNER: Final = {
    "last_owner": N_(
        "You are the only owner who can sign in. Invite another, and wait for their passkey."
    )
}


async def _present(visit: Visit) -> dict[str, Person]:
    people = await visit.read(lambda account: list(account.people.values()))
    return {each.id: each for each in sorted(people, key=lambda each: each.id) if not each.removed}


async def _person(visit: Visit, id: str) -> Person:
    if (person := (await _present(visit)).get(id)) is None:
        raise not_found("person", id)
    return person


def _form(
    visit: Visit,
    id: str | None,
    form: Form,
    mistakes: Mistakes,
    alike: dict[str, str] | None = None,
) -> Response:
    status = 422 if mistakes else 200
    return visit.page(
        "people/invite.html", status, id=id, form=form, mistakes=mistakes, alike=alike
    )


def _fresh_form(visit: Visit, id: str | None, **values: str) -> Response:
    usual = {"role": "approver", "language": visit.language, "seen_seq": str(visit.seq)}
    return _form(visit, id, Form(usual | values), Mistakes())


async def _name_of(visit: Visit, id: str) -> str:
    """Also of someone who has only a command-line key."""
    if (name := (await visit.read(known_people)).get(id)) is None:
        raise not_found("person", id)
    return name


async def _invite(visit: Visit, known_id: str | None) -> Response:
    mistakes, id = Mistakes(), known_id or visit.field("id")
    with mistakes.noted("id"):
        TypeAdapter(Id).validate_python(id)
    # If it holds this very form's link, the form has been sent twice.
    taken = None if known_id else (await _present(visit)).get(id)
    if taken and taken.invitation_digest != token_digest(visit.who.mint_token()):
        mistakes["id"] = _TAKEN
    with mistakes.noted():
        given = {name: text for name in PersonDocument.model_fields if (text := visit.field(name))}
        details = PersonDocument.model_validate(given)
    if "email" in mistakes:
        mistakes["email"] = _NOT_AN_ADDRESS
    alike = namesakes(id, visit.field("name"), await visit.read(known_people))
    if alike and not visit.field("someone_else"):
        mistakes.setdefault("name", _PROBABLY_KNOWN)
    if mistakes:
        return _form(visit, known_id, visit.form, mistakes, alike)
    with in_plain_words(_ONLY_OWNER):
        invitation = await invite(visit.backend, visit.who, id, details)
    return visit.page("people/invited.html", name=details.name, link=invitation.link)


@router.get("/people")
async def people_page(visit: Owner) -> Response:
    people, keys = await _present(visit), await visit.read(keys_in_force)
    sessions = await visit.read(
        lambda a: [s for it in a.people.values() for s in sessions_of(a, it)]
    )
    return visit.page(
        "people/list.html",
        people=people,
        keys=keys,
        sessions=sessions,
        own_session=own_session(visit),
        now_ms=wall_ms(),
    )


@router.get("/people/invite")
async def inviting_page(visit: Owner) -> Response:
    return _fresh_form(visit, None)


@router.post("/people/invite")
async def invite_person(visit: Giving[InvitePerson]) -> Response:
    return await _invite(visit, None)


@router.get("/people/{id}/invite")
async def inviting_again_page(visit: Owner, id: Id) -> Response:
    name = await _name_of(visit, id)
    if (person := (await _present(visit)).get(id)) is None:
        return _fresh_form(visit, id, name=name)
    email = (await visit.backend.texts(visit.who, person.attachment)).email or ""
    return _fresh_form(
        visit, id, name=name, role=person.role, language=person.language, email=email
    )


@router.post("/people/{id}/invite")
async def invite_again(visit: Giving[InvitePerson], id: Id) -> Response:
    await _name_of(visit, id)
    return await _invite(visit, id)


@router.get("/people/{id}/remove")
async def removing_page(visit: Owner, id: Id) -> Response:
    leaving, keys = await _person(visit, id), await visit.read(keys_in_force)
    return visit.page("people/remove.html", leaving=leaving, keys=keys)


@router.post("/people/{id}/remove")
async def remove_person(visit: Giving[RemovePerson], id: Id) -> Response:
    with in_plain_words(_ONLY_OWNER):
        await visit.backend.command(visit.who, RemovePerson(id))
    return visit.redirect(_PEOPLE, N_("The person is removed."))


@router.post("/people/sessions/{id}/end")
async def end_session(
    visit: Annotated[Visit, giving(EndSession, only={"owner"})], id: Id
) -> Response:
    await visit.backend.command(visit.who, EndSession(id))
    return visit.redirect(_PEOPLE, N_("The session is ended."))


def _signers_like_holder(account: Account, passkey: str) -> dict[str, str]:
    holder = account.people[find_device(account, passkey).person]
    return namesakes(holder.id, holder.name, signers(account))


@router.get("/people/keys/{id}/endorse")
async def endorsing_page(visit: Owner, id: Id) -> Response:
    statement, key = await visit.read(lambda a: (statement_endorsing(a, id), keys_in_force(a)[id]))
    if not key.waits:
        return visit.redirect(_PEOPLE)
    keyring = await Keyring.of(visit)
    return visit.page(
        "people/endorse.html",
        key=key,
        statement=statement,
        fingerprint=fingerprint(statement.public_key),
        alike=await visit.read(lambda account: _signers_like_holder(account, id)),
        keyring=keyring,
        options=signing_options(visit, statement.text, keyring.approving),
    )


@router.post("/people/keys/{id}/endorse")
async def endorse_passkey(visit: Giving[EnrolPasskey], id: Id) -> Response:
    if await visit.read(lambda a: _signers_like_holder(a, id)) and not visit.field("someone_else"):
        raise Refusal("conflict", "probably_known", _PROBABLY_KNOWN)
    endorsement = signed_in_form(visit)[0] if visit.field("credential") else None
    await visit.backend.command(visit.who, EnrolPasskey(id, endorsement))
    return visit.redirect(_PEOPLE, N_("The passkey may now approve."))


@router.get("/people/keys/{id}/revoke")
async def revoking_key_page(visit: Owner, id: Id) -> Response:
    if id not in (keys := await visit.read(keys_in_force)):
        raise not_found("key", id)
    return await revoking_page(visit, keys, id, back="people")


@router.post("/people/keys/{id}/revoke")
async def revoke_key(
    visit: Annotated[Visit, giving(RevokeApprover, only={"owner"})], id: Id
) -> Response:
    await visit.backend.command(visit.who, RevokeApprover(id))
    return visit.redirect(_PEOPLE, N_("The key is revoked."))
