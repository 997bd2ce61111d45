"""Whatever an owner or a bookkeeper can do by command has a page, or a reason why it has none."""

import inspect

import typer
from fastapi.routing import APIRoute

from paylatch.cli.catalogue import CATALOGUE, build_app
from paylatch_schemas import commands as c
from paylatch_services.console.app import create_console
from paylatch_streams.core.engine.router import COMMANDS
from tests.console.test_access import TABLE

_PROGRAMS_WORD = "The platform's program reports what its user has on screen, many times a minute."

LEDGER_COMMANDS_WITHOUT_PAGE = {
    c.NoteTokenUse: "A gateway sends it at a token's first read. A session is no token.",
    c.ReportContext: _PROGRAMS_WORD,
}

PAGES = {
    "GET /": "whoami",
    "GET /account": "account show, account budget",
    "POST /account/pause": "account pause",
    "POST /account/resume": "account resume",
    "POST /account/caps": "account caps",
    "POST /account/erase": "erase",
    "GET /agents": "agent list",
    "POST /agents-new": "agent create, policy template",
    "GET /agents/{id}": """
        agent show, agent budget, policy show, policy get, delegation list, delegation show
    """,
    "POST /agents/{id}/pause": "agent pause",
    "POST /agents/{id}/resume": "agent resume",
    "POST /agents/{id}/retire": "agent retire",
    "POST /risk/{subject}/{id}": "agent risk, payee risk",
    "GET /agents/{id}/keys": "agent keys list",
    "POST /agents/{id}/keys": "agent keys add",
    "POST /agents/{id}/keys/{key_id}/replace": "agent keys rotate",
    "POST /agents/{id}/keys/{key_id}/revoke": "agent keys revoke",
    "POST /delegations/{id}/revoke": "delegation revoke",
    "POST /agents/{id}/policy/review": "policy check, policy diff, policy backtest",
    "POST /agents/{id}/policy": "policy set, policy apply",
    "POST /agents/{id}/payees/{payee}": "policy allow-payee",
    "POST /agents/{id}/payees/{payee}/remove": "policy remove-payee",
    "GET /payees": "payee list",
    "GET /payees/{id}": "payee show",
    "POST /payees/{id}/edit": "payee set",
    "POST /payees/{id}/retire": "payee retire",
    "POST /approvals-payee/{id}": "payee approve",
    "GET /payee-requests": "payee requests list",
    "GET /payee-requests/{id}": "payee requests show",
    "POST /payee-requests/{id}": "payee requests approve, payee requests reject",
    "POST /approvals/{intent_id}": "approve, reject",
    "GET /people": "people list, people sessions, approver list",
    "POST /people/invite": "people invite",
    "POST /people/{id}/remove": "people remove",
    "POST /people/sessions/{id}/end": "people end-session",
    "POST /people/new-key": "approver enrol",
    "POST /people/keys/{id}/endorse": "approver endorse",
    "POST /people/keys/{id}/revoke": "approver revoke",
    "GET /tokens": "token list",
    "POST /tokens-new": "token issue",
    "POST /tokens/{id}/replace": "token rotate",
    "POST /tokens/{id}/revoke": "token revoke",
    "GET /webhooks": "webhook list",
    "POST /webhooks-new": "webhook set",
    "POST /webhooks/{id}/remove": "webhook remove",
    "GET /charges": "charge list, charge show",
    "POST /charges-new": "charge register",
    "GET /payments": "payment list",
    "GET /payments/{intent_id}": "payment show, explain",
    "POST /payments/{intent_id}/withdraw": "payment cancel",
    "POST /payments/{intent_id}/capture": "payment capture",
    "GET /payments/{intent_id}/receipt": "receipt get",
    "GET /cases": "case list",
    "GET /cases/{id}": "case show",
    "POST /cases/{id}/assign": "case assign",
    "POST /cases/{id}/match": "case match",
    "POST /cases/{id}/close": "case close",
    "POST /cases/{id}/reopen": "case reopen",
    "GET /mandates": "mandate list",
    "GET /mandates/{id}": "mandate show, run list",
    "POST /mandates-save": "mandate set",
    "POST /mandates/{id}/suspend": "mandate suspend",
    "POST /mandates/{id}/resume": "mandate resume",
    "POST /mandates/{id}/revoke": "mandate revoke",
    "POST /mandates/{id}/coming/{due_ms}/skip": "mandate skip",
    "POST /mandates/{id}/coming/{due_ms}/unskip": "mandate unskip",
    "POST /mandates/{id}/runs/{run}/confirm": "run confirm",
    "POST /mandates/{id}/runs/{run}/skip": "run skip",
    "POST /mandates/{id}/signal": "signal",
    "GET /inbox": "inbox list",
    "POST /inbox/{id}/accept": "inbox accept",
    "POST /inbox/{id}/dismiss": "inbox dismiss",
    "GET /inbox/tasks": "task list",
    "POST /inbox/tasks/{id}/withdraw": "task withdraw",
    "GET /books/payments": "payment export",
    "GET /books/totals": "payment totals",
    "GET /books/balance": "books balance",
    "GET /books/movements": "books export",
    "POST /books/lock": "books lock",
    "POST /books/statement": "statement show",
    "POST /books/statement/import": "reconcile",
    "GET /books/layouts/{funding}": "statement layout list, statement layout show",
    "POST /books/layouts/{funding}": "statement layout keep, statement layout forget",
    "GET /health": "alerts",
    "GET /history": "history",
    "GET /audit/export": "audit export",
    "GET /audit/checkpoint": "audit checkpoint",
}

