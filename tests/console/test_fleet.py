from contextlib import closing

import pytest

from paylatch_schemas.commands import FlagMissing
from paylatch_schemas.entry import unseal
from paylatch_services.console.pages.agents import AGENTS_ON_A_PAGE
from paylatch_services.console.rendering import templates
from paylatch_streams.archive.database import Archive, prepare_archive
from paylatch_streams.core.accounts.state import Setup
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.restore.state import Restore
from tests.console.browser import Browser
from tests.core.harness import ACCOUNT, BARE, DAY, LEDGER_ID, MINUTE, Ledger
from tests.system.api import Account, Api, in_parallel, ok


def buttons(page):
    return [" ".join(each.text_content().split()) for each in page.tree.xpath("//main//button")]


@pytest.mark.parametrize(("path", "name"), [("/agents/ops", "ops"), ("/account", "everything")])
def test_one_click_pauses_and_a_stale_resume_does_not_undo_a_later_pause(
    account, owner, path, name
):
    running = owner.open("agents")
    paused = owner.submit(running, f"{path}/pause")
    assert buttons(running) == ["Pause everything", "Pause ops"]
    assert f"Resume {name}" not in buttons(paused)
    asking = owner.open(f"{path[1:]}/resume")
    assert ok(account.agent.propose("a", "5"))["reason"] == "agent_paused"

    owner.submit(running, f"{path}/pause")
    stale = owner.submit(asking, f"{path}/resume")
    assert (stale.status, "stays paused" in stale.text) == (409, True)
    assert owner.submit(asking, f"{path}/resume", seen_seq="").status == 409
    assert ok(account.owner.get("/v1/agents/ops"))["frozen"]

    resumed = owner.submit(owner.open(f"{path[1:]}/resume"), f"{path}/resume")
    assert buttons(resumed) == buttons(running)
    assert not ok(account.owner.get("/v1/agents/ops"))["frozen"]


def test_the_fleet_shows_spend_against_caps_and_what_waits(account, owner):
    ok(account.owner.put("/v1/account/caps", {"caps": [{"currency": "EUR", "daily": "2000"}]}))
    ok(account.agent.propose("paid", "45"))
    ok(account.agent.propose("waits", "120"))
    account.agent.reaches("paid", "settled")

    fleet, agent = owner.open("agents"), owner.open("agents/ops")

    assert "Payments awaiting approval: 1" in fleet.text
    assert "of 2,000.00 EUR" in fleet.text
    assert "of 500.00 EUR" in fleet.text
    assert "Paid in the last 14 days: 45.00 EUR" in fleet.text
    assert fleet.tree.xpath("//svg[@role='img']/@aria-label")[0].endswith(": 45.00 EUR")
    assert "120.00 EUR that is set aside" in agent.text
    assert "A person signs above 100.00 EUR" in agent.text
    assert "/console/payments?agent=ops" in agent.tree.xpath("//a/@href")


@pytest.mark.parametrize("held", [True, False])
def test_a_banner_says_so_while_a_restore_holds_the_account(held):
    parts = templates("en").get_template("agents/parts.html").module
    setup = Setup("UTC", 0, restore=Restore("r1", 9, 0, "2026-03-10", {}, held))

    assert ("held after a restore" in parts.account_banners(setup)) is held


def test_the_fleet_pages_and_a_pause_comes_back_to_its_page(account, owner):
    in_parallel(account.add_agent, [f"a{n:02}" for n in range(AGENTS_ON_A_PAGE)])

    first = owner.open("agents")
    second = owner.open("agents" + first.tree.xpath("//p[@class='more']/a/@href")[0])

    assert len(buttons(first)) == 1 + AGENTS_ON_A_PAGE
    paused = owner.submit(second, "/ops/pause")
    assert (buttons(paused), "Resume ops" in paused.text) == (["Pause everything"], True)


