"""The first page: all that waits for whoever is signed in."""

from typing import Final

from fastapi import APIRouter, Response

from paylatch_services.console.access import SignedIn
from paylatch_services.console.keyring import Keyring, keys_in_force
from paylatch_services.console.waiting import (
    PaymentRow,
    RequestRow,
    changed_payees,
    waiting_payments,
)
from paylatch_services.operations import cases
from paylatch_services.operations.deliveries import undelivered_mail
from paylatch_services.operations.payee_requests import all_waiting
from paylatch_streams.archive.database import Archive
from paylatch_streams.core.account import Account

router = APIRouter()

_MOST_COUNTED: Final = 50  # Of each kind. One more is read, to tell that there are more.


def _to_sign(archive: Archive, account: Account, person: str) -> dict[str, object]:
    """What this person has yet to sign comes first, and of that what expires first."""
    payments = waiting_payments(archive, account, None, _MOST_COUNTED + 1)
    payments.sort(key=lambda it: (bool(it.tally and person in it.tally.people), it.deadline_ms))
    requests = [RequestRow.of(account, it) for it in all_waiting(account)[: _MOST_COUNTED + 1]]
    requests.sort(key=lambda it: (person in it.tally.people, it.request.expires_at_ms))
    return {"payments": payments, "requests": requests, "changed": changed_payees(archive, account)}


def _to_answer(archive: Archive, account: Account) -> dict[str, object]:
    held = archive.keys(account.inbox.name, account.id, "", _MOST_COUNTED + 1)
    runs = (account.runs[id] for id in account.open_runs.values())
    unconfirmed = (run for run in runs if run.status == "unconfirmed")
    return {
        "inbox": [account.tasks[account.inbox[key]] for key in held],
        "runs": [
            (run, account.mandates[run.mandate].terms)
            for run in sorted(unconfirmed, key=lambda run: run.due_at_ms)
        ],
    }


@router.get("/")
async def first_page(visit: SignedIn) -> Response:
    archive, role, open_cases = visit.backend.history.archive, visit.who.role, []
    if role != "approver":
        query = cases.CasesQuery(cursor=None, limit=_MOST_COUNTED + 1)
        open_cases = (await cases.page(visit.backend, visit.who, query)).items

    def look(account: Account) -> dict[str, object]:
        keys = keys_in_force(account).values() if role == "owner" else ()
        return {
            **_to_sign(archive, account, visit.me.id),
            **({"inbox": [], "runs": []} if role == "approver" else _to_answer(archive, account)),
            "cases": [(c, c.intent_id and PaymentRow.of(account, c.intent_id)) for c in open_cases],
            "keys": [key for key in keys if key.waits and key.person != visit.me.id],
            "setup": account.setup,
            "has_agents": bool(archive.keys(account.agents.name, account.id, "", 1)),
        }

    shown, keyring = await visit.read(look), await Keyring.of(visit)
    shown["undelivered"] = (
        await undelivered_mail(visit.backend, visit.who) if role == "owner" else {}
    )
    return visit.page("home/page.html", most_counted=_MOST_COUNTED, keyring=keyring, **shown)
