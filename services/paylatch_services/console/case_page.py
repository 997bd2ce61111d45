"""The page of one case, open or closed, which each of its forms comes back to."""

from collections.abc import Mapping
from typing import Final, NamedTuple, get_args

from fastapi import Response
from pydantic import ValidationError

from paylatch_schemas.signed_statements import Finding
from paylatch_schemas.times import parse_time
from paylatch_services.console.keyring import Keyring
from paylatch_services.console.language import N_
from paylatch_services.console.visit import Visit
from paylatch_services.operations import cases
from paylatch_services.operations.cases import CaseView
from paylatch_streams.core.account import Account
from paylatch_streams.core.budgets.windows import local_time
from paylatch_streams.core.cases.finding_checks import may_pay_until_ms
from paylatch_streams.core.cases.findings import (
    clearing_accounts,
    find_case,
    finding_statement,
    subject_of,
)
from paylatch_streams.core.cases.short_returns import short_return
from paylatch_streams.core.payments.state import Payment
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.ledger.clock import wall_ms

LONGEST_NOTE: Final = 2000
_FIELD_TIME: Final = "%Y-%m-%dT%H:%M"
MISTAKES: Final = {
    "owner": N_("Give a name, on one line of up to 256 characters."),
    "due_at": N_("Give a date and a time, between the years 2000 and 2999."),
    "finding": N_("Choose a finding that is possible now."),
    "provider_ref": N_("Give the provider's reference, on one line of up to 256 characters."),
    "intent_ids": N_("Name payments from this funding source. Several must add up to the line."),
    "clear_to": N_("Choose an account only if this finding leaves money in suspense."),
    "note": N_("Say how you know, in up to 2,000 characters."),
}


class Subject(NamedTuple):
    case: CaseView
    payment: Payment | None
    payee: str | None

    @classmethod
    def of(cls, account: Account, case: CaseView) -> "Subject":
        payment = account.payments[case.intent_id] if case.intent_id else None
        payee = account.payees.get(payment.terms.payee or "") if payment else None
        return cls(case, payment, payee.name if payee else payment.terms.payee if payment else None)


def subject_named(account: Account, id: str) -> Subject:
    return Subject.of(account, CaseView.of(*find_case(account, id)))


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


def as_field(visit: Visit, time: str) -> str:
    return local_time(visit.timezone, parse_time(time)).strftime(_FIELD_TIME)


def _successor(account: Account, case: CaseView) -> CaseView | None:
    """The latest case about the same thing, if that is not this one."""
    about = subject_of(account, case.id)
    later = about.case.id if about.case else case.replaced_by
    return CaseView.named(account, later) if later and later != case.id else None


async def _show_closed(visit: Visit, id: str, status: int) -> Response:
    case = await cases.read(visit.backend, visit.who, id)
    subject, signer = await visit.read(
        lambda a: (Subject.of(a, case), case.finding and a.approvers[case.finding.approver].name)
    )
    return visit.page(
        "cases/closed.html",
        status,
        **subject._asdict(),
        signer=signer,
        successor=await visit.read(lambda a: _successor(a, case)),
    )


async def show_case(
    visit: Visit, id: str, status: int = 200, errors: Mapping[str, str] | None = None
) -> Response:
    try:
        subject, obstacles, accounts = await visit.read(
            lambda a: (subject_named(a, id), _obstacles(a, id), _clearing_accounts(a, id))
        )
    except Refusal as refusal:
        if refusal.code != "case_closed":
            raise
        return await _show_closed(visit, id, status)
    case, payment = subject.case, subject.payment
    values = {
        "owner": visit.me.name if case.owner == "owner" else case.owner,
        "due_at": as_field(visit, case.due_at),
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
        longest_note=LONGEST_NOTE,
    )


def mistakes_of(error: ValidationError) -> dict[str, str]:
    return {(name := str(each["loc"][0])): MISTAKES[name] for each in error.errors()}
