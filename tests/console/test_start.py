"""The link that `paylatch dev` prints."""

from types import SimpleNamespace

import pytest
from fastapi import HTTPException
from playwright.sync_api import expect

from paylatch_schemas.identifiers import token_digest
from paylatch_services.commands.dev_folder import DevFolder
from paylatch_services.console.pages.start import _ticket
from paylatch_services.sandbox.client import SandboxClient
from paylatch_streams.settings import Settings
from tests.cli import terminal
from tests.console.browser import Browser, Page
from tests.console.chromium import new_page, press
from tests.console.signing import able_to_sign
from tests.system.api import POLICY, Account, Api, in_parallel, ok


def opened(stack, link):
    browser = Browser(stack)
    return browser, Page(browser.http.get(link))


def test_a_newcomer_opens_an_account_pays_over_sepa_and_then_follows_the_readme(
    start_stack, browser, tmp_path
):
    with start_stack(extras=[], PAYLATCH_SHARDS="1") as stack:
        page = new_page(browser)
        page.goto(link := stack.new_start_link())
        root = link.partition("/start/")[0]
        page.get_by_label("Your name").fill("<b>John</b> Smith")
        page.get_by_label("Its time zone").fill("Mars")
        page.get_by_label("Source on sepa").fill("DE89 3704 0044 0532 0130 01")
        press(page, "Open the account")
        expect(page.locator("[aria-invalid]")).to_have_count(2)
        expect(page.get_by_label("Your name")).to_have_value("<b>John</b> Smith")
        page.get_by_label("Your name").fill("John Smith")
        page.get_by_label("Its time zone").fill("UTC")
        page.get_by_label("Source on sepa").fill("de89 3704 0044 0532 0130 00")
        press(page, "Open the account")
        page.get_by_label("Name of this device").fill("Phone")
        press(page, "Make a passkey")
        expect(page.get_by_text("May approve")).to_be_visible()

        page.goto(f"{root}/payees-new")
        page.locator("[name=name]").fill("Nord Logistics")
        page.locator("[name=id]").fill("nord")
        page.get_by_label("Destination on sepa").fill("NO93 8601 1117 947")
        press(page, "Save the payee")
        expect(page.get_by_text("The payee is added")).to_be_visible()

        at = ("--data", stack.data)
        token = terminal.ok("account", "create", "acme", "--funding", "sandbox=acme-main", *at)
        owner, signing = Api(stack.url, token), ("--key", tmp_path / "key", "--token", token, *at)
        policy = {**POLICY, "approvals_required": 2}
        agent = Api(
            stack.url, ok(owner.post("/v1/agents", {"id": "ops", "policy": policy}))["token"]
        )
        ok(agent.propose("small", "45.00"))
        agent.reaches("small", "settled")
        with SandboxClient(stack.bank_url, stack.bank_secret) as bank:
            paid = [(t.source, t.destination, t.amount_minor) for t in bank.transfers()]
        assert paid == [("DE89370400440532013000", "NO9386011117947", 45_00)]

        second_person = ("approver", "enrol", "maria", "--person", "maria", *signing)
        assert "must endorse" in terminal.refused(*second_person)
        for _ in range(2):
            terminal.ok("approver", "enrol", "maria", *signing)
        assert [key["person"] for key in owner.items("/v1/approvers")] == ["john-smith"] * 2
        ok(agent.propose("large", "120.00"))
        page.goto(f"{root}/approvals/large")
        press(page, "Approve")
        expect(page.get_by_text("John Smith approved")).to_be_visible()
        assert "approved this already" in terminal.refused("approve", "large", "--yes", *signing)
        assert page.complaints == []


@pytest.mark.parametrize("name", ["Dana Scully", "王芳"])
def test_whoever_enrolled_a_key_first_stays_one_person_under_any_name(stack, name):
    account = Account(stack, approvals_required=2)
    browser, page = opened(stack, stack.new_start_link())
    asked = browser.submit(page, page.path, name=name, account=account.id)
    assert account.owner.items("/v1/people") == []

    browser.submit(asked, asked.path)

    assert [(p["id"], p["name"]) for p in account.owner.items("/v1/people")] == [("dana", name)]
    able_to_sign(account, browser)
    ok(account.agent.propose("a", "120.00"))
    before = browser.open("approvals/a")
    account.approve("a")
    browser.submit(before, "#approve")
    assert len(account.events("approval_signed")) == 1
    assert account.agent.payment("a")["status"] == "awaiting_approval"


def test_a_link_signs_in_one_of_those_who_race_for_it(stack, account):
    link, ana = stack.new_start_link(), {"name": "Ana Díaz", "account": account.id, "person": "+"}

    def enter(visitor):
        browser, page = visitor
        return browser.submit(page, page.path, **ana).status

    visitors = [opened(stack, link) for _ in range(4)]
    assert account.id in visitors[0][1].tree.xpath("//option/@value")
    assert sorted(in_parallel(enter, visitors)) == [200, 401, 401, 401]
    assert [(p["name"], p["role"]) for p in account.owner.items("/v1/people")] == [
        ("Ana Díaz", "owner")
    ]
    for dead in (link, f"{link}x"):
        _, page = opened(stack, dead)
        assert page.status == 401 and account.id not in page.text


def test_a_mistake_does_not_use_the_link_up_and_a_returning_owner_stays_one_person(
    stack, account, owner
):
    browser, page = opened(stack, stack.new_start_link())
    assert browser.submit(page, page.path, name="Maria", account="nobody").status == 404
    assert browser.submit(page, page.path, name="Maria", account=account.id).status == 200
    assert [person["id"] for person in account.owner.items("/v1/people")] == ["maria"]


def test_a_link_is_kept_as_a_digest_ends_with_its_stack_and_means_nothing_to_a_plain_gateway(
    tmp_path,
):
    folder = DevFolder(tmp_path)

    def ticket(code, **settings):
        cluster = SimpleNamespace(settings=Settings(data=tmp_path / "state", **settings))
        return _ticket(SimpleNamespace(backend=SimpleNamespace(cluster=cluster)), code)

    with folder.claimed():
        code = folder.new_start_code()
        assert (file := ticket(code, dev_start_links=folder.start_links)).name == token_digest(code)
        with pytest.raises(HTTPException, match="404"):
            ticket(code)
    assert not file.exists()
