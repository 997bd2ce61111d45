"""A person's own passkeys and sessions."""

from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import TypeAdapter

from paylatch_schemas.commands import AddPasskey, EndSession, EnrolPasskey, RevokeApprover
from paylatch_schemas.documents.fields import Id, Line
from paylatch_services.console.access import Giving, SignedIn, giving
from paylatch_services.console.ceremonies import creation_options, new_passkey
from paylatch_services.console.forms import Mistakes
from paylatch_services.console.keyring import Keyring, keys_in_force, own_session, revoking_page
from paylatch_services.console.language import N_
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations.people import sessions_of
from paylatch_streams.core.access.people import device_id
from paylatch_streams.core.refusals import Refusal, not_found

router = APIRouter()


async def _page(visit: Visit, mistakes: Mistakes) -> Response:
    keyring = await Keyring.of(visit)
    return visit.page(
        "people/devices.html",
        422 if mistakes else 200,
        keyring=keyring,
        options=creation_options(visit, visit.me, keyring.owned),
        sessions=await visit.read(
            lambda account: sessions_of(account, account.people[visit.me.id])
        ),
        own_session=own_session(visit),
        form=visit.form,
        mistakes=mistakes,
    )


@router.get("/devices")
async def devices_page(visit: SignedIn) -> Response:
    return await _page(visit, Mistakes())


@router.post("/devices")
async def add_device(visit: Annotated[Visit, giving(AddPasskey, EnrolPasskey)]) -> Response:
    mistakes = Mistakes()
    with mistakes.noted("device"):
        name = TypeAdapter(Line).validate_python(visit.field("device"))
    if mistakes:
        return await _page(visit, mistakes)
    adding = new_passkey(visit, name)
    await visit.backend.command(visit.who, adding)
    if visit.who.role == "owner" and not (await Keyring.of(visit)).account_has_keys:
        with suppress(Refusal):  # Another key came first, so this one waits like any other.
            enrolling = EnrolPasskey(device_id(adding.passkey.credential_id))
            await visit.backend.command(visit.who, enrolling)
    return visit.redirect(f"{ROOT}/devices", N_("The passkey is saved."))


@router.get("/devices/{id}/revoke")
async def revoking_device_page(visit: SignedIn, id: Id) -> Response:
    keys = await visit.read(keys_in_force)
    if id not in keys or keys[id].person != visit.me.id:
        raise not_found("passkey", id)
    return await revoking_page(visit, keys, id, back="devices")


@router.post("/devices/{id}/revoke")
async def revoke_device(visit: Giving[RevokeApprover], id: Id) -> Response:
    await visit.backend.command(visit.who, RevokeApprover(id))
    return visit.redirect(f"{ROOT}/devices", N_("The key is revoked."))


@router.post("/devices/sessions/{id}/end")
async def end_own_session(visit: Giving[EndSession], id: Id) -> Response:
    await visit.backend.command(visit.who, EndSession(id))
    return visit.redirect(f"{ROOT}/devices", N_("The session is ended."))
