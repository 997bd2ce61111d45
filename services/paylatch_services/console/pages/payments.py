"""Finding payments, and one payment's story."""

from typing import Annotated, Final

from fastapi import APIRouter, Response
from pydantic import ValidationError

from paylatch_schemas.commands import CancelPayment, CapturePayment, EraseText, IssueReceipt
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.entry import unseal
from paylatch_services.console import typed
from paylatch_services.console.access import Giving, Owner, Reader, giving
from paylatch_services.console.forms import Mistakes
from paylatch_services.console.language import N_
from paylatch_services.console.outcomes import show_outcome
from paylatch_services.console.payment_search import PaymentSearch
from paylatch_services.console.timeline import Step, passed_at_first, steps_of
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.console.waiting import PaymentRow, payee_names
from paylatch_services.operations.audit import receipt_json
from paylatch_services.operations.erasure import erase_payment
from paylatch_services.operations.exports.actions import export
from paylatch_services.operations.payments.actions import capture_hold, withdraw_payment
from paylatch_services.operations.payments.waiting import Waiting
from paylatch_services.web import downloading, saved_as
from paylatch_streams.archive.payments import Found
from paylatch_streams.core.account import Account, find_payment
from paylatch_streams.core.engine.snapshots import Snapshot
from paylatch_streams.core.payments.state import UNSENT, Status
from paylatch_streams.kafka.cluster import Unavailable
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter()

_MOST_OFFERED: Final = 300  # Of payees, and of sellers. Any other is found by typing its name.
_CHOOSE: Final = N_("Choose one from the list.")
_MISTAKES: Final = {
    "q": N_("Type at most 256 characters."),
    "delegation": N_("Give the ID of a delegation."),
    "from": N_("Give a date such as 2026-03-31."),
    "to": N_("Give a date such as 2026-03-31, no earlier than the first day."),
}


def _row(account: Account, intent_id: str) -> tuple[PaymentRow, Waiting | None]:
    row = PaymentRow.of(account, intent_id)
    is_authorized = row.payment.status is Status.AUTHORIZED
    return row, Waiting.of(Snapshot.of(account, row.payment), wall_ms()) if is_authorized else None


def _given(visit: Visit) -> dict[str, str]:
    asked = visit.request.query_params.items()
    return {name: text.strip() for name, text in asked if text.strip()}


@router.get("/payments")
async def payments_page(visit: Reader) -> Response:
    archive, given = visit.backend.history.archive, _given(visit)
    search, errors = None, {}
    try:
        search = PaymentSearch.model_validate(given)
    except ValidationError as error:
        wrong = (str(each["loc"][0]) for each in error.errors())
        errors = {field: _MISTAKES.get(field, _CHOOSE) for field in wrong}

    def look(account: Account) -> dict[str, object]:
        saved = archive.keys(account.payees.name, account.id, "", _MOST_OFFERED)
        sellers = archive.keys(account.sellers.name, account.id, "", _MOST_OFFERED)
        names = {seller: seller for seller in sellers}
        names |= {payee: account.payees[payee].name for payee in saved}
        found = search.find(archive.payment_index, account) if search else Found([], None)
        return {
            "agents": {agent: agent for agent in archive.keys(account.agents.name, account.id)},
            "approvers": {each.person: each.name for each in account.approvers.values()},
            "names": names,
            "rows": [_row(account, intent_id) for intent_id in found.intent_ids],
            "cursor": found.before_seq,
        }

    shown, status = await visit.read(look), 422 if errors else 200
    return visit.page(
        "payments/list.html", status, typed=given, errors=errors, search=search, **shown
    )


@router.get("/payments-export")
async def download_list(visit: Reader) -> Response:
    search = PaymentSearch.model_validate(_given(visit))
    return downloading(await export(visit.backend, visit.who, search.as_export()))


def _find(account: Account, intent_id: str) -> tuple[Snapshot, dict[str, str]]:
    payment = find_payment(account, intent_id)
    return Snapshot.of(account, payment), payee_names(account, payment)


def _can_capture(snapshot: Snapshot) -> bool:
    is_held = snapshot.payment.status is Status.AUTHORIZED and snapshot.payment.awaits_capture
    return is_held and not snapshot.being_looked_up


