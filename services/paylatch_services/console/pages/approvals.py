"""Payments and changes of payees that wait for a person, who answers with a passkey."""

from typing import Annotated, Final

from fastapi import APIRouter, Query, Response

from paylatch_schemas.commands import AnswerApproval, SignPayeeChange
from paylatch_schemas.documents.fields import Id
from paylatch_services.console.access import Giving, Signer
from paylatch_services.console.ceremonies import signed_in_form, signing_options
from paylatch_services.console.keyring import Keyring
from paylatch_services.console.language import N_
from paylatch_services.console.outcomes import is_among, show_outcome
from paylatch_services.console.waiting import RequestRow, changed_payees, waiting_payments
from paylatch_services.operations.paging import cut_page
from paylatch_services.operations.payee_requests import all_waiting
from paylatch_services.operations.payments.actions import LONGEST_NOTE, answer_request, show_payment
from paylatch_services.operations.payments.approval_request import ApprovalRequest, find_asked
from paylatch_streams.core.account import Account, find_payee
from paylatch_streams.core.accounts.payees.changes import payee_statement, unsigned_changes
from paylatch_streams.core.accounts.payees.state import Payee
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter()

_PAGE_SIZE: Final = 50
_MOST_PAYEE_REQUESTS: Final = 6  # More would push the payments out of sight.


@router.get("/approvals")
async def approvals_page(
    visit: Signer, cursor: Annotated[int | None, Query(ge=1, lt=2**62)] = None
) -> Response:
    archive = visit.backend.history.archive

    def look(account: Account) -> dict[str, object]:
        found = waiting_payments(archive, account, cursor, _PAGE_SIZE + 1)
        rows, next_cursor = cut_page(found, _PAGE_SIZE, lambda last: str(last.payment.seq))
        requests = all_waiting(account)
        listed = [] if cursor else requests[:_MOST_PAYEE_REQUESTS]
        return {
            "rows": rows,
            "cursor": next_cursor,
            "changed": changed_payees(archive, account),
            "requests": [RequestRow.of(account, each) for each in listed],
            "request_count": len(requests),
        }

    return visit.page(
        "approvals/list.html", keyring=await Keyring.of(visit), **await visit.read(look)
    )


@router.get("/approvals/{intent_id}")
async def approval_page(visit: Signer, intent_id: Id) -> Response:
    request = await visit.read(lambda account: ApprovalRequest.of(account, intent_id))
    keyring = await Keyring.of(visit)
    return visit.page(
        "approvals/one.html",
        request=request,
        waiting=request.waiting,
        payment=await show_payment(visit.backend, visit.who, request.snapshot),
        texts=await visit.backend.texts(visit.who, request.snapshot.payment.attachment),
        keyring=keyring,
        longest_note=LONGEST_NOTE,
        options={
            verdict: signing_options(visit, text, keyring.approving)
            for verdict, text in request.to_sign.items()
        },
    )


@router.post("/approvals/{intent_id}")
async def answer(visit: Giving[AnswerApproval], intent_id: Id) -> Response:
    await visit.read(lambda account: find_asked(account, intent_id))
    signed, _ = signed_in_form(visit)
    command = AnswerApproval(intent_id, signed)

    def was_done(account: Account) -> bool:
        payment, asked = find_asked(account, intent_id)
        return is_among(signed, (it.signed for it in payment.signings if it.round == asked.number))

    giving = answer_request(visit.backend, visit.who, command, visit.field("note"))
    page, notice = f"approvals/{intent_id}#answers", N_("Your answer is signed.")
    return await show_outcome(visit, giving, page, notice, was_done)


@router.get("/approvals-payee/{id}")
async def change_page(visit: Signer, id: Id) -> Response:
    def look(account: Account) -> tuple[Payee, str | None]:
        payee = find_payee(account, id)
        waits = unsigned_changes(account, payee)
        return payee, payee_statement(account, id, wall_ms()).text if waits else None

    (payee, statement), keyring = await visit.read(look), await Keyring.of(visit)
    return visit.page(
        "approvals/payee.html",
        payee=payee,
        statement=statement,
        keyring=keyring,
        options=statement and signing_options(visit, statement, keyring.approving),
    )


@router.post("/approvals-payee/{id}")
async def sign_change(visit: Giving[SignPayeeChange], id: Id) -> Response:
    signed, _ = signed_in_form(visit)

    def was_done(account: Account) -> bool:
        payee = find_payee(account, id)
        is_signed = is_among(signed, (each.signed for each in payee.changes.values()))
        return is_signed and not unsigned_changes(account, payee)

    giving = visit.backend.command(visit.who, SignPayeeChange(id, signed))
    page, notice = f"approvals-payee/{id}", N_("The change is signed.")
    return await show_outcome(visit, giving, page, notice, was_done)
