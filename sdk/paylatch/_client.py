"""The blocking client."""

from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from decimal import Decimal
from typing import Self, TypeVar

from paylatch import _operations as operations
from paylatch._intent import FetchRequest, Intent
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
)
from paylatch_common.closeable import Closeable
from paylatch_common.flow import Flow, drive
from paylatch_common.http import RETRY_FOR_S, Api, Query

T = TypeVar("T")


class Client(Closeable):
    """One token's connection to a gateway. Threads may share it.

    A request that gets no answer is sent again, unchanged, for `patience_s`.
    """

    def __init__(self, url: str, token: str, *, patience_s: float = RETRY_FOR_S) -> None:
        self._api = Api(url, token, retry_for_s=patience_s)
        self._url, self._patience_s = url, patience_s

    def close(self) -> None:
        self._api.close()

    def with_token(self, token: str) -> Self:
        """Another client of this gateway, as for a delegation's token. Close each on its own."""
        return type(self)(self._url, token, patience_s=self._patience_s)

    def pay(self, intent: Intent, *, timeout_s: float = 60, max_ids: int = 3) -> Payment:
        """Proposes and waits; if it is certain that nothing moved, tries under the next ID.

        Safe to call again from any process. It waits up to `timeout_s` for each ID, and never for
        a person, a capture or a later time. A withdrawal ends it, and so does a denial whose cause
        is still there.
        """
        return self._run(operations.pay(intent, timeout_s, max_ids))

    def fetch(
        self, request: FetchRequest, *, timeout_s: float = 180, for_person: bool = False
    ) -> Fetched:
        """Has Paylatch make the request, and pay if the seller asks and the policy allows.

        Safe to call again from any process: one ID buys once, and a repeat gets the kept response.
        While the purchase is under way it asks again for `timeout_s`. If `for_person`, it also
        waits that long for an approval, or for a pause to end.
        """
        return self._run(operations.fetch(request, timeout_s, for_person))

    def propose(self, intent: Intent) -> Payment:
        """The decision, also if it is a denial. A retry gives the payment as it is now."""
        return self._run(operations.propose(intent))

    def dry_run(self, intent: Intent) -> DryRun:
        """The decision that the intent would get now. It reserves nothing."""
        return self._run(operations.dry_run(intent))

    def get(self, intent_id: str) -> Payment:
        return self._run(operations.get(intent_id))

    def wait(self, intent_id: str, *, timeout_s: float = 60, for_person: bool = False) -> Payment:
        """The payment once it has ended, or as it is when time runs out.

        It returns at once if the payment waits for its capture, or for a time beyond `timeout_s`.
        Unless `for_person`, it also returns if the payment awaits approval or is frozen.
        """
        return self._run(operations.wait(intent_id, timeout_s, for_person))

    def capture(self, intent_id: str, amount: Decimal, *, timeout_s: float = 60) -> Payment:
        """Pays this much of a hold, frees the rest, and waits as `pay` does. Safe to call again."""
        return self._run(operations.capture(intent_id, amount, timeout_s))

    def withdraw(self, intent_id: str) -> Payment:
        """Cancels an unsent payment. Once money may have moved, the problem is `too_late`."""
        return self._run(operations.withdraw(intent_id))

    def payments(
        self,
        *,
        status: str | None = None,
        payee: str | None = None,
        reference: str | None = None,
        metadata: Mapping[str, str] | None = None,
        delegation: str | None = None,
        since: datetime | None = None,
        until: datetime | None = None,
    ) -> Iterator[Payment]:
        """Those that match every filter, newest first. A page is fetched when it is reached."""
        query = operations.payment_filter(
            since,
            until,
            metadata,
            status=status,
            payee=payee,
            reference=reference,
            delegation=delegation,
        )
        return self._items("payments", Payment, query)

    def budget(self, *, agent: str | None = None) -> Budget:
        """By default, that of the token's own agent."""
        return self._run(operations.budget(agent))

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
    ) -> NewDelegation:
        """Hands down a part of this token's budget. With `payees` or `origins`, only those.

        A repeat on the same terms gives another token for the same budget.
        """
        flow = operations.delegate(
            delegation_id,
            total=total,
            expires_at=expires_at,
            currency=currency,
            per_payment=per_payment,
            payees=payees,
            origins=origins,
        )
        return self._run(flow)

    def get_delegation(self, delegation_id: str) -> Delegation:
        return self._run(operations.get_delegation(delegation_id))

    def delegations(self, *, agent: str | None = None) -> Iterator[Delegation]:
        """Also those that have ended. Each agent's newest come first."""
        return self._items("delegations", Delegation, {"agent": agent})

    def revoke_delegation(self, delegation_id: str) -> None:
        """Ends it and those below it, and cancels their payments that have not been sent."""
        self._run(operations.revoke_delegation(delegation_id))

    def request_payee(
        self, payee: str, *, name: str, destinations: Mapping[str, str], category: str | None = None
    ) -> PayeeRequest:
        """Asks a person for a new payee, or for another address. `destinations` is by rail."""
        return self._run(operations.request_payee(payee, name, destinations, category))

    def get_payee_request(self, payee: str) -> PayeeRequest:
        return self._run(operations.get_payee_request(payee))

    def payee_requests(self) -> Iterator[PayeeRequest]:
        """Those that wait for a person."""
        return self._items("payee-requests", PayeeRequest, {})

    def runs(self) -> Iterator[Run]:
        """The open runs of the agent's mandates."""
        return self._items("runs", Run, {})

    def start_task(
        self,
        task_id: str,
        *,
        context: str,
        cosmetic: Sequence[str] = (),
        invalidating: Sequence[str] = (),
        supersedes: str | None = None,
    ) -> Task:
        """Snapshots the user's context, to compare with it when the result comes."""
        flow = operations.start_task(task_id, context, cosmetic, invalidating, supersedes)
        return self._run(flow)

    def finish_task(self, task_id: str, *, summary: str) -> Task:
        """Apply the result only if `delivery` is `apply`."""
        return self._run(operations.finish_task(task_id, summary))

    def get_task(self, task_id: str) -> Task:
        return self._run(operations.get_task(task_id))

    def _items(self, name: str, kind: type[T], query: Query) -> Iterator[T]:
        cursor = None
        while True:
            items, cursor = self._run(operations.page(name, kind, query, cursor))
            yield from items
            if not cursor:
                return

    def _run(self, flow: Flow[T]) -> T:
        return drive(self._api, flow)
