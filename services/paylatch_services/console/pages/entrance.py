"""Signing in, by passkey or by invitation, and signing out."""

import re
import secrets
from typing import Final
from urllib.parse import unquote

from fastapi import APIRouter, Response

from paylatch_schemas.commands import AcceptInvitation, Caller, SignIn, SignOut
from paylatch_schemas.identifiers import tag_of_token, token_digest
from paylatch_services.console.access import Anyone, Giving, begin_session
from paylatch_services.console.ceremonies import signed_in_form, signing_options
from paylatch_services.console.language import N_, choose_language
from paylatch_services.console.visit import ROOT, Visit, local_path
from paylatch_services.operations.backend import Principal
from paylatch_streams.core.access.sessions import invited_by, sign_in_statement
from paylatch_streams.core.engine.router import decide
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.refusals import Refusal, invalid
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter()

_YEAR_S: Final = 365 * 86_400
_USED_LINK: Final = N_(
    "This link has been used or has expired. Ask the account's owner for a new one."
)
_UNKNOWN_PASSKEY: Final = N_(
    "This passkey is unknown or revoked. Ask the account's owner for an invitation."
)


def _session_secret(visit: Visit) -> str:
    """It rides in the form, so that a retry after a lost answer opens the same session."""
    if not re.fullmatch(r"[\w-]{43}", secret := visit.field("secret"), re.ASCII):
        raise invalid("secret", "reload the page")
    return secret


async def _as_visitor(visit: Visit, account_id: str, command: SignIn | AcceptInvitation) -> None:
    # Tried here first, so that strangers cannot fill the lane that carries the kill switch.
    envelope = Envelope(wall_ms(), "visitor", "visitor")
    if await visit.backend.history.read(account_id, lambda a: decide(a, command, envelope)):
        await visit.backend.command(Principal("visitor", Caller("visitor"), account_id), command)


@router.get("/sign-in")
async def sign_in_page(visit: Anyone, next: str | None = None) -> Response:
    secret = secrets.token_urlsafe(32)
    ledger_id = visit.backend.cluster.ledger_id
    statement = sign_in_statement(ledger_id, token_digest(secret), wall_ms()).text
    options = signing_options(visit, statement)
    named = re.search(r"[?&]account=([\w.:-]{1,128})(&|$)", unquote(next or ""), re.ASCII)
    return visit.page(
        "sign_in.html",
        secret=secret,
        statement=statement,
        options=options,
        next=local_path(next),
        account=named and named[1],
    )


@router.post("/sign-in")
async def sign_in(visit: Anyone) -> Response:
    secret, (signed, tag) = _session_secret(visit), signed_in_form(visit)
    if (account_id := await visit.backend.account_with_tag(tag)) is None:
        raise Refusal("unauthenticated", "unknown_passkey", _UNKNOWN_PASSKEY)
    await _as_visitor(visit, account_id, SignIn(signed))
    return begin_session(visit, visit.redirect(visit.field("next")), account_id, secret)


async def _inviting_account(visit: Visit, code: str) -> str:
    if (account_id := await visit.backend.account_with_tag(tag_of_token(code) or "")) is None:
        raise Refusal("unauthenticated", "invalid_invitation", _USED_LINK)
    return account_id


@router.get("/join/{code}")
async def invitation_page(visit: Anyone, code: str) -> Response:
    """Opening it uses nothing up, because mail scanners open links too."""
    account_id = await _inviting_account(visit, code)
    invited = await visit.backend.history.read(
        account_id, lambda account: invited_by(account, token_digest(code), wall_ms())
    )
    secret = secrets.token_urlsafe(32)
    return visit.page("join.html", invited=invited, account=account_id, secret=secret)


@router.post("/join/{code}")
async def accept_invitation(visit: Anyone, code: str) -> Response:
    account_id, secret = await _inviting_account(visit, code), _session_secret(visit)
    accepting = AcceptInvitation(token_digest(code), token_digest(secret))
    await _as_visitor(visit, account_id, accepting)
    return begin_session(visit, visit.redirect(f"{ROOT}/devices"), account_id, secret)


@router.post("/sign-out")
async def sign_out(visit: Giving[SignOut]) -> Response:
    await visit.backend.command(visit.who, SignOut(visit.who.caller.token_digest or ""))
    response = visit.redirect(f"{ROOT}/sign-in", N_("You are signed out."))
    visit.set_cookie(response, "session", "", 0)
    return response


@router.post("/language")
async def set_language(visit: Anyone) -> Response:
    response = visit.redirect(visit.field("next"))
    visit.set_cookie(response, "language", choose_language(visit.field("language"), ""), _YEAR_S)
    return response
