"""Creating and editing a mandate in plain words, skipping a coming run, reporting a signal."""

import pytest

from paylatch_schemas.documents.schedule import CronDocument
from paylatch_schemas.policy import Hours
from paylatch_services.console.schedule_form import Form, choices_of, schedule_in
from paylatch_services.operations.mandate_fit import misfits
from tests.core.harness import MINUTE, Ledger
from tests.core.mandates import coffee, cron, mandate
from tests.system.api import ok
from tests.system.test_mandates import DAILY, IN_2096, IN_STOCK, PATH, open_a_run

TYPED = {"id": "coffee", "purpose": "Tea", "payees": "nord", "per_run": "6,50"}
TOKYO = {"timezone": "Asia/Tokyo"}


def review(owner, path="mandates-new", **typed):
    return owner.submit(owner.open(path), "mandates-review", **typed)


def follow(owner, page, words):
    link = page.tree.xpath("//main//a[starts-with(., $words)]/@href", words=words)[0]
    return owner.open(link.removeprefix("/console/"))


@pytest.mark.parametrize(
    ("cron", "kind"),
    [
        ("0 10 * * *", "daily"),
        ("5 7 * * 1-5", "weekly"),
        ("5 7 * * 0,6", "weekly"),
        ("0 9 L 3,6,9,12 *", "yearly"),
        ("*/15 * * * *", "interval"),
        *((cron, "cron") for cron in ("00 10 * * *", "5 7 * * 6,0", "5 7 * * 1,2,3,4,5")),
        *((cron, "cron") for cron in ("0 9 31 * *", "0 9 1 * *", "*/5 * * * * *", "0 9 * * MON")),
    ],
)
def test_a_cron_comes_back_from_its_form_letter_for_letter(cron, kind):
    form = Form(choices_of(CronDocument(cron=cron, timezone="UTC")))

    assert (form["trigger"], schedule_in(form)) == (kind, {"cron": cron})


@pytest.mark.parametrize(
    ("policy", "terms", "code"),
    [
        ({}, {}, None),
        ({"require_run": False}, {}, "pays_outside"),
        ({"payees": []}, {}, "payee"),
        ({"payees": ["nord", "unsaved"]}, {"payees": ["unsaved"]}, "no_route"),
        ({"categories": ("food",)}, {}, "category"),
        ({}, {"currency": "USD"}, "currency"),
        ({"per_payment": "5.99"}, {}, "cap"),
        ({"monthly": "5.99"}, {}, "cap"),
        ({"approval_above": "5.99"}, {}, "needs_approval"),
        ({"require_task": True}, {}, "needs_task"),
        ({"hours": Hours(11 * 60, 17 * 60)}, {}, "hours"),
        ({"hours": Hours(11 * 60, 17 * 60)}, cron("1 10 * * *"), None),
    ],
)
def test_a_warning_foretells_what_the_ledger_decides(policy, terms, code):
    ledger = Ledger.ready(**{"require_run": True} | policy)
    ledger.do(mandate(**terms))
    found = [each.code for each in misfits(ledger.account, coffee(ledger))]
    ledger.advance(coffee(ledger).next_due_ms + 59 * MINUTE - ledger.now_ms)  # Its last minute.
    allowed = coffee(ledger).terms
    status = ledger.decide("6", run="run-1", payee=allowed.payees[0], currency=allowed.currency)

    assert found == ([code] if code else [])
    assert (status == "authorized") == (code in (None, "pays_outside"))


def test_every_trigger_can_be_chosen(account, owner):
    for number, (typed, saved) in enumerate(
        [
            ({"trigger": "daily", "time": "10:05"}, {"cron": "5 10 * * *"}),
            ({"trigger": "weekly", "weekdays": ["5", "0"]}, {"cron": "0 9 * * 0,5"}),
            ({"trigger": "yearly", "months": ["10", "4"], "day": "L"}, {"cron": "0 9 L 4,10 *"}),
            ({"trigger": "interval"}, {"cron": "0 * * * *"}),
            ({"trigger": "cron", "cron": "0 9 LW * *"}, {"cron": "0 9 LW * *"}),
            ({"monthly": "last friday"}, {"monthly": "last friday", "time": "09:00"}),
        ]
    ):
        page = review(owner, **TYPED | TOKYO | typed | {"id": f"m{number}"})
        owner.submit(page, "mandates-save")
        assert ok(account.owner.get(f"/v1/mandates/m{number}"))["schedule"] == saved | TOKYO

    once = {"trigger": "once", "at": "2096-01-01T09:00", "valid_until": "2097-01-01T00:00"}
    owner.submit(review(owner, **TYPED | once), "mandates-save")
    assert ok(account.owner.get(PATH))["at"].startswith("2096-01-01T0")

    cheap = {"trigger": "signal", "signal": "price", "op": "lte", "value": "4,50"}
    owner.submit(review(owner, "mandates/coffee/edit", **cheap), "mandates-save")
    assert ok(account.owner.get(PATH))["when"] == {"signal": "price", "op": "lte", "value": "4.50"}


