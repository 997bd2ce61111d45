"""Changing a policy: a form, then a review with a backtest, then saving what was reviewed.

The form and the review change nothing, so an auditor may use them too.
"""

from functools import partial
from typing import Annotated, Final

from fastapi import APIRouter, Response

from paylatch_common.policy_files import policy_json
from paylatch_common.policy_files.changes import changes
from paylatch_schemas.commands import SetPolicy
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.documents.policy import PolicyDocument
from paylatch_services.console.access import Reader, giving
from paylatch_services.console.fleet import payee_choices
from paylatch_services.console.forms import Mistakes
from paylatch_services.console.language import N_
from paylatch_services.console.outlook import Doubts
from paylatch_services.console.policy_form import Form, at_its_input, fields_in, form_of, unclear_in
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations.accounts import sendable
from paylatch_services.operations.agents.backtests import backtest
from paylatch_streams.core.account import find_agent
from paylatch_streams.core.refusals import Refusal

router = APIRouter()

_CHANGED: Final = N_("The policy changed after you reviewed yours, so yours was not saved.")


async def _present(visit: Visit, id: str) -> tuple[int, PolicyDocument]:
    """The policy, and the entry that last set it."""
    return await visit.read(
        lambda account: (
            find_agent(account, id).policy_seq,
            PolicyDocument.of(account.policy_of(id)),
        )
    )


async def _form(visit: Visit, id: str, form: Form, seq: int, mistakes: Mistakes) -> Response:
    payees = await payee_choices(visit, form)
    values = {"id": id, "form": form, "seen_seq": seq, "mistakes": mistakes, "payees": payees}
    return visit.page("policies/edit.html", 422 if mistakes else 200, **values)


def _draft(visit: Visit) -> PolicyDocument:
    return PolicyDocument.model_validate_json(visit.field("draft"))


@router.get("/agents/{id}/policy")
async def policy_page(visit: Reader, id: Id) -> Response:
    seq, policy = await _present(visit, id)
    return await _form(visit, id, form_of(policy, visit.timezone), seq, Mistakes())


@router.post("/agents/{id}/policy/edit")
async def keep_editing(visit: Reader, id: Id) -> Response:
    await _present(visit, id)
    form = form_of(_draft(visit), visit.timezone)
    return await _form(visit, id, form, visit.seen_seq, Mistakes())


@router.post("/agents/{id}/policy/review")
async def review_policy(visit: Reader, id: Id) -> Response:
    """Compares with the policy as it is now, which may be newer than the form."""
    seq, present = await _present(visit, id)
    mistakes = Mistakes(unclear_in(visit.form, visit.timezone))
    with mistakes.noted(place=partial(at_its_input, visit.form)):
        typed = sendable(PolicyDocument.model_validate(fields_in(visit.form, visit.timezone)))
    if mistakes:
        return await _form(visit, id, visit.form, visit.seen_seq, mistakes)
    draft = PolicyDocument.of(typed)
    before, after = policy_json(present), policy_json(draft)
    found, report, no_report = changes(before, after), None, None
    if found:
        try:
            report = await backtest(visit.backend, visit.who, id, draft)
        except Refusal as refusal:  # A long history must not stand in the way of a tighter policy.
            if refusal.code != "too_many":
                raise
            no_report = refusal.detail
    return visit.page(
        "policies/review.html",
        id=id,
        before=before,
        after=after,
        changes=found,
        report=report,
        no_report=no_report,
        draft=draft.model_dump_json(exclude_none=True),
        seen_seq=seq,
        is_overtaken=seq > visit.seen_seq,
        doubts=await Doubts.of(visit, typed),
    )


@router.post("/agents/{id}/policy")
async def save_policy(
    visit: Annotated[Visit, giving(SetPolicy, when_late=_CHANGED)], id: Id
) -> Response:
    await visit.backend.command(visit.who, SetPolicy(id, sendable(_draft(visit))))
    return visit.redirect(f"{ROOT}/agents/{id}", N_("The policy is saved."))
