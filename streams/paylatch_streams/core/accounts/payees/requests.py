"""An agent asks for a new payee, or for another destination. People sign, or nothing changes."""

from typing import Final, Literal

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.payments import Destination
from paylatch_schemas.signed_statements import PayeeRequestStatement, Verdict
from paylatch_schemas.times import format_time
from paylatch_streams.core.access.approvers import check_signature
from paylatch_streams.core.account import Account, find_payee_request, refuse_retired_payee
from paylatch_streams.core.accounts.payees.changes import check_name_fits
from paylatch_streams.core.accounts.payees.evolve import sign_changes
from paylatch_streams.core.accounts.payees.state import (
    PayeeRequest,
    RequestSigning,
    destination_key,
)
from paylatch_streams.core.accounts.policies import check_room_for
from paylatch_streams.core.declarations import APPLY, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.refusals import Refusal, invalid
from paylatch_streams.core.tables import Stamp

RequestStatus = Literal["awaiting_approval", "approved", "rejected", "expired", "cancelled"]

MOST_WAITING: Final = 20  # Of one agent. Each asks for a person's attention.


def status_of(account: Account, request: PayeeRequest, now_ms: int) -> RequestStatus:
    if request.outcome is not None:
        return request.outcome
    if now_ms >= request.expires_at_ms:
        return "expired"
    # A rotation counts too: a thief of the old token may have asked.
    has_key = account.credentials[request.credential].changed_seq < request.seq
    may_ask = has_key and account.policy_of(request.agent).may_request_payees
    is_open = may_ask and not (request.is_overruled or account.is_retired_payee(request.payee))
    return "awaiting_approval" if is_open else "cancelled"


def waiting_requests(account: Account, agent: str, now_ms: int) -> list[PayeeRequest]:
    listed = (account.payee_requests[payee] for payee in account.payees_asked_by.get(agent) or ())
    ours = (each for each in listed if each.agent == agent)
    return [each for each in ours if status_of(account, each, now_ms) == "awaiting_approval"]


def request_payee(
    account: Account, command: commands.RequestPayee, envelope: Envelope
) -> list[Event]:
    agent, now_ms = account.agents[envelope.agent or ""], envelope.now_ms
    policy = account.policy_of(agent.id)
    if not policy.may_request_payees:
        detail = "This agent's policy lacks `may_request_payees`. Ask the user to add the payee."
        raise Refusal("forbidden", "forbidden", detail)
    refuse_retired_payee(account, command.payee)
    asked = (agent.id, command.name, command.destinations, command.category)
    if (earlier := account.payee_requests.get(command.payee)) is not None:
        status = status_of(account, earlier, now_ms)
        is_same = (earlier.agent, earlier.name, earlier.destinations, earlier.category) == asked
        if is_same and _still_answers(account, earlier, status):
            return []
        if status == "awaiting_approval" and earlier.agent != agent.id:
            detail = f"Another agent has asked for {command.payee!r}. Retry once that is answered."
            raise Refusal("conflict", "already_requested", detail, "id")
    if agent.is_frozen:
        raise Refusal("conflict", "agent_paused", "A paused agent can ask for no payee.")
    others = (each for each in waiting_requests(account, agent.id, now_ms) if each != earlier)
    if len(list(others)) >= MOST_WAITING:
        detail = f"{MOST_WAITING} of this agent's requests wait for a person. Retry this one later."
        raise Refusal("too_many", "too_many_open", detail)
    check_room_for(policy, command.payee)
    _check_destinations(account, command)
    _check_is_not_meant_for_others(account, command.payee, agent.id)
    expires_at_ms = now_ms + policy.approval_ttl_s * 1000
    return [events.PayeeRequested(command.payee, *asked, envelope.credential, expires_at_ms)]


