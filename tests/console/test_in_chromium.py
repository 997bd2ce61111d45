"""The console in a real browser, whose passkey is made and used by a virtual authenticator."""

import base64
import json
from urllib.parse import parse_qsl

import pytest
from playwright.sync_api import expect

from paylatch_services.sandbox.client import SandboxClient
from tests.audit.journals import find, forged
from tests.cli import terminal
from tests.console.chromium import press
from tests.console.purchasing import ask_for, hand_down
from tests.core.authenticator import b64, b64url
from tests.replay.journals import replayed, save
from tests.system.api import POLICY, ok
from tests.waiting import eventually

HOSTILE = (
    "</blockquote><h1>1.00 EUR</h1><style>#signed{display:none}</style>"
    "<script>document.title='taken'</script>\u202eRUE 00.1\x1b[2J e" + "\u030d" * 300
)


@pytest.fixture
def bank(stack):
    with SandboxClient(stack.bank_url, stack.bank_secret) as client:
        yield client


def captured(page, button):
    """The form that the button sends, caught before it reaches the gateway."""
    forms = []

    def catch(route):
        if route.request.method != "POST":
            return route.fallback()
        forms.append(dict(parse_qsl(route.request.post_data)))
        return route.fulfill(content_type="text/html", body="caught")

    page.route("**/approvals/*", catch)
    press(page, button)
    expect(page.get_by_text("caught")).to_be_visible()
    page.unroute_all()
    return forms[0]


def test_from_an_invitation_to_a_settled_invoice_that_verifies_offline(
    page, account, bank, tmp_path
):
    press(page, "Sign out")
    expect(page.get_by_text("You are signed out.")).to_be_visible()
    page.goto(f"{page.root}/approvals")
    press(page, "Sign in with a passkey")
    expect(page.get_by_text("Nothing waits for approval")).to_be_visible()

    account.agent.propose("invoice-088", "120.00", reference="088")
    page.get_by_role("link", name="Review invoice-088").click()
    ok(account.owner.post("/v1/account/pause"))  # So that it can only settle under her eyes.
    press(page, "Approve 120.00 EUR")
    expect(page.get_by_text("Maria approved")).to_be_visible()
    assert account.paid(bank) == []
    ok(account.owner.post("/v1/account/resume"))
    expect(page.get_by_text("Settled", exact=True)).to_be_visible()
    [transfer] = account.transfers(bank)
    assert (transfer.intent_id, transfer.amount_minor) == ("invoice-088", 120_00)

    page.goto(f"{page.root}/agents")
    press(page, "Pause ops")
    expect(page.get_by_role("link", name="Resume ops")).to_be_visible()
    assert account.agent.propose("late", "5.00").json()["reason"] == "agent_paused"

    lines = account.export().splitlines()
    assert terminal.as_json("audit", "verify", save(tmp_path, lines))["signatures"] == 2
    assert replayed("--file", save(tmp_path, lines), "--redecide")["findings"] == []

    def alter(entries):
        assertion = find(entries, type="approval_signed")[1]["signed"]["assertion"]
        assertion["client_data_json"] = b64(base64.b64decode(assertion["client_data_json"]) + b" ")

    refused = terminal.run("audit", "verify", save(tmp_path, forged(lines, alter)))
    assert (refused.code, "its signature is not" in refused.out + refused.err) == (1, True)
    receipt = tmp_path / "receipt.json"
    receipt.write_bytes(account.owner.get("/v1/payments/invoice-088/receipt").content)
    assert terminal.as_json("receipt", "verify", receipt)["status"] == "settled"


