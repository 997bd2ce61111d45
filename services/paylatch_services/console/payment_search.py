"""The form above the list of payments, and what it finds."""

from datetime import date, timedelta
from typing import Annotated, Final

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from paylatch_schemas.documents.fields import Id
from paylatch_schemas.origins import seller_of
from paylatch_services.operations.payments.view import PublicStatus
from paylatch_streams.archive.payments import Found, PaymentFilter, PaymentIndex, Search
from paylatch_streams.core.account import Account
from paylatch_streams.core.budgets.windows import day_ends_ms
from paylatch_streams.core.payments.state import Status

PAGE_SIZE: Final = 50

_Day = Annotated[date, Field(ge=date(1970, 1, 2), le=date(9998, 12, 31))]


class PaymentSearch(BaseModel):
    q: str | None = Field(None, max_length=256)
    status: PublicStatus | None = None
    agent: Id | None = None
    payee: Id | None = None
    delegation: Id | None = None
    first_day: _Day | None = Field(None, alias="from")
    last_day: _Day | None = Field(None, alias="to")
    cursor: int | None = Field(None, ge=1, lt=2**62)

    @field_validator("last_day")
    @classmethod
    def _follows_the_first(cls, day: date, info: ValidationInfo) -> date:
        if day < (info.data.get("first_day") or day):
            raise ValueError("is before the first day")
        return day

    def find(self, index: PaymentIndex, account: Account, names: dict[str, str]) -> Found:
        """`names` are those of the account's payees and sellers, by ID."""
        wanted = self._filter(account.setup.timezone)
        if self.q is None:
            found = index.newest(account.id, wanted, self.cursor, PAGE_SIZE + 1)
            page = found[:PAGE_SIZE]
            return Found(page, account.payments[page[-1]].seq if found != page else None)
        typed = self.q.casefold()
        payees = [
            payee
            for payee, name in names.items()
            if payee.casefold().startswith(typed) or name.casefold().startswith(typed)
        ]
        # A denied payment may name a payee that was never saved.
        if "://" in typed:
            payees.append(seller_of("/".join(typed.split("/")[:3])))
        search = Search(self.q, (self.q, *payees))
        return index.search(account.id, wanted, search, self.cursor, PAGE_SIZE)

    def _filter(self, timezone: str) -> PaymentFilter:
        def end_of(day: date | None) -> int | None:
            return day_ends_ms(timezone, day.isoformat()) if day else None

        eve = self.first_day and self.first_day - timedelta(days=1)
        status = Status(self.status) if self.status else None
        under = (self.delegation,) if self.delegation else ()
        return PaymentFilter(
            status, self.agent, self.payee, end_of(eve), end_of(self.last_day), delegations=under
        )
