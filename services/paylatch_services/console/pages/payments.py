"""Finding payments, and one payment's story."""

from typing import Final

from fastapi import APIRouter, Response
from pydantic import ValidationError

from paylatch_schemas.commands import CancelPayment, IssueReceipt
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.entry import unseal
from paylatch_services.console.access import Giving, Owner, Reader
from paylatch_services.console.language import N_
from paylatch_services.console.payment_search import PaymentSearch
from paylatch_services.console.timeline import Step, passed_at_first, steps_of
from paylatch_services.console.visit import ROOT
from paylatch_services.operations.audit import receipt_json
from paylatch_services.operations.payments.waiting import Waiting
from paylatch_services.web import saved_as
from paylatch_streams.archive.payments import Found
from paylatch_streams.core.account import Account, find_payment
from paylatch_streams.core.engine.snapshots import Snapshot
from paylatch_streams.core.payments.state import UNSENT, Payment, Status
from paylatch_streams.kafka.cluster import Unavailable
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter()

_MOST_SELLERS_OFFERED: Final = 500  # Any other is found by typing its host.
_CHOOSE: Final = N_("Choose one from the list.")
_MISTAKES: Final = {
    "q": N_("Type at most 256 characters."),
    "delegation": N_("Give the ID of a delegation."),
    "from": N_("Give a date such as 2026-03-31."),
    "to": N_("Give a date such as 2026-03-31, no earlier than the first day."),
}


def _row(account: Account, payment: Payment) -> tuple[Payment, bool, Waiting | None]:
    is_authorized = payment.status is Status.AUTHORIZED
    waiting = Waiting.of(Snapshot.of(account, payment), wall_ms()) if is_authorized else None
    return payment, account.is_frozen(payment), waiting


@router.get("/payments")
async def payments_page(visit: Reader) -> Response:
    archive = visit.backend.history.archive
    typed = {name: text.strip() for name, text in visit.request.query_params.items()}
    typed = {name: text for name, text in typed.items() if text}
    search, errors = None, {}
    try:
        search = PaymentSearch.model_validate(typed)
    except ValidationError as error:
        wrong = (str(each["loc"][0]) for each in error.errors())
        errors = {field: _MISTAKES.get(field, _CHOOSE) for field in wrong}

    def look(account: Account) -> dict[str, object]:
        saved = archive.keys(account.payees.name, account.id)
        sellers = archive.keys(account.sellers.name, account.id, "", _MOST_SELLERS_OFFERED)
        names = {seller: seller for seller in sellers}
        names |= {payee: account.payees[payee].name for payee in saved}
        found = search.find(archive.payment_index, account, names) if search else Found([], None)
        payments = (account.payments[intent_id] for intent_id in found.intent_ids)
        return {
            "agents": {agent: agent for agent in archive.keys(account.agents.name, account.id)},
            "names": names,
            "rows": [_row(account, payment) for payment in payments],
            "cursor": found.before_seq,
        }

    shown = await visit.read(look)
    status = 422 if errors else 200
    return visit.page("payments/list.html", status, typed=typed, errors=errors, **shown)


def _find(account: Account, intent_id: str) -> tuple[Snapshot, dict[str, str]]:
    """The payment, and its payee's name by ID."""
    payment = find_payment(account, intent_id)
    payee = account.payees.get(payment.terms.payee or "")
    return Snapshot.of(account, payment), {payee.id: payee.name} if payee else {}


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
    await visit.backend.command(visit.who, CancelPayment(intent_id))
    return visit.redirect(f"{ROOT}/payments/{intent_id}", N_("This payment will not be sent."))
