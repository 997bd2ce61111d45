"""Who may open each of the console's routes. A new one needs a row here."""

import re

import pytest
from fastapi.routing import APIRoute

from paylatch_services.console.app import create_console
from tests.console.browser import Browser, Page

ROLES = ("owner", "approver", "auditor")
ADMITTED = {
    ("nobody", *ROLES): """
        GET /sign-in, POST /sign-in, GET /join/{code}, POST /join/{code}, GET /start/{code},
        POST /start/{code}, POST /language, GET /draft/start
    """,
    ROLES: """
        GET /, GET /devices, POST /devices, GET /devices/{id}/revoke, POST /devices/{id}/revoke,
        POST /devices/sessions/{id}/end,
        GET /draft, POST /sign-out, GET /payee-requests, GET /payee-requests/{id}
    """,
    ("owner", "approver"): """
        GET /approvals, GET /approvals/{intent_id}, POST /approvals/{intent_id},
        GET /approvals-payee/{id}, POST /approvals-payee/{id}, POST /payee-requests/{id}
    """,
    ("owner", "auditor"): """
        GET /payees/{id}, GET /agents-retired, GET /agents/{id}/payees, GET /history,
        GET /agents/{id}/policy, POST /agents/{id}/policy/edit, POST /agents/{id}/policy/review,
        GET /account, GET /tokens, GET /agents/{id}/keys, GET /charges,
        GET /agents, GET /agents/{id}, GET /payees, GET /payments, GET /payments/{intent_id},
        GET /payments-export, GET /inbox/tasks,
        GET /payments/{intent_id}/receipt, GET /cases, GET /cases/{id}, GET /mandates,
        GET /mandates/{id}, GET /inbox, GET /health, GET /audit, GET /audit/export,
        GET /audit/checkpoint,
        GET /books, GET /books/payments, GET /books/totals, GET /books/balance,
        GET /books/movements, GET /books/statement, POST /books/statement,
        GET /books/layouts/{funding}
    """,
    ("owner",): """
        GET /account/resume, GET /agents/{id}/resume, GET /mandates/{id}/resume, GET /mandates-new,
        GET /mandates/{id}/edit, POST /mandates-edit, POST /mandates-review, POST /mandates-save,
        GET /mandates/{id}/runs/{run}/confirm, GET /mandates/{id}/signal,
        POST /mandates/{id}/signal, GET /mandates/{id}/coming/{due_ms}/skip,
        POST /mandates/{id}/coming/{due_ms}/skip, GET /mandates/{id}/coming/{due_ms}/unskip,
        POST /mandates/{id}/coming/{due_ms}/unskip,
        GET /account/caps, POST /account/caps, GET /account/erase, POST /account/erase,
        GET /tokens-new, POST /tokens-new, GET /tokens/{id}/replace, POST /tokens/{id}/replace,
        GET /tokens/{id}/revoke, POST /tokens/{id}/revoke, POST /agents/{id}/keys,
        GET /agents/{id}/keys/{key_id}/replace, POST /agents/{id}/keys/{key_id}/replace,
        GET /agents/{id}/keys/{key_id}/revoke, POST /agents/{id}/keys/{key_id}/revoke,
        GET /webhooks, GET /webhooks-new, POST /webhooks-new, GET /webhooks/{id},
        POST /webhooks/{id}, GET /webhooks/{id}/remove, POST /webhooks/{id}/remove,
        GET /charges-new, POST /charges-new, GET /charges/{id}, POST /charges/{id},
        POST /account/pause, POST /account/resume, POST /agents/{id}/pause,
        POST /agents/{id}/resume, GET /agents-new, POST /agents-new,
        POST /agents/{id}/policy,
        GET /payees-new, POST /payees-new, GET /payees/{id}/edit, POST /payees/{id}/edit,
        GET /payees/{id}/retire, POST /payees/{id}/retire, GET /payees/{id}/allow,
        GET /agents/{id}/retire, POST /agents/{id}/retire, POST /agents/{id}/payees/{payee},
        POST /agents/{id}/payees/{payee}/remove, GET /risk/{subject}/{id},
        POST /risk/{subject}/{id},
        GET /payments/{intent_id}/withdraw, POST /payments/{intent_id}/withdraw,
        GET /payments/{intent_id}/capture, POST /payments/{intent_id}/capture,
        GET /payments/{intent_id}/erase, POST /payments/{intent_id}/erase,
        GET /inbox/tasks/{id}/withdraw, POST /inbox/tasks/{id}/withdraw,
        POST /cases/{id}/assign, POST /cases/{id}/review, POST /cases/{id}/edit,
        POST /cases/{id}/match, POST /cases/{id}/reopen, POST /books/statement/import,
        POST /books/layouts/{funding}, GET /books/lock, POST /books/lock,
        POST /books/wallets/{funding}, GET /books/restore/{funding}, POST /books/restore/{funding},
        POST /cases/{id}/close, POST /mandates/{id}/suspend, POST /mandates/{id}/resume,
        GET /mandates/{id}/revoke, POST /mandates/{id}/revoke,
        POST /mandates/{id}/runs/{run}/confirm, GET /mandates/{id}/runs/{run}/skip,
        POST /mandates/{id}/runs/{run}/skip, POST /inbox/{id}/accept, GET /inbox/{id}/dismiss,
        POST /inbox/{id}/dismiss, GET /people, GET /people/invite, POST /people/invite,
        GET /people/{id}/invite, POST /people/{id}/invite, GET /people/{id}/remove,
        POST /people/{id}/remove, GET /people/keys/{id}/endorse, POST /people/keys/{id}/endorse,
        GET /people/keys/{id}/revoke, POST /people/keys/{id}/revoke,
        POST /people/sessions/{id}/end, GET /people/new-key, POST /people/new-key,
        POST /people/new-key/review, POST /delegations/{id}/revoke
    """,
}
TABLE = {route.strip(): who for who, routes in ADMITTED.items() for route in routes.split(",")}
SIGN_OUT_LAST = sorted(TABLE, key="POST /sign-out".__eq__)


