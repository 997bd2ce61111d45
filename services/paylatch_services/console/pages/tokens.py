"""The account's tokens and agents' keys: listing, making, replacing and revoking them."""

from typing import Annotated, Final

from fastapi import APIRouter, Response

from paylatch_schemas.commands import IssueAgentKey, IssueToken, RevokeCredential, RotateToken
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.identifiers import agent_credential
from paylatch_services.console.access import Giving, Owner, Reader, giving
from paylatch_services.console.forms import ID_TAKEN, Mistakes, is_taken, new_id
from paylatch_services.console.language import N_
from paylatch_services.console.policy_form import Form
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations import tokens
from paylatch_services.operations.paging import Paging
from paylatch_streams.core.account import Account, find_agent
from paylatch_streams.core.refusals import Refusal, not_found

router = APIRouter()

_ON_A_PAGE: Final = 50
_REPLACED: Final = N_("It was replaced after your page was loaded, so it is not replaced again.")

_Issuing = Annotated[Visit, giving(IssueToken, only={"owner"})]
_Replacing = Annotated[Visit, giving(RotateToken, only={"owner"}, when_late=_REPLACED)]
_Revoking = Annotated[Visit, giving(RevokeCredential, only={"owner"})]


def _list_of(agent: str | None) -> str:
    return f"{ROOT}/agents/{agent}/keys" if agent else f"{ROOT}/tokens"


def _credential_id(agent: str | None, id: str) -> str:
    return agent_credential(agent, id) if agent else id


async def _listing(
    visit: Visit, agent: str | None, cursor: str | None, wrong: Mistakes
) -> Response:
    paging = Paging(cursor=cursor, limit=_ON_A_PAGE)
    return visit.page(
        "tokens/list.html",
        422 if wrong else 200,
        page=await tokens.find_credentials(visit.backend, visit.who, paging, agent),
        agent=agent and await visit.read(lambda account: find_agent(account, agent)),
        people=await visit.read(lambda account: {it.id: it.name for it in account.people.values()}),
        here=_list_of(agent),
        form=visit.form,
        mistakes=wrong,
    )


async def _asking(visit: Visit, template: str, agent: str | None, id: str) -> Response:
    def look(account: Account) -> dict[str, object]:
        credential = account.credentials.get(_credential_id(agent, id))
        if credential is None or credential.revoked:
            raise not_found("token or key", id)
        owners = (each for each in account.credentials.values() if each.role == "owner")
        issued = [it.id for it in owners if it.issued_by == credential.actor and it.token_digests]
        return {"credential": credential, "issued": [each for each in issued if each != "owner"]}

    return visit.page(template, id=id, back=_list_of(agent), **await visit.read(look))


def _shown(visit: Visit, agent: str | None, id: str, token: str) -> Response:
    return visit.page("tokens/shown.html", 201, id=id, token=token, back=_list_of(agent))


async def _replace(visit: Visit, agent: str | None, id: str) -> Response:
    token = await tokens.rotate(visit.backend, visit.who, _credential_id(agent, id))
    return _shown(visit, agent, id, token)


async def _revoke(visit: Visit, agent: str | None, id: str) -> Response:
    await visit.backend.command(visit.who, RevokeCredential(_credential_id(agent, id)))
    return visit.redirect(_list_of(agent), N_("It is revoked, and no longer works."))


@router.get("/tokens")
async def tokens_page(visit: Reader, cursor: str | None = None) -> Response:
    return await _listing(visit, None, cursor, Mistakes())


@router.get("/tokens-new")
async def new_token_page(visit: Owner) -> Response:
    return visit.page("tokens/new.html", form=Form(role="auditor"), mistakes=Mistakes())


@router.post("/tokens-new")
async def issue_token(visit: _Issuing) -> Response:
    mistakes = Mistakes()
    with mistakes.noted("id"):
        if await is_taken(visit, id := new_id(visit)):
            mistakes["id"] = ID_TAKEN
    if not mistakes:
        wanted = tokens.NewToken.model_validate({"id": id, "role": visit.field("role")})
        try:
            made = await tokens.issue(visit.backend, visit.who, wanted)
        except Refusal as refusal:
            if refusal.code != "already_exists":
                raise
            mistakes["id"] = ID_TAKEN
        else:
            return _shown(visit, None, id, made.token)
    return visit.page("tokens/new.html", 422, form=visit.form, mistakes=mistakes)


@router.get("/tokens/{id}/replace")
async def replacing_token_page(visit: Owner, id: Id) -> Response:
    return await _asking(visit, "tokens/replace.html", None, id)


@router.post("/tokens/{id}/replace")
async def replace_token(visit: _Replacing, id: Id) -> Response:
    return await _replace(visit, None, id)


@router.get("/tokens/{id}/revoke")
async def revoking_token_page(visit: Owner, id: Id) -> Response:
    return await _asking(visit, "tokens/revoke.html", None, id)


@router.post("/tokens/{id}/revoke")
async def revoke_token(visit: _Revoking, id: Id) -> Response:
    return await _revoke(visit, None, id)


@router.get("/agents/{id}/keys")
async def keys_page(visit: Reader, id: Id, cursor: str | None = None) -> Response:
    return await _listing(visit, id, cursor, Mistakes())


@router.post("/agents/{id}/keys")
async def add_key(visit: Giving[IssueAgentKey], id: Id) -> Response:
    mistakes = Mistakes()
    with mistakes.noted("public_key"):
        wanted = tokens.NewKey(public_key=visit.field("public_key") or None)
        key = await tokens.add_key(visit.backend, visit.who, id, wanted.public_key)
    if mistakes:
        return await _listing(visit, id, None, mistakes)
    if key.token is None:
        return visit.redirect(_list_of(id), N_("The signing key is added."))
    return _shown(visit, id, key.key_id, key.token)


@router.get("/agents/{id}/keys/{key_id}/replace")
async def replacing_key_page(visit: Owner, id: Id, key_id: Id) -> Response:
    return await _asking(visit, "tokens/replace.html", id, key_id)


@router.post("/agents/{id}/keys/{key_id}/replace")
async def replace_key(visit: _Replacing, id: Id, key_id: Id) -> Response:
    return await _replace(visit, id, key_id)


@router.get("/agents/{id}/keys/{key_id}/revoke")
async def revoking_key_page(visit: Owner, id: Id, key_id: Id) -> Response:
    return await _asking(visit, "tokens/revoke.html", id, key_id)


@router.post("/agents/{id}/keys/{key_id}/revoke")
async def revoke_key(visit: _Revoking, id: Id, key_id: Id) -> Response:
    return await _revoke(visit, id, key_id)
