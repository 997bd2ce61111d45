import json

from tests.cli.terminal import ok as run
from tests.system.api import POLICY, ok


def test_backtest_lists_what_a_draft_would_change_and_changes_nothing(account, tmp_path):
    for intent_id, amount in [("a", "90"), ("b", "60"), ("c", "5")]:
        account.agent.propose(intent_id, amount)
        account.agent.reaches(intent_id, "settled")
    before = account.export()
    draft = tmp_path / "draft.json"
    draft.write_text(json.dumps({**POLICY, "daily": 100}))
    login = ("--url", account.url, "--token", account.owner.token)

    unchanged = ok(account.owner.post("/v1/agents/ops/backtest", POLICY))
    printed = run("policy", "backtest", draft, "--agent", "ops", *login)

    assert (unchanged["decisions"], unchanged["changes"]) == (3, [])
    _, row, summary = printed.splitlines()
    assert row.startswith("b ") and "denied (daily_limit)" in row
    assert summary == "1 of 3 decisions would change."
    assert account.agent.post("/v1/agents/ops/backtest", POLICY).status_code == 403
    assert account.export() == before
