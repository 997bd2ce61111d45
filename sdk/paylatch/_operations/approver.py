"""What an approver does: review what waits, and sign the very statement that was shown.

A review fetches the statement, and holds it against the facts that are shown beside it. Signing
fetches nothing, so the ledger refuses the signature if anything has changed since the review.
"""

from collections.abc import Mapping
from datetime import datetime
from decimal import Decimal
from http import HTTPStatus
from typing import Final

from msgspec.structs import replace

from paylatch._intent import document
from paylatch._managed import Payee
from paylatch._operations.methods import listing, operation
from paylatch._operations.requests import Pages, get, write_once
from paylatch._results import PayeeRequest, Payment, parse
from paylatch._reviews import (
    ApprovalRequest,
    PayeeChange,
    PayeeChangeReview,
    PayeeRequestReview,
    PaymentReview,
    SigningKey,
    read_statement,
)
from paylatch_common.errors import PaylatchError
from paylatch_common.flow import Flow
from paylatch_common.http import Call, Json, Problem, Query, route
from paylatch_schemas.signed_statements import (
    ApprovalStatement,
    EndorsementStatement,
    PayeeRequestStatement,
    PayeeStatement,
    S,
    SignedStatement,
    Verdict,
)

_OUTCOME: Final = {"approve": "approved", "reject": "rejected"}


class ApproverOperations:
    @listing
    def waiting_payments(self) -> Pages[Payment]:
        """Those that wait for a person's approval, newest first."""
        return Pages(Payment, route("payments"), {"status": "awaiting_approval"})

    @operation
    def get_approval(self, intent_id: str) -> Flow[ApprovalRequest]:
        """All that the console's approval page shows, also after the request was answered."""
        return get(ApprovalRequest, route("payments", intent_id, "approval"))

    @operation
    def review_payment(self, intent_id: str) -> Flow[PaymentReview]:
        """What to show a person. If nothing waits, the problem is `not_awaiting_approval`."""
        path = route("payments", intent_id, "statement")
        statement = yield from _statement(
            ApprovalStatement, path, {"verdict": "approve"}, intent_id=intent_id
        )
        request = yield from get(ApprovalRequest, route("payments", intent_id, "approval"))
        _check_agreement(statement, request)
        return PaymentReview(statement=statement, request=request)

    @operation
    def approve(
        self, shown: ApprovalStatement | str, *, approver: str, key: SigningKey
    ) -> Flow[Payment]:
        """Signs the `statement` of a review, or its `text`. Safe to call again.

        If the payment has changed since it was shown, the problem is `wrong_statement`.
        """
        return _answer_payment(shown, "approve", approver, key, None)

    @operation
    def reject(
        self,
        shown: ApprovalStatement | str,
        *,
        approver: str,
        key: SigningKey,
        note: str | None = None,
    ) -> Flow[Payment]:
        """As `approve`. The agent reads the `note`."""
        return _answer_payment(shown, "reject", approver, key, note)

    @listing
    def payee_changes(self) -> Pages[PayeeChange]:
        """The payees whose changed destination waits for a signature."""
        return Pages(PayeeChange, route("payee-changes"))

    @operation
    def review_payee_change(self, payee: str) -> Flow[PayeeChangeReview]:
        answer = yield Call("GET", route("payees", payee, "statement"))
        statement = read_statement(answer["statement"], PayeeStatement, payee=payee)
        change = parse({"id": payee, **answer}, PayeeChange)
        if any(statement.new.get(each.rail) != each.new for each in change.changes):
            raise _disagreement("destination")
        return PayeeChangeReview(statement=statement, change=change)

    @operation
    def approve_payee_change(
        self, shown: PayeeStatement | str, *, approver: str, key: SigningKey
    ) -> Flow[Payee]:
        """Later payments need no approval for the change. Those that wait already still do."""
        statement = _shown(shown, PayeeStatement)
        path = route("payees", statement.payee)
        call = Call("POST", f"{path}/approvals", _signed(statement, approver, key))

        def is_signed(payee: Json, _: Problem) -> bool:
            is_as_shown = statement.new.items() <= payee["destinations"].items()
            return is_as_shown and not (payee["unsigned_changes"] or payee.get("retired"))

        return parse((yield from write_once(call, HTTPStatus.CONFLICT, path, is_signed)), Payee)

    @operation
    def review_payee_request(self, payee: str) -> Flow[PayeeRequestReview]:
        """An agent's request for a payee, beside what is saved and any payee that looks alike."""
        path = route("payee-requests", payee)
        statement = yield from _statement(
            PayeeRequestStatement, f"{path}/statement", {"verdict": "approve"}, payee=payee
        )
        request = yield Call("GET", path)
        if not (request["briefing"] and _is_about(statement, request)):
            # Its warnings would be about other words than those that are signed.
            raise PaylatchError("Nothing was signed: the request has just changed. Run this again.")
        return PayeeRequestReview(statement=statement, request=parse(request, PayeeRequest))

    @operation
    def approve_payee_request(
        self, shown: PayeeRequestStatement | str, *, approver: str, key: SigningKey
    ) -> Flow[PayeeRequest]:
        """The last approval saves the payee, and lets the agent that asked pay it."""
        return _answer_request(shown, "approve", approver, key, None)

    @operation
    def reject_payee_request(
        self,
        shown: PayeeRequestStatement | str,
        *,
        approver: str,
        key: SigningKey,
        note: str | None = None,
    ) -> Flow[PayeeRequest]:
        return _answer_request(shown, "reject", approver, key, note)

    @operation
    def review_approver(
        self, approver: str, *, public_key: str, person: str | None = None
    ) -> Flow[EndorsementStatement]:
        """What an enrolled approver signs to endorse a new key.

        `key.signed(their_id, statement.text)` is then the `endorsement` of `enrol_approver`.
        """
        query = {"public_key": public_key, "person": person or approver}
        path = route("approvers", approver, "statement")
        return _statement(EndorsementStatement, path, query, approver=approver)

    @operation
    def review_passkey(self, passkey: str) -> Flow[EndorsementStatement]:
        """As `review_approver`, for `enrol_passkey`."""
        path = route("passkeys", passkey, "statement")
        return _statement(EndorsementStatement, path, {}, approver=passkey)


