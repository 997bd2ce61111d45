"""An owner reaches every page by links from the first, and each fits a small phone."""

import re
from urllib.parse import urlencode, urljoin, urlsplit

import pytest
from lxml import html

from tests.console.browser import Browser
from tests.console.chromium import new_page
from tests.console.signing import able_to_sign
from tests.console.test_access import TABLE
from tests.system.api import ok
from tests.system.world import open_world
from tests.waiting import eventually

# The most specific first, so that `/people/invite` is not taken for a person.
ROUTES = sorted((it[4:] for it in TABLE if it.startswith("GET")), key=lambda it: it.count("{"))
NOT_LINKED = {
    "From outside": "/sign-in /join/{code} /start/{code}",
    "The answer to a form": "/draft /draft/start",
    "Only after a restore": "/books/restore/{funding}",
}
_MOST_OF_A_ROUTE = 8  # Pages of one route differ in what they link to.


def one_of_everything(world):
    for make in (world.waiting, world.hold, world.changed_payee, world.payee_request, world.case):
        make()
    for make in (world.suspended_mandate, world.advisory, world.task, world.charge, world.token):
        make()
    for make in (world.webhook, world.passkey, world.delegation):
        make()
    world.delegated(description="Freight")
    world.run(confirm=True)
    monthly = {"monthly": 1, "time": "09:00", "timezone": "UTC"}
    terms = {**world.mandate_terms(), "when": None, "schedule": monthly}
    ok(world.owner.put("/v1/mandates/a-rent", terms))
    [due, *_] = ok(world.owner.get("/v1/mandates/a-rent"))["next_runs"]
    ok(world.owner.post("/v1/mandates/a-rent/skip", {"due_at": due}))
    ok(world.owner.post(f"/v1/agents/{world.spare_agent()}/retire"))
    ok(world.owner.post("/v1/agents/ops/pause"))
    ok(world.owner.put("/v1/payees/nord/risk", {"level": "elevated"}))
    eventually(lambda: world.owner.get("/v1/audit/checkpoint").is_success)


def route_of(url):
    path = urlsplit(url).path.removeprefix("/console")
    return next((it for it in ROUTES if re.fullmatch(re.sub(r"{\w+}", "[^/]+", it), path)), None)


def crawl(owner, found, pages):
    """Adds the addresses that links and search forms lead to, by route, and a page of each."""
    found["/"], waiting = [], ["/console/"]
    for url in waiting:
        of_route = found.setdefault(route_of(url), [])
        if url in of_route or len(of_route) == _MOST_OF_A_ROUTE:
            continue
        of_route.append(url)
        answer = owner.http.get(url)
        assert answer.status_code == 200, url
        if answer.headers["content-type"].startswith("text/html"):
            pages.setdefault(route_of(url), url)
            tree = html.fromstring(answer.text)
            waiting += (urljoin(url, it.partition("#")[0]) for it in tree.xpath("//a/@href"))
            for form in (each for each in tree.forms if each.method == "GET"):
                query = urlencode(form.form_values())
                targets = {form.action or "", *form.xpath(".//@formaction")}
                waiting += (urljoin(url, f"{each}?{query}") for each in sorted(targets))


@pytest.fixture(scope="module")
def site(stack):
    with open_world(stack) as world:
        owner = able_to_sign(world.account, Browser(stack).join(world.account))
        one_of_everything(world)
        crawl(owner, found := {}, pages := {})
        ok(world.owner.post("/v1/account/pause"))  # It hides some links, and shows another.
        crawl(owner, found, pages)
        yield owner, found, pages


def test_every_link_works_and_every_page_has_one(site):
    _, found, _ = site

    assert set(ROUTES) ^ set(found) == set(" ".join(NOT_LINKED.values()).split())


def signed_in(browser, owner, locale):
    page = new_page(browser, {"width": 320, "height": 640}, locale)
    cookies = owner.http.cookies.items()
    page.context.add_cookies([{"name": n, "value": v, "url": owner.origin} for n, v in cookies])
    return page


@pytest.mark.parametrize("locale", ["en-GB", "zh-CN"])
def test_no_page_scrolls_sideways_on_a_small_phone(site, browser, locale):
    owner, _, pages = site
    page, too_wide = signed_in(browser, owner, locale), []

    for url in pages.values():
        page.goto(owner.origin + url)
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            too_wide.append(url)

    page.context.close()
    assert (too_wide, page.complaints) == ([], [])
