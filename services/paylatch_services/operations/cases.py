"""Payments, and lines of a bank statement, that need a person."""

import re
from typing import Literal

from pydantic import BaseModel, Field

from paylatch_schemas import commands
from paylatch_schemas.documents.fields import Document, Id, Line, Time
from paylatch_schemas.events import CaseCause
from paylatch_schemas.money import format_amount
from paylatch_schemas.signed_statements import Finding, FindingStatement, parse_signed_statement
from paylatch_schemas.times import format_time, parse_time
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.paging import Page, Paging, QueryModel, cut_page, page_of_table
from paylatch_streams.core.account import Account
from paylatch_streams.core.cases.findings import find_case, subject_of
from paylatch_streams.core.cases.splitting import split_line
from paylatch_streams.core.cases.state import Case, SignedFinding, UnmatchedLine, case_place
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.refusals import invalid
from paylatch_streams.ledger.clock import wall_ms


class StrayLineView(BaseModel):
    key: str | None
    other_keys: list[str]
    funding: str
    direction: str
    amount: str
    currency: str
    booked_on: str
    recipient: str | None = Field(None, description="Where a wallet's transfer went.")

    @classmethod
    def of(cls, unmatched: UnmatchedLine) -> "StrayLineView":
        line = unmatched.line
        return cls(
            key=line.key,
            other_keys=list(line.other_keys),
            funding=unmatched.funding,
            direction=line.direction,
            amount=format_amount(line.amount_minor, line.currency),
            currency=line.currency,
            booked_on=line.booked_on,
            recipient=line.recipient,
        )


class SuspenseView(BaseModel):
    amount: str = Field(description="Negative for money that came in.")
    currency: str


class CaseFindingView(BaseModel):
    finding: Finding
    provider_ref: str | None
    returned: str | None
    cleared_to: str | None
    approver: str
    device: str
    note: str | None = Field(None, description="None once it has been erased.")
    attachment: str | None = Field(None, exclude=True)

    @classmethod
    def of(cls, found: SignedFinding) -> "CaseFindingView":
        said = parse_signed_statement(found.signed.statement, FindingStatement)
        return cls(
            finding=found.finding,
            provider_ref=found.provider_ref,
            returned=said.returned,
            cleared_to=said.clear_to,
            approver=found.signed.approver,
            device=found.signed.device,
            attachment=found.attachment,
        )


class CaseView(BaseModel):
    id: str
    intent_id: str | None = Field(description="None for a statement's line without a payment.")
    status: str | None = Field(description="The payment's, as it is now.")
    line: StrayLineView | None = None
    cause: CaseCause
    owner: str
    opened_at: str
    due_at: str
    overdue: bool
    in_suspense: list[SuspenseView] = Field(description="Of this payment or line, as it is now.")
    closed_at: str | None = None
    finding: CaseFindingView | None = Field(None, description="If a person closed it.")
    replaced_by: str | None = Field(None, description="The case that took its place.")

    @classmethod
    def of(cls, about: Payment | UnmatchedLine, case: Case) -> "CaseView":
        payment = about if isinstance(about, Payment) else None
        held = about.suspense.balance_minor if about.suspense else {}
        return cls(
            id=case.id,
            intent_id=payment.intent_id if payment else None,
            status=payment.status.value if payment else None,
            line=StrayLineView.of(about) if isinstance(about, UnmatchedLine) else None,
            cause=case.cause,
            owner=case.owner,
            opened_at=format_time(case.opened_at_ms),
            due_at=format_time(case.due_at_ms),
            overdue=case.overdue if payment else case.due_at_ms <= wall_ms(),
            in_suspense=[
                SuspenseView(amount=format_amount(minor, currency), currency=currency)
                for currency, minor in sorted(held.items())
            ],
        )

    @classmethod
    def named(cls, account: Account, case_id: str) -> "CaseView":
        if (closed := account.closed_cases.get(case_id)) is None:
            return cls.of(*find_case(account, case_id))
        view = cls.of(subject_of(account, case_id), closed.case)
        view.overdue, view.closed_at = False, format_time(closed.at_ms)
        view.finding = CaseFindingView.of(closed.finding) if closed.finding else None
        view.replaced_by = closed.replaced_by
        return view


class CasesQuery(Paging):
    state: Literal["open", "closed"] = "open"


class FindingQuery(QueryModel):
    finding: Finding
    provider_ref: Line | None = Field(None, description="Required for `paid`.")
    clear_to: Line | None = Field(
        None, description="Where its suspense goes: `fees`, `losses`, `payee:ID` or `funding:ID`."
    )


class Matching(Document):
    intent_ids: list[Id] = Field(min_length=1, max_length=100)


class Assignment(Document):
    owner: Line
    due_at: Time | None = None

    def to_command(self, id: str) -> commands.AssignCase:
        return commands.AssignCase(id, self.owner, parse_time(self.due_at) if self.due_at else None)


async def _add_notes(backend: Backend, who: Principal, *cases: CaseView) -> None:
    for finding in filter(None, (case.finding for case in cases)):
        finding.note = (await backend.texts(who, finding.attachment)).note


async def page(backend: Backend, who: Principal, query: CasesQuery) -> Page[CaseView]:
    if query.state == "closed":
        closed = await page_of_table(
            backend, who, query, lambda a: a.case_closed_by, CaseView.named, backwards=True
        )
        await _add_notes(backend, who, *closed.items)
        return closed
    if not re.fullmatch("[0-9]{1,16}-[0-9]{1,16}", query.cursor or "0-0"):
        raise invalid("cursor", "give the `next` of the last page of open cases")
    due_ms, seq = map(int, (query.cursor or "0-0").split("-"))

    def look(account: Account) -> list[tuple[Payment | UnmatchedLine, Case]]:
        archive, most = backend.history.archive, query.limit + 1
        places = archive.keys(
            account.open_unmatched.name, account.id, case_place(due_ms, seq), most
        )
        subjects: list[Payment | UnmatchedLine] = [
            *(account.payments[each] for each in archive.cases(account.id, (due_ms, seq), most)),
            *(account.unmatched_lines[account.open_unmatched[place]] for place in places),
        ]
        found = [(about, about.case) for about in subjects if about.case]
        return sorted(found, key=lambda each: (each[1].due_at_ms, each[0].seq))

    found = await backend.read(who, look)
    cases, cursor = cut_page(found, query.limit, lambda last: f"{last[1].due_at_ms}-{last[0].seq}")
    return Page(items=[CaseView.of(*each) for each in cases], next=cursor)


async def read(backend: Backend, who: Principal, id: str) -> CaseView:
    case = await backend.read(who, lambda account: CaseView.named(account, id))
    await _add_notes(backend, who, case)
    return case


async def reopen(backend: Backend, who: Principal, id: str) -> CaseView:
    await backend.command(who, commands.ReopenCase(id))

    def look(account: Account) -> CaseView:
        case = subject_of(account, id).case
        return CaseView.named(account, case.id if case else id)

    return await backend.read(who, look)


async def match_line(backend: Backend, who: Principal, id: str, matching: Matching) -> None:
    def look(account: Account) -> list[commands.ReconcileLine]:
        unmatched, _ = find_case(account, id)
        if not isinstance(unmatched, UnmatchedLine):
            raise invalid("case", "it is about a payment, and not about a statement's line")
        lines = split_line(account, unmatched, matching.intent_ids)
        return [commands.ReconcileLine(line, unmatched.funding) for line in lines]

    await backend.confirm(who)
    for command in await backend.read(who, look):
        await backend.command(who, command)