def _can_withdraw(snapshot: Snapshot) -> bool:
    return snapshot.payment.status in UNSENT and not snapshot.being_looked_up


@router.get("/payments/{intent_id}")
async def payment_page(intent_id: Id, visit: Reader) -> Response:
    history = visit.backend.history

    def look(account: Account) -> tuple[Snapshot, dict[str, str], list[Step]]:
        snapshot, names = _find(account, intent_id)
        entries = map(unseal, history.archive.lines_of_payment(account.id, intent_id))
        return snapshot, names, steps_of(account, intent_id, entries)

    snapshot, names, steps = await visit.read(look)
    digests = {step.entry.attachment for step in steps}
    return visit.page(
        "payments/payment.html",
        snapshot=snapshot,
        waiting=Waiting.of(snapshot, wall_ms()),
        names=names,
        steps=steps,
        passes=passed_at_first(snapshot),
        texts={each: await history.attachment(visit.who.account, each) for each in digests},
        can_withdraw=_can_withdraw(snapshot),
        can_capture=_can_capture(snapshot),
    )


@router.get("/payments/{intent_id}/receipt")
async def download_receipt(
    intent_id: Id, visit: Giving[IssueReceipt], *, full: bool = False
) -> Response:
    try:
        receipt = await receipt_json(visit.backend, visit.who, intent_id, full=full)
    except Unavailable:
        return visit.page("payments/no_receipt.html", 503, intent_id=intent_id)
    return saved_as(Response(receipt, media_type="application/json"), f"receipt-{intent_id}.json")


@router.get("/payments/{intent_id}/withdraw")
async def withdrawal_page(intent_id: Id, visit: Owner) -> Response:
    snapshot, names = await visit.read(lambda account: _find(account, intent_id))
    if not _can_withdraw(snapshot):
        return visit.redirect(f"{ROOT}/payments/{intent_id}")
    return visit.page("payments/withdraw.html", payment=snapshot.payment, names=names)


@router.post("/payments/{intent_id}/withdraw")
async def withdraw(intent_id: Id, visit: Giving[CancelPayment]) -> Response:
    withdrawal = withdraw_payment(visit.backend, visit.who, intent_id)
    notice = N_("This payment will not be sent.")
    return await show_outcome(visit, withdrawal, f"payments/{intent_id}", notice)


async def _capture_form(visit: Visit, intent_id: str, mistakes: Mistakes) -> Response:
    snapshot, names = await visit.read(lambda account: _find(account, intent_id))
    if not _can_capture(snapshot):
        return visit.redirect(f"{ROOT}/payments/{intent_id}")
    return visit.page(
        "payments/capture.html",
        422 if mistakes else 200,
        payment=snapshot.payment,
        names=names,
        form=visit.form,
        mistakes=mistakes,
    )


@router.get("/payments/{intent_id}/capture")
async def capture_page(intent_id: Id, visit: Owner) -> Response:
    return await _capture_form(visit, intent_id, Mistakes())


@router.post("/payments/{intent_id}/capture")
async def capture(intent_id: Id, visit: Giving[CapturePayment]) -> Response:
    price, mistakes = typed.amount(visit.field("amount")), Mistakes()
    with mistakes.noted():
        capturing = capture_hold(visit.backend, visit.who, intent_id, price)
        notice = N_("The hold is captured.")
        return await show_outcome(visit, capturing, f"payments/{intent_id}", notice)
    return await _capture_form(visit, intent_id, mistakes)


@router.get("/payments/{intent_id}/erase")
async def erasure_page(intent_id: Id, visit: Owner) -> Response:
    snapshot, names = await visit.read(lambda account: _find(account, intent_id))
    return visit.page("payments/erase.html", payment=snapshot.payment, names=names)


@router.post("/payments/{intent_id}/erase")
async def erase(
    intent_id: Id, visit: Annotated[Visit, giving(EraseText, only={"owner"})]
) -> Response:
    await erase_payment(visit.backend, visit.who, intent_id)
    return visit.redirect(f"{ROOT}/payments/{intent_id}", N_("This payment's text is erased."))
