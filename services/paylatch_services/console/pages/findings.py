"""Closing a case: a person's finding is reviewed, and then signed."""

from typing import Final

from fastapi import APIRouter, Response
from pydantic import ValidationError

from paylatch_schemas.commands import CloseCase
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.minting import attach
from paylatch_services.console.access import Giving, Owner
from paylatch_services.console.case_page import (
    LONGEST_NOTE,
    MISTAKES,
    mistakes_of,
    show_case,
    subject_named,
)
from paylatch_services.console.ceremonies import signed_in_form, signing_options
from paylatch_services.console.keyring import Keyring
from paylatch_services.console.language import N_
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations import cases
from paylatch_services.web import STATUS_OF
from paylatch_streams.core.cases.findings import finding_statement
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.ledger.clock import wall_ms

router = APIRouter()

_NOT_SIGNED: Final = N_("The signature was not accepted, and the case is still open.")
_TAKEN: Final = N_("That is the reference of another payment. Give this payment's own.")
_SIGN_AGAIN: Final = N_("The case changed, or the review was too old. Look again, then sign anew.")


def _note_mistake(visit: Visit) -> dict[str, str]:
    length = len(visit.field("note").replace("\r\n", "\n"))
    return {} if 0 < length <= LONGEST_NOTE else {"note": MISTAKES["note"]}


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
                subject_named(account, id),
            )
        )
    except ValidationError as error:
        return await show_case(visit, id, 422, errors | mistakes_of(error))
    except Refusal as refusal:
        errors |= {name: text for name, text in MISTAKES.items() if name == refusal.field}
        if refusal.code == "reference_taken":
            errors["provider_ref"] = _TAKEN
        return await show_case(visit, id, STATUS_OF[refusal.kind], errors)
    passkeys = (await Keyring.of(visit)).approving
    if errors or not passkeys:
        return await show_case(visit, id, 422, errors)
    options = signing_options(visit, statement.text, passkeys)
    return visit.page(
        "cases/review.html", **subject._asdict(), statement=statement, options=options
    )


@router.post("/cases/{id}/edit")
async def back_to_the_form(id: Id, visit: Owner) -> Response:
    return await show_case(visit, id)


@router.post("/cases/{id}/close")
async def close(id: Id, visit: Giving[CloseCase]) -> Response:
    if errors := _note_mistake(visit):
        return await show_case(visit, id, 422, errors)
    try:
        signed, _ = signed_in_form(visit)
        note = attach(note=visit.field("note").replace("\r\n", "\n"))
        await visit.backend.command(visit.who, CloseCase(id, signed), note)
    except Refusal as refusal:
        is_stale = refusal.kind == "conflict" or refusal.code == "wrong_statement"
        errors = {"signature": _SIGN_AGAIN if is_stale else _NOT_SIGNED}
        return await show_case(visit, id, STATUS_OF[refusal.kind], errors)
    return visit.redirect(f"{ROOT}/cases/{id}", N_("Your finding is signed and recorded."))
