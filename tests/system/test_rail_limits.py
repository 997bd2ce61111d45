"""What a rail can never carry, through the public API and the console."""

import json

import pytest

from paylatch_services.sandbox.client import SandboxClient
from paylatch_services.sandbox.server import running_bank
from tests.console.browser import Browser
from tests.system.api import POLICY, Account, Api, ok

SOURCE, DESTINATION = "NL91ABNA0417164300", "DE89370400440532013000"
FUNDING = [{"id": "giro", "rail": "sepa", "source": SOURCE}]


def payee(name):
    return {"name": name, "destinations": {"sepa": DESTINATION}}


def objection(answer):
    [check] = [each for each in answer["checks"] if each["outcome"] == "deny"]
    assert (answer["status"], answer["reason"]) == ("denied", "rail_limit")
    return check["detail"]


@pytest.fixture
def account(stack):
    account = Account(stack)
    ok(account.operator.put(f"/v1/accounts/{account.id}/funding", {"funding": FUNDING}))
    ok(account.owner.put("/v1/payees/nord", payee("Nord_Süd #1")))
    account.sign_payee("nord")
    return account


@pytest.mark.parametrize(
    ("name", "fix"), [("N" * 71, "shorten it to 70"), ("北方物流", "use only Latin letters")]
)
def test_a_name_is_refused_even_before_its_rail_funds_the_account(stack, name, fix):
    owner = Account(stack).owner

    refused = owner.put("/v1/payees/sud", payee(name))

    assert (refused.status_code, fix in refused.text) == (422, True)
    assert owner.get("/v1/payees/sud").status_code == 404


def test_the_console_shows_the_cause_beside_the_name(stack, account):
    owner = Browser(stack).join(account)

    page = owner.submit(owner.open("payees/nord/edit"), "/edit", name="N" * 71)

    (field,) = page.tree.xpath("//*[@aria-invalid]")
    assert (field.name, "shorten it to 70" in page.text) == ("name", True)


def test_a_reference_is_denied_before_anybody_is_asked_and_a_dry_run_agrees(account):
    intent = {"payee": "nord", "amount": "120", "currency": "EUR", "reference": "发票 88"}

    trial = ok(account.agent.post("/v1/payments/dry-run", intent))
    real = ok(account.agent.post("/v1/payments", {"intent_id": "a", **intent}))

    assert "U+53D1" in objection(real)
    assert objection(trial) == objection(real)
    assert account.events("approval_requested") == []
    corrected = ok(account.agent.propose("b", "120", reference="Invoice 88"))
    assert corrected["reason"] == "approval_threshold"


def test_signs_are_rewritten_and_the_payment_cannot_be_reversed(stack, account):
    ok(account.agent.propose("paid", "40", reference="INV_88 #2"))
    paid = account.agent.reaches("paid", "settled")

    with SandboxClient(stack.bank_url, stack.bank_secret) as bank:
        [transfer] = bank.transfers(paid["provider_ref"])
    assert (transfer.payee_name, transfer.reference) == ("Nord-Sud 1", "INV-88 2")
    assert paid["reference"] == "INV_88 #2"

    ok(account.owner.put("/v1/agents/ops/policy", {**POLICY, "refunds": {}}))
    undone = ok(account.agent.propose("undo", "40", payee=None, reverses="paid"))
    assert "cannot take a payment back" in objection(undone)
    assert account.events("approval_requested") == []


def test_a_new_account_has_its_limits_from_the_first_intent(stack):
    opening = {"id": "opened-on-sepa", "timezone": "UTC", "funding": FUNDING}
    created = ok(Api(stack.url, stack.operator_token).post("/v1/accounts", opening))
    owner = Api(stack.url, created["token"])
    ok(owner.put("/v1/payees/nord", payee("Nord")))
    agent = ok(owner.post("/v1/agents", {"id": "ops", "policy": {**POLICY, "currency": "USD"}}))

    denied = ok(Api(stack.url, agent["token"]).propose("a", "1", currency="USD"))

    assert objection(denied) == "Rail sepa carries only EUR, not USD."


def test_a_gateway_that_starts_notes_changed_limits_and_what_waits_is_cancelled(
    start_stack, tmp_path
):
    for folder in ("bank", "out", "in"):
        (tmp_path / folder).mkdir()
    debtor = {"debtor_name": "Acme", "debtor_town": "Hamburg", "debtor_country": "DE"}
    sepa = {"kind": "sepa", "outbox": "out", "inbox": "in", **debtor}
    rails = tmp_path / "rails.json"
    with running_bank(tmp_path / "bank") as bank:
        http = {"kind": "http", "url": bank.url, "secret": bank.secret}
        rails.write_text(json.dumps({"bank": http}))
        with start_stack(rails, extras=(), PAYLATCH_SHARDS="1") as stack:
            account = Account(stack, "bank")
            waiting = ok(account.agent.propose("a", "120", reference="发票 88"))
            assert waiting["status"] == "awaiting_approval"

            rails.write_text(json.dumps({"bank": sepa}))
            stack.stop_role("gateway")
            stack.start_role("gateway")

            assert account.agent.reaches("a", "cancelled")["reason"] == "rail_limit"
            assert [each["rail"] for each in account.events("rail_limits_noted")] == ["bank"]
