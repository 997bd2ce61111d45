"""Stopping takes one tap. Resuming is deliberate, and its page says what will be sent."""

from playwright.sync_api import expect

from tests.console.chromium import press
from tests.system.api import ok
from tests.system.test_mandates import DAILY, IN_2096, PATH


def test_the_page_counts_what_a_resume_would_send(account, owner):
    other = account.add_agent("other")
    for agent, id, amount in [(account.agent, "a", "120"), (account.agent, "b", "130.50")]:
        ok(agent.propose(id, amount))
    ok(account.agent.propose("waits", "101"))
    ok(account.agent.propose("hold", "7", capture="manual"))
    ok(other.propose("of-other", "140"))
    ok(account.owner.put(PATH, IN_2096 | {"schedule": DAILY}))
    for path in ("account", "agents/other"):
        ok(account.owner.post(f"/v1/{path}/pause"))
    for id in ("a", "b", "of-other"):
        account.approve(id)

    everything, singly = owner.open("account/resume"), owner.open("agents/other/resume")

    assert everything.part("frozen").startswith(
        "Sent at once 250.50 EUR 2 payments Sent when their time comes 7.00 EUR 1 payment "
        "Sent if approved 101.00 EUR 1 payment Next run 1 Jan 2096"
    )
    assert singly.part("frozen") == "Sent at once 140.00 EUR 1 payment"
    assert "The whole account is stopped too" in singly.text
    assert owner.open("agents/ops/resume").path == "/console/agents"


def test_a_frozen_payment_waits_again_when_its_signer_is_revoked(account):
    ok(account.agent.propose("a", "120"))
    ok(account.owner.post("/v1/agents/ops/pause"))
    assert account.approve("a")["status"] == "authorized"

    ok(account.owner.post("/v1/approvers/dana/revoke"))

    assert account.agent.reaches("a", "awaiting_approval")["frozen"]


def tap_again_and_again(page, target):
    target.scroll_into_view_if_needed()
    box = target.bounding_box()
    for _ in range(4):
        page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, delay=20)
        page.wait_for_timeout(500)  # The pace of the taps is what is tested.


def test_no_number_of_taps_on_one_spot_undoes_a_stop(account, page):
    ok(account.owner.put(PATH, IN_2096 | {"schedule": DAILY}))
    for where, stop, resume, event in [
        ("mandates/coffee", "Suspend", "mandates/coffee/resume", "mandate_resumed"),
        ("agents/ops", "Pause ops", "agents/ops/resume", "agent_resumed"),
        ("agents", "Pause everything", "account/resume", "account_resumed"),
    ]:
        page.goto(f"{page.root}/{where}")
        tap_again_and_again(page, page.get_by_role("button", name=stop))
        page.goto(f"{page.root}/{resume}")
        press(page, "Resume")  # As a tap would that happened to land on it.
        expect(page.locator("[name=sure]:invalid")).to_be_focused()
        assert account.events(event) == []

        page.get_by_label("I have read what will happen").check()
        press(page, "Resume")
        expect(page.get_by_role("button", name=stop)).to_be_visible()
        assert len(account.events(event)) == 1


def test_a_mandate_is_made_and_a_run_skipped_on_a_phone(account, page):
    page.goto(f"{page.root}/mandates")
    page.get_by_role("link", name="New mandate").click()
    page.get_by_label("A short name").fill("coffee")
    page.get_by_label("In your own words").fill("Beans for the office")
    page.locator("[name=payees][value=nord]").check()
    page.get_by_label("How often").select_option(label="On certain days of the week")
    expect(page.locator("[name=monthly]")).to_be_hidden()
    page.get_by_role("checkbox", name="Tuesday").check()
    page.get_by_label("Cap per run").fill("45,00")
    page.get_by_label("Valid from").fill("2096-01-01T00:00")
    page.get_by_label("Valid until").fill("2097-01-01T00:00")
    press(page, "Review the mandate")
    expect(page.get_by_text("Every Tuesday at 09:00")).to_be_visible()
    page.get_by_label("I have read what will happen").check()
    press(page, "Save the mandate")
    page.get_by_role("link", name="Skip 3 Jan 2096").click()
    press(page, "Skip this run")
    expect(page.get_by_role("link", name="Undo")).to_be_visible()

    saved = ok(account.owner.get(PATH))
    assert (saved["per_run"], saved["schedule"]["cron"]) == ("45.00", "0 9 * * 2")
    assert [each[:10] for each in saved["skipped_runs"]] == ["2096-01-03"]
