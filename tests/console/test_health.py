"""What the console says while things are going wrong."""

import json
import socket
import time

import pytest

from paylatch_schemas.times import parse_time
from paylatch_services.sandbox.books import NEITHER
from paylatch_services.sandbox.server import running_bank
from tests.console.browser import Browser
from tests.console.test_cases import let_sign
from tests.console.test_statements import causes, debits, lost_key
from tests.console.uploading import send, upload
from tests.system.api import Account, ok
from tests.waiting import eventually


def states(api):
    return {each["rail"]: each["state"] for each in api.items("/v1/rails")}


def test_a_working_rail_and_an_agent_that_keeps_being_denied(account, owner):
    for number in range(10):
        account.agent.propose(f"dear-{number}", "999")

    eventually(lambda: "denied again and again" in owner.open("health").text)
    eventually(lambda: "ready to send" in owner.open("health").text)


@pytest.fixture(scope="module")
def troubled(start_stack, tmp_path_factory):
    """A stack without Redis. Each rail has a bank of its own, which cannot keep keys or cancel."""
    with (
        running_bank(tmp_path_factory.mktemp("bank"), NEITHER) as ours,
        running_bank(tmp_path_factory.mktemp("bank"), NEITHER) as theirs,
        socket.socket() as deaf,
    ):
        deaf.bind(("127.0.0.1", 0))
        banks = {"ours": ours, "theirs": theirs}
        rail = {"kind": "http", "timeout_s": 150, "case_after_s": 1}
        rail |= {"key_retention_s": 0, "can_cancel": False}
        rails = {name: {**rail, "url": b.url, "secret": b.secret} for name, b in banks.items()}
        rails_file = tmp_path_factory.mktemp("rails") / "rails.json"
        rails_file.write_text(json.dumps(rails))
        redis = f"redis://127.0.0.1:{deaf.getsockname()[1]}"
        with start_stack(rails_file, extras=(), PAYLATCH_REDIS=redis) as stack:
            yield stack, banks


def test_a_statement_is_imported_without_redis_by_choosing_its_file_again(troubled):
    account = Account(troubled[0], "ours")
    owner, statement = Browser(troubled[0]).join(account), debits(lost_key(account))

    preview = upload(owner, statement, "week.xml")
    assert "Choose week.xml again" in preview.text
    assert "no longer has the file" in send(owner, preview, "/import").text
    assert causes(account) == []

    imported = send(owner, preview, "/import", {"file": ("week.xml", statement.encode())})

    assert ("is imported" in imported.text, causes(account)) == (True, ["unknown_to_us"])


def test_a_rail_works_again_once_its_bank_answers_though_no_payment_follows(troubled):
    stack, banks = troubled
    account, bank = Account(stack, "theirs"), banks["theirs"]
    owner = Browser(stack).join(account)

    def rail(state):
        [found] = account.owner.items("/v1/rails")
        return found["state"] == state and found["last_contact_at"] and found

    eventually(lambda: rail("working"))  # It has been probed, and has had no payment yet.
    bank.start_outage(180)
    ok(account.agent.propose("lost", "1"))
    account.agent.reaches("lost", "unknown")
    before_ms = parse_time(eventually(lambda: rail("failing"))["last_contact_at"])

    back_ms = time.time_ns() // 1_000_000
    bank.clear_faults()

    after_ms = parse_time(eventually(lambda: rail("working"))["last_contact_at"])
    assert before_ms < back_ms <= after_ms
    assert (account.agent.payment("lost")["status"], account.paid(bank)) == ("unknown", [])
    page = owner.open("health").text
    assert "ready to send" in page
    assert ("Provider last answered" in page, "Not known" in page) == (True, False)


def test_the_pages_follow_an_outage_of_the_bank_and_then_of_the_ledger(troubled):
    stack, banks = troubled
    account, bank = Account(stack, "ours"), banks["ours"]
    owner = Browser(stack).join(account)
    let_sign(owner, account)
    bank.arm("error_before", intent_id="stuck")
    account.agent.propose("stuck", "40")
    account.agent.reaches("stuck", "unknown")

    page = owner.open(f"cases/{account.case('stuck')['id']}")
    assert "Too early to say" in page.text
    assert owner.submit(page, "review", finding="not_paid", note="A hunch").status == 409
    assert "Outcome unknown1" in owner.open("health").text

    bank.start_outage(180)
    for number in range(6):
        ok(account.agent.propose(f"late-{number}", "1"))
    eventually(lambda: states(account.owner) == {"ours": "failing"})
    assert states(account.operator) == {"ours": "failing", "theirs": "working"}
    page = owner.open("health")
    assert ("keep failing" in page.text, "Redis does not answer" in page.text) == (True, True)

    stack.stop_role("ledger")
    page = owner.open("health")
    assert (page.status, "The ledger does not answer" in page.text) == (200, True)
    assert "State unknown" in page.text
