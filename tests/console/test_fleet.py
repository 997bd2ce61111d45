from tests.system.api import ok


def buttons(page):
    return [" ".join(each.text_content().split()) for each in page.tree.xpath("//main//button")]


def test_one_click_pauses_and_a_stale_resume_does_not_undo_a_later_pause(account, owner):
    running = owner.open("agents")
    paused = owner.submit(running, "/agents/ops/pause")
    assert buttons(running) == ["Pause everything", "Pause ops"]
    assert buttons(paused) == ["Pause everything", "Resume ops"]
    assert ok(account.agent.propose("a", "5"))["reason"] == "agent_paused"

    paused_again = owner.submit(running, "/agents/ops/pause")
    stale = owner.submit(paused, "/agents/ops/resume")
    assert (stale.status, "stays paused" in stale.text) == (409, True)
    assert ok(account.owner.get("/v1/agents/ops"))["paused"]

    assert "Pause ops" in buttons(owner.submit(paused_again, "/agents/ops/resume"))
    assert not ok(account.owner.get("/v1/agents/ops"))["paused"]