def routes_in(router):
    for route in router.routes:
        if isinstance(route, APIRoute):
            yield from (f"{method} {route.path}" for method in route.methods)
        elif hasattr(route, "original_router"):
            yield from routes_in(route.original_router)
        else:
            assert route.path == "/static"


def csrf_of(browser):
    return browser.open("sign-in").form("language").fields["csrf"]


def ask(browser, route, csrf, origin=None):
    method, path = re.sub(r"{\w+}", "absent", route).split()
    form = {"csrf": csrf} if method == "POST" else None
    headers = {"Origin": origin or browser.origin}
    answer = browser.http.request(
        method, f"/console{path}", data=form, headers=headers, follow_redirects=False
    )
    shown_at = answer.headers.get("location", "")
    return browser.http.get(shown_at) if "?draft=" in shown_at else answer


def test_every_route_has_a_row():
    assert set(routes_in(create_console()._app)) == set(TABLE)


@pytest.mark.parametrize("role", ["nobody", *ROLES])
def test_a_route_admits_its_roles_and_no_others(stack, account, role):
    browser = Browser(stack) if role == "nobody" else Browser(stack).join(account, "li", role)
    csrf, admitted = csrf_of(browser), set()

    for route in SIGN_OUT_LAST:
        answer = ask(browser, route, csrf)
        assert answer.status_code < 500, route
        is_sent_away = answer.headers.get("location", "").startswith("/console/sign-in?")
        is_refused = answer.status_code == 403 and "Your role cannot" in answer.text
        if not (is_sent_away or is_refused):
            admitted.add(route)

    assert admitted == {route for route, who in TABLE.items() if role in who}


def test_every_form_is_refused_from_another_site_or_session(stack, account, owner):
    ours, anothers = csrf_of(owner), csrf_of(Browser(stack).join(account, "li"))
    before = account.export()

    for route in (each for each in TABLE if each.startswith("POST")):
        for csrf, origin in (("", None), (anothers, None), (ours, "http://localhost:1")):
            page = Page(ask(owner, route, csrf, origin))
            assert (page.status, "came from another site" in page.text) == (403, True), route

    assert account.export() == before
