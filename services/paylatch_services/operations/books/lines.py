"""Holding a statement's lines against the journal."""

import asyncio
from collections import defaultdict
from typing import Final, Literal

from pydantic import BaseModel, Field

from paylatch_schemas.books import MOST_OTHER_KEYS, StatementLine
from paylatch_schemas.commands import ReconcileLine
from paylatch_schemas.documents.fields import Amount, Currency, Document, Id, Line, Threshold
from paylatch_schemas.money import format_amount, format_money, parse_amount
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.books.periods import Day
from paylatch_services.operations.paging import Page, Paging, page_of_table
from paylatch_streams.core.account import ONLY, Account
from paylatch_streams.core.accounts.funding import check_funding
from paylatch_streams.core.cases.matching import match_of
from paylatch_streams.core.cases.reconciled_days import due_on
from paylatch_streams.core.cases.reconciling import Finding, classify
from paylatch_streams.core.engine.rehearsal import apply_to_scratch
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.ledger.clock import wall_ms

MOST_LINES: Final = 200


class LineDocument(Document):
    direction: Literal["debit", "credit"]
    currency: Currency
    amount: Amount = Field(description="Without the fee.")
    fee: Threshold | None = None
    booked_on: Day
    key: Line | None = Field(None, description="Our provider key: a SEPA line's end-to-end ID.")
    provider_ref: Line | None = None
    bank_ref: Line | None = None
    occurrence: int = Field(
        1, ge=1, le=1_000_000, description="Counts a file's otherwise equal lines."
    )
    other_keys: list[Line] = Field([], max_length=MOST_OTHER_KEYS, description="If it has several.")
    key_in_text: bool = Field(False, description="`key` was found only in the line's free text.")
    is_fee: bool = Field(False, description="The whole line is a fee, or one given back.")
    is_return: bool = Field(False, description="The bank marks it as a payment that came back.")
    fee_is_booked: bool = Field(False, description="`fee` moved with this line, and no other.")

    def to_line(self) -> StatementLine:
        return StatementLine(
            self.direction,
            parse_amount(self.amount, self.currency),
            self.currency,
            self.booked_on,
            self.key,
            self.provider_ref,
            self.bank_ref,
            parse_amount(self.fee or "0", self.currency, allow_zero=True),
            self.occurrence,
            tuple(self.other_keys),
            self.key_in_text,
            self.is_fee,
            self.is_return,
            self.fee_is_booked,
        )


class LinesDocument(Document):
    funding: Id = Field(description="The funding source whose statement this is.")
    lines: list[LineDocument] = Field(max_length=MOST_LINES)
    preview: bool = Field(False, description="Changes nothing. An auditor can only preview.")


class LineView(BaseModel):
    finding: Finding
    imported_before: bool
    intent_id: str | None
    expected: str | None = Field(description="The payment's amount and currency.")


class UnlistedQuery(Paging):
    funding: Id
    first_day: Day
    last_day: Day


class UnlistedView(BaseModel):
    intent_id: str
    amount: str
    currency: str
    sent_on: str = Field(description="If it was pending or came back, when the rail's word came.")
    flagged: bool


async def reconcile_lines(backend: Backend, who: Principal, body: LinesDocument) -> Page[LineView]:
    asked = [ReconcileLine(each.to_line(), body.funding) for each in body.lines]

    def rehearse(scratch: Account) -> list[LineView]:
        check_funding(scratch, body.funding)
        if scratch.setup.state == "closed":  # Its auditor may still check a last statement.
            scratch.setups.edit(ONLY).state = "suspended"
        envelope = Envelope(max(wall_ms(), scratch.head.at_ms), "owner", "preview")
        views = []
        for command in asked:
            finding, is_imported = classify(scratch, command)
            found = match_of(scratch, command.line, body.funding)
            terms = found[0].terms if found else None
            views.append(
                LineView(
                    finding=finding,
                    imported_before=is_imported,
                    intent_id=found[0].intent_id if found else None,
                    expected=format_money(terms.amount_minor, terms.currency) if terms else None,
                )
            )
            apply_to_scratch(scratch, command, envelope)
        return views

    async def book_in_order(lines: list[ReconcileLine]) -> None:
        """If one is lost, a payment's next line must not take its place as the match."""
        for command in lines:
            await backend.command(who, command)

    await backend.confirm(who)
    if who.role == "auditor" and not body.preview:
        detail = "Importing a statement needs the owner's token. An auditor's can only preview it."
        raise Refusal("forbidden", "forbidden", detail)
    await backend.catch_up(who)
    views = await backend.read(who, rehearse)
    if not body.preview:
        by_payment = defaultdict(list)
        for command, view in zip(asked, views, strict=True):
            if view.finding != "not_ours":  # Rent and payroll stay out of Kafka.
                unmatched_key = None if view.intent_id else command.line.key
                by_payment[view.intent_id, unmatched_key].append(command)
        await asyncio.gather(*map(book_in_order, by_payment.values()))
    return Page(items=views, next=None)


async def unlisted(backend: Backend, who: Principal, query: UnlistedQuery) -> Page[UnlistedView]:
    def is_due(account: Account, intent_id: str) -> bool:
        payment = account.payments[intent_id]
        return payment.awaits_line and query.first_day <= due_on(account, payment) <= query.last_day

    def show(account: Account, intent_id: str) -> UnlistedView:
        payment = account.payments[intent_id]
        return UnlistedView(
            intent_id=intent_id,
            amount=format_amount(payment.terms.amount_minor, payment.terms.currency),
            currency=payment.terms.currency,
            sent_on=due_on(account, payment),
            flagged=payment.found_missing,
        )

    return await page_of_table(
        backend, who, query, lambda a: a.unreconciled, show, is_due, group=query.funding
    )
