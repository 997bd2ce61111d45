"""A delegation as an agent writes it."""

from pydantic import Field

from paylatch_schemas.delegations import DelegationTerms
from paylatch_schemas.documents.fields import Amount, Currency, Document, Id, PageId, Time
from paylatch_schemas.documents.policy import MOST_ORIGINS, Origin
from paylatch_schemas.money import parse_amount
from paylatch_schemas.times import parse_time


class WrongAmount(ValueError):
    """A field, and how to fix it."""


class DelegationDocument(Document):
    """It can only narrow what its maker may do. What it spends counts against its maker too."""

    id: PageId
    currency: Currency | None = Field(None, description="Unless set, that of its maker's budget.")
    total: Amount
    expires_at: Time
    per_payment: Amount | None = None
    payees: list[Id] | None = Field(
        None, max_length=500, description="With this or `origins`, nothing else may be paid."
    )
    origins: list[Origin] | None = Field(None, max_length=MOST_ORIGINS)

    def to_terms(self, currency: str) -> DelegationTerms:
        """Raises WrongAmount, since an amount can be checked only once its currency is known."""

        def minor(field: str) -> int:
            try:
                return parse_amount(getattr(self, field), currency)
            except ValueError as error:
                raise WrongAmount(field, str(error)) from None

        return DelegationTerms(
            currency,
            minor("total"),
            parse_time(self.expires_at),
            None if self.per_payment is None else minor("per_payment"),
            None if self.payees is None else tuple(sorted(set(self.payees))),
            None if self.origins is None else tuple(sorted(set(self.origins))),
        )