def test_a_review_shows_the_next_runs_and_warns_and_saves_nothing(account, owner):
    dates = {"valid_from": "2096-01-15T00:00", "valid_until": "2097-01-01T00:00"}
    page = review(owner, **TYPED | dates, monthly="31", **{"payees.more": "stranger"})

    assert "Tue 31 Jan 2096, 09:00 Wed 29 Feb 2096, 09:00" in page.part("next-runs")
    assert "may not pay stranger" in page.part("misfit-payee")
    fix = page.tree.xpath("//*[@id='misfit-pays_outside']/a/@href")
    assert fix == ["/console/agents/ops/policy"]
    assert account.owner.items("/v1/mandates") == []
    again = owner.submit(page, "mandates-edit").form("mandates-review").fields
    assert (again["monthly"], again["per_run"]) == ("31", "6,50")


def test_an_edit_keeps_every_term_that_it_does_not_touch(account, owner):
    [source] = ok(account.owner.get("/v1/account"))["funding"]
    terms = IN_2096 | {
        "purpose": "Two\nlines <b>",
        "payees": ["api.example.com", "nord"],
        "schedule": {"cron": "30 0 9 1-7 * MON", **TOKYO},
        "valid_until": "2099-01-01T00:00:07.250Z",
        "total": "1500",
        "expected_amount": "4.20",
        "tolerance_percent": 2.55,
        "funding": [source["id"]],
        "run_ttl_s": 5400,
        "confirm": True,
    }
    before = ok(account.owner.put(PATH, terms))

    owner.submit(review(owner, "mandates/coffee/edit", per_run="7"), "mandates-save")

    assert ok(account.owner.get(PATH)) == before | {"per_run": "7.00", "version": 2}


def test_each_mistake_is_shown_beside_its_input(owner):
    for typed, field in [
        ({"id": "my rent"}, "id"),
        ({"purpose": " "}, "purpose"),
        ({"payees": []}, "payees"),
        ({"per_run": "1,500"}, "per_run"),
        ({"tolerance_percent": "5"}, "expected_amount"),
        ({"expected_amount": "4", "tolerance_percent": "nan"}, "tolerance_percent"),
        ({"trigger": "weekly"}, "weekdays"),
        ({"time": ""}, "time"),
        ({"trigger": "cron", "cron": "often"}, "cron"),
        ({"trigger": "once"}, "at"),
        ({"trigger": "signal", "signal": "price", "op": "lte", "value": "low"}, "value"),
        ({"valid_until": "2020-01-01T00:00"}, "valid_until"),
        ({"run_ttl_s": "0"}, "run_ttl_s"),
    ]:
        page = review(owner, **TYPED | typed)
        assert page.status == 422, field
        assert page.tree.xpath("//*[@class='mistake']/@id") == [f"mistake-{field}"]


def test_no_form_replaces_a_mandate_that_its_page_did_not_show(account, owner):
    new = review(owner, **TYPED)
    ok(account.owner.put(PATH, IN_STOCK))
    form, reviewed = owner.open("mandates/coffee/edit"), review(owner, "mandates/coffee/edit")
    mistyped = owner.submit(form, "mandates-review", per_run="much")
    lowered = ok(account.owner.put(PATH, IN_STOCK | {"per_run": "1"}))

    assert "Another mandate has this name" in review(owner, **TYPED).part("mistake-id")
    for page in (new, reviewed):
        assert owner.submit(page, "mandates-save").status == 409
    for page in (form, mistyped, owner.submit(reviewed, "mandates-edit")):
        assert owner.submit(page, "mandates-review", per_run="9").status == 409
    assert ok(account.owner.get(PATH)) == lowered


def test_a_run_is_confirmed_only_on_the_terms_that_its_page_showed(account, owner):
    run = open_a_run(account, confirm=True)
    asking = follow(owner, owner.open("mandates/coffee"), "Confirm")
    assert "Cap per run6.00 EUR" in asking.text
    ok(account.owner.put(PATH, IN_STOCK | {"confirm": True, "per_run": "60"}))

    assert owner.submit(asking, "confirm").status == 409
    assert ok(account.owner.get(f"/v1/runs/{run}"))["status"] == "unconfirmed"


def test_a_coming_run_is_skipped_and_an_older_page_cannot_undo_a_newer_skip(account, owner):
    first, *others = ok(account.owner.put(PATH, IN_2096 | {"schedule": DAILY}))["next_runs"]
    skipping = follow(owner, owner.open("mandates/coffee"), "Skip")

    page = owner.submit(skipping, "skip")
    saved = ok(account.owner.get(PATH))
    assert (saved["skipped_runs"], saved["next_runs"][:4]) == ([first], others)
    assert saved["next_run_at"].startswith("2096-01-02")

    older = follow(owner, page, "Undo")
    page = owner.submit(skipping, "skip")
    assert owner.submit(older, "unskip").status == 409
    owner.submit(follow(owner, page, "Undo"), "unskip")
    assert ok(account.owner.get(PATH))["next_runs"] == [first, *others]


def test_a_signal_is_reported_once_however_often_its_form_is_sent(account, owner):
    when = {"signal": "price", "op": "lte", "value": "90"}
    ok(account.owner.put(PATH, IN_STOCK | {"when": when}))
    form = follow(owner, owner.open("mandates/coffee"), "Report the signal")

    assert "Write a number" in owner.submit(form, "signal", value="cheap").part("mistake-value")
    for value in ("85,50", "95", "85,50"):
        page = owner.submit(form, "signal", value=value)

    assert "sent this report already" in page.text
    assert len(account.agent.items("/v1/runs")) == 1
    assert "Last reported: 95" in owner.open("mandates/coffee/signal").text
