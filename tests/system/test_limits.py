"""Faults with limits and approvals that users of other software have reported.

Those that need a clock are in tests/core/test_limit_scenarios.py, and those that need more
processes are in test_contention.py.
"""

import pytest

from tests.system.api import Account, in_parallel, ok


def test_of_two_payments_of_80_that_need_approval_under_a_cap_of_100_one_settles(stack, bank):
    account = Account(stack, daily="100.00", approval_above="50.00")

    payments = in_parallel(lambda name: ok(account.agent.propose(name, "80.00")), ["a", "b"])

    by_reason = {payment["reason"]: payment["intent_id"] for payment in payments}
    waiting, denied = by_reason["approval_threshold"], by_reason["daily_limit"]
    signed = account.dana.sign(
        account.signed(waiting)["statement"].replace(f'"{waiting}"', f'"{denied}"')
    )
    assert account.owner.post(f"/v1/payments/{denied}/approvals", signed).status_code == 409
    account.approve(waiting)
    account.agent.reaches(waiting, "settled")
    assert account.paid(bank) == [waiting]


def test_a_signature_for_50_presented_for_500_or_presented_twice_is_refused(stack, bank):
    account = Account(stack, per_payment="500.00", daily="1000.00", approval_above="0")
    account.agent.propose("small", "50.00")
    account.agent.propose("large", "500.00")
    signed = account.signed("small")
    moved = {**signed, "statement": account.signed("large")["statement"]}

    def present(intent_id, body):
        return account.owner.post(f"/v1/payments/{intent_id}/approvals", body)

    assert present("large", signed).json()["code"] == "wrong_statement"
    assert present("large", moved).json()["code"] == "bad_signature"
    twice = in_parallel(lambda _: present("small", signed).status_code, range(2))
    assert sorted(twice) == [200, 409]
    account.agent.reaches("small", "settled")
    assert account.paid(bank) == ["small"]


def test_60_twice_to_one_payee_in_a_split_window_has_the_second_wait_for_a_person(stack, bank):
    account = Account(stack, approval_above="100.00", split_window_s=3600)

    account.agent.propose("first", "60.00")
    second = ok(account.agent.propose("second", "60.00"))

    assert (second["status"], second["reason"]) == ("awaiting_approval", "split_payment")
    account.agent.reaches("first", "settled")
    assert account.paid(bank) == ["first"]


@pytest.mark.parametrize(
    ("field", "value"), [("amount", "-1000"), ("amount", -1000), ("payee", None)]
)
def test_an_amount_of_minus_1000_or_no_payee_is_refused_and_totals_are_unchanged(
    account, field, value
):
    account.agent.propose("held", "120.00")
    before = account.budget(), account.export()

    response = account.agent.propose("bad", **{"amount": "10.00", field: value})

    assert (response.status_code, response.json()["field"]) == (422, field)
    assert (account.budget(), account.export()) == before
