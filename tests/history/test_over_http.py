"""An auditor's questions, asked of a real stack by API and by the command line."""

import json

import pytest

from paylatch_services.operations.changes import PAGE_BYTES
from tests.cli import terminal
from tests.replay.journals import replayed
from tests.system.api import POLICY, Account, Api, Device, in_, ok

NORD = {"name": "Nord", "destinations": {"sandbox": "NL02"}}


def enrol(account, device, person):
    query = {"public_key": device.public_key, "person": person}
    text = ok(account.owner.get(f"/v1/approvers/{device.approver}/statement", **query))["statement"]
    body = {**device.enrolment, "person": person, "endorsement": account.dana.sign(text)}
    ok(account.owner.put(f"/v1/approvers/{device.approver}", body))


@pytest.fixture(scope="module")
def account(stack):
    """Dana approves `twice` on her tablet, is asked again as its IBAN changes, and rejects it."""
    account = Account(stack)
    account.auditor = account.add_token("auditor")
    named = ok(account.owner.post("/v1/tokens", {"id": "eva", "role": "owner"}))
    eva = Api(stack.url, named["token"])
    enrol(account, tablet := Device("tablet"), "dana")
    ok(account.agent.propose("small", "10.00"))
    account.agent.reaches("small", "settled")
    ok(account.agent.propose("twice", "120.00", execute_at=in_(days=2)))
    account.approve("twice", device=tablet)
    ok(eva.put("/v1/payees/nord", NORD))
    account.agent.reaches("twice", "awaiting_approval")
    account.approve("twice", "reject")
    ok(account.owner.post("/v1/approvers/tablet/revoke"))
    ok(eva.put("/v1/agents/ops/policy", {**POLICY, "daily": "900.00"}))
    ok(eva.put("/v1/agents/ops/payees/sud", None))
    ok(eva.post("/v1/agents/ops/payees/nord/remove"))
    return account


def as_auditor(account):
    return ("--url", account.url, "--token", account.auditor.token)


def told(account, *arguments):
    printed = terminal.ok("history", *arguments, *as_auditor(account))
    return [" ".join(line.split()) for line in printed.splitlines()]


def test_who_changed_an_iban_when_and_from_what(account):
    page = ok(account.auditor.get("/v1/history", about="payee:nord"))

    changed, created = page["items"]
    assert list(changed) == ["seq", "at", "actor", "before", "after"]
    assert (changed["actor"], created["before"], page["next"]) == ("owner:eva", None, None)
    assert changed["before"]["destinations"] == {"sandbox": "NL01"}
    assert changed["after"].items() <= ok(account.owner.get("/v1/payees/nord")).items()
    entry = json.loads(account.export().splitlines()[changed["seq"] - 1])
    assert (entry["at"], entry["actor"]) == (changed["at"], changed["actor"])
    assert told(account, "payee:nord")[:2] == [
        f"{changed['at']} owner:eva changed it (entry {changed['seq']})",
        "destinations.sandbox NL01 -> NL02",
    ]
    as_json = terminal.as_json("history", "payee:nord", *as_auditor(account))
    assert as_json == {"items": page["items"]}


def test_an_old_policy_reads_the_same_in_the_history_and_by_its_version(account):
    def version(number):
        return ok(account.auditor.get("/v1/agents/ops/policy", version=number))

    *_, whole, _ = account.auditor.items("/v1/history", about="agent:ops", limit=1)

    assert (whole["before"]["policy"], whole["after"]["policy"]) == (version(1), version(2))
    assert [version(n)["payees"] for n in (2, 3, 4)] == [["nord"], ["nord", "sud"], ["sud"]]
    lines = told(account, "agent:ops")
    assert {"policy.payees removes nord", "policy.daily 500.00 -> 900.00"} <= set(lines)


def test_the_command_says_when_it_left_some_out(account):
    ran = terminal.run("history", "agent:ops", "--limit", 1, "--json", *as_auditor(account))

    assert len(json.loads(ran.out)["items"]) == 1
    assert "Raise --limit" in ran.err


def test_what_a_person_signed(account):
    [payment] = account.auditor.items("/v1/payments", approver="dana", agent="ops")

    verdicts = [(a["approver"], a["verdict"], a["voided"]) for a in payment["approvals"]]
    assert verdicts == [("tablet", "approve", True), ("dana", "reject", False)]
    assert account.auditor.items("/v1/payments", approver="tablet") == [payment]
    assert account.auditor.items("/v1/payments", approver="dana", status="settled") == []
    titles = [line.split(" ", 1)[1] for line in told(account, "person:dana") if "(entry" in line]
    assert [title.partition(" (")[0] for title in titles] == [
        "dana rejected payment twice",
        "tablet approved payment twice",
        "dana endorsed key tablet of dana",
    ]


