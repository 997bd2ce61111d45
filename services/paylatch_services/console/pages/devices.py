"""A person's own passkeys."""

from fastapi import APIRouter
from fastapi.responses import Response
from pydantic import TypeAdapter

from paylatch_schemas.documents.fields import Line
from paylatch_services.console.access import SignedIn
from paylatch_services.console.ceremonies import creation_options, new_passkey
from paylatch_services.console.language import N_
from paylatch_services.console.visit import ROOT
from paylatch_streams.core.people.roster import devices_of

router = APIRouter()


@router.get("/devices")
async def devices_page(visit: SignedIn) -> Response:
    person = visit.me
    devices = await visit.read(lambda account: devices_of(account, person.id))
    options = creation_options(visit, person, (device.passkey for device in devices))
    return visit.page("devices.html", devices=devices, options=options)


@router.post("/devices")
async def add_device(visit: SignedIn) -> Response:
    name = TypeAdapter(Line).validate_python(visit.field("device"))
    await visit.backend.command(visit.who, new_passkey(visit, name))
    return visit.redirect(f"{ROOT}/devices", N_("The passkey is saved."))
