"""Customers' payments that an agent may refund."""

from typing import Annotated, Final

from fastapi import APIRouter, Response

from paylatch_schemas.commands import RegisterCharge
from paylatch_schemas.documents.fields import Id
from paylatch_services.console import typed
from paylatch_services.console.access import Owner, Reader, giving
from paylatch_services.console.forms import ID_TAKEN, Mistakes, new_id
from paylatch_services.console.language import N_
from paylatch_services.console.policy_form import Form
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations.charges import ChargeDocument, ChargeView, find_charge, register
from paylatch_services.operations.paging import Paging, page_of_table

router = APIRouter()

_ON_A_PAGE: Final = 50
_CHANGED: Final = N_("The charge changed after you opened the form, so yours was not saved.")

_Adding = Annotated[Visit, giving(RegisterCharge, only={"owner"}, when_late=ID_TAKEN)]
_Correcting = Annotated[Visit, giving(RegisterCharge, only={"owner"}, when_late=_CHANGED)]


async def _form(visit: Visit, id: str | None, form: Form, mistakes: Mistakes) -> Response:
    funded = await visit.read(lambda account: {each.rail for each in account.setup.funding})
    rails = {rail: rail for rail in sorted(funded.union(form.getlist("rail")))}
    values = {"id": id, "rails": rails, "form": form, "mistakes": mistakes}
    return visit.page("charges/edit.html", 422 if mistakes else 200, **values)


async def _save(visit: Visit, id: str, mistakes: Mistakes) -> Response | None:
    with mistakes.noted():
        document = ChargeDocument(
            rail=visit.field("rail"),
            provider_ref=visit.field("provider_ref"),
            currency=visit.field("currency").upper(),
            amount=typed.amount(visit.field("amount")),
        )
        if not mistakes:
            await register(visit.backend, visit.who, id, document)
            return visit.redirect(f"{ROOT}/charges", N_("The charge is saved."))
    return None


@router.get("/charges")
async def charges_page(visit: Reader, cursor: str | None = None) -> Response:
    paging = Paging(cursor=cursor, limit=_ON_A_PAGE)
    page = await page_of_table(visit.backend, visit.who, paging, lambda a: a.charges, ChargeView.of)
    return visit.page("charges/list.html", page=page)


@router.get("/charges-new")
async def new_charge_page(visit: Owner) -> Response:
    return await _form(visit, None, Form(seen_seq="0"), Mistakes())


@router.post("/charges-new")
async def add_charge(visit: _Adding) -> Response:
    mistakes, id = Mistakes(), ""
    with mistakes.noted("id"):
        id = new_id(visit)
    return await _save(visit, id, mistakes) or await _form(visit, None, visit.form, mistakes)


@router.get("/charges/{id}")
async def charge_page(visit: Owner, id: Id) -> Response:
    view = await visit.read(lambda account: ChargeView.of(account, find_charge(account, id)))
    saved = {name: getattr(view, name) for name in ChargeDocument.model_fields}
    return await _form(visit, id, Form(saved, seen_seq=str(visit.seq)), Mistakes())


@router.post("/charges/{id}")
async def correct_charge(visit: _Correcting, id: Id) -> Response:
    saved = await _save(visit, id, mistakes := Mistakes())
    return saved or await _form(visit, id, visit.form, mistakes)
