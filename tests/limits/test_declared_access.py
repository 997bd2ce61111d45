"""Routes and pages take their roles, and whether they are stops, from the commands they declare."""

import inspect
from types import SimpleNamespace

import pytest
from fastapi.routing import APIRoute

from paylatch_schemas.commands import Caller, PauseAccount, ResumeAccount, RotateToken
from paylatch_services.console.app import create_console
from paylatch_services.gateway.app import create_app
from paylatch_services.operations.access import Access
from paylatch_services.operations.backend import Backend, Principal
from tests.mcp_clients.clients import in_a_loop


def stops_in(router):
    for route in router.routes:
        if hasattr(route, "original_router"):
            yield from stops_in(route.original_router)
        for dependency in route.dependant.dependencies if isinstance(route, APIRoute) else ():
            access = inspect.getclosurevars(dependency.call).nonlocals.get("access")
            if access is not None and access.is_stop:
                yield route.path


def test_only_what_takes_authority_away_is_spared_the_limits():
    in_both = """
        /account/pause /agents/{id}/pause /mandates/{id}/suspend /mandates/{id}/revoke
        /people/{id}/remove /delegations/{id}/revoke
        /agents/{id}/retire /payees/{id}/retire /agents/{id}/payees/{payee}/remove
    """
    api = """
        /sessions/{id}/end
        /approvers/{id}/revoke /tokens/{id}/revoke /tokens/{id}/rotate /accounts/{id}/token
        /agents/{id}/keys/{key_id}/revoke /agents/{id}/keys/{key_id}/rotate
        /accounts/{id}/suspend /accounts/{id}/close /accounts/{id}/tokens/{token_id}/revoke
    """
    console = """
        /devices/sessions/{id}/end /people/sessions/{id}/end
        /devices/{id}/revoke /people/keys/{id}/revoke /sign-out
    """

    console += """
        /tokens/{id}/replace /tokens/{id}/revoke
        /agents/{id}/keys/{key_id}/replace /agents/{id}/keys/{key_id}/revoke
    """

    assert set(stops_in(create_app(None, {}))) == set((in_both + api).split())
    assert set(stops_in(create_console()._app)) == set((in_both + console).split())


def test_a_route_may_narrow_a_commands_roles_and_never_widen_them():
    assert Access.to_give(RotateToken).roles == {"owner", "operator"}
    assert Access.to_give(RotateToken, only={"owner"}).roles == {"owner"}
    with pytest.raises(ValueError, match="must narrow"):
        Access.to_give(RotateToken, only={"auditor"})


def test_a_route_that_also_gives_authority_is_no_stop():
    assert not Access.to_give(PauseAccount, ResumeAccount).is_stop


@pytest.mark.parametrize("declared", [(), (PauseAccount,)])
@in_a_loop
async def test_a_command_that_was_not_declared_never_reaches_the_ledger(declared):
    """So any test that uses such a route or page fails, and `test_roles` uses every route."""
    backend = Backend(None, SimpleNamespace(), None, None, {}, None, None, None, None, None)
    who = Principal("operator", Caller("operator"), gives=declared).within("acme")

    with pytest.raises(TypeError, match="ResumeAccount is missing"):
        await backend.command(who, ResumeAccount())
