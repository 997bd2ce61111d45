"""A bank's statement: uploading it, its preview, importing it, and the layout that reads it."""

import asyncio
from dataclasses import replace
from typing import Annotated, Final

from fastapi import APIRouter, Response

from paylatch_common.bank_statements.layout_files import (
    COMMON,
    BadLayout,
    parse_layout,
    shipped_texts,
)
from paylatch_common.bank_statements.report import DISCREPANCIES
from paylatch_common.errors import PaylatchError
from paylatch_schemas.books import MOST_LAYOUT_CHARACTERS
from paylatch_schemas.commands import (
    FlagMissing,
    KeepLayout,
    NotePeriod,
    NoteStatement,
    ReconcileLine,
)
from paylatch_schemas.documents.fields import Id
from paylatch_services.console.access import Giving, Reader, giving
from paylatch_services.console.funding_books import funding_books
from paylatch_services.console.language import N_
from paylatch_services.console.statement_form import StatementForm
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations.books import actions, layouts
from paylatch_services.operations.books.jobs import Reconciled
from paylatch_streams.core.accounts.funding import check_funding

router = APIRouter()

_Importer = Annotated[Visit, giving(ReconcileLine, FlagMissing, NotePeriod, NoteStatement)]

_BANKS: Final = [name for name in shipped_texts() if name != COMMON]


async def _show(
    visit: Visit,
    form: StatementForm,
    status: int = 200,
    *,
    found: Reconciled | None = None,
    doubt: str = "",
    cut_off: actions.CutOff | None = None,
) -> Response:
    said = [doubt, *(found.report.warnings if found else ())]
    offers = [each for text in said for each in layouts.offered_by(text)]
    return visit.page(
        "books/imported.html" if found and found.is_imported else "books/statement.html",
        status,
        form=form.values,
        mistakes=form.mistakes,
        chosen=form.chosen,
        offers=[each for each in dict.fromkeys(offers) if each not in form.chosen],
        is_file_kept=form.is_file_kept,
        sources=await funding_books(visit),
        banks=_BANKS,
        discrepancies=DISCREPANCIES,
        found=found,
        doubt=doubt,
        cut_off=cut_off,
    )


async def _reconcile(visit: Visit, import_if: str | None) -> Response:
    form, funding = StatementForm(visit), visit.field("funding")
    data = await form.file()
    if (source := (await funding_books(visit)).get(funding)) is None:
        form.mistakes["funding"] = N_("Choose whose statement this is.")
    if form.values.get("digest") != visit.field("digest"):
        import_if = None  # This is another file than the one that was previewed.
    job = form.job(funding, source.layout if source else "", import_if)
    if data is None or form.mistakes:
        return await _show(visit, form, 422)
    try:
        found = await actions.reconcile(visit.backend, visit.who, job, data)
    except PaylatchError as error:
        return await _show(visit, form, 422, doubt=str(error))
    except actions.CutOff as cut_off:
        return await _show(visit, form, 503, cut_off=cut_off)
    is_overtaken = bool(visit.field("fingerprint")) and not found.is_imported
    return await _show(visit, form, 409 if is_overtaken else 200, found=found)


@router.get("/books/statement")
async def statement_page(visit: Reader, funding: str = "") -> Response:
    form = StatementForm(visit)
    form.values["funding"] = funding
    return await _show(visit, form)


@router.post("/books/statement")
async def preview(visit: Reader) -> Response:
    visit.who = replace(visit.who, has_left=visit.request.is_disconnected)
    return await _reconcile(visit, None)


@router.post("/books/statement/import")
async def import_statement(visit: _Importer) -> Response:
    """It goes on to its end, even if the browser has gone."""
    return await _reconcile(visit, visit.field("fingerprint"))


async def _show_layout(visit: Visit, id: str, form: StatementForm) -> Response:
    await visit.read(lambda account: check_funding(account, id))
    return visit.page(
        "books/layout.html",
        422 if form.mistakes else 200,
        source=(await funding_books(visit))[id],
        banks=_BANKS,
        form=form.values,
        mistakes=form.mistakes,
    )


@router.get("/books/layouts/{funding}")
async def layout_page(funding: Id, visit: Reader) -> Response:
    return await _show_layout(visit, funding, StatementForm(visit))


@router.post("/books/layouts/{funding}")
async def keep_layout(funding: Id, visit: Giving[KeepLayout]) -> Response:
    form = StatementForm(visit)
    text = form.layout(await visit.read(lambda account: account.layouts.get(funding) or ""))
    if len(text) > MOST_LAYOUT_CHARACTERS:
        form.mistakes["layout_file"] = N_("A layout has at most 8,000 characters.")
    elif text or form.values.get("layout") == "own":
        try:
            await asyncio.to_thread(parse_layout, text, layouts.NAME)
        except BadLayout as error:
            form.mistakes["layout_file"] = str(error)
    if form.mistakes:
        return await _show_layout(visit, funding, form)
    await visit.backend.command(visit.who, KeepLayout(funding, text))
    notice = N_("The layout is kept.") if text else N_("No layout is kept.")
    return visit.redirect(f"{ROOT}/books/layouts/{funding}", notice)
