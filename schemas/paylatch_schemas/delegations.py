"""A budget that an agent hands down, to a task or a sub-agent."""

from typing import Final

from paylatch_schemas.origins import covers
from paylatch_schemas.record import Amount, Currency, Id, Instant, Label, Record

DEEPEST: Final = 3  # An agent's own delegation is the first level.


class DelegationTerms(Record, frozen=True):
    """If it has either list, only what the two name may be paid."""

    currency: Currency
    total_minor: Amount
    expires_at_ms: Instant
    per_payment_minor: Amount | None = None
    payees: tuple[Id, ...] | None = None
    origins: tuple[Label, ...] | None = None

    @property
    def names_counterparties(self) -> bool:
        return self.payees is not None or self.origins is not None

    def allows_payee(self, payee: str) -> bool:
        return not self.names_counterparties or payee in (self.payees or ())

    def allows_origin(self, origin: str) -> bool:
        listed = (covers(each, origin) for each in self.origins or ())
        return not self.names_counterparties or any(listed)
