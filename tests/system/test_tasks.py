"""The context gate through the public API, on real Kafka."""

import hashlib
import json

import pytest

from tests.system.api import Account, in_parallel, ok

AT_DISPATCH = {"document": "trip.md", "request": "book a hotel", "scroll": "0"}
CONTEXT = "/v1/contexts/maria"


def report(api, **changes):
    """The situation at dispatch, but for these changes. None removes a field."""
    fields = {k: v for k, v in (AT_DISPATCH | changes).items() if v is not None}
    return ok(api.put(CONTEXT, {"fields": fields}))


def start(agent, task_id, **more):
    declared = {"context": "maria", "cosmetic": ["scroll"], "invalidating": ["request"]}
    return agent.post("/v1/tasks", {"id": task_id, **declared, **more})


def finish(agent, task_id, summary="Hotel Nord"):
    return ok(agent.post(f"/v1/tasks/{task_id}/result", {"summary": summary}))


@pytest.fixture
def platform(account):
    """A reporter, after its first report and the start of task t1."""
    reporter = account.add_token("reporter")
    report(reporter)
    assert start(account.agent, "t1").status_code == 201
    return reporter


def test_results_are_applied_or_wait_in_the_inbox(account, platform):
    agent, owner = account.agent, account.owner
    for task_id in ("moved", "undone", "old"):
        ok(start(agent, task_id))
    ok(start(agent, "new", supersedes="old"))

    report(platform, scroll="120")
    applied = finish(agent, "t1")
    assert finish(agent, "new")["delivery"] == applied["delivery"] == "apply"
    assert applied["changed"] == [{"name": "scroll", "change": "changed", "weight": "cosmetic"}]
    finish(agent, "old", "A hostel")
    report(platform, request=None)
    finish(agent, "undone", "A tent")
    report(platform, document="tax.md")
    finish(agent, "moved", "An inn")

    inbox = owner.items("/v1/inbox", limit=2)
    assert [(each["id"], each["delivery"], each["summary"], each["why"]) for each in inbox] == [
        ("old", "discard", "A hostel", "Task new superseded it."),
        ("undone", "discard", "A tent", "Changed: request."),
        ("moved", "advisory", "An inn", "Changed: document."),
    ]
    assert finish(agent, "t1", "Reworded") == applied
    assert owner.post("/v1/inbox/undone/accept").status_code == 409
    assert owner.post("/v1/inbox/t1/accept").status_code == 404
    ok(owner.post("/v1/inbox/moved/accept"))
    ok(owner.post("/v1/inbox/undone/dismiss"))
    assert ok(agent.get("/v1/tasks/moved"))["inbox"] == "accepted"
    assert [each["id"] for each in owner.items("/v1/inbox")] == ["old"]
    listed = [each["id"] for each in agent.items("/v1/tasks", limit=2)]
    assert listed == ["t1", "moved", "undone", "old", "new"]


def test_each_role_does_only_its_part(stack, account, platform):
    agent, auditor = account.agent, account.add_token("auditor")
    other, stranger = account.add_agent("ops2"), Account(stack).owner
    fields, result = {"fields": {}}, {"summary": "x"}

    forbidden = [
        agent.put(CONTEXT, fields),
        agent.get(CONTEXT),
        agent.get("/v1/inbox"),
        agent.post("/v1/inbox/t1/accept"),
        auditor.put(CONTEXT, fields),
        auditor.post("/v1/inbox/t1/dismiss"),
        auditor.post("/v1/tasks/t1/withdraw"),
        start(platform, "t2"),
        platform.get("/v1/inbox"),
        platform.get("/v1/tasks/t1"),
        account.owner.post("/v1/tasks/t1/result", result),
    ]
    hidden = [
        other.get("/v1/tasks/t1"),
        other.post("/v1/tasks/t1/result", result),
        other.post("/v1/tasks/t1/withdraw"),
        start(other, "t2", supersedes="t1"),
        stranger.get("/v1/tasks/t1"),
        stranger.get(CONTEXT),
    ]

    assert [each.status_code for each in forbidden] == [403] * len(forbidden)
    assert [each.status_code for each in hidden] == [404] * len(hidden)
    assert other.items("/v1/tasks") == other.items("/v1/tasks", cursor="a") == []
    assert ok(auditor.get(CONTEXT))["fields"] == AT_DISPATCH
    assert finish(agent, "t1")["delivery"] == "apply"


