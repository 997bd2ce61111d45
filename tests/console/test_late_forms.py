"""Every form whose command is refused when late says what its page showed, and is believed."""

import inspect
import re
from collections import deque
from pathlib import Path
from typing import NamedTuple

import msgspec
import pytest
from fastapi.routing import APIRoute

from paylatch_schemas import commands as c
from paylatch_schemas.identifiers import provider_key
from paylatch_services import console
from paylatch_services.console.app import create_console
from paylatch_streams.core.declarations import REFUSE
from paylatch_streams.core.engine.router import COMMANDS
from paylatch_streams.kafka.cluster import Cluster
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.settings import Settings
from tests.console.test_cases import case_of_line
from tests.publisher.consumer import committed
from tests.system.api import ok
from tests.system.test_mandates import DAILY, IN_2096, IN_STOCK, open_a_run

TEMPLATES = Path(console.__file__).with_name("templates")
LONG_AGO = 1

# Forms that may say nothing. They count as having seen nothing, so they can undo nothing.
SEES_NOTHING = {
    ("people/devices.html", "/devices"): "It enrols only an account's first key.",
    ("payees/edit.html", "/payees-new"): "A new payee must never replace one of the same ID.",
    ("inbox/dismiss.html", "/inbox/{id}/dismiss"): "Only an acceptance can be late.",
    ("agents/risk.html", "/risk/{subject}/{id}"): "It only raises the level.",
}
# These answer with every difference from what is saved now, so their page has shown the newer.
SHOWS_THE_PRESENT = {"/agents/{id}/policy/review"}


def api_routes(router):
    for route in router.routes:
        if hasattr(route, "original_router"):
            yield from api_routes(route.original_router)
        elif isinstance(route, APIRoute):
            yield route


def gives(route):
    closures = (inspect.getclosurevars(each.call) for each in route.dependant.dependencies)
    accesses = (each.nonlocals.get("access") for each in closures)
    return [command for access in accesses if access for command in access.gives]


def can_be_late(route):
    return any(COMMANDS[command].when_late is REFUSE for command in gives(route))


ROUTES = list(api_routes(create_console()._app))
LATE = {route.path: route for route in ROUTES if can_be_late(route)}


def route_of(method, url):
    path = re.split(r"[?#]", url.removeprefix("/console"))[0]
    return next((r for r in ROUTES if method in r.methods and r.path_regex.match(path)), None)


class Written(NamedTuple):
    """A form in a template."""

    template: str
    action: str | None  # A pattern. None if it goes back to its own page.
    says_seen: bool


def written_forms():
    for path in TEMPLATES.rglob("*.html"):
        name, text = path.relative_to(TEMPLATES).as_posix(), path.read_text("utf-8")
        if name in ("parts.html", "error.html"):  # They pass on what they are given.
            continue
        for tag, body in re.findall(r'(<form [^\n]*method="post"[^\n]*?>)(.*?)</form>', text, re.S):
            action = re.search(r'action="/console((?:{{.*?}}|[^"])*)"', tag)
            parts = re.split(r"{{.*?}}", action[1]) if action else []
            passes_on = "in visit.form." in body and '"seen_seq"' not in body
            yield Written(name, pattern(parts), passes_on or "seen(" in body)
        for macro, path, rest in re.findall(r"\b(action|deliberate)\((.*?), (.*)", text):
            for choice in re.split(r" if .* else ", path):
                yield Written(name, pattern_of(choice), macro == "deliberate" or "seq" in rest)
        for path, body in re.findall(r"call passkey_form\((.*?), (.*?)endcall", text, re.S):
            yield Written(name, pattern_of(path.split(' ~ "#')[0]), "seen(" in body)


def pattern(parts):
    return ".*".join(map(re.escape, parts)) if "".join(parts).strip("/") else None


def pattern_of(expression):
    pieces = (each[1:-1] if each[0] in "\"'" else "\0" for each in expression.split(" ~ "))
    return pattern(f"/{''.join(pieces)}".split("\0"))


