"""Payments that need a person: who looks into each, by when, and what they found."""

from collections.abc import Mapping
from datetime import datetime
from typing import Final, Literal, NamedTuple, get_args

from fastapi import APIRouter, Response
from pydantic import ValidationError

from paylatch_schemas.commands import AssignCase, CloseCase, ReconcileLine, ReopenCase
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.minting import attach
from paylatch_schemas.signed_statements import Finding
from paylatch_schemas.times import format_time, parse_time, to_ms, zone_named
from paylatch_services.console.access import Giving, Owner, Reader
from paylatch_services.console.ceremonies import signed_in_form, signing_options
from paylatch_services.console.keyring import Keyring
from paylatch_services.console.language import N_
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations import cases
from paylatch_services.operations.cases import Assignment, CaseView
from paylatch_services.web import STATUS_OF
from paylatch_streams.core.account import Account
from paylatch_streams.core.budgets.windows import local_time
from paylatch_streams.core.cases.finding_checks import may_pay_until_ms
from paylatch_streams.core.cases.findings import clearing_accounts, find_case, finding_statement
from paylatch_streams.core.cases.short_returns import short_return
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter()

_PAGE: Final = 50
_LONGEST_NOTE: Final = 2000
_FIELD_TIME: Final = "%Y-%m-%dT%H:%M"
_MISTAKES: Final = {
    "owner": N_("Give a name, on one line of up to 256 characters."),
    "due_at": N_("Give a date and a time, between the years 2000 and 2999."),
    "finding": N_("Choose a finding that is possible now."),
    "provider_ref": N_("Give the provider's reference, on one line of up to 256 characters."),
    "intent_ids": N_("Name payments from this funding source. Several must add up to the line."),
    "clear_to": N_("Choose an account only if this finding leaves money in suspense."),
    "note": N_("Say how you know, in up to 2,000 characters."),
}
_NOT_SIGNED: Final = N_("The signature was not accepted, and the case is still open.")
_TAKEN: Final = N_("That is the reference of another payment. Give this payment's own.")
_SIGN_AGAIN: Final = N_("The case changed, or the review was too old. Look again, then sign anew.")


class _Subject(NamedTuple):
    case: CaseView
    payment: Payment | None
    payee: str | None

    @classmethod
    def of(cls, account: Account, case: CaseView) -> "_Subject":
        payment = account.payments[case.intent_id] if case.intent_id else None
        payee = account.payees.get(payment.terms.payee or "") if payment else None
        return cls(case, payment, payee.name if payee else payment.terms.payee if payment else None)


def _subject(account: Account, id: str) -> _Subject:
    return _Subject.of(account, CaseView.of(*find_case(account, id)))


def _obstacles(account: Account, id: str) -> dict[str, str]:
    """The code with which the ledger would refuse each finding now."""
    codes: dict[str, str] = {}
    for finding in get_args(Finding):
        try:
            finding_statement(account, id, finding, "-" if finding == "paid" else None, wall_ms())
        except Refusal as refusal:
            codes[finding] = refusal.code
    return codes


def _clearing_accounts(account: Account, id: str) -> list[str]:
    about, _ = find_case(account, id)
    has_any = about.suspense and (about.suspense.balance_minor or about.suspense.last_cleared)
    return clearing_accounts(account, about) if has_any else []


def _as_field(visit: Visit, time: str) -> str:
    return local_time(visit.timezone, parse_time(time)).strftime(_FIELD_TIME)


async def _show_closed(visit: Visit, id: str, status: int) -> Response:
    case = await cases.read(visit.backend, visit.who, id)
    subject, signer = await visit.read(
        lambda a: (_Subject.of(a, case), case.finding and a.approvers[case.finding.approver].name)
    )
    return visit.page("cases/closed.html", status, **subject._asdict(), signer=signer)


async def _show(
    visit: Visit, id: str, status: int = 200, errors: Mapping[str, str] | None = None
) -> Response:
    try:
        subject, obstacles, accounts = await visit.read(
            lambda a: (_subject(a, id), _obstacles(a, id), _clearing_accounts(a, id))
        )
    except Refusal as refusal:
        if refusal.code != "case_closed":
            raise
        return await _show_closed(visit, id, status)
    case, payment = subject.case, subject.payment
    values = {
        "owner": visit.me.name if case.owner == "owner" else case.owner,
        "due_at": _as_field(visit, case.due_at),
        "provider_ref": payment.provider_ref or "" if payment else "",
        "seen_seq": visit.seq,
    }
    return visit.page(
        "cases/one.html",
        status,
        **subject._asdict(),
        obstacles=obstacles,
        accounts=accounts,
        came_back=payment is not None and short_return(payment) is not None,
        may_pay_until=may_pay_until_ms(payment) if payment else None,
        can_sign=bool((await Keyring.of(visit)).approving),
        values=values | dict(visit.form),
        errors=errors or {},
        longest_note=_LONGEST_NOTE,
    )


def _mistakes(error: ValidationError) -> dict[str, str]:
    return {(name := str(each["loc"][0])): _MISTAKES[name] for each in error.errors()}


