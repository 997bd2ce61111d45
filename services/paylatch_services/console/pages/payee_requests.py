"""The payees that agents ask for, and a person's answer with a passkey."""

from dataclasses import dataclass
from typing import Final, get_args

from fastapi import APIRouter, Response

from paylatch_schemas.commands import AnswerPayeeRequest
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.signed_statements import PayeeRequestStatement, Verdict
from paylatch_services.console.access import Giving, SignedIn
from paylatch_services.console.ceremonies import signed_in_form, signing_options
from paylatch_services.console.keyring import Keyring
from paylatch_services.console.language import N_
from paylatch_services.console.outcomes import is_among, show_outcome
from paylatch_services.console.waiting import RequestRow
from paylatch_services.operations.paging import cut_page
from paylatch_services.operations.payee_requests import (
    RequestBriefing,
    all_waiting,
    answer_payee_request,
)
from paylatch_services.operations.payments.actions import LONGEST_NOTE
from paylatch_streams.core.access.state import Approver
from paylatch_streams.core.account import Account, find_payee_request
from paylatch_streams.core.accounts.payees.requests import (
    RequestStatus,
    approvals_needed_for,
    request_statement,
    status_of,
)
from paylatch_streams.core.accounts.payees.state import PayeeRequest, RequestSigning
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter()

_PAGE_SIZE: Final = 50


@dataclass(frozen=True)
class _Shown:
    """Read in one look, so that the page and its statements cannot differ."""

    request: PayeeRequest
    status: RequestStatus
    payee_seq: int  # The version of the payee that the answers are about.
    to_sign: dict[Verdict, PayeeRequestStatement]  # Empty unless it waits.
    briefing: RequestBriefing | None
    answers: dict[str, tuple[Approver, RequestSigning]]  # By person, what counts.
    approvals_required: int


def _shown(account: Account, id: str) -> _Shown:
    request, now_ms = find_payee_request(account, id), wall_ms()
    status, payee = status_of(account, request, now_ms), account.payees.get(id)
    waits = status == "awaiting_approval"
    payee_seq = payee.changed_seq if payee else 0
    if request.outcome is not None:
        payee_seq = request.signings[-1].payee_seq
    answers = {}
    for signing in request.signings:
        if signing.payee_seq == payee_seq and (not waits or account.vouches(signing.signed)):
            signer = account.approvers[signing.signed.approver]
            answers[signer.person] = (signer, signing)
    return _Shown(
        request,
        status,
        payee_seq,
        {v: request_statement(account, request, v, now_ms) for v in get_args(Verdict) if waits},
        RequestBriefing.of(account, request) if waits else None,
        answers,
        approvals_needed_for(account, request),
    )


@router.get("/payee-requests")
async def requests_page(visit: SignedIn, cursor: str = "") -> Response:
    def look(account: Account) -> dict[str, object]:
        later = [each for each in all_waiting(account) if each.payee > cursor]
        page, next_cursor = cut_page(later, _PAGE_SIZE, lambda last: last.payee)
        return {"requests": [RequestRow.of(account, each) for each in page], "cursor": next_cursor}

    return visit.page("payee_requests/list.html", **await visit.read(look))


@router.get("/payee-requests/{id}")
async def request_page(visit: SignedIn, id: Id) -> Response:
    shown, keyring = await visit.read(lambda account: _shown(account, id)), await Keyring.of(visit)
    note = shown.request.signings[-1].attachment if shown.status == "rejected" else None
    return visit.page(
        "payee_requests/one.html",
        shown=shown,
        note=(await visit.backend.texts(visit.who, note)).note,
        keyring=keyring,
        longest_note=LONGEST_NOTE,
        options={
            verdict: signing_options(visit, statement.text, keyring.approving)
            for verdict, statement in shown.to_sign.items()
        },
    )


@router.post("/payee-requests/{id}")
async def answer(visit: Giving[AnswerPayeeRequest], id: Id) -> Response:
    signed, _ = signed_in_form(visit)
    command = AnswerPayeeRequest(id, signed)

    def was_done(account: Account) -> bool:
        return is_among(signed, (it.signed for _, it in _shown(account, id).answers.values()))

    giving = answer_payee_request(visit.backend, visit.who, command, visit.field("note"))
    page, notice = f"payee-requests/{id}#answers", N_("Your answer is signed.")
    return await show_outcome(visit, giving, page, notice, was_done)
