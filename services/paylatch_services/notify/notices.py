"""Which facts become notices, and what those say.

They hold codes and figures. Of an agent's words they hold only a payment's reference and metadata,
what it asks for as a payee, and a purchase's URL, less its query.
"""

from collections.abc import Iterator
from typing import Final, NamedTuple

from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.money import format_amount
from paylatch_schemas.record import canonical
from paylatch_schemas.times import format_time, parse_time
from paylatch_schemas.webhooks import WebhookTerms
from paylatch_services.notify.kinds import KINDS, Heading, as_declared
from paylatch_services.notify.notice import Notice
from paylatch_services.operations.deliveries import Address
from paylatch_services.operations.payments.briefing import BriefingView, DestinationChangeView
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.changes import unsigned_changes
from paylatch_streams.core.accounts.payees.counterparty import sharing_a_destination
from paylatch_streams.core.accounts.payees.state import Payee
from paylatch_streams.core.engine.snapshots import Snapshot
from paylatch_streams.core.payments.state import Payment, Status
from paylatch_streams.core.payments.waiting import Timetable
from paylatch_streams.core.policy.briefing import Briefing
from paylatch_streams.publisher.feed import Fields, as_code

_NULL_WITHOUT_PAYMENT: Final = (
    *("intent_id", "agent", "payee", "run", "reference"),
    *("execute_at", "capture", "hold_amount", "delegation"),
)


class _News(NamedTuple):
    type: str  # One of `KINDS`.
    data: Fields


def notices_of(entry: Entry, account: Account) -> Iterator[tuple[Address, Notice]]:
    """Call it after applying `entry` and before applying the next, which may change the account."""
    for index, fact in enumerate(entry.events):
        event_id = f"evt_{entry.hash[:32]}_{index}"
        if (news := _news_of(fact, entry, account)) is not None:
            yield from _addressed(news, event_id, entry, account)
        if (news := _of_delivery(fact, account)) is not None:
            yield from _addressed(news, f"{event_id}_delivery", entry, account)


def _addressed(
    news: _News, event_id: str, entry: Entry, account: Account
) -> Iterator[tuple[Address, Notice]]:
    for webhook in account.webhooks.values():
        if not webhook.removed and (data := _data_for(webhook.terms, news)) is not None:
            heading = Heading(id=event_id, timestamp=entry.at, account=account.id, seq=entry.seq)
            body = canonical({**heading.model_dump(), "type": news.type, "data": data}).decode()
            yield Address(account.id, webhook.id), Notice(event_id, parse_time(entry.at), body)


def _data_for(terms: WebhookTerms, news: _News) -> Fields | None:
    """A webhook for one agent may lead to that agent, so it is told what the agent may know."""
    if KINDS[news.type].subject not in terms.subjects:
        return None
    data = as_declared(news.type, news.data)
    if terms.agent is None:
        return data
    if terms.agent == data["agent"] or news.type.startswith("account."):
        return {name: value for name, value in data.items() if name != "briefing"}
    return None