def test_an_auditor_only_looks_and_another_account_sees_nothing(stack, account):
    account.add_agent("ours")
    auditor = Browser(stack).join(account, "ada", "auditor")
    stranger = Browser(stack).join(Account(stack))

    def pause(browser):
        _, values = browser.fill(browser.open("agents"), "/sign-out")
        return browser.post("/console/agents/ours/pause", values).status

    assert [buttons(auditor.open(path)) for path in ("agents", "agents/ours")] == [[], []]
    assert (pause(auditor), pause(stranger)) == (403, 404)
    for path in ("agents-new", "agents/ours/retire", "payees-new", "payees/nord/edit"):
        assert auditor.open(path).status == 403
    for path in ("agents/ours", "agents/ours/policy"):
        assert stranger.open(path).status == 404


def test_a_new_agents_token_works_and_is_shown_once(account, owner):
    form = owner.open("agents-new")
    wrong = owner.submit(form, "/agents-new", id="..", daily="1,500", payees="nord")
    assert wrong.tree.xpath("//*[@aria-invalid]/@name") == ["id", "daily"]
    assert "This ID is taken" in owner.submit(form, "/agents-new", id="ops").text

    review = owner.submit(wrong, "/agents-new", id="new", currency="jpy", daily="900")
    made = owner.submit(review, "/agents-new", step="create")

    token = made.tree.get_element_by_id("token").text
    policy = ok(Api(account.url, token).get("/v1/agents/new/policy"))
    assert (policy["currency"], policy["daily"], policy["payees"]) == ("JPY", "900", ["nord"])
    assert (policy["approval_above"], policy["recovery"]) == ("0", "manual")
    assert token not in owner.open("agents/new").response.text


def spending_by_day(ledger, tmp_path, batch):
    prepare_archive(path := tmp_path / "archive.sqlite", "journal")
    with closing(Archive(path)) as archive:
        replica = Replica(LEDGER_ID, archive)
        for start in range(0, len(ledger.lines), batch):
            saved = [(unseal(line), start, line) for line in ledger.lines[start : start + batch]]
            assert all(replica.apply(entry) for entry, *_ in saved)
            archive.save_entries(saved, replica.take_changes())
        return archive.spending.by_day(ACCOUNT, "ops", "EUR", "2026-03-10")


@pytest.mark.parametrize("batch", [1, 3, 1000])
def test_a_day_holds_what_settled_in_the_accounts_zone_however_it_is_batched(tmp_path, batch):
    ledger = Ledger.ready("2026-03-10T15:00:00Z", timezone="Asia/Shanghai")
    ledger.pay("before-midnight", "40")
    ledger.advance_to("2026-03-10T16:00:00Z")
    ledger.pay("after-midnight", "10")
    ledger.pay("later", "2.50")
    ledger.propose("fails", "7")
    ledger.work("send", "failed")
    ledger.propose("denied", "9000")

    assert spending_by_day(ledger, tmp_path, batch) == {"2026-03-10": 4000, "2026-03-11": 1250}


@pytest.mark.parametrize("batch", [1, 3, 1000])
@pytest.mark.parametrize(("is_paid_after_all", "days"), [(False, {}), (True, {"2026-03-11": 4000})])
def test_a_corrected_finding_counts_as_it_ends_however_it_is_batched(
    tmp_path, batch, is_paid_after_all, days
):
    ledger = Ledger.ready("2026-03-10T09:00:00Z", BARE)
    ledger.propose("a", "40")
    job = ledger.work("send", "no_answer")
    ledger.advance(20 * MINUTE)
    ledger.close_case(ledger.finding("a", "paid", "tr_wrong"))
    ledger.do(FlagMissing("a"))
    ledger.close_case(ledger.finding("a", "not_paid"))
    assert ledger.status("a") == "failed: found_not_paid"
    if is_paid_after_all:
        ledger.advance(DAY)
        ledger.report(job, "succeeded")

    assert spending_by_day(ledger, tmp_path, batch) == days
