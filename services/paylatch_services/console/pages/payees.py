"""Whom the account can pay, and where their money goes."""

from typing import Annotated, Final

from fastapi import APIRouter, Response

from paylatch_schemas.commands import RetirePayee, SavePayee
from paylatch_schemas.documents.fields import Id
from paylatch_schemas.payments import Destination
from paylatch_schemas.record import canonical, sha256_hex
from paylatch_services.console.access import Giving, Owner, Reader, giving
from paylatch_services.console.fleet import Search
from paylatch_services.console.forms import ID_TAKEN, Mistakes, new_id
from paylatch_services.console.language import N_
from paylatch_services.console.policy_form import Form
from paylatch_services.console.typed_names import as_typed, names_in
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations.paging import Paging, page_of_table
from paylatch_services.operations.payees import PayeeDocument, PayeeView, is_found_by, ways_to
from paylatch_streams.core.account import Account, find_payee, refuse_retired_payee
from paylatch_streams.core.accounts.payees.counterparty import sharing_a_destination
from paylatch_streams.core.accounts.payees.requests import agents_listing
from paylatch_streams.core.accounts.payees.state import Payee

router = APIRouter()

_ON_A_PAGE: Final = 50
_DESTINATION: Final = "destinations."
_ADDED: Final = N_("The payee is added. An agent can pay it once its policy lists it.")
_SHARED: Final = N_(
    "The payee is saved. Another payee has the same destination, so payments to the two are "
    "compared."
)
_CHANGED: Final = N_("The payee changed after you opened the form, so your changes were not saved.")
_ONE_CATEGORY: Final = N_(
    "A payee has one category, and this may be several. Keep one, or put it in double quotes if "
    "it is meant just as it stands."
)


@router.get("/payees")
async def payees_page(
    visit: Reader, q: Search = "", retired: bool = False, cursor: str | None = None
) -> Response:
    def wanted(_: Account, payee: Payee) -> bool:
        return is_found_by(q, payee) if q.strip() else payee.retired == retired

    paging = Paging(cursor=cursor, limit=_ON_A_PAGE)
    page = await page_of_table(
        visit.backend, visit.who, paging, lambda account: account.payees, PayeeView.of, wanted
    )
    return visit.page("payees/list.html", page=page, q=q.strip(), retired=retired)


@router.get("/payees/{id}")
async def payee_page(visit: Reader, id: Id) -> Response:
    def look(account: Account) -> dict[str, object]:
        payee, paying = find_payee(account, id), agents_listing(account, id)
        working = (agent.id for agent in account.agents.values() if not agent.retired)
        return {
            "payee": PayeeView.of(account, payee),
            "ways": ways_to(account, payee, payee.destinations),
            "paying": paying,
            "others": sorted(set(working).difference(paying)),
        }

    return visit.page("payees/one.html", **await visit.read(look))


@router.get("/payees-new")
async def new_payee_page(visit: Owner) -> Response:
    return await _form(visit, None, Form(), Mistakes())


@router.post("/payees-new")
async def add_payee(visit: Annotated[Visit, giving(SavePayee, when_late=ID_TAKEN)]) -> Response:
    mistakes, id = Mistakes(), ""
    with mistakes.noted("id"):
        id = new_id(visit)
    command = _typed(visit, id, mistakes)
    earlier = await visit.read(lambda account: account.payees.get(id))
    # If it is just what this form asks for, the form has been sent twice.
    if earlier and (earlier.retired or command != _saving(earlier)):
        mistakes["id"] = ID_TAKEN
    if command is None or mistakes:
        return await _form(visit, None, visit.form, mistakes)
    return await _save(visit, command, _ADDED)


@router.get("/payees/{id}/edit")
async def edit_payee_page(visit: Owner, id: Id) -> Response:
    payee = await _working(visit, id)
    saved = {"name": payee.name, "category": as_typed(payee.category) if payee.category else ""}
    saved |= {_DESTINATION + each.rail: each.address for each in payee.destinations}
    return await _form(visit, payee, Form(saved, seen_seq=str(payee.changed_seq)), Mistakes())