def _news_of(fact: e.Event, entry: Entry, account: Account) -> _News | None:
    actor = entry.actor
    match fact:
        case e.PayeeRequested():
            return _of_payee_request("payee_request.asked", fact, actor, account)
        case e.PayeeRequestGranted():
            return _of_payee_request("payee_request.approved", fact, actor, account)
        case e.PayeeRequestSigned(verdict="reject"):
            return _of_payee_request("payee_request.rejected", fact, actor, account)
        case e.Delegated():
            return _of_delegation("delegation.created", fact, actor, account)
        case e.DelegationRevoked():
            return _of_delegation("delegation.revoked", fact, actor, account)
        case e.PayeeSaved():
            return _of_payee("payee.changed", account.payees[fact.payee], actor, account)
        case e.PayeeChangeSigned():
            return _of_payee("payee.change_signed", account.payees[fact.payee], actor, account)
        case e.PayeeRetired():
            return _of_payee("payee.retired", account.payees[fact.payee], actor, account)
        case e.PolicySet() | e.PolicyPayeeSet():
            policy = {"agent": fact.agent, "version": fact.version, "actor": actor}
            return _News("policy.changed", policy)
        case e.AgentPaused() | e.AgentResumed():
            kind = "agent.paused" if isinstance(fact, e.AgentPaused) else "agent.resumed"
            return _News(kind, {"agent": fact.agent, "actor": actor})
        case e.AccountPaused() | e.AccountResumed():
            kind = "account.paused" if isinstance(fact, e.AccountPaused) else "account.resumed"
            return _News(kind, {"agent": None, "actor": actor})
        case e.AgentRetired():
            return _News("agent.retired", {"agent": fact.agent, "actor": actor})
        case e.AccountSuspended():
            return _News("account.suspended", {"agent": None, "actor": actor})
        case e.AccountUnsuspended():
            return _News("account.unsuspended", {"agent": None, "actor": actor})
        case e.PaymentAuthorized() | e.PaymentCaptured():
            return _of_wait(fact, parse_time(entry.at), account)
        case e.PaymentFact():
            return _of_payment(fact, account)
        case e.StrayLineFound() | e.StrayCaseReopened():
            unmatched = account.unmatched_lines[fact.case]
            line = unmatched.line
            about: Fields = {**dict.fromkeys(_NULL_WITHOUT_PAYMENT), "metadata": {}}
            money = {
                "amount": format_amount(line.amount_minor, line.currency),
                "currency": line.currency,
            }
            case = {
                "case": fact.case,
                "cause": unmatched.case.cause,
                "due_at": format_time(fact.due_at_ms),
            }
            return _News("case.opened", {**about, **money, **case})
        case e.RunOpened(needs_confirmation=True):
            return _of_run("run.needs_confirmation", fact, account)
        case e.RunOpened() | e.RunConfirmed():
            return _of_run("run.due", fact, account)
        case e.RunMissed():
            return _of_run("run.missed", fact, account)
        case e.TaskDelivered(ruling=ruling) if ruling.delivery != "apply":
            agent = account.tasks[fact.task].terms.agent
            data = {"task": fact.task, "agent": agent, "delivery": ruling.delivery}
            return _News("inbox.added", data)
    return None


def _of_payee(kind: str, payee: Payee, actor: str, account: Account) -> _News:
    changes = map(DestinationChangeView.of, unsigned_changes(account, payee))
    data = {
        "payee": payee.id,
        "agent": None,
        "actor": actor,
        "destinations": {each.rail: each.address for each in payee.destinations},
        "unsigned_changes": list(changes),
        "shares_destination_with": sharing_a_destination(account, payee),
    }
    return _News(kind, data)


def _of_payee_request(kind: str, fact: e.PayeeRequestFact, actor: str, account: Account) -> _News:
    request = account.payee_requests[fact.payee]
    data = {
        "payee": request.payee,
        "agent": request.agent,
        "actor": actor,
        "expires_at": format_time(request.expires_at_ms),
        "unverified": {
            "name": request.name,
            "destinations": {each.rail: each.address for each in request.destinations},
            "category": request.category,
        },
    }
    return _News(kind, data)


def _of_delegation(kind: str, fact: e.DelegationFact, actor: str, account: Account) -> _News:
    delegation = account.delegations[fact.delegation]
    terms = delegation.terms
    data = {
        "delegation": delegation.id,
        "parent": delegation.parent,
        "agent": delegation.agent,
        "actor": actor,
        "currency": terms.currency,
        "total": format_amount(terms.total_minor, terms.currency),
        "per_payment": _amount(terms.per_payment_minor, terms.currency),
        "payees": terms.payees,
        "origins": terms.origins,
        "expires_at": format_time(terms.expires_at_ms),
    }
    return _News(kind, data)


def _amount(minor: int | None, currency: str) -> str | None:
    return None if minor is None else format_amount(minor, currency)


def _time(at_ms: int | None) -> str | None:
    return None if at_ms is None else format_time(at_ms)