def test_repeats_and_bad_input_change_nothing(account, platform):
    agent = account.agent

    def raw(api, method, path, body):  # Escaped, since half a surrogate pair has no UTF-8.
        headers = {"Content-Type": "application/json"}
        return api.once(method, path, content=json.dumps(body), headers=headers)

    bad = [
        platform.put(CONTEXT, {"fields": {"scroll": 120}}),
        platform.put(CONTEXT, {"fields": {"": "x"}}),
        platform.put(CONTEXT, {"fields": {f"f{n}": "x" for n in range(201)}}),
        raw(platform, "PUT", CONTEXT, {"fields": {"selection": "\ud83d"}}),
        raw(agent, "POST", "/v1/tasks/t1/result", {"summary": "\ud83d"}),
        start(agent, "t2", cosmetic=["request"]),
        start(agent, "t2", invalidates=["request"]),
    ]

    assert [each.status_code in (400, 422) for each in bad] == [True] * len(bad)
    assert start(agent, "t1").headers["Idempotent-Replayed"] == "true"
    assert start(agent, "t1", cosmetic=["document"]).status_code == 409
    assert finish(agent, "t1")["changed"] == []


def test_the_largest_context_is_taken(account):
    names = [f"{n:03}".ljust(256, "x") for n in range(200)]
    ok(account.owner.put(CONTEXT, {"fields": dict.fromkeys(names, "")}))
    ok(start(account.agent, "t1"))
    ok(account.owner.put(CONTEXT, {"fields": {}}))

    assert len(finish(account.agent, "t1")["changed"]) == 200


def test_concurrent_reports_all_land_and_stay_comparable(account):
    reporters = [account.add_token("reporter"), account.owner]

    def scroll(n):
        body = {"fields": AT_DISPATCH | {"scroll": str(n)}}
        return reporters[n % 2].once("PUT", CONTEXT, body).status_code

    assert in_parallel(scroll, range(12)) == [200] * 12
    ok(start(account.agent, "t1", cosmetic=[]))
    report(account.owner, **ok(account.owner.get(CONTEXT))["fields"])

    assert finish(account.agent, "t1")["why"] == "Nothing changed."
    reports = account.events("context_reported")
    assert len(reports) == 13
    assert len({each["situation"]["key_id"] for each in reports}) == 1


def test_a_payment_passes_the_gate_at_the_decision(account, platform, bank):
    agent = account.agent
    report(platform, scroll="120")
    ok(agent.propose("fits", "10", task="t1"))
    assert agent.reaches("fits", "settled")["task"] == "t1"

    report(platform, document="tax.md")
    waiting = ok(agent.propose("doubtful", "11", task="t1"))
    assert (waiting["status"], waiting["reason"]) == ("awaiting_approval", "context_changed")
    account.approve("doubtful")
    agent.reaches("doubtful", "settled")

    report(platform, request=None)
    denied = ok(agent.propose("stale", "12", task="t1"))
    assert (denied["status"], denied["reason"]) == ("denied", "stale_context")
    assert agent.propose("fits", "10").json()["code"] == "intent_conflict"
    assert account.paid(bank) == ["doubtful", "fits"]


def test_a_change_between_signature_and_send_stops_the_money(account, platform, bank):
    agent, owner = account.agent, account.owner
    ok(start(agent, "minds", invalidating=["document"]))
    ok(start(agent, "ignores", cosmetic=["document"]))
    tasks = ("t1", "minds", "ignores")
    for n, task in enumerate(tasks):
        ok(agent.propose(task, f"12{n}", task=task))
    ok(owner.post("/v1/agents/ops/pause"))
    for task in tasks:
        assert account.approve(task)["status"] == "authorized"

    report(platform, document="tax.md")
    ok(owner.post("/v1/agents/ops/resume"))

    agent.reaches("ignores", "settled")
    assert agent.reaches("minds", "cancelled")["reason"] == "stale_context"
    agent.reaches("t1", "awaiting_approval")
    assert account.paid(bank) == ["ignores"]
    account.approve("t1")
    agent.reaches("t1", "settled")
    assert account.paid(bank) == ["ignores", "t1"]


def test_a_policy_requires_a_task_and_limits_what_is_cosmetic(account, platform, bank):
    strict = account.add_agent("strict", require_task=True, cosmetic_fields=["scroll"])
    assert ok(start(strict, "t2", cosmetic=["scroll", "document"]))["cosmetic"] == ["scroll"]
    report(platform, document="tax.md")

    assert ok(strict.propose("bare", "10"))["reason"] == "stale_context"
    assert ok(strict.propose("tied", "10", task="t2"))["reason"] == "context_changed"
    assert account.paid(bank) == []


def test_the_export_has_no_value_and_no_summary(account, platform):
    report(platform, document="diagnosis.pdf")
    finish(account.agent, "t1", "A clinic in Utrecht")

    export = account.export().decode()
    assert '"document"' in export and "task_delivered" in export
    for text in ("trip.md", "book a hotel", "diagnosis.pdf", "A clinic in Utrecht"):
        assert text not in export
        for guess in (text, f"document\0{text}"):
            assert hashlib.sha256(guess.encode()).hexdigest() not in export
    assert "diagnosis.pdf" not in account.agent.get("/v1/tasks/t1").text
