from tests.console.browser import Browser
from tests.system.api import Account, ok
from tests.system.test_tasks import finish, report, start


def hold_back(account, summary="Hotel Nord"):
    report(account.owner)
    ok(start(account.agent, "t1"))
    report(account.owner, document="budget.md", scroll="9")
    finish(account.agent, "t1", summary)


def answer(account):
    return ok(account.agent.get("/v1/tasks/t1"))["inbox"]


def test_a_held_result_says_what_changed_and_can_be_accepted(account, owner):
    hold_back(account, "<i>Hotel</i>\u202e\x07")
    page = owner.open("inbox")

    assert ("document has changed" in page.text, "scroll" in page.text) == (True, False)
    assert "<i>Hotel</i>" in page.tree.find_class("unverified")[0].text_content()
    assert not {"\u202e", "\x07"} & set(page.response.text)
    assert "The inbox is empty" in owner.submit(page, "accept").text
    assert answer(account) == "accepted"


def test_a_result_overtaken_after_it_arrived_can_only_be_dismissed(stack, account, owner):
    hold_back(account)
    report(account.owner, request="book a train")

    page, asking = owner.open("inbox"), owner.open("inbox/t1/dismiss")

    assert "has changed since it arrived" in page.text
    assert (page.tree.xpath("//main//button"), answer(account)) == ([], "waiting")
    assert Browser(stack).join(Account(stack)).open("inbox/t1/dismiss").status == 404
    owner.submit(asking, "dismiss")
    assert answer(account) == "dismissed"


def test_it_shows_the_present_values_and_a_stale_page_cannot_accept(account, owner):
    hold_back(account)
    stale = owner.open("inbox")
    report(account.owner, document="<b>tax.md</b>", city="Oslo")

    refused, fresh = owner.submit(stale, "accept"), owner.open("inbox")

    assert (refused.status, "has changed again" in refused.text) == (409, True)
    assert answer(account) == "waiting"
    assert "At the start trip.md At present <b>tax.md</b>" in fresh.text
    assert ("At present Oslo" in fresh.text, "budget.md" in fresh.text) == (True, False)
    report(account.owner, document="<b>tax.md</b>", city="Oslo", scroll="99")  # Only cosmetic.
    for _ in range(2):
        assert "The result is accepted" in owner.submit(fresh, "accept").text


def test_it_says_when_a_change_is_undone_and_shows_no_erased_value(account, owner):
    hold_back(account)
    report(account.owner)
    assert "has since changed back" in owner.open("inbox").text

    report(account.owner, document="tax.md")
    ok(account.owner.post("/v1/account/erase"))

    page = owner.open("inbox")
    assert ("has been erased" in page.text, ".md" in page.text) == (True, False)


def test_a_running_task_is_listed_and_withdrawn_with_its_payment(account, owner):
    hold_back(account)
    ok(start(account.agent, "t2"))
    ok(account.agent.propose("a", "120.00", task="t2"))
    assert owner.open("inbox/tasks").tree.xpath("//article//h2/text()") == ["t2"]

    done = owner.submit(owner.open("inbox/tasks/t2/withdraw"), "withdraw")

    assert "No task is running" in done.text
    account.owner.reaches("a", "cancelled")
