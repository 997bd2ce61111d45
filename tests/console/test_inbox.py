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