def source_of(handler, depth=2):
    """With that of the functions beside it that it calls."""
    named = inspect.getclosurevars(handler).globals.values() if depth else ()
    called = (it for it in named if inspect.isfunction(it) and it.__module__ == handler.__module__)
    return inspect.getsource(handler) + "".join(source_of(each, depth - 1) for each in called)


@pytest.mark.parametrize("path", LATE)
def test_each_form_that_can_be_late_says_what_it_has_seen(path):
    page = source_of(shown.endpoint) if (shown := route_of("GET", path)) else ""
    forms = [
        form
        for form in written_forms()
        if (re.fullmatch(form.action, path) if form.action else f'"{form.template}"' in page)
    ]

    assert forms, "no template has a form for it"
    silent = {(form.template, path) for form in forms if not form.says_seen}
    assert silent <= SEES_NOTHING.keys()


def fill_with_something_of_each(account):
    owner = account.owner
    open_a_run(account, confirm=True)
    [due_at, *_] = ok(owner.put("/v1/mandates/rent", IN_2096 | {"schedule": DAILY}))["next_runs"]
    ok(owner.post("/v1/mandates/rent/skip", {"due_at": due_at}))
    ok(owner.put("/v1/mandates/tea", IN_STOCK))
    ok(owner.put("/v1/people/li", {"name": "Li", "role": "approver"}))
    case_of_line(account, provider_key("lost", account.id, "a", 0))
    for stop in ("mandates/tea/suspend", "agents/ops/pause", "account/pause"):
        ok(owner.post(f"/v1/{stop}"))


def every_page(owner):
    links, visited = deque(["/console/"]), set()
    while links:
        path = links.popleft().partition("#")[0].partition("?")[0]
        if path not in visited and route_of("GET", path) and len(visited) < 200:
            visited.add(path)
            page = owner.open(path.removeprefix("/console/"))
            if "html" in page.response.headers["content-type"]:
                links += page.tree.xpath("//a[not(@download)]/@href[starts-with(., '/console/')]")
                yield page


def dated_forms(page):
    for form in page.tree.xpath("//main//form[@method='post']"):
        route = route_of("POST", form.action or page.path)
        assert route, f"on {page.path}, the form for {form.action} leads nowhere"
        if can_be_late(route) and route.path not in {path for _, path in SEES_NOTHING}:
            assert "seen_seq" in form.fields, f"on {page.path}, the form for {route.path}"
        if "seen_seq" in form.fields and (can_be_late(route) or not gives(route)):
            yield route, form.action or page.path


def send_as_an_old_tab(owner, page, steps=2):
    """Also the forms on the page that answers, such as a review or a list of mistakes."""
    for route, action in dated_forms(page):
        answer = owner.submit(page, action, seen_seq=LONG_AGO)
        assert answer.status < 500, route.path
        if steps and "draft" in answer.response.url.params:
            if route.path not in SHOWS_THE_PRESENT:
                # A page that comes back with its mistakes may hold other forms, which are new.
                again = (a for r, a in dated_forms(answer) if r is route or answer.status == 200)
                claimed = [int(answer.form(each).fields["seen_seq"]) for each in again]
                assert max(claimed, default=0) <= LONG_AGO, f"{route.path} makes a form newer"
            send_as_an_old_tab(owner, answer, steps - 1)


def test_the_gateway_never_makes_an_old_form_newer(stack, account, owner):
    fill_with_something_of_each(account)

    for page in list(every_page(owner)):
        send_as_an_old_tab(owner, page)

    cluster = Cluster(Settings(kafka=stack.kafka, topic_prefix=stack.topic_prefix))
    records = committed(stack.kafka, cluster.name(Topic.CONTROLS))
    values = (each.value() or b"" for each in records)
    ours = (value for value in values if account.id.encode() in value)
    seen_by_command = {
        (type(request.command), request.seen_seq)
        for request in (msgspec.json.decode(value, type=c.Request) for value in ours)
        if request.caller.kind == "session" and COMMANDS[type(request.command)].when_late is REFUSE
    }
    reached = {c.ResumeAccount, c.ResumeAgent, c.ResumeMandate, c.ConfirmRun, c.UndoSkip}
    assert {command for command, _ in seen_by_command} >= reached
    assert [each for each in seen_by_command if each[1] != LONG_AGO] == []
