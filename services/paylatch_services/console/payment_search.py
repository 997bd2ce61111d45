"""The form above the list of payments, and what it finds."""

import re
from datetime import date, timedelta
from decimal import Decimal
from typing import Annotated, Final

from pydantic import BaseModel, Field, ValidationInfo, field_validator

from paylatch_schemas.documents.fields import Id
from paylatch_schemas.origins import seller_of
from paylatch_services.console import typed
from paylatch_services.operations.exports.queries import PaymentsExportQuery
from paylatch_services.operations.payments.view import PublicStatus
from paylatch_streams.archive.payments import Found, PaymentFilter, PaymentIndex, Search
from paylatch_streams.archive.search import Term
from paylatch_streams.archive.words import words_finding, words_sought
from paylatch_streams.core.account import Account
from paylatch_streams.core.budgets.windows import day_ends_ms
from paylatch_streams.core.payments.state import Status

PAGE_SIZE: Final = 50

_Day = Annotated[date, Field(ge=date(1970, 1, 2), le=date(9998, 12, 31))]
_AROUND_AMOUNT: Final = re.compile(r"^[^\w.,]+|[\W元]+$")  # Such as a currency's sign.
_DECIMAL: Final = re.compile(r"(0|[1-9][0-9]{0,15})(\.[0-9]{1,6})?")


def _amounts(text: str) -> tuple[Decimal, ...]:
    """All that it could mean: `1,500` is a thousand and a half, or one and a half."""
    plain = typed.amount(_AROUND_AMOUNT.sub("", text))
    readings = [plain.replace(",", ".")]
    if re.fullmatch(r"[0-9]{1,3}[.,][0-9]{3}", plain):
        readings.append(re.sub("[.,]", "", plain))
    return tuple(Decimal(each) for each in readings if _DECIMAL.fullmatch(each))


def search_for(text: str) -> Search:
    """An amount may be all of the text, or stand between spaces. A URL stands for its seller."""
    sought = seller_of("/".join(text.lower().split("/")[:3])) if "://" in text else text
    parts = [sought] if _amounts(sought) else sought.split()
    return Search(text, [Term(w, _amounts(part)) for part in parts for w in words_sought(part)])


class PaymentSearch(BaseModel):
    q: str | None = Field(None, max_length=256)
    status: PublicStatus | None = None
    agent: Id | None = None
    payee: Id | None = None
    delegation: Id | None = None
    approver: Id | None = None
    first_day: _Day | None = Field(None, alias="from")
    last_day: _Day | None = Field(None, alias="to")
    cursor: int | None = Field(None, ge=1, lt=2**62)

    @field_validator("last_day")
    @classmethod
    def _follows_the_first(cls, day: date, info: ValidationInfo) -> date:
        if day < (info.data.get("first_day") or day):
            raise ValueError("is before the first day")
        return day

    def find(self, index: PaymentIndex, account: Account) -> Found:
        wanted = self._filter(account.setup.timezone)
        if self.q is None:
            found = index.newest(account.id, wanted, self.cursor, PAGE_SIZE + 1)
            page = found[:PAGE_SIZE]
            return Found(page, account.payments[page[-1]].seq if found != page else None)
        return index.search(account.id, wanted, search_for(self.q), self.cursor, PAGE_SIZE)

    def is_found_in(self, text: str) -> bool:
        return not set(words_sought(self.q or "")).isdisjoint(words_finding(text))

    def as_export(self) -> PaymentsExportQuery:
        """The same payments, as long as no text is searched for."""
        filters = self.model_dump(mode="json", exclude={"q", "cursor"}, exclude_none=True)
        return PaymentsExportQuery(dated_by="proposal", **filters)

    def _filter(self, timezone: str) -> PaymentFilter:
        def end_of(day: date | None) -> int | None:
            return day_ends_ms(timezone, day.isoformat()) if day else None

        eve = self.first_day and self.first_day - timedelta(days=1)
        return PaymentFilter(
            Status(self.status) if self.status else None,
            self.agent,
            self.payee,
            end_of(eve),
            end_of(self.last_day),
            delegations=(self.delegation,) if self.delegation else (),
            approver=self.approver,
        )
