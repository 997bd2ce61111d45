"""Who may open a page. Only a session's cookie counts here, never a token."""

import re
from collections.abc import AsyncIterator, Set
from contextlib import nullcontext, suppress
from dataclasses import replace
from typing import Annotated, Final, Generic, TypeVar

from fastapi import Depends, Request, Response

from paylatch_schemas.commands import Caller
from paylatch_schemas.identifiers import account_tag, token_digest
from paylatch_services.console.language import N_
from paylatch_services.console.visit import Visit
from paylatch_services.operations.access import Access
from paylatch_services.operations.backend import Principal
from paylatch_services.web import take_slot
from paylatch_streams.core.access.sessions import SESSION_LIFE_MS, authenticate_session
from paylatch_streams.core.account import Account
from paylatch_streams.core.envelope import Authority
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Unavailable
from paylatch_streams.ledger.clock import wall_ms

C = TypeVar("C")

_LIVE_WAIT_S: Final = 20
_SESSION: Final = re.compile(r"([A-Z2-7]{10})\.([\w-]{43})", re.ASCII)
_NOT_YOUR_ROLE: Final = N_("Your role cannot do this. Ask the account's owner.")
_OTHER_ACCOUNT: Final = N_(
    "This link is for another account than the one that you are signed in to."
)


def begin_session(visit: Visit, response: Response, account: str, secret: str) -> Response:
    value = f"{account_tag(account)}.{secret}"
    visit.set_cookie(response, "session", value, SESSION_LIFE_MS // 1000)
    return response


async def _anyone(request: Request) -> AsyncIterator[Visit]:
    visit = request.state.visit = Visit(request)
    async with visit.backend.limits.stranger(None):
        if request.method == "POST":
            await visit.read_form()
        yield visit


def _admitting(access: Access, when_late: str | None = None) -> object:
    async def admitted(request: Request) -> Visit:
        visit = request.state.visit = Visit(request)
        visit.when_late = when_late or visit.when_late
        try:
            async with nullcontext() if _is_known(visit) else visit.backend.limits.stranger(None):
                await _recognise(visit)
        except Unavailable:
            if not access.is_stop:
                raise
            await _recognise_at_ledger(visit)
        if request.query_params.get("account", visit.who.account) != visit.who.account:
            raise Refusal("unauthenticated", "other_account", _OTHER_ACCOUNT)
        is_admitted = visit.who.role in access.roles
        if not (is_admitted and access.is_stop):
            waits = request.method == "GET" and "paylatch-after" in request.headers
            await take_slot(request.scope, visit.who, is_long_poll=waits)
        if not is_admitted:
            raise Refusal("forbidden", "forbidden", _NOT_YOUR_ROLE)
        if request.method == "POST":
            await visit.read_form()
        elif await _wait_for_news(visit):
            await _recognise(visit)  # The news may be that this session has ended.
        # A tab may be hours old, so its command counts as late by what the page showed.
        visit.who = replace(
            visit.who, gives=access.gives, seen_seq=visit.seen_seq, token_secret=visit.token_secret
        )
        return visit

    return Depends(admitted)


def giving(
    *commands: type, only: Set[Authority] | None = None, when_late: str | None = None
) -> object:
    """The form of a command that is refused when late needs the macro `seen` of `parts.html`."""
    return _admitting(Access.to_give(*commands, only=only), when_late)


class Giving(Visit, Generic[C]):
    """`Giving[PauseAccount]` is short for `Annotated[Visit, giving(PauseAccount)]`."""

    def __class_getitem__(cls, command: type) -> object:
        return Annotated[Visit, giving(command)]


def _session(visit: Visit) -> tuple[str, str]:
    """The tag of the cookie's account, and the digest of its secret."""
    if (session := _SESSION.fullmatch(visit.cookie("session") or "")) is None:
        raise _signed_out()
    return session[1], token_digest(session[2])


def _is_known(visit: Visit) -> bool:
    """Whether the session can be recognised without first catching up with the journal."""
    history = visit.backend.history
    with suppress(Refusal):
        tag, digest = _session(visit)
        if (account_id := history.account_with_tag(tag)) is not None:
            history.peek(account_id, lambda a: authenticate_session(a, digest, wall_ms()))
            return True
    return False


async def _recognise(visit: Visit) -> None:
    tag, digest = _session(visit)
    if (account_id := await visit.backend.account_with_tag(tag)) is None:
        raise _signed_out()

    def look(account: Account) -> None:
        person = authenticate_session(account, digest, wall_ms())
        visit.who = Principal(person.role, Caller("session", token_digest=digest), account.id)
        visit.person, visit.timezone, visit.seq = person, account.setup.timezone, account.head.seq
        # With the role, since a kept page may show what only that role may see.
        visit.author = f"{account.id}/{person.id}/{person.role}"
        visit.is_suspended = account.setup.state == "suspended"

    await visit.backend.history.read(account_id, look)


async def _recognise_at_ledger(visit: Visit) -> None:
    """For a stop while the archive cannot be read. It gives a role, and no person."""
    tag, digest = _session(visit)
    try:
        async with visit.backend.limits.stranger(tag):
            visit.who = await visit.backend.identify(tag, Caller("session", token_digest=digest))
    except Refusal:
        raise _signed_out() from None


def _signed_out() -> Refusal:
    return Refusal("unauthenticated", "signed_out", "Sign in first.")


async def _wait_for_news(visit: Visit) -> bool:
    """A live page asks for itself again with the `seq` that it shows, and waits for a later one."""
    history, account = visit.backend.history, visit.who.account
    with suppress(ValueError):
        shown = int(visit.request.headers.get("paylatch-after", ""))
        await history.long_poll(account, lambda: history.known_seq(account) > shown, _LIVE_WAIT_S)
        return True
    return False


Anyone = Annotated[Visit, Depends(_anyone)]

# For pages that give no command.
SignedIn = Annotated[Visit, _admitting(Access({"owner", "approver", "auditor"}))]
Owner = Annotated[Visit, _admitting(Access({"owner"}))]
Signer = Annotated[Visit, _admitting(Access({"owner", "approver"}))]
Reader = Annotated[Visit, _admitting(Access({"owner", "auditor"}))]