@router.post("/payees/{id}/edit")
async def change_payee(
    visit: Annotated[Visit, giving(SavePayee, when_late=_CHANGED)], id: Id
) -> Response:
    payee, mistakes = await _working(visit, id), Mistakes()
    if (command := _typed(visit, id, mistakes)) is None:
        return await _form(visit, payee, visit.form, mistakes)
    is_stale = payee.changed_seq > visit.seen_seq  # The ledger refuses it, so nobody is asked.
    if set(payee.destinations) != set(command.destinations) and not is_stale:
        ways = await visit.read(lambda account: ways_to(account, payee, command.destinations))
        # It counts for this page alone: not for other values, nor once the funding has changed.
        shown = sha256_hex(canonical((payee.changed_seq, command, list(map(tuple, ways)))))
        if visit.field("confirmed") != shown:
            values = {"payee": payee, "after": command, "ways": ways, "shown": shown}
            return visit.page("payees/confirm.html", **values)
    return await _save(visit, command, N_("The payee is saved."))


@router.get("/payees/{id}/retire")
async def retire_payee_page(visit: Owner, id: Id) -> Response:
    payee = await _working(visit, id)
    paying = await visit.read(lambda account: agents_listing(account, id))
    return visit.page("payees/retire.html", payee=payee, paying=paying)


@router.post("/payees/{id}/retire")
async def retire_payee(visit: Giving[RetirePayee], id: Id) -> Response:
    await visit.backend.command(visit.who, RetirePayee(id))
    return visit.redirect(f"{ROOT}/payees", N_("The payee is retired."))


async def _working(visit: Visit, id: str) -> Payee:
    def look(account: Account) -> Payee:
        refuse_retired_payee(account, id)
        return find_payee(account, id)

    return await visit.read(look)


def _saving(payee: Payee) -> SavePayee:
    return SavePayee(payee.id, payee.name, payee.destinations, payee.category)


async def _save(visit: Visit, command: SavePayee, notice: str) -> Response:
    await visit.backend.command(visit.who, command)
    twins = await visit.read(lambda a: sharing_a_destination(a, a.payees[command.payee]))
    return visit.redirect(f"{ROOT}/payees/{command.payee}", _SHARED if twins else notice)


def _addresses(form: Form) -> dict[str, str]:
    """By rail. A rail that has lost its funding since the form was opened still counts."""
    ours = (name for name in form if name.startswith(_DESTINATION) and form[name].strip())
    return {name.removeprefix(_DESTINATION): form[name].strip() for name in sorted(ours)}


async def _form(visit: Visit, payee: Payee | None, form: Form, mistakes: Mistakes) -> Response:
    funded = await visit.read(lambda account: {each.rail for each in account.setup.funding})
    rails = sorted(funded.union(_addresses(form)))
    values = {"payee": payee, "form": form, "mistakes": mistakes, "rails": rails}
    return visit.page("payees/edit.html", 422 if mistakes else 200, **values)


def _typed(visit: Visit, id: str, mistakes: Mistakes) -> SavePayee | None:
    """What the form asks for, or None once it has a mistake."""
    addresses = {}
    for rail, text in _addresses(visit.form).items():
        with mistakes.noted():
            field = _DESTINATION + rail
            addresses[rail] = visit.backend.spelled_for(rail, "destination", text, field)
    categories = names_in(visit.field("category"))
    if categories is None or len(categories) > 1:
        mistakes["category"] = _ONE_CATEGORY
    name, category = visit.field("name"), categories[0] if categories else None
    with mistakes.noted():
        PayeeDocument(name=name, category=category, destinations=addresses)
        visit.backend.check_payee_name(name, addresses)
    destinations = tuple(Destination(*each) for each in addresses.items())
    return None if mistakes else SavePayee(id, name, destinations, category)
