"""Payments and changes of payees that wait for a person, who answers with a passkey."""

from typing import Final

from fastapi import APIRouter, Response

from paylatch_schemas.commands import AnswerApproval, SignPayeeChange
from paylatch_schemas.documents.fields import Id
from paylatch_services.console.access import Giving, Signer
from paylatch_services.console.ceremonies import in_plain_words, signed_in_form, signing_options
from paylatch_services.console.keyring import Keyring
from paylatch_services.console.language import N_
from paylatch_services.console.visit import ROOT
from paylatch_services.operations.payee_requests import all_waiting
from paylatch_services.operations.payments.actions import (
    LONGEST_NOTE,
    PaymentsQuery,
    answer_request,
    find_payments,
    show_payment,
)
from paylatch_services.operations.payments.approval_request import ApprovalRequest, find_asked
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.changes import payee_statement, unsigned_changes
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter()

_PAGE_SIZE: Final = 50
_MOST_PAYEE_REQUESTS: Final = 6  # More would push the payments out of sight.
_OF_PAYMENT: Final = {
    "not_awaiting_approval": N_("This payment no longer waits for approval."),
    "already_approved": N_("You have approved this. It needs someone else too."),
}
_OF_PAYEE: Final = {"not_awaiting_approval": N_("No change of this payee waits for a signature.")}


@router.get("/approvals")
async def approvals_page(visit: Signer, cursor: str | None = None) -> Response:
    query = PaymentsQuery(status="awaiting_approval", cursor=cursor, limit=_PAGE_SIZE)
    waiting = await find_payments(visit.backend, visit.who, query)

    def look(account: Account) -> dict[str, object]:
        requests, ids = all_waiting(account), (each.intent_id for each in waiting.items)
        return {
            "changed": [
                each for each in account.payees.values() if unsigned_changes(account, each)
            ],
            "holds": {id for id in ids if account.payments[id].awaits_capture},
            "requests": [] if cursor else requests[:_MOST_PAYEE_REQUESTS],
            "request_count": len(requests),
        }

    shown, keyring = await visit.read(look), await Keyring.of(visit)
    return visit.page("approvals/list.html", waiting=waiting, keyring=keyring, **shown)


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
    with in_plain_words(_OF_PAYMENT):
        await answer_request(visit.backend, visit.who, command, visit.field("note"))
    return visit.redirect(f"{ROOT}/approvals/{intent_id}#answers", N_("Your answer is signed."))


@router.get("/approvals-payee/{id}")
async def change_page(visit: Signer, id: Id) -> Response:
    with in_plain_words(_OF_PAYEE):
        statement, payee = await visit.read(
            lambda account: (payee_statement(account, id, wall_ms()).text, account.payees[id])
        )
    keyring = await Keyring.of(visit)
    return visit.page(
        "approvals/payee.html",
        payee=payee,
        statement=statement,
        keyring=keyring,
        options=signing_options(visit, statement, keyring.approving),
    )


@router.post("/approvals-payee/{id}")
async def sign_change(visit: Giving[SignPayeeChange], id: Id) -> Response:
    signed, _ = signed_in_form(visit)
    with in_plain_words(_OF_PAYEE):
        await visit.backend.command(visit.who, SignPayeeChange(id, signed))
    return visit.redirect(f"{ROOT}/approvals", N_("The change is signed."))
