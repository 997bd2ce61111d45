"""Money that goes back, judged by the bank's own record."""

from tests.system.api import in_parallel, ok

CHARGE = {"rail": "keeps-keys", "provider_ref": "ch_1", "currency": "EUR", "amount": "100.00"}


def test_parallel_refunds_by_two_agents_never_exceed_the_charge(rig):
    account, bank = rig.open(refunds={})
    agents = [account.agent, account.add_agent("support", refunds={})]
    ok(account.add_token("reporter").put("/v1/charges/order-7", CHARGE))

    answers = in_parallel(
        lambda n: ok(agents[n % 2].propose(f"r{n}", "30", payee=None, refund_of="order-7")),
        range(20),
    )

    passed = sorted(each["intent_id"] for each in answers if each["reason"] != "refund")
    assert len(passed) == 3
    for intent_id in passed:
        account.owner.reaches(intent_id, "settled")
    assert account.paid(bank) == passed
    sent = {(t.amount_minor, t.refund_of, t.destination) for t in account.transfers(bank)}
    assert sent == {(3000, "ch_1", None)}
    assert ok(account.owner.get("/v1/charges/order-7"))["refunded"] == "90.00"
    assert account.owner.items("/v1/charges")[0]["refunded"] == "90.00"
    assert "a refund of" in account.explain(passed[0])["proposed"]


def test_an_agent_can_neither_register_a_charge_nor_redirect_a_refund(rig):
    account, _ = rig.open(refunds={})
    ok(account.owner.put("/v1/charges/order-7", CHARGE))

    assert account.agent.put("/v1/charges/invented", CHARGE).status_code == 403
    assert account.agent.propose("r", "30", payee="nord", refund_of="order-7").status_code == 422
    assert account.events("payment_proposed") == []


def test_a_reversal_waits_for_a_signature_can_fail_and_follows_the_original(rig):
    account, bank = rig.open()
    account.agent.propose("mistake", "40")
    original = account.agent.reaches("mistake", "settled")
    bank.arm("decline", intent_id="undo-1")

    for intent_id, ending in (("undo-1", "failed"), ("undo-2", "settled")):
        waiting = ok(account.agent.propose(intent_id, "40", payee=None, reverses="mistake"))
        assert (waiting["status"], waiting["reason"]) == ("awaiting_approval", "refund")
        account.approve(intent_id)
        account.agent.reaches(intent_id, ending)

    _, back = account.transfers(bank)
    assert (back.intent_id, back.refund_of) == ("undo-2", original["provider_ref"])
    assert (back.destination, account.budget()["daily"]["used"]) == (None, "40.00")
    assert "a reversal of" in account.explain("undo-2")["proposed"]
