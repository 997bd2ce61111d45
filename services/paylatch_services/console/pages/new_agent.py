"""Creating an agent from a starter policy or a few amounts. Its token is shown once."""

from functools import cache, partial
from typing import Any, Final

from fastapi import APIRouter, Response
from ruamel.yaml import YAML

from paylatch_common.policy_files import policy_json
from paylatch_common.policy_files.starters import Starter
from paylatch_schemas.commands import CreateAgent
from paylatch_schemas.documents.policy import PolicyDocument
from paylatch_services.console.access import Giving, Owner
from paylatch_services.console.fleet import payee_choices
from paylatch_services.console.forms import Mistakes, new_id
from paylatch_services.console.language import N_
from paylatch_services.console.policy_form import Form, at_its_input, fields_in
from paylatch_services.console.visit import Visit
from paylatch_services.operations import accounts
from paylatch_streams.core.refusals import Refusal

router = APIRouter()

_AMOUNTS: Final = ("per_payment", "daily", "monthly", "approval_above", "new_payee_cap")
_ASKED: Final = (
    "currency",
    "payees",
    "origins",
    "per_payment",
    "daily",
    "monthly",
    "approval_above",
)


@cache
def _starters() -> dict[str, dict[str, Any]]:
    """With whole amounts, which every currency can take."""
    starters = {}
    for starter in Starter:
        fields = policy_json(PolicyDocument.model_validate(YAML(typ="safe").load(starter.text)))
        whole = {name: fields[name].removesuffix(".00") for name in _AMOUNTS}
        starters[starter.value] = fields | whole
    return starters


async def _form(visit: Visit, form: Form, mistakes: Mistakes) -> Response:
    payees = await payee_choices(visit, form)
    values = {"form": form, "mistakes": mistakes, "payees": payees, "starters": _starters()}
    return visit.page("agents/new.html", 422 if mistakes else 200, **values)


@router.get("/agents-new")
async def new_agent_page(visit: Owner) -> Response:
    return await _form(visit, Form(starter=Starter.SUPERVISED.value, currency="EUR"), Mistakes())


@router.post("/agents-new")
async def add_agent(visit: Giving[CreateAgent]) -> Response:
    typed, mistakes = fields_in(visit.form, visit.timezone), Mistakes()
    fields = _starters().get(visit.field("starter"), {}) | {"currency": ""}
    # The starter's figures hold in every currency. Otherwise "signs every payment" would not.
    figures = {name: fields[name] for name in _AMOUNTS if name in fields}
    fields["other_currencies"] = [figures | each for each in typed.get("other_currencies", ())]
    with mistakes.noted("id"):
        id = new_id(visit)
    with mistakes.noted(place=partial(at_its_input, visit.form)):
        policy = PolicyDocument.model_validate(
            fields | {name: typed[name] for name in _ASKED if name in typed}
        )
    if not mistakes:
        try:
            token = await accounts.add_agent(visit.backend, visit.who, id, policy)
        except Refusal as refusal:
            if refusal.code != "already_exists":
                raise
            mistakes["id"] = N_("This ID is taken. Choose another.")
        else:
            return visit.page("agents/token.html", 201, id=id, token=token)
    return await _form(visit, visit.form, mistakes)