REASONS = {
    "It needs the operator's token, and no person signs in as the operator.": """
        account create, account list, account set-funding, account reissue-token,
        account issue-auditor-token, account revoke-auditor-token, account suspend,
        account unsuspend, account close, account reopen, account erase, account held,
        account release, approver recover, charge assign
    """,
    "It needs an agent's token.": """
        pay, fetch, refund, reverse, mcp, payee request, delegation create, task start, task finish
    """,
    "It checks the gateway's word, so it must run on the auditor's own machine.": """
        audit verify, audit consistent, receipt verify
    """,
    "It makes a private key in a file. In a browser, a passkey takes its place.": "approver key",
    "It is for an editor of policy files. The form needs none.": "policy schema",
    _PROGRAMS_WORD: "context set, context show",
}


def _names_in(table):
    return [name.strip() for names in table.values() for name in names.split(",")]


def _leaves(name, command):
    below = getattr(command, "commands", None)
    if not below:
        yield name
    for inner, each in (below or {}).items():
        yield from _leaves(f"{name} {inner}", each)


def _given_to_owners(router):
    for route in router.routes:
        if hasattr(route, "original_router"):
            yield from _given_to_owners(route.original_router)
        for dependency in route.dependant.dependencies if isinstance(route, APIRoute) else ():
            access = inspect.getclosurevars(dependency.call).nonlocals.get("access")
            if access is not None and "owner" in access.roles:
                yield from access.gives


def test_each_command_that_the_ledger_takes_from_an_owner():
    owners = {kind for kind, row in COMMANDS.items() if "owner" in row.roles}

    without_page = owners - set(_given_to_owners(create_console()._app))

    assert without_page == set(LEDGER_COMMANDS_WITHOUT_PAGE)


def test_each_command_of_the_command_line():
    """Those without code of their own here run a server, and act on no account."""
    groups = (name for name, listing in CATALOGUE.items() if listing.code)
    loaded = {name: typer.main.get_command(build_app(name)).commands[name] for name in groups}
    commands = [leaf for name, group in loaded.items() for leaf in _leaves(name, group)]

    assert sorted(_names_in(PAGES) + _names_in(REASONS)) == sorted(commands)
    assert [route for route in PAGES if "owner" not in TABLE.get(route, ())] == []
