"""Due dates, holds, delegations and requests for payees, played on the harness's ledger."""

from msgspec.structs import replace

from paylatch_schemas import commands as c
from paylatch_schemas.delegations import DelegationTerms
from paylatch_schemas.mandates import MandateTerms, Once
from paylatch_schemas.payments import Destination
from paylatch_streams.core.accounts.payees.requests import request_statement
from tests.core.harness import ANNA, DAY, MINUTE, Ledger, bearer, digest

LABELS = (("cost_centre", "Küche"), ("trip", "7"))


def propose(ledger, intent_id, amount="40", *, metadata=(), by="ops", **terms):
    intent = ledger.intent(intent_id, amount, metadata=metadata)
    ledger.do(replace(intent, terms=replace(intent.terms, **terms)), bearer(by))


def capture(ledger, intent_id, amount_minor):
    ledger.do(c.CapturePayment(intent_id, amount_minor), bearer("ops"))


def hand_down(ledger, delegation, total_minor, by="ops"):
    """Its token is its ID."""
    terms = DelegationTerms("EUR", total_minor, ledger.now_ms + 2 * DAY)
    ledger.do(c.Delegate(delegation, terms, digest(delegation)), bearer(by))


def ask_for_payee(ledger, payee, name="Süd GmbH", address="sued-iban", by="ops"):
    ledger.do(c.RequestPayee(payee, name, (Destination("bank", address),)), bearer(by))


def answer_request(ledger, payee, verdict, device=ANNA):
    request = ledger.account.payee_requests[payee]
    statement = request_statement(ledger.account, request, verdict, ledger.now_ms)
    ledger.do(c.AnswerPayeeRequest(payee, device.sign(statement.text)))


def week_of_purchases():
    """Each public topic has an event with a header `details`."""
    ledger = Ledger.ready(approval_above="100", may_request_payees=True)
    ledger.pay("plain", "5")

    ask_for_payee(ledger, "sued")
    answer_request(ledger, "sued", "approve")
    propose(ledger, "invoice", "30", payee="sued", execute_at_ms=ledger.now_ms + DAY)
    ledger.advance(DAY)
    ledger.work("send", "succeeded")

    propose(ledger, "ride", "120", metadata=LABELS, is_hold=True)
    ledger.sign("ride")
    capture(ledger, "ride", 87_50)
    ledger.callback(ledger.work("send", "pending"), "succeeded")

    hand_down(ledger, "trip", 20_00)
    propose(ledger, "lunch", "15", by="trip", delegation="trip")
    ledger.work("send", "succeeded")
    propose(ledger, "dinner", "16", by="trip", delegation="trip")

    when = Once(ledger.now_ms + MINUTE)
    ledger.do(
        c.SetMandate("tea", MandateTerms("ops", ("nord",), "EUR", 600, when.at_ms + DAY, when))
    )
    ledger.advance(MINUTE)
    propose(ledger, "tea", "6", metadata=LABELS, run="run-1")
    ledger.work("send", "succeeded")

    propose(ledger, "hotel", "60", is_hold=True)
    ledger.advance(8 * DAY)
    return ledger
