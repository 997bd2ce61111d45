"""An agent asks for a payee. Nothing changes until people sign."""

import pytest
from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.payments import Destination, Funding
from paylatch_streams.core.accounts.payees.requests import MOST_WAITING, status_of
from tests.core.harness import ANNA, DAY, FUNDING, OPERATOR, Device, Ledger, digest, refusal

BEN = Device("ben")


@pytest.fixture
def ledger():
    ledger = Ledger.ready(may_request_payees=True)
    ledger.add_agent("other", may_request_payees=True)
    assert ledger.request_payee("sud", category="office").appended
    return ledger


def status(ledger, payee="sud"):
    return status_of(ledger.account, ledger.account.payee_requests[payee], ledger.now_ms)


def test_an_approval_saves_the_payee_for_the_agent_that_asked(ledger):
    assert ledger.decide(payee="sud") == "denied: payee_not_allowed"
    assert ledger.account.payees.get("sud") is None

    ledger.sign_request("sud")
    ledger.rebuild()

    assert (status(ledger), ledger.account.payees["sud"].category) == ("approved", "office")
    assert ledger.account.payee_requests["sud"].approved_by == ("anna",)
    assert ledger.pay("a", payee="sud").order.destination == "sud-iban"
    assert ledger.decide("7", payee="sud", agent="other") == "denied: payee_not_allowed"
    assert not ledger.request_payee("sud", category="office").appended


def test_the_policy_must_allow_it(ledger):
    ledger.add_agent("plain")
    ledger.delegate("trip")
    ledger.pause("other")

    for caller, code in {
        "plain": "forbidden",
        "trip": "forbidden",
        "other": "agent_paused",
    }.items():
        assert refusal(ledger.request_payee("west", by=caller)) == code


@pytest.mark.parametrize(
    "other",
    [
        {"payee": "nord"},
        {"agent": "other"},
        {"name": "Other"},
        {"category": None},
        {"old": {"bank": "x"}},
        {"new": {"bank": "x"}},
        {"request_seq": 1},
        {"payee_seq": 1},
    ],
)
def test_a_signature_over_other_words_is_refused(ledger, other):
    signed = ANNA.sign(replace(ledger.request_statement("sud"), **other).text)

    assert refusal(ledger.send(c.AnswerPayeeRequest("sud", signed))) == "wrong_statement"


def test_an_agent_cannot_swap_the_destination_under_a_signature(ledger):
    signed = ANNA.sign(ledger.request_statement("sud").text)
    ledger.request_payee("sud", "thief", category="office")

    assert refusal(ledger.send(c.AnswerPayeeRequest("sud", signed))) == "wrong_statement"
    assert refusal(ledger.request_payee("sud", by="other")) == "already_requested"


def test_it_needs_as_many_people_as_a_payment_and_each_for_the_payee_as_it_stands(ledger):
    ledger.enrol(BEN, ANNA)
    ledger.set_policy(may_request_payees=True, approvals_required=2)
    ledger.sign_request("sud")
    assert refusal(ledger.sign_request("sud")) == "already_approved"

    ledger.save_payee("sud", "the-owners")
    ledger.sign_request("sud", device=BEN)
    assert status(ledger) == "awaiting_approval"

    ledger.sign_request("sud")
    assert ledger.account.payee_requests["sud"].approved_by == ("anna", "ben")


def test_a_no_is_not_asked_again_and_is_told_with_other_words(ledger):
    ledger.sign_request("sud", "reject")
    ledger.advance(30 * DAY)

    assert not ledger.request_payee("sud", category="office").appended
    assert (status(ledger), ledger.account.payees.get("sud")) == ("rejected", None)
    for name in ("Sud BV", "Sud NV"):
        ledger.request_payee("sud", name=name)
        assert ledger.account.payee_requests["sud"].follows_rejection
    for payee, address, is_told in (("sud2", "SUD-IBAN", True), ("west", None, False)):
        ledger.request_payee(payee, address)
        assert ledger.account.payee_requests[payee].follows_rejection is is_told


def test_it_vouches_for_no_change_that_its_statement_does_not_show(ledger):
    ledger.save_payee("nord", "forged")
    ledger.request_payee("nord", "forged")

    ledger.sign_request("nord")

    assert ledger.decide(agent="other") == "awaiting_approval: destination_changed"


def test_it_cannot_give_a_destination_to_an_id_that_another_policy_awaits(ledger):
    ledger.add_agent("treasury", payees=("tax", "sud"))

    assert refusal(ledger.request_payee("tax")) == "listed_by_another"
    assert refusal(ledger.sign_request("sud")) == "listed_by_another"


def test_a_change_needs_as_many_people_as_the_strictest_agent_that_pays_there(ledger):
    ledger.add_agent("treasury", approvals_required=2)
    ledger.request_payee("nord", "new-iban")

    ledger.sign_request("nord")

    assert status(ledger, "nord") == "awaiting_approval"


@pytest.mark.parametrize(
    ("end", "ended"),
    [
        (lambda it: it.advance(DAY), "expired"),
        (lambda it: it.set_policy(), "cancelled"),
        (lambda it: it.do(c.RevokeCredential("ops/first")), "cancelled"),
        (lambda it: it.do(c.RotateToken("ops/first", digest("new"))), "cancelled"),
    ],
)
def test_one_that_has_ended_cannot_be_approved(ledger, end, ended):
    signed = ANNA.sign(ledger.request_statement("sud").text)

    end(ledger)

    assert refusal(ledger.send(c.AnswerPayeeRequest("sud", signed))) == "not_awaiting_approval"
    assert status(ledger) == ended


def test_the_same_path_changes_a_destination_and_keeps_the_rest(ledger):
    ledger.do(c.SetFunding((*FUNDING, Funding("cards", "card", "acme-card"))), OPERATOR)
    both = (Destination("bank", "nord-iban"), Destination("card", "nord-card"))
    ledger.do(c.SavePayee("nord", "Nord", both, "freight"))
    ledger.request_payee("nord", "new-iban")
    statement = ledger.request_statement("nord")
    assert (statement.old["bank"], statement.new) == ("nord-iban", {"bank": "new-iban"})
    assert ledger.pay("before").order.destination == "nord-iban"

    ledger.sign_request("nord")

    assert ledger.pay("after", "41").order.destination == "new-iban"
    payee = ledger.account.payees["nord"]
    assert (payee.category, payee.destinations[1]) == ("freight", both[1])
    # The owner's own change on the other rail is not what was signed.
    assert payee.changes["card"].signed is None
    assert ledger.account.agents["ops"].policy_version == 1


def test_a_payment_that_was_promised_to_the_old_destination_does_not_follow_unasked(ledger):
    ledger.propose("a", execute_at=ledger.now_ms + DAY)
    ledger.request_payee("nord", "new-iban")

    ledger.sign_request("nord")

    assert ledger.status("a") == "awaiting_approval: destination_changed"


def test_a_rail_that_the_account_does_not_use_is_refused(ledger):
    assert "pays over bank" in ledger.request_payee("west", rail="card").refused.detail


def test_only_so_many_wait_at_once(ledger):
    for number in range(MOST_WAITING - 1):
        ledger.request_payee(f"p{number}")

    assert refusal(ledger.request_payee("more")) == "too_many_open"
    assert ledger.request_payee("sud", "corrected").appended
    ledger.advance(DAY)
    assert ledger.request_payee("more").appended
    assert ledger.account.payees_asked_by["ops"] == ["more"]
