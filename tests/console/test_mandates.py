import pytest

from paylatch_schemas.documents.schedule import CronDocument, MonthlyDocument
from paylatch_schemas.times import parse_time
from paylatch_services.console.schedules import run_in_words, schedule_in_words
from tests.console.browser import Browser
from tests.system.api import Account, ok
from tests.system.test_mandates import IN_2096, IN_STOCK, PATH, open_a_run, signal


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("0 10 * * *", "Every day at 10:00"),
        ("5 7 * * 1-5", "Monday to Friday at 07:05"),
        ("0 9 1 * *", "On day 1 of every month at 09:00"),
        ("0 9 31 * *", "On day 31 of each month that has one, at 09:00"),
        ("30 8 * * 0,3", "Every Wednesday and Sunday at 08:30"),
        ("0 9 L 3,9 *", "On the last day of March and September at 09:00"),
        ("0 * * * *", "Every hour"),
        ("0 9 L * *", "At 09:00 on the last day of every month"),
        ("*/5 * * * * *", "Every fifth second of every minute"),
    ],
)
def test_a_schedule_is_told_in_words(cron, words):
    message, values = schedule_in_words(CronDocument(cron=cron, timezone="UTC"), "en")

    assert message % values == words


@pytest.mark.parametrize(
    ("day", "words"),
    [
        (28, "On day 28 of every month at 09:00"),
        (29, "On day 29 of every month, or its last day, at 09:00"),
        ("last day", "On the last day of every month at 09:00"),
        ("first monday", "On the first Monday of every month at 09:00"),
        ("last sunday", "On the last Sunday of every month at 09:00"),
    ],
)
def test_a_monthly_schedule_is_told_in_words(day, words):
    schedule = MonthlyDocument(monthly=day, time="09:00", timezone="UTC")
    message, values = schedule_in_words(schedule, "en")

    assert message % values == words


def test_a_run_shows_its_seconds_if_it_has_any():
    due_ms = parse_time("2027-02-01T00:00:05Z")

    assert run_in_words(due_ms, "Asia/Tokyo", "en") == "Mon 1 Feb 2027, 09:00:05"


def test_a_page_shows_the_next_runs_on_the_schedules_clock_and_any_warning(stack, account, owner):
    schedule = {"cron": "0 9 1-7 * 1", "timezone": "Asia/Tokyo"}
    [warning] = ok(account.owner.put(PATH, {**IN_2096, "schedule": schedule}))["warnings"]
    for page in (owner.open("mandates"), owner.open("mandates/coffee")):
        assert warning["detail"] in page.text
        assert "Probably meant: On the first Monday of every month at 09:00" in page.text

    ok(account.owner.put(PATH, {**IN_2096, "schedule": warning["instead"]}))

    page = owner.open("mandates/coffee")
    assert warning["detail"] not in page.text
    assert page.tree.xpath("//*[@class='due']/text()") == [
        f"Mon {day} 2096, 09:00" for day in ("2 Jan", "6 Feb", "5 Mar", "2 Apr", "7 May")
    ]
    chinese = Browser(stack, "zh-CN").join(account, "ida", "auditor").open("mandates/coffee").text
    assert "每月第一个星期一 09:00" in chinese
    assert "2096年1月2日 周一 09:00" in chinese


def test_a_confirmed_run_is_paid_and_links_to_its_payment(account, owner):
    run = open_a_run(account, confirm=True, total="150", purpose="<b>Tea</b>\u202e\x1b")

    [link] = owner.open("mandates").tree.xpath("//a[.='Confirm']/@href")
    owner.submit(owner.open(link.removeprefix("/console/")), f"{run}/confirm")
    account.agent.propose("tea", "4.20", run=run)
    account.agent.reaches("tea", "settled")

    page = owner.open("mandates/coffee")
    assert "When “stock” becomes “in”" in page.text
    assert "4.20 EUR of 150.00 EUR" in page.text
    assert page.tree.xpath("//td//a/@href") == ["/console/payments/tea"]
    assert "<b>Tea</b>" in page.text
    assert not {"\u202e", "\x1b"} & set(page.response.text)


def test_skipping_and_revoking_ask_first_and_suspending_can_be_undone(account, owner):
    run = open_a_run(account)
    skipping, revoking = (
        owner.open(f"mandates/coffee/{end}") for end in (f"runs/{run}/skip", "revoke")
    )
    assert ok(account.owner.get(f"/v1/runs/{run}"))["status"] == "open"

    page = owner.submit(skipping, "skip")
    assert "Skipped" in page.text
    owner.submit(page, "suspend")
    assert ok(account.owner.get(PATH))["status"] == "suspended"
    owner.submit(owner.open("mandates/coffee/resume"), "resume")
    assert ok(account.owner.get(PATH))["status"] == "active"
    page = owner.submit(revoking, "revoke")

    assert ok(account.owner.get(PATH))["status"] == "revoked"
    assert page.tree.xpath("//main//button") == []


def test_runs_are_paged_newest_first(account, owner):
    ok(account.owner.put(PATH, IN_STOCK))
    for number in range(26):
        ok(signal(account.owner, f"out-{number}", "out"))
        ok(signal(account.owner, f"in-{number}"))

    first = owner.open("mandates/coffee")
    second = owner.open("mandates/coffee" + first.tree.xpath("//*[@class='more']/a/@href")[0])

    links = [link for page in (first, second) for link in page.tree.xpath("//td//a/@href")]
    assert [link.split("/")[-2] for link in links] == [f"run-{n}" for n in range(26, 0, -1)]


def test_an_auditor_only_reads_and_another_account_sees_nothing(stack, account):
    open_a_run(account, confirm=True)
    auditor = Browser(stack).join(account, "ida", "auditor")
    page = auditor.open("mandates/coffee")

    assert "To be confirmed" in page.text
    assert page.tree.xpath("//main//button | //main//a[contains(@class, 'button')]") == []
    _, values = auditor.fill(page, "sign-out")
    assert auditor.post("/console/mandates/coffee/suspend", values).status == 403
    assert Browser(stack).join(Account(stack)).open("mandates/coffee").status == 404
