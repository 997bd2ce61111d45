"""What a caller's policy, and any budget that was handed down to it, leave open to it."""

from typing import NamedTuple, Self

from paylatch_schemas.delegations import DEEPEST
from paylatch_schemas.origins import is_listed
from paylatch_services.operations.backend import Principal
from paylatch_streams.core.account import Account
from paylatch_streams.core.delegations.standing import lineage_of
from paylatch_streams.ledger.clock import wall_ms


class Reach(NamedTuple):
    """It decides only what is shown. The ledger judges every call by the policy of that moment."""

    payees: tuple[str, ...] = ()
    origins: tuple[str, ...] = ()
    may_refund: bool = False
    may_reverse: bool = False
    may_request_payees: bool = False
    may_delegate: bool = False

    @classmethod
    def of(cls, account: Account, who: Principal) -> Self:
        policy = account.policy_of(who.agent or "")
        above = [each.terms for each in lineage_of(account, who.delegation)]
        if any(terms.expires_at_ms <= wall_ms() for terms in above):
            return cls()
        # Any of these lists may hold the narrowest pattern.
        named = [each.origin for each in policy.origins]
        named += [origin for terms in above for origin in terms.origins or ()]
        origins = (each for each in dict.fromkeys(named) if is_listed(policy.origins, each))
        is_confined = any(terms.names_counterparties for terms in above)
        payees = (id for id in policy.payees if not account.is_retired_payee(id))
        return cls(
            payees=tuple(id for id in payees if all(t.allows_payee(id) for t in above)),
            origins=tuple(it for it in origins if all(t.allows_origin(it) for t in above)),
            may_refund=policy.refunds is not None and not is_confined,
            may_reverse=not above,
            may_request_payees=policy.may_request_payees and not above,
            may_delegate=len(above) < DEEPEST,
        )

    @property
    def may_pay_payees(self) -> bool:
        """Also before its first request is approved, since a client may not list tools again."""
        return bool(self.payees) or self.may_request_payees

    @property
    def may_propose(self) -> bool:
        return self.may_pay_payees or self.may_refund

    @property
    def useless_arguments(self) -> set[str]:
        is_of_use = {
            "refund_of": self.may_refund,
            "reverses": self.may_reverse,
            "payees": self.may_pay_payees,
            "origins": bool(self.origins),
        }
        return {name for name, is_so in is_of_use.items() if not is_so}