def _statement(kind: type[S], path: str, query: Query, **about: str) -> Flow[S]:
    answer = yield Call("GET", path, query=query)
    return read_statement(answer["statement"], kind, **query, **about)


def _check_agreement(statement: ApprovalStatement, request: ApprovalRequest) -> None:
    payment, purchase = request.payment, request.payment.purchase
    total, due = statement.invoice_total, statement.execute_at
    of_payment = ("intent_id", "agent", "payee", "currency", "reference", "refund_of", "reverses")
    pairs: Mapping[str, tuple[object, object]] = {
        **{name: (getattr(statement, name), getattr(payment, name)) for name in of_payment},
        **{
            name: (getattr(statement, name), getattr(request, name))
            for name in ("round", "rail", "destination", "original_ref")
        },
        "amount": (Decimal(statement.amount), payment.amount),
        "invoice_total": (total and Decimal(total), payment.invoice_total),
        "execute_at": (due and datetime.fromisoformat(due), payment.execute_at),
        "capture": (
            statement.capture == "manual",
            payment.capture == "manual" and payment.captured_amount is None,
        ),
        "method": (statement.method, purchase and purchase.method),
        # The statement has the query only inside a digest, because a query may hold a secret.
        "url": (statement.url, purchase and purchase.url.partition("?")[0]),
    }
    if differing := [name for name, (signed, shown) in pairs.items() if signed != shown]:
        raise _disagreement(", ".join(differing))


def _disagreement(names: str) -> PaylatchError:
    return PaylatchError(
        f"Nothing was signed: the statement and what is shown with it differ in {names}. "
        "It may have just changed, so read it again."
    )


def _shown(shown: S | str, kind: type[S]) -> S:
    if isinstance(shown, str):
        return read_statement(shown, kind)
    if not isinstance(shown, kind):
        raise TypeError(f"Give a review's statement, or its text, not {type(shown).__name__}.")
    return shown


def _signed(
    statement: SignedStatement, approver: str, key: SigningKey, note: str | None = None
) -> Json:
    text = statement.text
    return document(approver=approver, statement=text, signature=key.sign(text), note=note)


def _answer_payment(
    shown: ApprovalStatement | str,
    verdict: Verdict,
    approver: str,
    key: SigningKey,
    note: str | None,
) -> Flow[Payment]:
    statement = replace(_shown(shown, ApprovalStatement), verdict=verdict)
    path, signed = route("payments", statement.intent_id), _signed(statement, approver, key, note)

    def holds_it(payment: Json, _: Problem) -> bool:
        return any(each["signature"] == signed["signature"] for each in payment["approvals"])

    call = Call("POST", f"{path}/approvals", signed)
    answer = yield from write_once(call, HTTPStatus.CONFLICT, path, holds_it, is_proof=True)
    return parse(answer, Payment)


def _answer_request(
    shown: PayeeRequestStatement | str,
    verdict: Verdict,
    approver: str,
    key: SigningKey,
    note: str | None,
) -> Flow[PayeeRequest]:
    statement = replace(_shown(shown, PayeeRequestStatement), verdict=verdict)
    path = route("payee-requests", statement.payee)

    def is_answered(request: Json, problem: Problem) -> bool:
        has_ended_so = request["status"] == _OUTCOME[verdict]
        return _is_about(statement, request) and (
            has_ended_so or problem.code == "already_approved"
        )

    call = Call("POST", f"{path}/approvals", _signed(statement, approver, key, note))
    answer = yield from write_once(call, HTTPStatus.CONFLICT, path, is_answered)
    return parse(answer, PayeeRequest)


def _is_about(statement: PayeeRequestStatement, request: Json) -> bool:
    asked = (request["agent"], request["name"], request["destinations"])
    return asked == (statement.agent, statement.name, statement.new)
