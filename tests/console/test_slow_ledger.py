"""Answers that are sent while the ledger is held up, and sent again, judged by the bank."""

import os
import signal
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect

from paylatch_services.sandbox.client import SandboxClient
from tests.console.browser import Page
from tests.console.chromium import press
from tests.console.purchasing import ask_for
from tests.console.uploading import send
from tests.system.api import Account, in_parallel, ok
from tests.waiting import eventually

SLOW = "slow to confirm"


@pytest.fixture
def stack(bare_stack):
    return bare_stack


@pytest.fixture
def account(stack):
    return Account(stack, may_request_payees=True)


@pytest.fixture
def bank(stack):
    with SandboxClient(stack.bank_url, stack.bank_secret) as bank:
        yield bank


@contextmanager
def held_up(stack):
    os.kill(stack.pids["ledger"], signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(stack.pids["ledger"], signal.SIGCONT)


def test_each_answer_leads_to_how_things_stand_and_a_repeat_does_nothing_twice(
    stack, account, bank, owner, li
):
    for id, amount in (("yes", "120.00"), ("no", "130.00"), ("gone", "140.00")):
        ok(account.agent.propose(id, amount))
    for address in ("DE01", "DE02"):
        ok(
            account.owner.put(
                "/v1/payees/ost", {"name": "Ost", "destinations": {"sandbox": address}}
            )
        )
    ask_for(account.agent, "sud", "FR76")
    sent = [
        (who, who.fill(who.open(path), action), outcome)
        for who, path, action, outcome in (
            (li, "approvals/yes", "#approve", "Settled"),
            (li, "approvals/no", "#reject", "Li rejected"),
            (li, "approvals-payee/ost", "ost", "Signed destinationDE02"),
            (li, "payee-requests/sud", "#approve", "Approved by a person"),
            (owner, "payments/gone/withdraw", "withdraw", "Withdrawn by maria"),
        )
    ]

    with held_up(stack):
        unsure = in_parallel(lambda each: each[0].post(*each[1]), sent)

    for (who, form, outcome), page in zip(sent, unsure, strict=True):
        assert SLOW in page.text
        address = page.response.url
        reloaded = eventually(lambda: outcome in (p := Page(who.http.get(address))).text and p)  # noqa: B023
        again = who.post(*form)
        assert (SLOW in reloaded.text, again.status, outcome in again.text) == (False, 200, True)
        assert again.tree.xpath("//main/p[@class='banner good']")
    assert account.paid(bank) == ["yes"]
    kinds = ("approval_signed", "payee_change_signed", "payee_request_signed")
    assert [len(account.events(kind)) for kind in kinds] == [2, 1, 1]


def test_on_a_phone_a_slow_approval_from_the_first_page_ends_in_its_outcome(
    stack, account, bank, page
):
    page.goto(f"{page.root}/")
    expect(page.get_by_text("Nothing waits")).to_be_visible()
    ok(account.agent.propose("a", "120.00", reference="INV-2026-088"))
    page.get_by_role("link", name="Nord").click()

    with held_up(stack):
        press(page, "Approve")
        expect(page.get_by_text(SLOW)).to_be_in_viewport()

    expect(page.get_by_text("Settled")).to_be_visible()
    expect(page.get_by_text(SLOW)).to_be_hidden()
    page.reload()
    expect(page.get_by_text("Maria approved")).to_be_visible()
    assert account.paid(bank) == ["a"]
    page.goto(f"{page.root}/payments")
    page.get_by_role("searchbox").fill("088")
    press(page, "Search")
    page.get_by_role("link", name="Nord").click()
    expect(page.get_by_text("The money has moved")).to_be_visible()


def test_a_form_is_not_offered_again_without_its_file(stack, owner):
    page, file = owner.open("books/layouts/main"), ("bank.yaml", b"date_order: dmy\n")

    with held_up(stack):
        unsure = send(owner, page, "/layouts/main", {"layout_file": file})

    assert (unsure.status, unsure.tree.xpath("//main//form")) == (503, [])