def test_an_agent_cannot_learn_whose_key_signed(stack):
    account = Account(stack)
    other, helper = account.add_agent("other"), account.delegate("helper", total="140")
    enrol(account, phone := Device("key-7"), "ben")
    ok(helper.propose("large", "120.00"))
    account.approve("large", device=phone)

    def found(asker, approver):
        return [each["intent_id"] for each in asker.items("/v1/payments", approver=approver)]

    assert found(account.owner, "ben") == ["large"]
    for payer in (account.agent, helper):
        assert (found(payer, "key-7"), found(payer, "ben")) == (["large"], [])
    assert found(other, "key-7") == []


@pytest.mark.parametrize(
    ("about", "status", "says"),
    [
        ("nord", 422, "write payee:ID"),
        ("payee:", 422, "write payee:ID"),
        ("account:other", 422, "write payee:ID"),
        ("payee:nrod", 404, "no payee 'nrod'"),
        ("person:nobody", 404, "no person 'nobody'"),
        ("person:tablet", 404, "Ask about person:dana"),
    ],
)
def test_a_mistyped_subject_is_never_a_clean_record(account, about, status, says):
    answer = account.auditor.get("/v1/history", about=about)

    assert (answer.status_code, says in answer.json()["detail"]) == (status, True), answer.text


def test_nothing_erasable_is_copied(account):
    terms = {"agent": "ops", "payees": ["sud"], "currency": "EUR", "per_run": "6"}
    terms |= {"at": in_(days=1), "valid_until": in_(days=2), "purpose": "private-purpose"}
    mandate = ok(account.owner.put("/v1/mandates/once", terms))
    ok(account.owner.put("/v1/webhooks/hook", {"url": "http://127.0.0.1:9/private-path"}))
    ok(account.owner.post("/v1/webhooks/hook/remove"))
    person = {"name": "Ida", "role": "auditor", "email": "private@example.com"}
    ok(account.owner.put("/v1/people/ida", person))

    of_mandate = account.auditor.items("/v1/history", about="mandate:once")
    of_account = account.auditor.items("/v1/history", about="account")

    assert of_mandate[0]["after"].items() <= mandate.items()
    assert [next(iter(each["after"])) for each in of_account[:3]] == ["people", *["webhooks"] * 2]
    assert "private" not in json.dumps([of_mandate, of_account])
    assert account.auditor.items("/v1/history", about="person:ida") == []
    assert "webhooks.hook.removed no -> yes" in told(account, "account")


def test_a_page_of_large_policies_ends_early(account):
    payees = [f"{number:0100d}" for number in range(2000)]
    account.add_agent("wide", payees=payees)
    for daily in ("1", "2", "3"):
        ok(
            account.owner.put(
                "/v1/agents/wide/policy", {**POLICY, "payees": payees, "daily": daily}
            )
        )

    first = account.auditor.get("/v1/history", about="agent:wide")

    assert len(first.json()["items"]) == 3 and len(first.content) < 2 * PAGE_BYTES
    every = account.auditor.items("/v1/history", about="agent:wide")
    assert [each["after"]["policy_version"] for each in every] == [4, 3, 2, 1]


def test_a_closed_account_still_verifies_replays_and_gives_receipts(stack, tmp_path):
    account = Account(stack, payees=["sud"])
    ok(account.owner.put("/v1/agents/ops/payees/nord", None))
    ok(account.agent.propose("paid", "120.00"))
    account.approve("paid")
    account.agent.reaches("paid", "settled")
    ok(account.agent.propose("unsent", "130.00"))
    for act in ("suspend", "unsuspend", "close"):
        ok(account.operator.post(f"/v1/accounts/{account.id}/{act}"))
    new = {"id": "late", "role": "auditor"}
    issued = ok(account.operator.post(f"/v1/accounts/{account.id}/tokens", new))
    account.auditor = Api(stack.url, issued["token"])
    account.auditor.reaches("unsent", "cancelled")
    session, export, note = as_auditor(account), tmp_path / "export.jsonl", tmp_path / "kept.note"

    key = terminal.ok("audit", "checkpoint", note, *session)
    for name, options in {"brief": (), "full": ("--full",)}.items():
        terminal.ok("receipt", "get", "paid", tmp_path / name, *options, *session)
        receipt = terminal.as_json("receipt", "verify", tmp_path / name, "--key", key)
        assert (receipt["intact"], receipt["status"]) == (True, "settled")
    terminal.ok("audit", "export", export, *session)

    verified = terminal.as_json("audit", "verify", export, "--checkpoint", note, "--key", key)
    acts = [each["act"] for each in verified["operator_acts"]]
    assert acts[-4:] == ["suspended", "unsuspended", "closed", "issued_token"]
    answer = replayed("--file", export, "--redecide")
    assert (answer["findings"], answer["payments"]) == (
        [],
        {"paid": "settled", "unsent": "cancelled"},
    )
    assert "state active -> closed" in told(account, "account")
    draft = {**POLICY, "per_payment": "125.00"}
    assert ok(account.auditor.post("/v1/agents/ops/backtest", draft))["changed"]
