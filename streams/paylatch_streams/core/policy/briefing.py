"""What a person who is asked about a payment is told, beside the checks that it met.

It is worked out when read, so it gives an earlier payment's outcome as it stands now.
"""

from typing import NamedTuple

from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.state import DestinationChange
from paylatch_streams.core.payments.state import Payment, Seller, VoidedRound


class Briefing(NamedTuple):
    earlier: tuple[Payment, ...]  # Those that it may duplicate, or that a person rejected.
    change: DestinationChange | None
    voided: VoidedRound | None
    seller: Seller | None  # Of a purchase.

    @classmethod
    def of(cls, account: Account, payment: Payment) -> "Briefing":
        approval = payment.approval
        asked = approval.escalations if approval else payment.decision.objections
        named = dict.fromkeys(check.duplicate_of for check in (*payment.recheck_denials, *asked))
        terms = payment.terms
        seller = (account.sellers.get(terms.payee or "") or Seller()) if terms.purchase else None
        return cls(
            tuple(account.payments[intent_id] for intent_id in named if intent_id),
            approval.change if approval else None,
            approval.voided if approval else None,
            seller,
        )
