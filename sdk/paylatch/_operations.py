"""Everything that a client does, written once for both clients."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Final, TypeVar

from paylatch import _fetching as fetching
from paylatch._intent import (
    FetchRequest,
    Intent,
    check_amount,
    check_metadata,
    check_time,
    document,
    intent_document,
)
from paylatch._results import (
    Budget,
    Delegation,
    DryRun,
    Fetched,
    NewDelegation,
    PayeeRequest,
    Payment,
    Task,
    parse,
)
from paylatch_common.errors import PaylatchError
from paylatch_common.flow import Flow
from paylatch_common.http import Call, Json, NoAnswer, OutcomeUnknown, Problem, Query, route
from paylatch_common.waiting import follow

T = TypeVar("T")

_LONGEST_FIRST_ID: Final = 118  # Of 128, which leaves room for ":try-N".
# The gateway gives these without asking the ledger, so they say nothing of an earlier try.
_BEFORE_THE_LEDGER: Final = (401, 403, 408, 429)


def _write(path: str, body: Json | None = None) -> Flow[Json]:
    try:
        return (yield Call("POST", path, body))
    except NoAnswer:
        raise
    except PaylatchError as error:
        if isinstance(error, Problem) and _is_conclusive(error):
            raise
        raise OutcomeUnknown(
            f"{error} The outcome is not known: retry the same request."
        ) from error


def _is_conclusive(problem: Problem) -> bool:
    in_doubt = problem.after_doubt and problem.status in _BEFORE_THE_LEDGER
    return problem.status < 500 and not in_doubt


def propose(intent: Intent) -> Flow[Payment]:
    return parse((yield from _write(route("payments"), intent_document(intent))), Payment)


def dry_run(intent: Intent) -> Flow[DryRun]:
    try:
        answer = yield Call("POST", route("payments", "dry-run"), intent_document(intent))
    except OutcomeUnknown as error:
        raise NoAnswer("Paylatch did not answer the dry run. Nothing was changed.") from error
    return parse(answer, DryRun)


def get(intent_id: str) -> Flow[Payment]:
    return parse((yield Call("GET", route("payments", intent_id))), Payment)


def wait(intent_id: str, timeout_s: float, for_person: bool) -> Flow[Payment]:
    payment = yield Call("GET", route("payments", intent_id))
    return parse((yield from follow(payment, timeout_s, for_person=for_person)), Payment)


def withdraw(intent_id: str) -> Flow[Payment]:
    return parse((yield from _write(route("payments", intent_id, "cancel"))), Payment)


def capture(intent_id: str, amount: Decimal, timeout_s: float) -> Flow[Payment]:
    check_amount("amount", amount)
    answer = yield from _write(route("payments", intent_id, "capture"), document(amount=amount))
    try:
        return parse((yield from follow(answer, timeout_s)), Payment)
    except PaylatchError as error:
        raise OutcomeUnknown(
            f"{intent_id!r} is captured, and it is not known whether it was paid. Call capture "
            "again with the same amount: a new ID could pay twice."
        ) from error


def pay(first: Intent, timeout_s: float, max_ids: int) -> Flow[Payment]:
    """Walks ID, ID:try-2, ID:try-3 and so on, and leaves one only if its `retry` is `new_id`.

    That state is final, so at most one ID of the chain can move money, however many processes
    walk it and wherever they crash.
    """
    if len(first.intent_id) > _LONGEST_FIRST_ID:
        raise ValueError(f"pay needs an intent ID of at most {_LONGEST_FIRST_ID} characters.")
    intent, numbers, proposed = first, itertools.count(2), False
    try:
        while True:
            answer = yield from _write(route("payments"), intent_document(intent))
            proposed = True
            payment = parse((yield from follow(answer, timeout_s)), Payment)
            if payment.retry != "new_id":
                return payment
            number = next(numbers)
            intent = replace(first, intent_id=f"{first.intent_id}:try-{number}")
            if (yield from _exists(intent.intent_id)):
                continue  # An earlier call went on, and may have paid.
            if number > max_ids or not (yield from _deserves_another_id(payment, intent)):
                return payment
    except PaylatchError as error:
        if isinstance(error, Problem) and (not proposed or error.code == "intent_conflict"):
            raise
        raise OutcomeUnknown(
            f"It is not known whether {first.intent_id!r} was paid. Call pay again with the same "
            "intent: a new ID could pay twice."
        ) from error


def _exists(intent_id: str) -> Flow[bool]:
    try:
        yield Call("GET", route("payments", intent_id))
    except Problem as problem:
        if problem.code != "not_found":
            raise
        return False
    return True


def _deserves_another_id(ended: Payment, successor: Intent) -> Flow[bool]:
    if (ended.status, ended.reason) == ("cancelled", "withdrawn"):
        return False  # Somebody stopped it on purpose.
    trial = yield from dry_run(successor)
    return trial.exists or trial.status != "denied"


def fetch(request: FetchRequest, timeout_s: float, for_person: bool) -> Flow[Fetched]:
    answer = yield from fetching.fetch(intent_document(request), timeout_s, for_person=for_person)
    return parse(answer, Fetched)


def budget(agent: str | None) -> Flow[Budget]:
    if agent is None and (agent := (yield Call("GET", route("whoami")))["agent"]) is None:
        raise PaylatchError("This token is not an agent's, so say whose budget: budget(agent=ID).")
    return parse((yield Call("GET", route("agents", agent, "budget"))), Budget)


def payment_filter(
    since: datetime | None,
    until: datetime | None,
    metadata: Mapping[str, str] | None,
    **equal: str | None,
) -> Query:
    check_metadata(metadata)
    return {
        **equal,
        **{f"metadata.{key}": value for key, value in (metadata or {}).items()},
        "since": None if since is None else since.isoformat(),
        "until": None if until is None else until.isoformat(),
    }


def page(
    name: str, kind: type[T], query: Query, cursor: str | None
) -> Flow[tuple[list[T], str | None]]:
    answer = yield Call("GET", route(name), query={**query, "cursor": cursor})
    return [parse(item, kind) for item in answer["items"]], answer["next"]


def delegate(
    delegation_id: str,
    *,
    total: Decimal,
    expires_at: datetime | str,
    currency: str | None,
    per_payment: Decimal | None,
    payees: Sequence[str] | None,
    origins: Sequence[str] | None,
) -> Flow[NewDelegation]:
    check_amount("total", total)
    if per_payment is not None:
        check_amount("per_payment", per_payment)
    check_time("expires_at", expires_at)
    if isinstance(payees, str) or isinstance(origins, str):
        raise TypeError("payees and origins are lists, not one str.")
    body = document(
        id=delegation_id,
        total=total,
        expires_at=expires_at,
        currency=currency,
        per_payment=per_payment,
        payees=None if payees is None else list(payees),
        origins=None if origins is None else list(origins),
    )
    return parse((yield from _write(route("delegations"), body)), NewDelegation)


def get_delegation(delegation_id: str) -> Flow[Delegation]:
    return parse((yield Call("GET", route("delegations", delegation_id))), Delegation)


def revoke_delegation(delegation_id: str) -> Flow[None]:
    yield from _write(route("delegations", delegation_id, "revoke"))


def request_payee(
    payee: str, name: str, destinations: Mapping[str, str], category: str | None
) -> Flow[PayeeRequest]:
    body = document(id=payee, name=name, destinations=destinations, category=category)
    return parse((yield from _write(route("payee-requests"), body)), PayeeRequest)


def get_payee_request(payee: str) -> Flow[PayeeRequest]:
    return parse((yield Call("GET", route("payee-requests", payee))), PayeeRequest)


def start_task(
    task_id: str,
    context: str,
    cosmetic: Sequence[str],
    invalidating: Sequence[str],
    supersedes: str | None,
) -> Flow[Task]:
    if isinstance(cosmetic, str) or isinstance(invalidating, str):
        raise TypeError("cosmetic and invalidating are lists of field names, not one str.")
    body = {
        "id": task_id,
        "context": context,
        "cosmetic": list(cosmetic),
        "invalidating": list(invalidating),
        "supersedes": supersedes,
    }
    return parse((yield from _write(route("tasks"), body)), Task)


def finish_task(task_id: str, summary: str) -> Flow[Task]:
    return parse((yield from _write(route("tasks", task_id, "result"), {"summary": summary})), Task)


def get_task(task_id: str) -> Flow[Task]:
    return parse((yield Call("GET", route("tasks", task_id))), Task)
