"""The first way in to a local stack. It exists only for a link that `paylatch dev` has printed."""

import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Final

from fastapi import APIRouter, HTTPException, Response

from paylatch_common.namesakes import namesakes
from paylatch_schemas import commands
from paylatch_schemas.commands import Caller
from paylatch_schemas.identifiers import token_digest
from paylatch_schemas.record import sha256_hex
from paylatch_services.console.access import Anyone, begin_session
from paylatch_services.console.forms import Mistakes
from paylatch_services.console.language import N_
from paylatch_services.console.pages.drafts import AT_THE_START
from paylatch_services.console.policy_form import Form
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations.accounts import NewAccount, grant_funding, open_account
from paylatch_services.operations.backend import OPERATOR, Principal
from paylatch_services.operations.people import PersonDocument, invite, known_people
from paylatch_streams.core.access.people import devices_of
from paylatch_streams.core.refusals import Refusal, not_found

router = APIRouter()

_SANDBOX: Final = "sandbox"
_SUGGESTED: Final = {"id": "acme", "timezone": "UTC"}
# For the other rails that `paylatch dev` sets up. The IBAN is an example, and no real account.
_PLAY_MONEY: Final = {"sources.sepa": "NL91 ABNA 0417 1643 00", "sources.chain": "main"}
_SOMEONE_ELSE: Final = "+"  # No ID has this sign.
_NO_SOURCE: Final = N_("Give a source on at least one rail.")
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


def _other_rails(visit: Visit) -> list[str]:
    return [rail for rail in visit.backend.rails if rail != _SANDBOX]


async def _form(visit: Visit, form: Form, mistakes: Mistakes) -> Response:
    return visit.page(
        "start/start.html",
        422 if mistakes else 200,
        accounts={id: id for id in await _accounts(visit)},
        has_sandbox=_SANDBOX in visit.backend.rails,
        rails=_other_rails(visit),
        form=form,
        mistakes=mistakes,
    )


@router.get("/start/{code}")
async def start_page(visit: Anyone, code: str) -> Response:
    _ticket(visit, code)
    sources = _PLAY_MONEY if _SANDBOX in visit.backend.rails else {}
    return await _form(visit, Form(_SUGGESTED | sources), Mistakes())


@router.post("/start/{code}")
async def start(visit: Anyone, code: str) -> Response:
    ticket, account, mistakes = _ticket(visit, code), visit.field("account"), Mistakes()
    visit.author = AT_THE_START
    with mistakes.noted():
        person = PersonDocument.model_validate(
            {"name": visit.field("name"), "role": "owner", "language": visit.language}
        )
    opening = None if account else _new_account(visit, mistakes)
    if mistakes:
        return await _form(visit, visit.form, mistakes)
    if opening is not None:
        with _using_up(ticket):
            await _open(visit, opening)
            return await _sign_in_as_owner(visit, opening.id, _id_for(person.name), person)
    if account not in await _accounts(visit):
        raise not_found("account", account)
    known = await visit.backend.history.read(account, known_people)
    if (id := _who_it_is(visit, person.name, known)) is None:
        return _asking_who(visit, account, person.name, known)
    with _using_up(ticket):
        return await _sign_in_as_owner(visit, account, id, person)


def _new_account(visit: Visit, mistakes: Mistakes) -> NewAccount | None:
    id, backend = visit.field("id"), visit.backend
    sources = {_SANDBOX: f"{id}-main"} if _SANDBOX in backend.rails else {}
    for rail in _other_rails(visit):
        if text := visit.field(field := f"sources.{rail}"):
            with mistakes.noted():
                sources[rail] = backend.spelled_for(rail, "source", text, field)
    if not (sources or mistakes):
        mistakes["funding"] = _NO_SOURCE
    funding = [{"id": rail, "rail": rail, "source": source} for rail, source in sources.items()]
    with mistakes.noted():
        return NewAccount.model_validate(
            {"id": id, "timezone": visit.field("timezone"), "funding": funding}
        )
    return None


async def _open(visit: Visit, account: NewAccount) -> None:
    # On one rail first, as the README's command would, so that it can still fetch the token.
    on_one_rail = account.model_copy(update={"funding": account.funding[:1]})
    await open_account(visit.backend, OPERATOR, on_one_rail)
    if account != on_one_rail:
        await grant_funding(visit.backend, OPERATOR.within(account.id), account)


def _who_it_is(visit: Visit, name: str, known: dict[str, str]) -> str | None:
    """None if they must be asked: any name may belong to whoever ran `approver enrol maria`."""
    id, answer = _id_for(name), visit.field("person")
    if answer in known:
        return answer
    if id in known or not known or answer == _SOMEONE_ELSE:
        return id
    named_so = [each for each in known if known[each].casefold() == name.casefold()]
    return named_so[0] if len(named_so) == 1 else None


def _asking_who(visit: Visit, account: str, name: str, known: dict[str, str]) -> Response:
    likely = list(namesakes(_id_for(name), name, known) or known)
    form = Form(name=name, account=account, person=likely[0] if len(likely) == 1 else "")
    return visit.page("start/who.html", form=form, known=known, someone_else=_SOMEONE_ELSE)


def _id_for(name: str) -> str:
    id = "-".join(name.lower().split())
    is_usable = re.fullmatch(r"[a-z][a-z0-9-]{0,39}", id)
    return id if is_usable else f"owner-{sha256_hex(id.encode())[:8]}"


async def _sign_in_as_owner(
    visit: Visit, account: str, id: str, person: PersonDocument
) -> Response:
    backend, secret = visit.backend, secrets.token_urlsafe(32)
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
