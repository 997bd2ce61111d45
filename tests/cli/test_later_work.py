import pytest

from tests.cli.terminal import as_json, ok, refused, run

MANDATE = (
    *("mandate", "set", "pallets", "--agent", "ops", "--purpose", "Pallets, once they are cheap"),
    *("--payee", "nord", "--currency", "EUR", "--per-run", 90),
    *("--valid-until", "2099-01-01T00:00:00Z"),
)


def words(*args):
    return " ".join(ok(*args).split())


def test_a_signal_opens_a_run_that_is_confirmed_and_paid_once(account):
    ok(*MANDATE, "--when", "price lte 90", "--confirm")
    ok("signal", "price", 85, "--id", "quote-1")
    assert "nothing changed" in ok("signal", "price", 99, "--id", "quote-1")
    [due] = (each["id"] for each in as_json("run", "list")["items"])

    assert ok("run", "confirm", due) == f"Run {due} is open."
    assert f"Run {due}" in words(*account.pay("order-1", "85"), "--run", due, "--wait")
    assert run(*account.pay("order-2", "5"), "--run", due).code == 3
    assert "85.00 EUR" in ok("mandate", "list")

    ok("signal", "price", 99, "--id", "quote-2")
    ok("signal", "price", 80, "--id", "quote-3")
    ok("run", "skip", as_json("run", "list")["items"][0]["id"])
    assert all(word in ok("run", "list", "--mandate", "pallets") for word in ("paid", "skipped"))


def test_a_mandate_is_amended_suspended_and_revoked_for_good(account):
    assert "once, at 2098" in ok(*MANDATE, "--at", "2098-01-01T00:00:00Z")
    price = ("--expected-amount", 80, "--tolerance-percent", 2.5)
    ok(*MANDATE, *price, "--cron", "0 10 1 1 *", "--timezone", "Asia/Tokyo")

    shown = words("mandate", "show", "pallets")
    assert all(fact in shown for fact in ("0 10 1 1 * in Asia/Tokyo", "take 2.5%", "Version 2"))
    for verb, status in (("suspend", "suspended"), ("resume", "active"), ("revoke", "revoked")):
        assert ok("mandate", verb, "pallets") == f"Mandate pallets is {status}."
    assert "revoked" in refused("mandate", "resume", "pallets")


def test_finishing_a_task_exits_by_what_is_to_become_of_the_result(account):
    agent = ("--token", account.agent_token)
    declared = ("--context", "maria", "--cosmetic", "scroll", "--invalidating", "request")

    def finish(task):
        return run("task", "finish", task, "--summary", "Hotel \x1b[2J", *agent).code

    ok("context", "set", "maria", "document=a=b.md", "request=hotel", "scroll=")
    assert "document a=b.md" in words("context", "show", "maria")
    for task in ("fits", "moved", "off"):
        ok("task", "start", task, *declared, *agent)
    ok("task", "withdraw", "off")
    assert all(word in ok("task", "list") for word in ("running", "withdrawn"))
    assert (finish("fits"), finish("off")) == (0, 3)
    ok("context", "set", "maria", "document=tax.md", "request=hotel")
    assert finish("moved") == 4

    waiting = ok("inbox", "list")
    assert "Changed: document." in waiting and "\x1b" not in waiting
    assert "withdrawn" in refused("inbox", "accept", "off")
    ok("inbox", "dismiss", "off")
    ok("inbox", "accept", "moved")
    assert (finish("moved"), finish("off")) == (0, 3)
    assert "stale_context" in run(*account.pay("p1", "5"), "--task", "off", "--dry-run").out
    assert as_json(*account.pay("p1", "5"), "--task", "moved")["reason"] == "context_changed"


def test_a_policy_shows_what_it_asks_of_runs_and_tasks(account, tmp_path):
    assert "Cosmetic fields any that a task names" in words("policy", "show", "ops")
    (tmp_path / "policy.yaml").write_text(
        "{currency: EUR, per_payment: '5', payees: [nord], require_task: true, cosmetic_fields: []}"
    )
    ok("agent", "create", "strict", "--policy", "policy.yaml")
    ok("policy", "set", "strict", "--daily", 50)

    shown = words("policy", "show", "strict")
    facts = ("Only through a run no", "Only from a task yes", "Cosmetic fields none")
    assert all(fact in shown for fact in facts)


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (MANDATE, "exactly one of"),
        ((*MANDATE, "--monthly", "1"), "go together"),
        ((*MANDATE, "--when", "price < 90"), "write a signal"),
        ((*MANDATE, "--tolerance-percent", "nan"), "give a number"),
        (("context", "set", "maria", "scroll"), "NAME=VALUE, not"),
        (("context", "set", "maria", "a=1", "a=2"), "named twice"),
    ],
)
def test_a_wrong_command_line_is_explained_before_anything_is_sent(args, message):
    ran = run(*args, "--url", "http://127.0.0.1:1", "--token", "unused")

    assert (ran.code, message in ran.err) == (2, True), ran
