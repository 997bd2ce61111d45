"""A case that is closed may go on in another."""

from playwright.sync_api import expect

from tests.console.test_cases import case_of_line
from tests.console.test_statements import lost_key, pay
from tests.system.api import ok


def missing_case(account):
    [key] = pay(account, "rent")
    ok(account.owner.post("/v1/payments/rent/missing"))
    return key, f"cases/{account.case('rent')['id']}"


def test_a_replaced_case_leads_to_the_graver_one_also_from_an_older_form(account, owner):
    key, lesser = missing_case(account)
    older = owner.open(lesser)
    graver = case_of_line(account, key)

    refused = owner.submit(older, "assign", owner="Li")

    for page in (owner.open(lesser), refused):
        assert "A graver case took its place" in page.text
        assert page.tree.xpath("//a[@class='button primary']/@href") == [f"/console/{graver}"]
        assert page.tree.xpath("//main//form") == []
    assert (refused.status, "changed nothing" in refused.text) == (409, True)


def test_a_due_date_is_taken_as_it_is_typed(account, owner):
    path = case_of_line(account, lost_key(account))

    for typed, due in (("2030-07-01 12:00", "07-01T10:00"), ("\uff12030-01-05", "01-04T23:00")):
        owner.submit(owner.open(path), "assign", due_at=typed)
        assert ok(account.owner.get(f"/v1/{path}"))["due_at"].startswith(f"2030-{due}")


def test_an_open_page_follows_its_case_into_the_next(account, page):
    key, lesser = missing_case(account)
    page.goto(f"{page.root}/{lesser}")

    graver = case_of_line(account, key)

    expect(page.get_by_role("heading", name="A graver case took its place")).to_be_visible()
    expect(page.get_by_role("button", name="Assign the case")).to_be_hidden()
    account.close_case(
        account.case("rent"),
        finding="paid",
        provider_ref=account.owner.payment("rent")["provider_ref"],
    )
    page.goto(f"{page.root}/{graver}")
    expect(page.get_by_role("heading", name="This case is closed")).to_be_visible()

    ok(account.owner.post(f"/v1/{graver}/reopen"))

    expect(page.get_by_role("heading", name="This case was reopened")).to_be_visible()
    page.get_by_role("link", name="Go to the new case").click()
    expect(page.get_by_role("button", name="Assign the case")).to_be_visible()