def _still_answers(account: Account, earlier: PayeeRequest, status: RequestStatus) -> bool:
    """Whether a repeat gets the earlier request's outcome. A person's "no" is not asked again."""
    if status != "approved":
        return status in ("awaiting_approval", "rejected")
    is_saved = set(earlier.destinations) <= set(account.payees[earlier.payee].destinations)
    return is_saved and earlier.payee in account.policy_of(earlier.agent).payees


def _check_destinations(account: Account, command: commands.RequestPayee) -> None:
    rails = [each.rail for each in command.destinations]
    if not rails or len(set(rails)) < len(rails):
        raise invalid("destinations", "give one or more, each on another rail")
    used = dict.fromkeys(funding.rail for funding in account.setup.funding)
    for rail in rails:
        if rail not in used:
            raise invalid("destinations", f"the account pays over {', '.join(used)}, not {rail}")
    check_name_fits(account, command.name, command.destinations)


def agents_listing(account: Account, payee_id: str) -> list[str]:
    agents = (agent.id for agent in account.agents.values() if not agent.retired)
    return [agent for agent in agents if payee_id in account.policy_of(agent).payees]


def _check_is_not_meant_for_others(account: Account, payee_id: str, agent: str) -> None:
    """Their money would follow it too, and nobody would be shown that."""
    if account.payees.get(payee_id) is None and set(agents_listing(account, payee_id)) - {agent}:
        detail = f"Another agent's policy lists {payee_id!r}, so only the owner can save it."
        raise Refusal("conflict", "listed_by_another", detail, "id")


def approvals_needed_for(account: Account, request: PayeeRequest) -> int:
    """As many as the strictest of the agents that would pay it."""
    agents = (request.agent, *agents_listing(account, request.payee))
    return max(account.policy_of(agent).approvals_required for agent in agents)


def as_saved(account: Account, request: PayeeRequest) -> events.PayeeSaved:
    """What an approval saves. A payee keeps what the request does not mention."""
    payee = account.payees.get(request.payee)
    kept: tuple[Destination, ...] = payee.destinations if payee else ()
    by_rail = {each.rail: each for each in (*kept, *request.destinations)}
    category = request.category or (payee.category if payee else None)
    return events.PayeeSaved(request.payee, request.name, tuple(by_rail.values()), category)


def _payee_seq(account: Account, request: PayeeRequest) -> int:
    payee = account.payees.get(request.payee)
    return payee.changed_seq if payee else 0


def request_statement(
    account: Account, request: PayeeRequest, verdict: Verdict, now_ms: int
) -> PayeeRequestStatement:
    if (status := status_of(account, request, now_ms)) != "awaiting_approval":
        detail = f"The request for {request.payee!r} is {status}, so there is nothing to sign."
        raise Refusal("conflict", "not_awaiting_approval", detail)
    payee = account.payees.get(request.payee)
    return PayeeRequestStatement(
        ledger_id=account.ledger_id,
        account=account.id,
        expires_at=format_time(request.expires_at_ms),
        payee=request.payee,
        agent=request.agent,
        name=request.name,
        category=as_saved(account, request).category,
        old={each.rail: each.address for each in (payee.destinations if payee else ())},
        new={each.rail: each.address for each in request.destinations},
        request_seq=request.seq,
        payee_seq=_payee_seq(account, request),
        verdict=verdict,
    )


def people_approving_request(account: Account, request: PayeeRequest) -> set[str]:
    """Who approved it for the payee as it now stands, with a key that is still enrolled."""
    return {
        account.approvers[each.signed.approver].person
        for each in request.signings
        if (each.verdict, each.payee_seq) == ("approve", _payee_seq(account, request))
        and account.vouches(each.signed)
    }


