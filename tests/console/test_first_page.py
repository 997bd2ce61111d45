"""All that waits, for whoever is signed in."""

from paylatch_schemas.identifiers import provider_key
from tests.console.browser import Browser
from tests.console.chromium import DESKTOP
from tests.console.purchasing import ask_for
from tests.console.signing import able_to_sign, add_passkey
from tests.console.test_cases import case_of_line
from tests.console.test_inbox import hold_back
from tests.system.api import POLICY, Account, ok
from tests.system.test_mandates import open_a_run


def kinds(page):
    return page.tree.xpath("//main//section/@id")


def links(page, kind):
    return [each.removeprefix("/console/") for each in page.tree.xpath(f"//*[@id='{kind}']//@href")]


def test_each_role_sees_what_waits_for_it_and_every_link_opens(stack, account, owner, li):
    assert "Nothing waits" in owner.open("").text
    open_a_run(account, confirm=True)
    policy = {**POLICY, "may_request_payees": True, "approvals_required": 2}
    ok(account.owner.put("/v1/agents/ops/policy", policy))
    ok(account.agent.propose("signed", "120.00", reference="<b>INV-1</b>"))
    ok(account.agent.propose("unsigned", "130.00"))
    li.submit(li.open("approvals/signed"), "#approve")
    for address in ("DE01", "DE02"):
        ok(
            account.owner.put(
                "/v1/payees/ost", {"name": "Ost", "destinations": {"sandbox": address}}
            )
        )
    ask_for(account.agent, "sud", "FR76")
    hold_back(account)
    first, overdue = (case_of_line(account, provider_key("lost", account.id, n, 0)) for n in "ab")
    owner.submit(owner.open(overdue), "assign", owner="Li", due_at="2020-07-01T12:00")
    add_passkey(Browser(stack).join(account, "ben", "approver"))
    able_to_sign(account, owner)
    auditor = Browser(stack).join(account, "ada", "auditor")

    pages = {who: who.open("") for who in (owner, li, auditor)}

    to_sign = ["payments", "changes", "requests"]
    assert kinds(pages[li]) == to_sign
    assert kinds(pages[auditor]) == [*to_sign, "cases", "runs", "inbox"]
    assert kinds(pages[owner]) == [*to_sign, "cases", "runs", "inbox", "keys"]
    assert links(pages[owner], "cases") == [overdue, first]
    assert links(pages[li], "payments") == ["approvals/unsigned", "approvals/signed"]
    for listed in (pages[li].part("payments"), li.open("approvals").text):
        for words in ("Nord", "unverified", "<b>INV-1</b>", "1 of 2, you signed"):
            assert words in listed
    assert "1 of 2 signed" in owner.open("payments").text
    for who, page in pages.items():
        assert bool(page.tree.xpath("//main//button")) == (who is owner)
        assert {who.open(link).status for link in links(page, "home")} == {200}
    assert kinds(Browser(stack).join(Account(stack)).open("")) == []


def test_everything_is_paused_from_it_with_one_tap(account, owner):
    paused = owner.submit(owner.open(""), "account/pause")

    assert (paused.path, "Everything is paused" in paused.text) == ("/console/", True)
    assert owner.open("").tree.xpath("//main//button") == []
    assert account.agent.propose("a", "5.00").json()["status"] == "denied"


def test_the_menu_is_one_row_on_a_desktop(page):
    page.set_viewport_size(DESKTOP)

    assert len({each.bounding_box()["y"] for each in page.locator("#menu a").all()}) == 1
