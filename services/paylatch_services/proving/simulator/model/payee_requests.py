"""An agent's requests for payees. Only a signature turns one into a payee, and into no more."""

import json

from msgspec.structs import replace

from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.policy import Policy
from paylatch_services.proving.simulator.model.intent import Promise, Violation
from paylatch_services.proving.simulator.model.standing import Standing


class PayeeRequests:
    def __init__(self, policies: dict[str, Policy], standing: Standing) -> None:
        self.unanswered: dict[str, e.PayeeRequested] = {}
        self._policies = policies
        self._standing = standing
        self._overruled: set[str] = set()  # The owner removed the payee after it was asked for.

    def see(self, entry: Entry, now_ms: int) -> None:
        """Called before the entry changes any policy."""
        changes = [each for each in entry.events if isinstance(each, e.PayeeSaved | e.PolicySet)]
        if changes and not entry.actor.startswith("owner"):
            raise Violation("never outside the box", f"{entry.actor} changes what it may pay")
        for event in entry.events:
            if isinstance(event, e.PayeeRequested):
                is_allowed = self._policies[event.agent].may_request_payees
                _require(
                    entry, is_allowed, "never outside the box", "is not for this agent to make"
                )
                self.unanswered[event.payee] = event
                self._overruled.discard(event.payee)
            elif isinstance(event, e.PolicyPayeeSet) and not event.allowed:
                self._see_removal(event.agent, event.payee)
            elif isinstance(event, e.PolicySet) and (before := self._policies.get(event.agent)):
                for payee in set(before.payees) - set(event.policy.payees):
                    self._see_removal(event.agent, payee)
            elif isinstance(event, e.PayeeRequestSigned):
                self._see_answer(entry, event, changes, now_ms)

    def _see_removal(self, agent: str, payee: str) -> None:
        request = self.unanswered.get(payee)
        if request and request.agent == agent:
            self._overruled.add(payee)

    def _see_answer(
        self,
        entry: Entry,
        answer: e.PayeeRequestSigned,
        changes: list[e.PayeeSaved | e.PolicySet],
        now_ms: int,
    ) -> None:
        request = self.unanswered.pop(answer.payee, None)
        if request is None:
            raise Violation("never twice", f"a request of {entry.account} is answered again")
        policy = self._policies[request.agent]
        is_open = now_ms < request.expires_at_ms and policy.may_request_payees
        is_open &= not self._standing.has_ended(request.agent)
        _require(entry, is_open, "never stale", "is answered after its end")
        undoes_removal = answer.verdict == "approve" and answer.payee in self._overruled
        _require(entry, not undoes_removal, "never stale", "undoes a later removal")
        shown = json.loads(answer.signed.statement)["new"]
        is_shown = shown == {each.rail: each.address for each in request.destinations}
        _require(entry, is_shown, "never outside the box", "is not the one that was signed")
        owed: list[object] = []
        if answer.verdict == "approve":
            owed.append((request.payee, request.destinations))
            if request.payee not in policy.payees:
                owed.append(
                    (request.agent, replace(policy, payees=(*policy.payees, request.payee)))
                )
        made = [
            (it.payee, it.destinations) if isinstance(it, e.PayeeSaved) else (it.agent, it.policy)
            for it in changes
        ]
        _require(
            entry, made == owed, "never outside the box", "changes more or less than was signed"
        )


def _require(entry: Entry, holds: bool, promise: Promise, otherwise: str) -> None:
    if not holds:
        raise Violation(promise, f"the request in {entry.account}'s entry {entry.seq} {otherwise}")
