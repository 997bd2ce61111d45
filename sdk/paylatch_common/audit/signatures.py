"""Checks what people signed against the keys and the payments that the journal itself holds."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from paylatch_common.audit.findings import Findings, require_finding
from paylatch_common.audit.lines import Flaw
from paylatch_common.audit.signed_statements import require_same, terms_as_signed
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.payments import Signature, Terms
from paylatch_schemas.signed_statements import (
    ApprovalStatement,
    EndorsementStatement,
    FindingStatement,
    PayeeStatement,
    S,
    is_signed_by,
    parse_signed_statement,
)
from paylatch_schemas.times import parse_time


@dataclass(slots=True)
class _Approver:
    enrolment: e.ApproverEnrolled
    changed_seq: int
    revoked: bool = False


@dataclass(slots=True)
class _OpenPayment:
    terms: Terms
    captured_minor: int | None = None
    request: e.ApprovalRequested | None = None
    approvals: list[Signature] = field(default_factory=list)  # Of the present request.


class SavedPayee(NamedTuple):
    seq: int  # Zero if it never was.
    addresses: dict[str, str]  # By rail.
    category: str | None = None


class Signatures:
    """Remembers only approvers, payees and open payments, so memory does not grow with history."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self.checked = 0
        self.recoveries: list[int] = []
        self._approvers: dict[str, _Approver] = {}
        self._payments: dict[str, _OpenPayment] = {}
        self._payees: dict[str, SavedPayee] = {}
        # A table, because a `match` tries every class in turn for each event.
        self._steps: dict[type, Callable[[Entry, Any], None]] = {
            e.PaymentProposed: self._propose,
            e.ApprovalRequested: self._open_request,
            e.ApprovalSigned: self._check_approval,
            e.PaymentAuthorized: self._close_request,
            e.PaymentCaptured: self._capture,
            e.PaymentDenied: self._end,
            e.PaymentCancelled: self._end,
            e.PaymentSettled: self._end,
            e.PaymentFailed: self._end,
            e.FindingSigned: self._check_finding,
            e.StrayCaseClosed: self._check_unmatched_finding,
            e.MovementBooked: require_finding,
            e.StrayLineCleared: require_finding,
            e.PayeeSaved: self._save_payee,
            e.PayeeChangeSigned: self._check_payee_change,
            e.ApproverEnrolled: self._enrol,
            e.ApproverRevoked: self._revoke,
        }

    def follow(self, entry: Entry) -> None:
        for event in entry.events:
            self._findings.follow(event)
            if step := self._steps.get(type(event)):
                step(entry, event)

    def payee(self, payee: str) -> SavedPayee:
        return self._payees.get(payee) or SavedPayee(0, {})

    def _propose(self, _: Entry, event: e.PaymentProposed) -> None:
        self._payments[event.intent_id] = _OpenPayment(event.terms)

    def _open_request(self, _: Entry, event: e.ApprovalRequested) -> None:
        payment = self._open_payment(event)
        payment.request, payment.approvals = event, []

    def _capture(self, _: Entry, event: e.PaymentCaptured) -> None:
        if payment := self._payments.get(event.intent_id):
            payment.captured_minor = event.amount_minor

    def _end(self, _: Entry, event: e.PaymentFact) -> None:
        self._payments.pop(event.intent_id, None)

    def _check_finding(self, entry: Entry, event: e.FindingSigned) -> None:
        statement = self.statement_in(entry, event.signed, FindingStatement)
        self._findings.check(entry, event, statement)

    def _check_unmatched_finding(self, entry: Entry, event: e.StrayCaseClosed) -> None:
        statement = self.statement_in(entry, event.signed, FindingStatement)
        self._findings.check_unmatched(entry, event.case, statement)

    def _save_payee(self, entry: Entry, event: e.PayeeSaved) -> None:
        addresses = {each.rail: each.address for each in event.destinations}
        self._payees[event.payee] = SavedPayee(entry.seq, addresses, event.category)

    def _check_payee_change(self, entry: Entry, event: e.PayeeChangeSigned) -> None:
        statement = self.statement_in(entry, event.signed, PayeeStatement)
        seq, addresses, _ = self.payee(event.payee)
        require_same(
            statement,
            entry,
            payee=event.payee,
            old=statement.old,
            new={rail: addresses[rail] for rail in statement.new if rail in addresses},
            payee_seq=seq,
        )

    def _enrol(self, entry: Entry, event: e.ApproverEnrolled) -> None:
        self._check_enrolment(entry, event)
        self._approvers[event.approver] = _Approver(event, entry.seq)

    def _revoke(self, entry: Entry, event: e.ApproverRevoked) -> None:
        if (approver := self._approvers.get(event.approver)) is None:
            raise Flaw(f"it revokes {event.approver!r}, who was never enrolled")
        approver.revoked, approver.changed_seq = True, entry.seq

    def _open_payment(self, event: e.PaymentFact) -> _OpenPayment:
        if (payment := self._payments.get(event.intent_id)) is None:
            raise Flaw(f"payment {event.intent_id!r} is not open at this point")
        return payment

    def _close_request(self, _: Entry, event: e.PaymentAuthorized) -> None:
        payment = self._open_payment(event)
        if payment.request is not None:
            people, required = self.people(payment.approvals), payment.request.required
            if not people:
                raise Flaw(f"it authorizes {event.intent_id!r}, whose approval nobody has signed")
            if len(people) < required:
                raise Flaw(
                    f"it authorizes {event.intent_id!r} on the approval of {len(people)} "
                    f"of the {required} different people required"
                )
        payment.request = None

    def people(self, approvals: list[Signature]) -> set[str]:
        """A signature stops counting when its key is revoked or replaced."""
        return {
            approver.enrolment.person
            for signed in approvals
            if not (approver := self._approvers[signed.approver]).revoked
            and approver.enrolment.public_key == signed.public_key
        }

    def _check_approval(self, entry: Entry, event: e.ApprovalSigned) -> None:
        payment = self._open_payment(event)
        if (request := payment.request) is None:
            raise Flaw(f"payment {event.intent_id!r} was not waiting for a signature")
        statement = self.statement_in(entry, event.signed, ApprovalStatement)
        require_same(
            statement,
            entry,
            intent_id=event.intent_id,
            round=request.round,
            rail=request.route.rail,
            destination=request.route.destination,
            original_ref=request.route.original_ref,
            verdict=event.verdict,
            **terms_as_signed(statement.amount, payment.terms, payment.captured_minor),
        )
        if event.verdict == "approve":
            payment.approvals.append(event.signed)
        else:
            payment.approvals.clear()

    def _check_enrolment(self, entry: Entry, event: e.ApproverEnrolled) -> None:
        earlier = self._approvers.get(event.approver)
        if event.endorsement is not None:
            statement = self.statement_in(entry, event.endorsement, EndorsementStatement)
            require_same(
                statement,
                entry,
                approver=event.approver,
                person=event.person,
                public_key=event.public_key,
                replaces_seq=earlier.changed_seq if earlier else 0,
            )
        if not self._has_basis(entry, event, earlier):
            raise Flaw(
                f"it enrols {event.approver!r} as {event.basis!r}, "
                "which the journal does not bear out"
            )
        if event.basis == "operator_recovery":
            self.recoveries.append(entry.seq)

    def _has_basis(
        self, entry: Entry, event: e.ApproverEnrolled, earlier: _Approver | None
    ) -> bool:
        match event.basis:
            case "first":
                return not self._approvers
            case "endorsed":
                return event.endorsement is not None
            case "same_key":
                return (
                    earlier is not None
                    and not earlier.revoked
                    and earlier.enrolment.person == event.person
                    and earlier.enrolment.public_key == event.public_key
                )
            case "operator_recovery":
                return entry.actor.partition(":")[0] == "operator"

    def statement_in(self, entry: Entry, signed: Signature, kind: type[S]) -> S:
        approver = self._approvers.get(signed.approver)
        if approver is None or approver.revoked:
            raise Flaw(f"its signer {signed.approver!r} is not enrolled at this point")
        enrolled = approver.enrolment
        if (signed.public_key, signed.device) != (enrolled.public_key, enrolled.device):
            raise Flaw(f"its key or device is not the one enrolled for {signed.approver!r}")
        if not is_signed_by(
            enrolled.public_key,
            signed.statement,
            signed.signature,
            enrolled.passkey,
            signed.assertion,
        ):
            raise Flaw(f"its signature is not {signed.approver!r}'s over its statement")
        try:
            statement = parse_signed_statement(signed.statement, kind)
            expired = parse_time(entry.at) >= parse_time(statement.expires_at)
        except ValueError as error:
            raise Flaw(str(error)) from None
        if expired:
            raise Flaw(f"its statement had expired at {statement.expires_at}")
        self.checked += 1
        return statement
