"""An agent's request for a payee, and a person's answer, whichever protocol carries them."""

from collections.abc import Mapping
from typing import Final

from pydantic import BaseModel, Field

from paylatch_schemas import commands
from paylatch_schemas.documents.fields import Id, Line, PageId
from paylatch_schemas.signed_statements import PayeeRequestStatement
from paylatch_schemas.times import format_time
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.lookalikes import Lookalike, lookalikes_of
from paylatch_services.operations.paging import Page, Paging, cut_page
from paylatch_services.operations.payees import PayeeDocument, spelled_destinations
from paylatch_services.operations.payments.actions import note_with
from paylatch_streams.core.account import Account, find_payee_request
from paylatch_streams.core.accounts.payees.requests import (
    RequestStatus,
    agents_listing,
    approvals_needed_for,
    people_approving_request,
    status_of,
    waiting_requests,
)
from paylatch_streams.core.accounts.payees.state import PayeeRequest
from paylatch_streams.ledger.clock import wall_ms

_NEXT_STEP: Final[Mapping[RequestStatus, str]] = {
    "awaiting_approval": "Nothing has changed yet: a person must approve it, so tell the user, and "
    "check this same request before you pay.",
    "approved": "The payee was saved, and added to your policy: pay it under this ID.",
    "rejected": "A person rejected it, so tell the user, with any `rejection_note`, and do not ask "
    "again under another ID or name.",
    "expired": "Nobody answered in time: tell the user, and ask again if it is still wanted.",
    "cancelled": "It lapsed, because the key that asked was replaced, the payee was retired, or "
    "the policy no longer allows requests: tell the user.",
}


class PayeeRequestDocument(PayeeDocument):
    """Under the ID of a saved payee, it asks to change that payee, or to be allowed to pay it."""

    id: PageId = Field(description="The ID that the payee will have.")
    destinations: dict[Id, Line] = Field(
        min_length=1, max_length=commands.MOST_REQUESTED, description="An address for each rail."
    )


class SavedPayee(BaseModel):
    name: str
    category: str | None
    destinations: dict[str, str]
    paid_by: list[str] = Field(description="The agents whose policies list it.")


class RequestBriefing(BaseModel):
    """What the account knows, to hold the agent's words against."""

    saved: SavedPayee | None = Field(description="The payee that has this ID today.")
    lookalikes: list[Lookalike]
    follows_rejection: bool = Field(description="A person rejected this ID or destination before.")

    @classmethod
    def of(cls, account: Account, request: PayeeRequest) -> "RequestBriefing":
        payee = account.payees.get(request.payee)
        saved = payee and SavedPayee(
            name=payee.name,
            category=payee.category,
            destinations={each.rail: each.address for each in payee.destinations},
            paid_by=agents_listing(account, payee.id),
        )
        return cls(
            saved=saved,
            lookalikes=lookalikes_of(account, request),
            follows_rejection=request.follows_rejection,
        )


class PayeeRequestView(BaseModel):
    id: str
    agent: str
    name: str = Field(description="The agent's own word, as are the next two. Nobody checked it.")
    category: str | None
    destinations: dict[str, str]
    status: RequestStatus
    next_step: str
    approvals_required: int
    approved_by: list[str]
    rejection_note: str | None = None
    briefing: RequestBriefing | None = Field(description="While it waits. Not for agents.")
    expires_at: str
    created_at: str

    @classmethod
    def of(cls, account: Account, request: PayeeRequest, who: Principal) -> "PayeeRequestView":
        status = status_of(account, request, wall_ms())
        is_briefed = who.agent is None and status == "awaiting_approval"
        people = people_approving_request(account, request)
        return cls(
            id=request.payee,
            agent=request.agent,
            name=request.name,
            category=request.category,
            destinations={each.rail: each.address for each in request.destinations},
            status=status,
            next_step=_NEXT_STEP[status],
            approvals_required=approvals_needed_for(account, request),
            approved_by=sorted(request.approved_by or people),
            briefing=RequestBriefing.of(account, request) if is_briefed else None,
            expires_at=format_time(request.expires_at_ms),
            created_at=format_time(request.created_at_ms),
        )


async def request_payee(
    backend: Backend, who: Principal, document: PayeeRequestDocument
) -> tuple[PayeeRequestView, bool]:
    """The request, and whether it is new."""
    destinations = spelled_destinations(backend, document)
    command = commands.RequestPayee(document.id, document.name, destinations, document.category)
    reply = await backend.command(who, command)
    return await read_payee_request(backend, who, document.id), reply.appended


async def answer_payee_request(
    backend: Backend, who: Principal, command: commands.AnswerPayeeRequest, note: str | None
) -> PayeeRequestView:
    await backend.command(who, command, note_with(command.signed, PayeeRequestStatement, note))
    return await read_payee_request(backend, who, command.payee)


async def read_payee_request(backend: Backend, who: Principal, id: str) -> PayeeRequestView:
    def look(account: Account) -> tuple[PayeeRequestView, str | None]:
        request = find_payee_request(account, id, who.agent)
        note = request.signings[-1].attachment if request.outcome == "rejected" else None
        return PayeeRequestView.of(account, request, who), note

    view, note = await backend.read(who, look)
    view.rejection_note = (await backend.texts(who, note)).note
    return view


def all_waiting(account: Account, agent: str | None = None) -> list[PayeeRequest]:
    agents = [agent] if agent else [each.id for each in account.agents.values()]
    waiting = (each for one in agents for each in waiting_requests(account, one, wall_ms()))
    return sorted(waiting, key=lambda each: each.payee)


async def find_payee_requests(
    backend: Backend, who: Principal, paging: Paging
) -> Page[PayeeRequestView]:
    def look(account: Account) -> Page[PayeeRequestView]:
        later = [it for it in all_waiting(account, who.agent) if it.payee > (paging.cursor or "")]
        page, cursor = cut_page(later, paging.limit, lambda last: last.payee)
        return Page(items=[PayeeRequestView.of(account, each, who) for each in page], next=cursor)

    return await backend.read(who, look)
