"""The first way in to a local stack. It exists only for a link that `paylatch dev` has printed."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from fastapi import APIRouter, HTTPException, Response
from pydantic import ValidationError

from paylatch_schemas import commands
from paylatch_schemas.commands import Caller
from paylatch_schemas.documents.errors import field_error
from paylatch_schemas.identifiers import token_digest
from paylatch_schemas.record import sha256_hex
from paylatch_services.console.access import Anyone, begin_session
from paylatch_services.console.language import N_
from paylatch_services.console.pages.drafts import AT_THE_START
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations.accounts import NewAccount, open_account
from paylatch_services.operations.backend import OPERATOR, Principal
from paylatch_services.operations.people import PersonDocument, invite
from paylatch_streams.core.access.people import devices_of
from paylatch_streams.core.refusals import Refusal, not_found

router = APIRouter()

_RAIL: Final = "sandbox"
_SUGGESTED: Final = {"id": "acme", "timezone": "UTC"}
_USED: Final = N_("This link has been used. Each start of paylatch dev prints a new one.")


def _used() -> Refusal:
    return Refusal("unauthenticated", "used_start_link", _USED)


def _ticket(visit: Visit, code: str) -> Path:
    if (folder := visit.backend.cluster.settings.dev_start_links) is None:
        raise HTTPException(404)
    if not (ticket := folder / token_digest(code)).exists():
        raise _used()
    return ticket


@contextmanager
def _using_up(ticket: Path) -> Iterator[None]:
    """Only one request can remove the file. If that request fails, the link works again."""
    try:
        ticket.unlink()
    except FileNotFoundError:
        raise _used() from None
    try:
        yield
    except BaseException:
        ticket.touch(0o600)
        raise


async def _accounts(visit: Visit) -> list[str]:
    await visit.backend.catch_up_everywhere()
    return sorted(visit.backend.history.archive.accounts())


async def _form(visit: Visit, errors: dict[str, str]) -> Response:
    return visit.page(
        "start/start.html",
        422 if errors else 200,
        accounts=await _accounts(visit),
        has_sandbox=_RAIL in visit.backend.rails,
        values={**_SUGGESTED, **visit.form},
        errors=errors,
    )


@router.get("/start/{code}")
async def start_page(visit: Anyone, code: str) -> Response:
    _ticket(visit, code)
    return await _form(visit, {})


@router.post("/start/{code}")
async def start(visit: Anyone, code: str) -> Response:
    ticket, account = _ticket(visit, code), visit.field("account")
    visit.author = AT_THE_START
    try:
        person = PersonDocument.model_validate(
            {"name": visit.field("name"), "role": "owner", "language": visit.language}
        )
        opening = None if account else _new_account(visit)
    except ValidationError as mistakes:
        wrong = map(field_error, mistakes.errors())
        return await _form(visit, {each.field: each.detail for each in wrong})
    if account and account not in await _accounts(visit):
        raise not_found("account", account)
    with _using_up(ticket):
        if opening is not None:
            await open_account(visit.backend, OPERATOR, opening)
            account = opening.id
        return await _sign_in_as_owner(visit, account, person)


def _new_account(visit: Visit) -> NewAccount:
    # As `paylatch account create` would, so that the same command can still fetch a token for it.
    id = visit.field("id")
    funding = [{"id": _RAIL, "rail": _RAIL, "source": f"{id}-main"}]
    return NewAccount.model_validate(
        {"id": id, "timezone": visit.field("timezone"), "funding": funding}
    )


def _id_for(name: str) -> str:
    id = "-".join(name.lower().split())
    is_usable = re.fullmatch(r"[a-z][a-z0-9-]{0,39}", id)
    return id if is_usable else f"owner-{sha256_hex(id.encode())[:8]}"


async def _sign_in_as_owner(visit: Visit, account: str, person: PersonDocument) -> Response:
    backend, secret = visit.backend, secrets.token_urlsafe(32)
    # The same name is the same person at the next start, with their passkeys and their address.
    id = _id_for(person.name)
    earlier, devices = await backend.history.read(
        account, lambda found: (found.people.get(id), devices_of(found, id))
    )
    if earlier is not None and not earlier.removed:
        kept = await backend.history.attachment(account, earlier.attachment)
        person = person.model_copy(update={"email": kept.email if kept else None})
    invitation = await invite(backend, OPERATOR.within(account), id, person)
    code = invitation.link.rpartition("/")[2]
    accepting = commands.AcceptInvitation(token_digest(code), token_digest(secret))
    await backend.command(Principal("visitor", Caller("visitor"), account), accepting)
    response = visit.redirect(f"{ROOT}/" if devices else f"{ROOT}/devices")
    return begin_session(visit, response, account, secret)
