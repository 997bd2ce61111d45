"""One payee is allowed or removed, and the rest of the policy stays."""

from paylatch_schemas import commands as c
from paylatch_schemas.policy import MAX_PAYEES
from paylatch_streams.core.tables import encode_row
from tests.core.harness import Ledger, policy, refusal

LONGEST = tuple(f"{n:0128}" for n in range(MAX_PAYEES - 1))


def listed(ledger):
    return ledger.account.policy_of("ops").payees


def test_each_change_is_a_version_and_a_repeat_is_none():
    ledger = Ledger.ready(daily="100")
    steps = [c.AllowPayee("ops", "sud")] * 2 + [c.DisallowPayee("ops", "nord")] * 2

    assert [ledger.do(step).policy_version for step in steps] == [2, 2, 3, 3]
    ledger.rebuild()
    assert ledger.account.policy_of("ops") == policy(daily="100", payees=["sud"])


def test_a_removal_cancels_what_is_unsent():
    ledger = Ledger.ready()
    ledger.propose("a")
    ledger.do(c.DisallowPayee("ops", "nord"))

    assert ledger.status("a") == "cancelled: payee_not_allowed"


def test_nothing_that_was_on_its_way_undoes_a_removal():
    ledger = Ledger.ready()
    seen = ledger.seq
    ledger.do(c.DisallowPayee("ops", "nord"))
    ledger.do(c.DisallowPayee("ops", "sud"))

    for late in (c.SetPolicy("ops", policy()), *(c.AllowPayee("ops", p) for p in ("nord", "sud"))):
        assert refusal(ledger.send(late, seen_seq=seen)) == "changed_meanwhile"
    assert listed(ledger) == ()


def test_many_can_be_allowed_at_once():
    ledger = Ledger.ready()
    seen = ledger.seq
    for payee in ("a", "b", "c"):
        ledger.do(c.AllowPayee("ops", payee), seen_seq=seen)

    assert listed(ledger) == ("nord", "a", "b", "c")


def test_a_policy_holds_five_thousand_payees_and_no_more():
    ledger = Ledger.ready(payees=LONGEST, may_request_payees=True)
    ledger.do(c.AllowPayee("ops", "nord"))

    assert ledger.decide() == "authorized"
    assert refusal(ledger.send(c.AllowPayee("ops", "sud"))) == "too_many"
    assert refusal(ledger.request_payee("sud")) == "too_many"
    too_many = policy(payees=(*LONGEST, "nord", "sud"))
    assert ledger.send(c.SetPolicy("ops", too_many)).refused.field == "payees"


def test_the_largest_policy_fits_in_a_kafka_record():
    ledger = Ledger.ready()
    categories = tuple(f"{n:0256}" for n in range(500))
    ledger.set_policy(payees=(*LONGEST, "nord"), blocked_categories=categories)

    assert 780_000 < len(ledger.lines[-1]) < 900_000
    larger = policy(blocked_categories=(*categories, *(each[1:] for each in categories[:10])))
    assert ledger.send(c.SetPolicy("ops", larger)).refused.field == "policy"


def test_a_long_list_is_kept_once_and_weighs_on_no_change_or_payment():
    ledger = Ledger.ready(payees=(*LONGEST[:-20], "nord"))
    for payee in LONGEST[-20:]:
        ledger.do(c.AllowPayee("ops", payee))

    assert len(ledger.lines[-1]) < 1000
    assert sum(len(each.payees) for each in ledger.account.policies.values()) == MAX_PAYEES
    ledger.propose("a")
    assert len(encode_row(ledger.snapshot("a"))) < 2000
    assert len(encode_row(ledger.allowance())) < 2000
