"""Whom a route admits. One that gives a command takes that from the command's row in the core."""

from collections.abc import Set
from dataclasses import replace
from typing import Annotated, Final, Generic, TypeVar, get_args

from fastapi import Depends, Query, Request
from fastapi.security import HTTPBearer

from paylatch_schemas.documents.strict_json import read_json
from paylatch_schemas.events import Role
from paylatch_services.operations.access import PAYERS, Access
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.limits.shares import SLOT_TIMEOUT_S
from paylatch_services.operations.paging import Paging
from paylatch_services.web import take_slot
from paylatch_streams.core.envelope import Authority
from paylatch_streams.core.refusals import Refusal, invalid

C = TypeVar("C")
Q = TypeVar("Q")

TO_READ_PAYMENTS: Final = Access({"owner", "auditor", "approver", *PAYERS})

_BEARER: Final = HTTPBearer(auto_error=False)


async def backend_of(request: Request) -> Backend:
    backend: Backend = request.state.backend
    return backend


async def admit(
    request: Request, access: Access, *, reads: bool, timeout_s: float = SLOT_TIMEOUT_S
) -> Principal:
    if (bearer := await _BEARER(request)) is None:
        detail = "Send a token in the header `Authorization: Bearer TOKEN`."
        raise Refusal("unauthenticated", "missing_token", detail)
    backend = await backend_of(request)
    who = await backend.recognise(bearer.credentials, is_stop=access.is_stop)
    is_admitted = who.role in access.roles
    if not (is_admitted and access.is_stop):
        waits = request.method == "GET" and "wait" in request.query_params
        await take_slot(request.scope, who, timeout_s, is_long_poll=waits)
    if reads or not is_admitted:
        await backend.confirm(who)
    if not is_admitted:
        roles = ", ".join(sorted(access.roles, key=lambda role: (role != "owner", role)))
        detail = f"This needs the token of: {roles}. Yours is the {who.role}'s."
        raise Refusal("forbidden", "forbidden", detail)
    return replace(who, gives=access.gives, has_left=request.is_disconnected)


def _admitting(access: Access) -> object:
    # The second parameter only tells OpenAPI that the route needs a token.
    async def admitted(request: Request, _: Annotated[object, Depends(_BEARER)]) -> Principal:
        who = await admit(request, access, reads=request.method == "GET")
        await _refuse_unexpected_input(request)
        return who

    return Depends(admitted)


def giving(*commands: type, only: Set[Authority] | None = None) -> object:
    return _admitting(Access.to_give(*commands, only=only))


def giving_or_previewing(command: type) -> object:
    """Also admits an auditor, who may see what the command would do. The ledger refuses theirs."""
    access = Access.to_give(command)
    return _admitting(access._replace(roles={*access.roles, "auditor"}))


class Giving(Principal, Generic[C]):
    """`Giving[PauseAccount]` is short for `Annotated[Principal, giving(PauseAccount)]`."""

    def __class_getitem__(cls, command: type) -> object:
        return Annotated[Principal, giving(command)]


class OwnerGiving(Principal, Generic[C]):
    """Admits only the owner, of the roles in the command's row."""

    def __class_getitem__(cls, command: type) -> object:
        return Annotated[Principal, giving(command, only={"owner"})]


class OperatorGiving(Principal, Generic[C]):
    """Admits only the operator, of the roles in the command's row."""

    def __class_getitem__(cls, command: type) -> object:
        return Annotated[Principal, giving(command, only={"operator"})]


async def _refuse_unexpected_input(request: Request) -> None:
    """FastAPI ignores a query or a body on a route that declares none."""
    route = request.scope["route"]
    names = [] if route.dependant.query_params else list(request.query_params)
    if route.body_field is None and (body := await request.body()):
        content = read_json(body) or {}
        names += list(content) if isinstance(content, dict) else ["body"]
    if names:
        raise invalid(names[0], "unknown field; remove it")


Paylatch = Annotated[Backend, Depends(backend_of)]
InQuery = Annotated[Q, Query()]
PageQuery = InQuery[Paging]


# For routes that give no command.
Operator = Annotated[Principal, _admitting(Access({"operator"}))]
Owner = Annotated[Principal, _admitting(Access({"owner"}))]
OwnerOrPayer = Annotated[Principal, _admitting(Access({"owner", *PAYERS}))]
Signer = Annotated[Principal, _admitting(Access({"owner", "approver"}))]
Reader = Annotated[Principal, _admitting(Access({"owner", "auditor"}))]
ReaderOrAgent = Annotated[Principal, _admitting(Access({"owner", "auditor", "agent"}))]
ReaderOrSigner = Annotated[Principal, _admitting(Access({"owner", "auditor", "approver"}))]
ReaderOrPayer = Annotated[Principal, _admitting(Access({"owner", "auditor", *PAYERS}))]
PaymentReader = Annotated[Principal, _admitting(TO_READ_PAYMENTS)]
RequestReader = Annotated[Principal, _admitting(Access({"owner", "auditor", "approver", "agent"}))]
Overseer = Annotated[Principal, _admitting(Access({"operator", "owner", "auditor"}))]
Anyone = Annotated[Principal, _admitting(Access({"operator", *get_args(Role)}))]
