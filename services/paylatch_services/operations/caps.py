"""What all of an account's agents together may spend, and have spent."""

from pydantic import Field

from paylatch_schemas.commands import SetAccountCaps
from paylatch_schemas.documents.fields import Amount, Currency, Document
from paylatch_schemas.money import parse_amount
from paylatch_schemas.policy import Caps
from paylatch_services.operations.agents.budget import BudgetView
from paylatch_streams.core.account import EVERY_AGENT, Account


class CapsDocument(Document):
    currency: Currency
    daily: Amount | None = None
    monthly: Amount | None = None

    def to_caps(self) -> Caps:
        amounts = (self.daily, self.monthly)
        return Caps(
            self.currency, *(parse_amount(a, self.currency) if a else None for a in amounts)
        )


class AccountCaps(Document):
    caps: list[CapsDocument] = Field(description="A currency that is not listed has no cap.")

    def to_command(self) -> SetAccountCaps:
        return SetAccountCaps(tuple(each.to_caps() for each in self.caps))


def account_budgets(account: Account) -> list[BudgetView]:
    """For each currency that has a cap or has been spent."""
    setup = account.setup
    return [
        BudgetView.of(
            setup.caps_in(currency) or Caps(currency),
            account.spend_of(EVERY_AGENT, currency),
            setup.timezone,
        )
        for currency in sorted(account.currencies_spent() | {caps.currency for caps in setup.caps})
    ]
