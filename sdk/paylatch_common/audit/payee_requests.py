"""Checks that a payee which an agent asked for was saved as enough people signed it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from paylatch_common.audit.lines import Flaw
from paylatch_common.audit.signatures import Signatures
from paylatch_common.audit.signed_statements import require_same
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.payments import Signature
from paylatch_schemas.signed_statements import PayeeRequestStatement
from paylatch_schemas.times import parse_time


@dataclass(slots=True)
class _Request:
    asked: e.PayeeRequested
    seq: int
    approvals: list[Signature] = field(default_factory=list)  # For the payee as it now stands.


class PayeeRequests:
    """Give it each entry before `signatures`, whose payees must be as the signer saw them."""

    def __init__(self, signatures: Signatures) -> None:
        self._signatures = signatures
        self._requests: dict[str, _Request] = {}  # By payee.
        self._required: dict[str, int] = {}  # By agent.
        self._steps: dict[type, Callable[[Entry, Any], None]] = {
            e.PolicySet: self._set_policy,
            e.PayeeSaved: self._void_approvals,
            e.PayeeRequested: self._open,
            e.PayeeRequestSigned: self._check_answer,
            e.PayeeRequestGranted: self._require_answer,
        }

    def follow(self, entry: Entry) -> None:
        for event in entry.events:
            if step := self._steps.get(type(event)):
                step(entry, event)

    def _set_policy(self, _: Entry, event: e.PolicySet) -> None:
        self._required[event.agent] = event.policy.approvals_required

    def _void_approvals(self, _: Entry, event: e.PayeeSaved) -> None:
        if request := self._requests.get(event.payee):
            request.approvals.clear()

    def _open(self, entry: Entry, event: e.PayeeRequested) -> None:
        self._requests[event.payee] = _Request(event, entry.seq)

    def _require_answer(self, entry: Entry, event: e.PayeeRequestGranted) -> None:
        """The grant itself is checked with the answer that it follows."""
        earlier = entry.events[: entry.events.index(event)]
        answered = (each.payee for each in earlier if isinstance(each, e.PayeeRequestSigned))
        if event.payee not in answered:
            raise Flaw(f"it grants the request for {event.payee!r}, and nobody signs it")

    def _check_answer(self, entry: Entry, event: e.PayeeRequestSigned) -> None:
        request = self._requests.get(event.payee)
        if request is None or parse_time(entry.at) >= request.asked.expires_at_ms:
            raise Flaw(f"no request for payee {event.payee!r} is open at this point")
        statement = self._signatures.statement_in(entry, event.signed, PayeeRequestStatement)
        asked, payee = request.asked, self._signatures.payee(event.payee)
        require_same(
            statement,
            entry,
            payee=event.payee,
            agent=asked.agent,
            name=asked.name,
            category=asked.category or payee.category,
            old=payee.addresses,
            new={each.rail: each.address for each in asked.destinations},
            request_seq=request.seq,
            payee_seq=payee.seq,
            verdict=event.verdict,
        )
        if event.verdict == "approve":
            request.approvals.append(event.signed)
        else:
            request.approvals.clear()
        if is_granted := e.PayeeRequestGranted(event.payee) in entry.events:
            self._check_grant(entry, request, statement)
        if is_granted or event.verdict == "reject":
            del self._requests[event.payee]

    def _check_grant(self, entry: Entry, request: _Request, signed: PayeeRequestStatement) -> None:
        people = self._signatures.people(request.approvals)
        if len(people) < (required := self._required.get(signed.agent, 1)):
            raise Flaw(
                f"it grants the request for {signed.payee!r} on the approval of {len(people)} "
                f"of the {required} different people required"
            )
        saved = [
            (each.payee, each.name, each.category, {d.rail: d.address for d in each.destinations})
            for each in entry.events
            if isinstance(each, e.PayeeSaved)
        ]
        if saved != [(signed.payee, signed.name, signed.category, signed.old | signed.new)]:
            raise Flaw(f"it does not save payee {signed.payee!r} as it was signed")
