"""Enrolling a key of the command line, which an owner's passkey endorses."""

from typing import Final

from fastapi import APIRouter, Response

from paylatch_schemas.commands import EnrolApprover
from paylatch_schemas.documents.fields import Document, Id, Line, PublicKey
from paylatch_schemas.passkeys import fingerprint
from paylatch_services.console.access import Giving, Owner
from paylatch_services.console.ceremonies import in_plain_words, signed_in_form, signing_options
from paylatch_services.console.forms import Mistakes
from paylatch_services.console.keyring import Keyring
from paylatch_services.console.language import N_
from paylatch_services.console.policy_form import Form
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations.people import known_people
from paylatch_streams.core.access.approvers import endorsement_statement
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter()

_TAKEN: Final = N_("A key has had this ID. Choose another.")
_NOT_A_KEY: Final = N_("Paste the whole line that paylatch approver key prints.")
_NOBODY: Final = N_("Choose whose key it is.")
_IN_USE: Final = N_("This key has been enrolled under another ID. Each device needs its own.")


class _DeviceKey(Document):
    id: Id
    device: Line
    public_key: PublicKey


async def _form(visit: Visit, form: Form, mistakes: Mistakes) -> Response:
    return visit.page(
        "people/new_key.html",
        422 if mistakes else 200,
        form=form,
        mistakes=mistakes,
        known=await visit.read(known_people),
        keyring=await Keyring.of(visit),
    )


def _typed(visit: Visit) -> _DeviceKey:
    return _DeviceKey.model_validate({name: visit.field(name) for name in _DeviceKey.model_fields})


@router.get("/people/new-key")
async def new_key_page(visit: Owner) -> Response:
    """The link that `paylatch approver enrol` prints fills it in."""
    return await _form(visit, Form(visit.request.query_params), Mistakes())


@router.post("/people/new-key/review")
async def review_new_key(visit: Owner) -> Response:
    mistakes, known, person = Mistakes(), await visit.read(known_people), visit.field("person")
    with mistakes.noted():
        key = _typed(visit)
        if await visit.read(lambda a: a.approvers.get(key.id) or a.devices.get(key.id)):
            mistakes["id"] = _TAKEN
    if "public_key" in mistakes:
        mistakes["public_key"] = _NOT_A_KEY
    if person not in known:
        mistakes["person"] = _NOBODY
    if mistakes:
        return await _form(visit, visit.form, mistakes)
    statement = await visit.read(
        lambda a: endorsement_statement(a, key.id, person, key.public_key, wall_ms())
    )
    keyring = await Keyring.of(visit)
    return visit.page(
        "people/endorse_new_key.html",
        key=key,
        name=known[person],
        statement=statement,
        fingerprint=fingerprint(key.public_key),
        keyring=keyring,
        options=signing_options(visit, statement.text, keyring.approving),
    )


@router.post("/people/new-key")
async def enrol_new_key(visit: Giving[EnrolApprover]) -> Response:
    key, person = _typed(visit), visit.field("person")
    if (name := (await visit.read(known_people)).get(person)) is None:
        return await _form(visit, visit.form, Mistakes(person=_NOBODY))
    endorsement = signed_in_form(visit)[0]
    enrolment = EnrolApprover(key.id, person, name, key.device, key.public_key, endorsement)
    with in_plain_words({"key_in_use": _IN_USE}):
        await visit.backend.command(visit.who, enrolment)
    return visit.redirect(f"{ROOT}/people", N_("The key may now approve."))
