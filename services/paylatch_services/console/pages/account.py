"""The account as a whole: its funding, its caps, and erasing its free text."""

from typing import Annotated, Final

from fastapi import APIRouter, Response

from paylatch_schemas.commands import EraseText, SetAccountCaps
from paylatch_schemas.money import format_amount
from paylatch_schemas.policy import Caps
from paylatch_services.console import typed
from paylatch_services.console.access import Owner, Reader, giving
from paylatch_services.console.forms import Mistakes
from paylatch_services.console.language import N_
from paylatch_services.console.policy_form import Form
from paylatch_services.console.visit import ROOT, Visit
from paylatch_services.operations.caps import CapsDocument, account_budgets
from paylatch_services.operations.erasure import erase_account
from paylatch_streams.core.account import Account

router = APIRouter()

_PAGE: Final = f"{ROOT}/account"
_MOST_ROWS: Final = 200  # More than there are currencies.
_CHANGED: Final = N_("The caps changed after you opened the form, so yours were not saved.")
_TWICE: Final = N_("This currency has another row.")


@router.get("/account")
async def account_page(visit: Reader) -> Response:
    setup, budgets = await visit.read(lambda account: (account.setup, account_budgets(account)))
    return visit.page("account/page.html", setup=setup, budgets=budgets)


def _caps_form(account: Account) -> Form:
    """It has a row for each currency that an agent may spend, so that none is forgotten."""
    agents = (each.id for each in account.agents.values() if not each.retired)
    spendable = {code for agent in agents for code in account.policy_of(agent).currencies}
    rows = {code: Caps(code) for code in sorted(spendable)}
    rows |= {caps.currency: caps for caps in account.setup.caps}
    pairs = [("seen_seq", str(account.setup.caps_seq))]
    for row, caps in enumerate(rows.values()):
        pairs.append((f"{row}.currency", caps.currency))
        for name, minor in (("daily", caps.daily_minor), ("monthly", caps.monthly_minor)):
            pairs.append((f"{row}.{name}", format_amount(minor, caps.currency) if minor else ""))
    return Form(pairs)


def _rows_in(form: Form) -> list[int]:
    names = CapsDocument.model_fields
    return [row for row in range(_MOST_ROWS) if any(form.get(f"{row}.{it}") for it in names)]


def _caps_page(visit: Visit, form: Form, mistakes: Mistakes) -> Response:
    rows = _rows_in(form)
    values = {"rows": [*rows, max(rows, default=-1) + 1], "form": form, "mistakes": mistakes}
    return visit.page("account/caps.html", 422 if mistakes else 200, **values)


@router.get("/account/caps")
async def caps_page(visit: Owner) -> Response:
    return _caps_page(visit, await visit.read(_caps_form), Mistakes())


@router.post("/account/caps")
async def set_caps(visit: Annotated[Visit, giving(SetAccountCaps, when_late=_CHANGED)]) -> Response:
    mistakes, caps = Mistakes(), dict[str, Caps]()
    for row in _rows_in(visit.form):
        amounts = {it: typed.amount(visit.field(f"{row}.{it}")) for it in ("daily", "monthly")}
        if not any(amounts.values()):
            continue
        currency, in_row = visit.field(f"{row}.currency").upper(), Mistakes()
        if currency in caps:
            in_row["currency"] = _TWICE
        with in_row.noted():
            given = {name: text for name, text in amounts.items() if text}
            caps[currency] = CapsDocument(currency=currency, **given).to_caps()
        mistakes.update({f"{row}.{name}": wrong for name, wrong in in_row.items()})
    if mistakes:
        return _caps_page(visit, visit.form, mistakes)
    await visit.backend.command(visit.who, SetAccountCaps(tuple(caps.values())))
    return visit.redirect(_PAGE, N_("The caps are saved."))


@router.get("/account/erase")
async def erasing_page(visit: Owner) -> Response:
    return visit.page("account/erase.html")


@router.post("/account/erase")
async def erase_text(visit: Annotated[Visit, giving(EraseText, only={"owner"})]) -> Response:
    if (await erase_account(visit.backend, visit.who)).more:
        return visit.redirect(f"{_PAGE}/erase", N_("A part is erased. Erase again for the rest."))
    return visit.redirect(_PAGE, N_("The account's free text is erased."))
