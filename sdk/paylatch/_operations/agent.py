"""What an agent does: it pays, buys, delegates, asks for payees and runs tasks."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from typing import Final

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
from paylatch._operations.methods import listing, operation
from paylatch._operations.requests import Pages, get, post, write
from paylatch._results import (
    Budget,
    Delegation,
    DryRun,
    Fetched,
    NewDelegation,
    PayeeRequest,
    Payment,
    Run,
    Task,
    parse,
)
from paylatch_common.errors import PaylatchError
from paylatch_common.flow import Flow
from paylatch_common.http import Call, NoAnswer, OutcomeUnknown, Problem, route
from paylatch_common.waiting import follow

_LONGEST_FIRST_ID: Final = 118  # Of 128, which leaves room for ":try-N".


class AgentOperations:
    @operation
    def pay(self, intent: Intent, *, timeout_s: float = 60, max_ids: int = 3) -> Flow[Payment]:
        """Proposes and waits; if it is certain that nothing moved, tries under the next ID.

        Safe to call again from any process. It waits up to `timeout_s` for each ID, and never for
        a person, a capture or a later time. A withdrawal ends it, and so does a denial whose cause
        is still there.
        """
        return _pay(intent, timeout_s, max_ids)

    @operation
    def fetch(
        self, request: FetchRequest, *, timeout_s: float = 180, for_person: bool = False
    ) -> Flow[Fetched]:
        """Has Paylatch make the request, and pay if the seller asks and the policy allows.

        Safe to call again from any process: one ID buys once, and a repeat gets the kept response.
        While the purchase is under way it asks again for `timeout_s`. If `for_person`, it also
        waits that long for an approval, or for a pause to end.
        """
        body = intent_document(request)
        return parse((yield from fetching.fetch(body, timeout_s, for_person=for_person)), Fetched)

    @operation
    def propose(self, intent: Intent) -> Flow[Payment]:
        """The decision, also if it is a denial. A retry gives the payment as it is now."""
        return post(Payment, route("payments"), intent_document(intent))

    @operation
    def dry_run(self, intent: Intent) -> Flow[DryRun]:
        """The decision that the intent would get now. It reserves nothing."""
        return _dry_run(intent)

    @operation
    def get(self, intent_id: str) -> Flow[Payment]:
        return get(Payment, route("payments", intent_id))

    @operation
    def wait(
        self, intent_id: str, *, timeout_s: float = 60, for_person: bool = False
    ) -> Flow[Payment]:
        """The payment once it has ended, or as it is when time runs out.

        It returns at once if the payment waits for its capture, or for a time beyond `timeout_s`.
        Unless `for_person`, it also returns if the payment awaits approval or is frozen.
        """
        payment = yield Call("GET", route("payments", intent_id))
        return parse((yield from follow(payment, timeout_s, for_person=for_person)), Payment)

    @operation
    def capture(self, intent_id: str, amount: Decimal, *, timeout_s: float = 60) -> Flow[Payment]:
        """Pays this much of a hold, frees the rest, and waits as `pay` does. Safe to call again."""
        check_amount("amount", amount)
        path = route("payments", intent_id, "capture")
        answer = yield from write(Call("POST", path, document(amount=amount)))
        try:
            return parse((yield from follow(answer, timeout_s)), Payment)
        except PaylatchError as error:
            raise OutcomeUnknown(
                f"{intent_id!r} is captured, and it is not known whether it was paid. Call capture "
                "again with the same amount: a new ID could pay twice."
            ) from error

    @operation
    def withdraw(self, intent_id: str) -> Flow[Payment]:
        """Cancels an unsent payment. Once money may have moved, the problem is `too_late`."""
        return post(Payment, route("payments", intent_id, "cancel"))

    @listing
    def payments(
        self,
        *,
        status: str | None = None,
        agent: str | None = None,
        payee: str | None = None,
        reference: str | None = None,
        metadata: Mapping[str, str] | None = None,
        delegation: str | None = None,
        approver: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Pages[Payment]:
        """Those that match every filter, newest first. `approver` is a person's or a key's ID."""
        check_metadata(metadata)
        query = {
            "status": status,
            "agent": agent,
            "payee": payee,
            "reference": reference,
            "delegation": delegation,
            "approver": approver,
            **{f"metadata.{key}": value for key, value in (metadata or {}).items()},
            "since": None if since is None else since.isoformat(),
            "until": None if until is None else until.isoformat(),
        }
        return Pages(Payment, route("payments"), query)

    @operation
    def budget(self, *, agent: str | None = None) -> Flow[Budget]:
        """By default, that of the token's own agent."""
        if agent is None and (agent := (yield Call("GET", route("whoami")))["agent"]) is None:
            raise PaylatchError(
                "This token is not an agent's, so say whose budget: budget(agent=ID)."
            )
        return (yield from get(Budget, route("agents", agent, "budget")))

    @operation
    def delegate(
        self,
        delegation_id: str,
        *,
        total: Decimal,
        expires_at: datetime | str,
        currency: str | None = None,
        per_payment: Decimal | None = None,
        payees: Sequence[str] | None = None,
        origins: Sequence[str] | None = None,
    ) -> Flow[NewDelegation]:
        """Hands down a part of this token's budget. With `payees` or `origins`, only those.

        A repeat on the same terms gives another token for the same budget.
        """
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
        return post(NewDelegation, route("delegations"), body)

    @operation
    def get_delegation(self, delegation_id: str) -> Flow[Delegation]:
        return get(Delegation, route("delegations", delegation_id))

    @listing
    def delegations(self, *, agent: str | None = None) -> Pages[Delegation]:
        """Also those that have ended. Each agent's newest come first."""
        return Pages(Delegation, route("delegations"), {"agent": agent})

    @operation
    def revoke_delegation(self, delegation_id: str) -> Flow[None]:
        """Ends it and those below it, and cancels their payments that have not been sent."""
        yield from write(Call("POST", route("delegations", delegation_id, "revoke")))

    @operation
    def request_payee(
        self, payee: str, *, name: str, destinations: Mapping[str, str], category: str | None = None
    ) -> Flow[PayeeRequest]:
        """Asks a person for a new payee, or for another address. `destinations` is by rail."""
        body = document(id=payee, name=name, destinations=destinations, category=category)
        return post(PayeeRequest, route("payee-requests"), body)

    @operation
    def get_payee_request(self, payee: str) -> Flow[PayeeRequest]:
        return get(PayeeRequest, route("payee-requests", payee))

    @listing
    def payee_requests(self) -> Pages[PayeeRequest]:
        """Those that wait for a person."""
        return Pages(PayeeRequest, route("payee-requests"))

    @listing
    def runs(self, *, mandate: str | None = None) -> Pages[Run]:
        """The open runs, or every run that one `mandate` has had."""
        return Pages(Run, route("runs") if mandate is None else route("mandates", mandate, "runs"))

    @operation
    def start_task(
        self,
        task_id: str,
        *,
        context: str,
        cosmetic: Sequence[str] = (),
        invalidating: Sequence[str] = (),
        supersedes: str | None = None,
    ) -> Flow[Task]:
        """Snapshots the user's context, to compare with it when the result comes."""
        if isinstance(cosmetic, str) or isinstance(invalidating, str):
            raise TypeError("cosmetic and invalidating are lists of field names, not one str.")
        body = {
            "id": task_id,
            "context": context,
            "cosmetic": list(cosmetic),
            "invalidating": list(invalidating),
            "supersedes": supersedes,
        }
        return post(Task, route("tasks"), body)

    @operation
    def finish_task(self, task_id: str, *, summary: str) -> Flow[Task]:
        """Apply the result only if `delivery` is `apply`."""
        return post(Task, route("tasks", task_id, "result"), {"summary": summary})

    @operation
    def get_task(self, task_id: str) -> Flow[Task]:
        return get(Task, route("tasks", task_id))


def _dry_run(intent: Intent) -> Flow[DryRun]:
    try:
        answer = yield Call("POST", route("payments", "dry-run"), intent_document(intent))
    except OutcomeUnknown as error:
        raise NoAnswer("Paylatch did not answer the dry run. Nothing was changed.") from error
    return parse(answer, DryRun)


def _pay(first: Intent, timeout_s: float, max_ids: int) -> Flow[Payment]:
    """Walks ID, ID:try-2, ID:try-3 and so on, and leaves one only if its `retry` is `new_id`.

    That state is final, so at most one ID of the chain can move money, however many processes
    walk it and wherever they crash.
    """
    if len(first.intent_id) > _LONGEST_FIRST_ID:
        raise ValueError(f"pay needs an intent ID of at most {_LONGEST_FIRST_ID} characters.")
    intent, numbers, proposed = first, itertools.count(2), False
    try:
        while True:
            answer = yield from write(Call("POST", route("payments"), intent_document(intent)))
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
    trial = yield from _dry_run(successor)
    return trial.exists or trial.status != "denied"
