"""Creating an agent: a starter policy or a few amounts, a review of every rule, then its token."""

from functools import cache, partial
from typing import Any, Final

from fastapi import APIRouter, Response
from ruamel.yaml import YAML

from paylatch_common.policy_files import policy_json
from paylatch_common.policy_files.starters import Starter
from paylatch_schemas.commands import CreateAgent
from paylatch_schemas.documents.policy import PolicyDocument
from paylatch_schemas.identifiers import agent_credential
from paylatch_schemas.policy import Policy
from paylatch_services.console.access import Giving, Owner
from paylatch_services.console.fleet import payee_choices
from paylatch_services.console.forms import ID_TAKEN, Mistakes, is_taken, new_id
from paylatch_services.console.outlook import Doubts, Limits
from paylatch_services.console.policy_form import Form, at_its_input, fields_in
from paylatch_services.console.visit import Visit
from paylatch_services.operations import accounts
from paylatch_streams.core.access.credentials import FIRST_KEY
from paylatch_streams.core.account import Account
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.ledger.clock import wall_ms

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
    """The review carries the form's fields, and sends them again with the next `step`."""
    mistakes, step = Mistakes(), visit.field("step")
    with mistakes.noted("id"):
        id = new_id(visit)
        if await is_taken(visit, agent_credential(id, FIRST_KEY)):
            mistakes["id"] = ID_TAKEN
    with mistakes.noted(place=partial(at_its_input, visit.form)):
        policy = accounts.sendable(_typed(visit))
    if mistakes or step == "edit":
        return await _form(visit, visit.form, mistakes)
    if step != "create":
        return await _review(visit, id, policy)
    try:
        token = await accounts.add_agent(visit.backend, visit.who, id, PolicyDocument.of(policy))
    except Refusal as refusal:
        if refusal.code != "already_exists":
            raise
        return await _form(visit, visit.form, Mistakes(id=ID_TAKEN))
    return visit.page("agents/token.html", 201, id=id, token=token)


def _typed(visit: Visit) -> PolicyDocument:
    typed = fields_in(visit.form, visit.timezone)
    fields = _starters().get(visit.field("starter"), {}) | {"currency": ""}
    # The starter's figures hold in every currency. Otherwise "signs every payment" would not.
    figures = {name: fields[name] for name in _AMOUNTS if name in fields}
    fields["other_currencies"] = [figures | each for each in typed.get("other_currencies", ())]
    return PolicyDocument.model_validate(fields | {it: typed[it] for it in _ASKED if it in typed})


async def _review(visit: Visit, id: str, policy: Policy) -> Response:
    def look(account: Account) -> dict[str, object]:
        in_each = map(policy.in_currency, policy.currencies)
        return {
            "setup": account.setup,
            "limits": [Limits.of(account, each, wall_ms()) for each in in_each],
        }

    words, doubts = policy_json(PolicyDocument.of(policy)), await Doubts.of(visit, policy)
    return visit.page(
        "agents/review.html", id=id, policy=words, doubts=doubts, **await visit.read(look)
    )
