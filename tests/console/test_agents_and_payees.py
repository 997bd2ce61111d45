"""An agent's and a payee's life in the console: the first rules, risk, payees and retiring."""

import pytest
from playwright.sync_api import expect

from tests.console.browser import Browser
from tests.console.chromium import press
from tests.system.api import POLICY, Api, ok

SUD = {"name": "Sud Logistics", "destinations": {"sandbox": "XX02"}}


def links(page):
    return page.tree.xpath("//main//a/@href")


def test_a_first_payment_under_the_default_does_what_the_review_said(account, owner):
    review = owner.submit(owner.open("agents-new"), "/agents-new", id="bot", payees="nord")
    assert account.owner.get("/v1/agents/bot").status_code == 404
    assert "Up to 50.00 EUR, it waits for a person to sign" in review.part("first-payment")
    assert "Above 50.00 EUR, it is denied" in review.part("first-payment")
    assert not review.tree.xpath("//main//details | //main/form//*[contains(@class, 'banner')]")

    made = owner.submit(review, "/agents-new", step="create")

    bot = Api(account.url, made.part("token"))
    policy = ok(bot.get("/v1/agents/bot/policy"))
    in_force = [name for name, value in policy.items() if value not in (False, [])]
    assert len(review.tree.xpath("//*[@id='rules']//dt")) == len(in_force)
    assert "hours" not in policy  # So it holds at any time of day.
    assert ok(bot.propose("over", "50.01"))["status"] == "denied"
    assert ok(bot.propose("first", "50"))["status"] == "awaiting_approval"
    account.approve("first")
    bot.reaches("first", "settled")


def test_the_review_tells_of_whatever_else_would_deny_a_first_payment(account, owner):
    ok(account.owner.put("/v1/payees/casino", {**SUD, "category": "Gambling"}))
    ok(account.owner.put("/v1/payees/nowhere", {**SUD, "destinations": {}}))
    form = owner.open("agents-new")
    typed = {"id": "bot", "starter": "trusted", "daily": "700", "payees.more": "typo"}

    review = owner.submit(form, "/agents-new", payees=["casino", "nowhere"], **typed)

    assert "Up to 100.00 EUR is sent without asking" in review.text
    assert "Above 700.00 EUR, it is denied" in review.text
    for told in ("is denied: casino", "paid yet: nowhere", "paid yet: typo"):
        assert told in review.text
    assert "It has no payee" in owner.submit(form, "/agents-new", id="bot").text
    again = owner.submit(review, "/agents-new", step="edit").form("/agents-new").fields
    assert {name: again[name] for name in typed} == typed


@pytest.mark.parametrize(("subject", "id"), [("agent", "ops"), ("payee", "nord")])
def test_risk_is_raised_at_once_and_no_stale_page_lowers_it(account, owner, subject, id):
    def level():
        return ok(account.owner.get(f"/v1/{subject}s/{id}"))["risk_level"]

    path, normal = f"risk/{subject}/{id}", owner.open(f"{subject}s/{id}")
    high = owner.submit(normal, path, level="high")
    assert ok(account.agent.propose("a", "5"))["status"] == "denied"
    assert not high.tree.xpath("//*[@id='risk']//form")
    assert owner.submit(normal, path, level="elevated").status == 409

    lowering = owner.open(path)
    assert owner.submit(lowering, path).status == 422
    ok(account.owner.put(f"/v1/{subject}s/{id}/risk", {"level": "high"}))
    assert (owner.submit(lowering, path, level="normal").status, level()) == (409, "high")
    assert (owner.submit(owner.open(path), path, level="normal").status, level()) == (200, "normal")


def test_one_payee_is_allowed_and_removed_and_a_stale_page_does_not_bring_it_back(account, owner):
    def listed():
        return ok(account.owner.get("/v1/agents/ops/policy"))["payees"]

    ok(account.owner.put("/v1/payees/sud", SUD))
    found = owner.open("agents/ops/payees", q="logistics")
    assert "/console/payees/sud/allow?agent=ops" in links(found)
    asked = owner.open("payees/sud/allow", agent="ops")

    allowed = owner.submit(asked, "/payees/sud")
    assert listed() == ["nord", "sud"]
    owner.submit(allowed, "/sud/remove")
    assert (owner.submit(asked, "/payees/sud").status, listed()) == (409, ["nord"])
    owner.submit(owner.open("agents/ops/payees"), "/nord/remove")
    assert listed() == []


def test_a_retired_agent_leaves_the_fleet_and_can_still_be_read(account, owner):
    ok(account.agent.propose("waits", "120"))
    asked = owner.open("agents/ops/retire")
    assert "not yet sent are cancelled" in asked.text

    fleet = owner.submit(asked, "/retire")

    account.owner.reaches("waits", "cancelled")
    assert "/console/agents/ops" not in links(fleet) + links(owner.open("payees/nord"))
    assert "/console/agents-retired" in links(fleet)
    assert "/console/agents/ops" in links(owner.open("agents-retired"))
    page = owner.open("agents/ops")
    assert "This agent is retired" in page.text
    assert not page.tree.xpath("//main//form")


