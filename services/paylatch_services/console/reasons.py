"""Why a person is asked, in the words that pages and emails share."""

from typing import Final

from paylatch_services.console.language import N_
from paylatch_services.operations.payments.purchase import PurchaseView
from paylatch_streams.core.payments.state import OPEN, UNSENT, Payment, Status
from paylatch_streams.core.policy import rounds
from paylatch_streams.core.policy.rules import RULES, WHY_ASKED
from paylatch_streams.ledger.clock import wall_ms

RULE_LABELS: Final = {rule.name: rule.label for rule in RULES}
REASONS: Final = {
    **WHY_ASKED,
    rounds.FUNDING_CHANGED: N_("It would now be paid from another funding source."),
    rounds.MORE_APPROVALS: N_("The policy now asks for more signatures."),
    rounds.APPROVER_REVOKED: N_("A key that approved it has been revoked."),
}

VOIDED: Final = N_("An earlier request for this payment is void, with its signatures, because:")


def delivered(payment: Payment) -> bool | None:
    """As the API says it. None if it is no purchase, or while that is not known."""
    purchase = PurchaseView.of(payment, None, wall_ms())
    return purchase.delivered if purchase else None


def outcome_of(payment: Payment) -> str:
    """Of an earlier payment."""
    if payment.is_disputed:
        return N_("Sent, and may have been paid")
    if payment.was_rejected:
        return N_("Rejected by a person")
    if payment.is_unpaid_on_word:
        return N_("Not paid, on a person's word alone")
    if payment.status in UNSENT:
        return N_("Not yet sent")
    if payment.status in OPEN:
        return N_("Sent, and may have been paid")
    if payment.status is Status.RETURNED:
        return N_("The money moved, and came back")
    if payment.status is Status.SETTLED and delivered(payment) is False:
        return N_("Paid but not delivered")
    return N_("Settled") if payment.status is Status.SETTLED else N_("No money moved")


def name_of_actor(actor: str) -> str:
    """A person's ID, or the role and ID of a token."""
    _, _, name = actor.partition(":@")
    return name or actor