def _note_mistake(visit: Visit) -> dict[str, str]:
    length = len(visit.field("note").replace("\r\n", "\n"))
    return {} if 0 < length <= _LONGEST_NOTE else {"note": _MISTAKES["note"]}


@router.get("/cases")
async def cases_page(
    visit: Reader, cursor: str | None = None, state: Literal["open", "closed"] = "open"
) -> Response:
    query = cases.CasesQuery(cursor=cursor, limit=_PAGE, state=state)
    page = await cases.page(visit.backend, visit.who, query)
    subjects = await visit.read(lambda a: [_Subject.of(a, case) for case in page.items])
    template = "cases/list.html" if state == "open" else "cases/closed_list.html"
    return visit.page(template, subjects=subjects, cursor=page.next)


@router.get("/cases/{id}")
async def case_page(id: Id, visit: Reader) -> Response:
    return await _show(visit, id)


@router.post("/cases/{id}/reopen")
async def reopen(id: Id, visit: Giving[ReopenCase]) -> Response:
    case = await cases.reopen(visit.backend, visit.who, id)
    return visit.redirect(f"{ROOT}/cases/{case.id}", N_("A case about this is open again."))


@router.post("/cases/{id}/match")
async def match(id: Id, visit: Giving[ReconcileLine]) -> Response:
    try:
        named = cases.Matching(intent_ids=visit.field("intent_ids").replace(",", " ").split())
        await cases.match_line(visit.backend, visit.who, id, named)
    except (ValidationError, Refusal):
        return await _show(visit, id, 422, {"intent_ids": _MISTAKES["intent_ids"]})
    then = N_(
        "The line is booked as theirs. Now close the case, and clear it to the funding source."
    )
    return visit.redirect(f"{ROOT}/cases/{id}", then)


@router.post("/cases/{id}/assign")
async def assign(id: Id, visit: Giving[AssignCase]) -> Response:
    try:
        zone = zone_named(visit.timezone)
        local = datetime.strptime(visit.field("due_at"), _FIELD_TIME).replace(tzinfo=zone)
        if not 2000 <= local.year < 3000:
            raise ValueError("the year is mistyped")
        due_at = format_time(to_ms(local))
    except ValueError:
        due_at = ""  # Refused below, together with any other mistake.
    try:
        assignment = Assignment(owner=visit.field("owner"), due_at=due_at)
    except ValidationError as error:
        return await _show(visit, id, 422, _mistakes(error))
    case = await cases.read(visit.backend, visit.who, id)
    if visit.field("due_at") == _as_field(visit, case.due_at):  # The field drops the seconds.
        assignment = Assignment(owner=assignment.owner)
    await visit.backend.command(visit.who, assignment.to_command(id))
    return visit.redirect(f"{ROOT}/cases/{id}", N_("The case is assigned."))


@router.post("/cases/{id}/review")
async def review(id: Id, visit: Owner) -> Response:
    """Changes nothing. It is a POST so that the note stays out of addresses and logs."""
    finding, errors = visit.field("finding"), _note_mistake(visit)
    reference = visit.field("provider_ref") if finding == "paid" else None
    try:
        said = {"finding": finding, "provider_ref": reference}
        query = cases.FindingQuery.model_validate(
            {**said, "clear_to": visit.field("clear_to") or None}
        )
        statement, subject = await visit.read(
            lambda account: (
                finding_statement(
                    account, id, query.finding, query.provider_ref, wall_ms(), query.clear_to
                ),
                _subject(account, id),
            )
        )
    except ValidationError as error:
        return await _show(visit, id, 422, errors | _mistakes(error))
    except Refusal as refusal:
        errors |= {name: text for name, text in _MISTAKES.items() if name == refusal.field}
        if refusal.code == "reference_taken":
            errors["provider_ref"] = _TAKEN
        return await _show(visit, id, STATUS_OF[refusal.kind], errors)
    passkeys = (await Keyring.of(visit)).approving
    if errors or not passkeys:
        return await _show(visit, id, 422, errors)
    options = signing_options(visit, statement.text, passkeys)
    return visit.page(
        "cases/review.html", **subject._asdict(), statement=statement, options=options
    )


@router.post("/cases/{id}/edit")
async def back_to_the_form(id: Id, visit: Owner) -> Response:
    return await _show(visit, id)


@router.post("/cases/{id}/close")
async def close(id: Id, visit: Giving[CloseCase]) -> Response:
    if errors := _note_mistake(visit):
        return await _show(visit, id, 422, errors)
    try:
        signed, _ = signed_in_form(visit)
        note = attach(note=visit.field("note").replace("\r\n", "\n"))
        await visit.backend.command(visit.who, CloseCase(id, signed), note)
    except Refusal as refusal:
        is_stale = refusal.kind == "conflict" or refusal.code == "wrong_statement"
        errors = {"signature": _SIGN_AGAIN if is_stale else _NOT_SIGNED}
        return await _show(visit, id, STATUS_OF[refusal.kind], errors)
    return visit.redirect(f"{ROOT}/cases/{id}", N_("Your finding is signed and recorded."))