def test_a_retired_payee_leaves_the_lists_and_choices_and_can_still_be_found(account, owner):
    listed = owner.submit(owner.open("payees/nord/retire"), "/retire")

    assert ok(account.agent.propose("a", "5"))["reason"] == "payee_not_allowed"
    for page in (listed, *map(owner.open, ("agents-new", "agents/ops", "agents/ops/policy"))):
        assert "Nord" not in page.text
    for query in ({"q": "nord"}, {"retired": "true"}):
        assert "Nord Retired" in owner.open("payees", **query).text
    assert "This payee is retired" in owner.open("payees/nord").text
    assert owner.open("payees/nord/edit").status == 409
    assert "Nothing would change" in owner.submit(owner.open("agents/ops/policy"), "/review").text


def test_an_agent_of_a_suspended_account_says_so(account, owner):
    ok(account.operator.post(f"/v1/accounts/{account.id}/suspend"))

    for path in ("agents", "agents/ops"):
        assert "Account suspended" in owner.open(path).text


def test_an_auditor_tries_a_policy_and_cannot_save_it(stack, account):
    ok(account.agent.propose("a", "45"))
    auditor = Browser(stack).join(account, "ada", "auditor")
    assert "/console/agents/ops/policy" in links(auditor.open("agents/ops"))

    review = auditor.submit(auditor.open("agents/ops/policy"), "/review", per_payment="40")

    assert "1 of 1 would have been decided otherwise" in review.text
    assert review.tree.xpath("//main//button/text()") == ["Keep editing"]
    assert (
        auditor.post("/console/agents/ops/policy", auditor.fill(review, "/edit")[1]).status == 403
    )
    for path in ("payees/nord", "agents/ops/payees"):
        assert not auditor.open(path).tree.xpath("//main//form[@method='post']")


def test_a_policy_of_5000_payees_is_edited_and_its_review_names_only_what_changes(account, owner):
    payees = [f"supplier-{number:04}" for number in range(5000)]
    ok(account.owner.put("/v1/agents/ops/policy", {**POLICY, "payees": payees}))
    form = owner.open("agents/ops/policy")
    assert owner.submit(form, "/review", payees=[*payees[:200], "nord"]).status == 422

    review = owner.submit(form, "/review", payees=[*payees[1:200], "nord"])
    saved = owner.submit(review, "/policy")

    assert review.part("changes").endswith("Added: nord Taken out: supplier-0000")
    assert "Its policy lists 5000 in all" in saved.text
    assert len(owner.open("agents/ops/payees").tree.xpath("//*[@id='payees']/li")) == 50


def test_an_owner_takes_a_payee_and_an_agent_from_start_to_end_on_a_phone(account, page):
    def follow(name):
        page.get_by_role("link", name=name).first.click()

    def shows(text):
        expect(page.get_by_text(text).locator("visible=true").first).to_be_visible()

    ok(account.owner.put("/v1/payees/sud", SUD))
    page.goto(f"{page.root}/agents-new")
    expect(page.locator(".starter:visible")).to_contain_text("Most in one payment 50")
    page.get_by_label("ID", exact=True).fill("bot")
    press(page, "Review its rules")
    shows("It has no payee")
    press(page, "Create the agent")
    follow("I have copied the token")

    follow("Allow or remove a payee")
    page.get_by_label("Find a payee").fill("logist")
    press(page, "Search")
    follow("Allow sud")
    press(page, "Allow this payee")
    assert ok(account.owner.get("/v1/agents/bot/policy"))["payees"] == []
    page.get_by_label("It may pay them from now on").check()
    press(page, "Allow this payee")
    shows("The agent may now pay this payee")

    follow("Edit the payee")
    page.get_by_label("Destination on sandbox").fill("XX03")
    press(page, "Save the payee")
    shows("Payments go over sandbox to XX03")
    press(page, "Save the payee")
    assert ok(account.owner.get("/v1/payees/sud"))["destinations"] == SUD["destinations"]
    page.get_by_label("I have checked this").check()
    press(page, "Save the payee")
    shows("Changed, and not yet signed")

    press(page, "Raise to this High risk")
    shows("The risk level is set")
    follow("History of changes")
    expect(page.locator(".change").first).to_contain_text("By Maria")
    follow("Back to sud")
    follow("Retire this payee")
    press(page, "Retire for good")
    shows("The payee is retired")


def test_payees_do_not_scroll_sideways_with_large_text(account, page):
    ok(account.owner.put("/v1/payees/sud", SUD))
    ok(account.owner.put("/v1/payees/nord", {**SUD, "category": "internationallogistics"}))
    page.set_viewport_size({"width": 320, "height": 640})

    for path in ("payees", "payees/nord", "agents/ops/payees"):
        page.goto(f"{page.root}/{path}")
        page.evaluate("document.documentElement.style.fontSize = '200%'")
        assert page.evaluate("document.documentElement.scrollWidth") == 320, path