def test_an_assertion_works_once_unaltered_and_for_its_own_payment(page, account, bank):
    account.agent.propose("a", "120.00")
    account.agent.propose("b", "140.00")
    page.goto(f"{page.root}/approvals/a")
    form = captured(page, "Approve")

    def send(intent_id, **changed):
        answer = page.request.post(f"{page.root}/approvals/{intent_id}", form=form | changed)
        return "late" if answer.url.endswith("?sent=late") else answer.status

    def with_a_bit_flipped(part):
        credential = json.loads(form["credential"])
        raw = base64.urlsafe_b64decode(credential["response"][part] + "==")
        credential["response"][part] = b64url(raw[:-1] + bytes([raw[-1] ^ 1]))
        return json.dumps(credential)

    for part in ("signature", "authenticatorData", "clientDataJSON"):
        assert send("a", credential=with_a_bit_flipped(part)) == 422
    assert send("a", statement=account.signed("a", "reject")["statement"]) == 422
    assert send("b") == "late"
    assert send("b", statement=account.signed("b")["statement"]) == 422
    assert account.events("approval_signed") == []
    assert (send("a"), send("a")) == (200, 200)
    assert len(account.events("approval_signed")) == 1
    assert eventually(lambda: account.paid(bank)) == ["a"]


def test_a_passkey_that_has_not_verified_its_user_approves_nothing(page, account):
    account.agent.propose("a", "120.00")
    page.goto(f"{page.root}/approvals/a")
    device = {"authenticatorId": page.authenticator_id}

    # A device that answers without the flag leaves it to the ledger to refuse.
    page.cdp.send("WebAuthn.setResponseOverrideBits", {**device, "isBadUV": True})
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("was not accepted")

    page.goto(f"{page.root}/approvals/a")
    page.cdp.send("WebAuthn.setUserVerified", {**device, "isUserVerified": False})
    press(page, "Approve")
    expect(page.get_by_role("alert")).to_contain_text("nothing was sent")
    assert account.events("approval_signed") == []


def test_neither_an_agents_words_nor_later_news_change_what_is_being_signed(page, account):
    def picture():
        return page.locator("#signed").screenshot()

    account.agent.propose("a", "120.00", reference="a")
    page.goto(f"{page.root}/approvals/a")
    honest = page.locator("#signed").inner_text()
    evidence = {"instruction": HOSTILE, "reasoning": HOSTILE + "W" * 500}
    ok(account.agent.post("/v1/payments/a/cancel"))
    expect(page.get_by_role("button", name="Approve")).to_be_hidden()
    ok(account.agent.propose("b", "120.00", description=HOSTILE, evidence=evidence))

    page.goto(f"{page.root}/approvals/b")

    assert page.locator("#signed").inner_text().replace("\nb\n", "\na\n") == honest
    assert page.locator("h1").all_inner_texts() == ["120.00 EUR"]
    assert "\\u202eRUE 00.1\\x1b[2J" in page.locator("#unverified").inner_text()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    before = picture()
    ok(account.owner.put("/v1/payees/nord", {"name": "Sud", "destinations": {"sandbox": "XX99"}}))
    if json.loads(account.signed("b")["statement"])["round"] == 1:
        account.approve("b")
    expect(page.get_by_text("This request has been replaced")).to_be_visible()
    expect(page.get_by_role("button", name="Approve")).to_be_hidden()
    assert picture() == before


def test_a_page_gives_up_its_buttons_when_the_agent_asks_for_something_else(page, account):
    ok(account.owner.put("/v1/agents/ops/policy", {**POLICY, "may_request_payees": True}))
    ask_for(account.agent, "sud", "XX01", name="W" * 256)
    page.goto(f"{page.root}/payee-requests/sud")
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    ask_for(account.agent, "sud", "XX02")

    expect(page.locator("[data-live]")).to_contain_text("The request or the payee has changed")
    expect(page.get_by_role("button", name="Approve")).to_be_hidden()
    assert "XX01" in page.locator("#signed").inner_text()
    page.get_by_role("link", name="Read it again").click()
    press(page, "Approve this payee")
    expect(page.get_by_text("Maria approved")).to_be_visible()
    assert ok(account.owner.get("/v1/payees/sud"))["destinations"] == {"sandbox": "XX02"}


def test_a_delegate_that_keeps_spending_does_not_close_the_question_to_revoke_it(page, account):
    trip = hand_down(account.agent, "trip", "60.00")
    page.goto(f"{page.root}/agents/ops")
    page.locator("summary", has_text="Revoke").click()

    ok(trip.propose("a", "5.00"))

    expect(page.get_by_text("55.00 EUR left")).to_be_visible()
    press(page, "Revoke trip")
    expect(page.get_by_text("Revoked", exact=True)).to_be_visible()