def answer_payee_request(
    account: Account, command: commands.AnswerPayeeRequest, envelope: Envelope
) -> list[Event]:
    request, now_ms = find_payee_request(account, command.payee), envelope.now_ms
    request_statement(account, request, "approve", now_ms)  # Refuses unless it is open.
    statement, signature = check_signature(
        account,
        command.signed,
        PayeeRequestStatement,
        lambda presented: request_statement(account, request, presented.verdict, now_ms),
        now_ms,
    )
    signed = events.PayeeRequestSigned(request.payee, statement.verdict, signature)
    if statement.verdict == "reject":
        return [signed]
    _check_is_not_meant_for_others(account, request.payee, request.agent)
    policy, people = account.policy_of(request.agent), people_approving_request(account, request)
    person = account.approvers[signature.approver].person
    if len(people | {person}) < approvals_needed_for(account, request):
        if person in people:
            detail = f"{person!r} has approved this already. It needs someone else's signature."
            raise Refusal("conflict", "already_approved", detail, "approver")
        return [signed]
    granted: list[Event] = [signed, as_saved(account, request)]
    if request.payee not in policy.payees:
        check_room_for(policy, request.payee)
        version = account.agents[request.agent].policy_version + 1
        wider = policy.with_payee(request.payee, allowed=True)
        granted.append(events.PolicySet(request.agent, version, wider))
    return [*granted, events.PayeeRequestGranted(request.payee)]


def _names_of(request: events.PayeeRequested | PayeeRequest) -> list[str]:
    """An ID holds no slash, so it is never taken for a destination."""
    destinations = (destination_key(each.rail, each.address) for each in request.destinations)
    return [request.payee, *destinations]


def _requested(account: Account, event: events.PayeeRequested, stamp: Stamp) -> None:
    request = PayeeRequest(
        event.payee,
        event.agent,
        event.credential,
        event.name,
        event.destinations,
        event.category,
        stamp.seq,
        stamp.at_ms,
        event.expires_at_ms,
        follows_rejection=any(map(account.rejected_payees.get, _names_of(event))),
    )
    waiting = (each.payee for each in waiting_requests(account, event.agent, stamp.at_ms))
    account.payees_asked_by.put(event.agent, list(dict.fromkeys((*waiting, event.payee))))
    account.payee_requests.put(event.payee, request)


def _signed(account: Account, event: events.PayeeRequestSigned, stamp: Stamp) -> None:
    request = account.payee_requests.edit(event.payee)
    payee_seq = _payee_seq(account, request)
    signing = RequestSigning(event.verdict, event.signed, payee_seq, stamp.at_ms, stamp.attachment)
    request.signings += (signing,)
    if event.verdict == "reject":
        request.outcome = "rejected"
        for name in _names_of(request):
            account.rejected_payees.put(name, True)


def _granted(account: Account, event: events.PayeeRequestGranted, stamp: Stamp) -> None:
    request = account.payee_requests.edit(event.payee)
    last = request.signings[-1]
    approvals = (each.signed for each in request.signings if each.payee_seq == last.payee_seq)
    people = {account.approvers[it.approver].person for it in approvals if account.vouches(it)}
    request.outcome, request.approved_by = "approved", tuple(sorted(people))
    # An earlier change to the same address looked like none in the statement.
    changes = account.payees[event.payee].changes
    rails = {rail for rail, change in changes.items() if change.seq == stamp.seq}
    sign_changes(account, event.payee, last.signed, rails)


COMMANDS: Final = (
    Command(commands.RequestPayee, request_payee, roles={"agent"},
            emits=(events.PayeeRequested,), when_late=APPLY, is_stop=False),
    Command(commands.AnswerPayeeRequest, answer_payee_request, roles={"owner", "approver"},
            emits=(events.PayeeRequestSigned, events.PayeeSaved, events.PolicySet,
                   events.PayeeRequestGranted), when_late=APPLY, is_stop=False),
)  # fmt: skip

EVENTS: Final = (
    OnEvent(events.PayeeRequested, _requested, rechecks=Rechecks.NOTHING),
    OnEvent(events.PayeeRequestSigned, _signed, rechecks=Rechecks.NOTHING),
    OnEvent(events.PayeeRequestGranted, _granted, rechecks=Rechecks.NOTHING),
)