def _of_run(kind: str, fact: e.RunFact, account: Account) -> _News:
    run = account.runs[fact.run]
    data = {
        "run": run.id,
        "mandate": run.mandate,
        "agent": run.agent,
        "due_at": format_time(run.due_at_ms),
        "expires_at": _time(run.expires_at_ms),
    }
    return _News(kind, data)


def _about(payment: Payment) -> Fields:
    terms, response = payment.terms, payment.response
    hold_minor = payment.proposed_terms.amount_minor if terms.is_hold else None
    data: Fields = {
        "intent_id": payment.intent_id,
        "agent": terms.agent,
        "payee": terms.payee,
        "amount": format_amount(terms.amount_minor, terms.currency),
        "currency": terms.currency,
        "run": terms.run,
        "reference": terms.reference,
        "metadata": dict(payment.claims.metadata),
        "execute_at": _time(terms.execute_at_ms),
        "capture": "manual" if terms.is_hold else "automatic",
        "hold_amount": _amount(hold_minor, terms.currency),
        "delegation": terms.delegation,
    }
    if terms.purchase is not None:
        data["purchase"] = {
            "method": terms.purchase.method,
            "url": terms.purchase.url,
            "recipient": terms.purchase.recipient,
            "delivered": payment.is_delivered if response else None,
            "response_status": response.status if response else None,
        }
    return data


def _of_wait(fact: e.PaymentFact, at_ms: int, account: Account) -> _News | None:
    """A payment that is sent at once needs no notice before its outcome."""
    payment, is_capture = account.payments[fact.intent_id], isinstance(fact, e.PaymentCaptured)
    waits_for = Timetable.of(account, payment.terms.agent).waits_for(payment, at_ms)
    if waits_for is None and not is_capture:
        return None
    until_ms = Snapshot.of(account, payment).waits_until_ms(at_ms)
    wait = {"waits_for": waits_for, "waits_until": _time(until_ms)}
    kind = "payment.captured" if is_capture else "payment.waiting"
    return _News(kind, _about(payment) | wait)


def _of_delivery(fact: e.Event, account: Account) -> _News | None:
    """The chain and the gateway report in either order, so the later of the two gives this."""
    if not isinstance(fact, e.PaymentSettled | e.ResponseReported):
        return None
    payment = account.payments[fact.intent_id]
    if not payment.terms.purchase or payment.status is not Status.SETTLED:
        return None
    if payment.response_due_ms is not None:  # The gateway will report, or the ledger in its place.
        return None
    data = _about(payment)
    data["purchase"]["delivered"] = payment.is_delivered  # False too if a restore lost its send.
    if not payment.is_delivered:
        return _News("payment.undelivered", data)
    is_known = isinstance(fact, e.PaymentSettled)  # Then `payment.settled` says it.
    return None if is_known else _News("payment.delivered", data)


def _of_payment(fact: e.PaymentFact, account: Account) -> _News | None:
    def news(kind: str, **more: object) -> _News:
        return _News(kind, _about(account.payments[fact.intent_id]) | more)

    match fact:
        case e.ApprovalRequested():
            reasons = [check.rule for check in fact.escalations]
            asked = {"round": fact.round, "required": fact.required, "reasons": reasons}
            briefing = BriefingView.of(Briefing.of(account, account.payments[fact.intent_id]))
            return news("approval.needed", **asked, briefing=briefing)
        case e.PaymentSettled():
            return news("payment.settled")
        case e.OutcomeUnknown():
            return news("payment.unknown")
        case e.PaymentDenied():
            return news("payment.denied", reason=fact.reason)
        case e.PaymentCancelled():
            return news("payment.cancelled", reason=fact.reason)
        case e.PaymentFailed():
            return news("payment.failed", reason=as_code(fact.reason))
        case e.PaymentReturned():
            return news("payment.returned", reason=as_code(fact.reason))
        case e.CaseOpened():
            due_at = format_time(fact.due_at_ms)
            return news("case.opened", case=fact.case, cause=fact.cause, due_at=due_at)
        case e.CaseOverdue():
            return news("case.overdue", case=fact.case)
    return None
