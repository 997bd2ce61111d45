"""One debt is paid once, by the bank's own record, and the agent is told what is true."""

from decimal import Decimal

from paylatch import Client, Intent, derive_intent_id
from tests.system.api import in_parallel, ok


def test_spellings_that_race_to_two_names_of_one_payee_are_paid_once(account, bank):
    twin = ok(
        account.owner.put("/v1/payees/twin", {"name": "T", "destinations": {"sandbox": "NL01"}})
    )
    agent = account.add_agent("payables", payees=["nord", "twin"], daily="5000")
    spellings = ("INV-0088", "88", "Invoice 88", "INV0088", "inv\u20130088")
    tries = list(enumerate((payee, each) for payee in ("nord", "twin") for each in spellings))

    answers = in_parallel(
        lambda it: ok(agent.propose(f"p{it[0]}", "88", payee=it[1][0], reference=it[1][1])), tries
    )

    [first] = [each["intent_id"] for each in answers if each["reason"] is None]
    agent.reaches(first, "settled")
    assert (account.paid(bank), twin["shares_destination_with"]) == ([first], ["nord"])
    for other in (each for each in answers if each["intent_id"] != first):
        assert other["reason"] in ("duplicate_reference", "possible_duplicate")
        assert "duplicate_of" in other["next_step"]
        assert agent.payment(other["intent_id"])["briefing"] is None


def test_a_rejection_carries_a_note_that_can_be_erased_and_an_approval_carries_none(account):
    account.agent.propose("a", "140", reference="INV-7")
    path = "/v1/payments/a/approvals"
    for verdict, note in (("approve", "Fine"), ("reject", "x" * 2001)):
        refused = account.owner.post(path, {**account.signed("a", verdict), "note": note})
        assert (refused.status_code, refused.json()["field"]) == (422, "note")

    ok(account.owner.post(path, {**account.signed("a", "reject"), "note": "Not ordered"}))

    assert account.agent.payment("a")["rejection_note"] == "Not ordered"
    assert b"Not ordered" not in account.export()
    half = ok(account.agent.propose("b", "70", reference="other"))
    assert (half["reason"], half["duplicate_of"]) == ("previously_rejected", "a")
    assert "a person rejected" in half["next_step"]
    ok(account.owner.post("/v1/payments/a/erase"))
    assert account.agent.payment("a")["rejection_note"] is None


def test_the_documented_recipe_tells_equal_instalments_apart(account, bank):
    def instalment(part):
        return Intent(
            derive_intent_id("invoice", "nord", "091", part),
            payee="nord",
            amount=Decimal("45.00"),
            currency="EUR",
            reference="091",
            invoice_total=Decimal("90.000"),
        )

    with Client(account.url, account.agent.token) as client:
        first, second = client.pay(instalment("part 1")), client.pay(instalment("part 2"))
        assert (first.status, second.reason) == ("settled", "possible_duplicate")
        account.approve(second.intent_id)
        second = client.pay(instalment("part 2"))

    assert (second.status, second.invoice_total) == ("settled", Decimal(90))
    assert account.paid(bank) == sorted((first.intent_id, second.intent_id))
