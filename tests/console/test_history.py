import re

from tests.console.browser import Browser
from tests.system.api import POLICY, Account, ok
from tests.system.test_mandates import IN_2096, PATH


def entries(browser, about, **query):
    """Newest first. No field goes by its name in the API."""
    page = browser.open("history", about=about, **query)
    assert not [it for it in page.tree.xpath("//main//dt/text()") if re.fullmatch("[a-z_]+", it)]
    return [" ".join(each.text_content().split()) for each in page.tree.find_class("change")]


def test_a_payees_history_says_who_changed_what_from_what(stack, account, owner):
    typed = {"destinations.sandbox": "NL02", "name": "<b>Nord</b>"}
    owner.submit(owner.submit(owner.open("payees/nord/edit"), "/edit", **typed), "/edit")
    account.sign_payee("nord")
    auditor = Browser(stack).join(account, "ada", "auditor")

    signed, changed, created = entries(auditor, "payee:nord")

    assert "Signers dana" in signed
    assert "By Maria" in changed
    assert "Name Earlier value Nord Later value <b>Nord</b>" in changed
    assert "Destination Earlier value sandbox NL01 Later value sandbox NL02" in changed
    assert "Risk level" not in changed
    assert "First set up Name Nord" in created
    assert "Signed a change of destination" in entries(auditor, "person:dana")[0]


def test_an_agents_history_tells_its_policys_changes_as_the_review_does(account, owner):
    ok(account.owner.put("/v1/agents/ops/policy", {**POLICY, "daily": "900"}))
    ok(account.owner.post("/v1/agents/ops/payees/nord/remove"))
    ok(account.owner.post("/v1/agents/ops/retire"))

    retired, removed, loosened, created = entries(owner, "agent:ops")

    assert "Retired Earlier value No Later value Yes" in retired
    assert "It may no longer pay nord" in removed
    assert "Most in a day Looser 500.00 EUR 900.00 EUR" in loosened
    assert "Most in one payment 150.00 EUR" in created


def test_a_mandate_a_person_and_the_account_have_the_same_page(account, owner):
    for time in ("09:00", "10:30"):
        schedule = {"monthly": 1, "time": time, "timezone": "Europe/Amsterdam"}
        ok(account.owner.put(PATH, {**IN_2096, "schedule": schedule}))
    ok(account.owner.put("/v1/account/caps", {"caps": [{"currency": "EUR", "daily": "2000"}]}))
    ok(account.agent.propose("a", "120"))
    account.approve("a")

    assert (
        "at 09:00 Later value On day 1 of every month at 10:30"
        in (entries(owner, "mandate:coffee")[0])
    )
    assert "Amount 120.00 EUR" in entries(owner, "person:dana")[0]
    capped, *earlier = entries(owner, "account")
    assert "None at all Later value Most in a day: 2,000.00 EUR" in capped
    assert "By the operator" in earlier[-1]


def test_a_history_comes_in_pages_and_stays_in_its_account(stack, account, owner):
    for number in range(21):
        ok(account.owner.put("/v1/payees/sud", {"name": f"Sud {number}", "destinations": {}}))

    [next_page] = owner.open("history", about="payee:sud").tree.xpath("//*[@class='more']/a/@href")

    assert "First set up Name Sud 0" in owner.open(f"history{next_page}").text
    assert Browser(stack).join(Account(stack)).open("history", about="payee:sud").status == 404
    assert owner.open("history", about="everything").status == 422
