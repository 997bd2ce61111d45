"""Checks a signed finding against its case, its payment and the outcome that follows it."""

import sqlite3
from typing import Final

from msgspec.structs import replace

from paylatch._audit.lines import Flaw
from paylatch._audit.statements import amount_as_in, require_same
from paylatch_schemas import events as e
from paylatch_schemas.books import StatementLine
from paylatch_schemas.entry import Entry
from paylatch_schemas.statements import FindingStatement

_STATE_AFTER: Final[dict[type, str]] = {
    e.PaymentSettled: "paid",
    **dict.fromkeys(
        (e.PaymentDenied, e.PaymentCancelled, e.PaymentFailed, e.PaymentReturned), "not_paid"
    ),
}


class Findings:
    """A case can be opened on a payment that ended long ago, so payments are kept on disk."""

    def __init__(self) -> None:
        self._payment_of_open_case: dict[str, str] = {}
        self._line_of_open_case: dict[str, StatementLine] = {}
        # With no name, SQLite keeps a small cache and spills to a file that it deletes itself.
        self._payments = sqlite3.connect("")
        self._payments.execute(
            "CREATE TABLE payments (id TEXT PRIMARY KEY, amount_minor TEXT, currency TEXT,"
            " sends INTEGER DEFAULT 0, state TEXT DEFAULT 'open') WITHOUT ROWID"
        )

    def close(self) -> None:
        self._payments.close()

    def follow(self, event: e.Event) -> None:
        match event:
            case e.PaymentProposed(terms=terms):
                self._payments.execute(
                    "REPLACE INTO payments (id, amount_minor, currency) VALUES (?, ?, ?)",
                    (event.intent_id, str(terms.amount_minor), terms.currency),
                )
            case e.SendPermitted():
                self._payments.execute(
                    "UPDATE payments SET sends = sends + 1 WHERE id = ?", (event.intent_id,)
                )
            case e.CaseOpened():
                self._payment_of_open_case[event.case] = event.intent_id
            case e.StrayLineFound():
                self._line_of_open_case[event.case] = event.line
            case e.CaseClosed():
                self._payment_of_open_case.pop(event.case, None)
            case e.PaymentFact() if state := _STATE_AFTER.get(type(event)):
                self._payments.execute(
                    "UPDATE payments SET state = ? WHERE id = ?", (state, event.intent_id)
                )

    def check(self, entry: Entry, event: e.FindingSigned, statement: FindingStatement) -> None:
        payment = self._payments.execute(
            "SELECT amount_minor, currency, sends, state FROM payments WHERE id = ?",
            (event.intent_id,),
        ).fetchone()
        if payment is None or self._payment_of_open_case.get(event.case) != event.intent_id:
            raise Flaw(f"payment {event.intent_id!r} has no open case {event.case!r} at this point")
        amount_minor, currency, sends, state = payment
        require_same(
            statement,
            FindingStatement(
                ledger_id=entry.ledger_id,
                account=entry.account,
                expires_at=statement.expires_at,
                case=event.case,
                intent_id=event.intent_id,
                sends=sends,
                amount=amount_as_in(statement.amount, int(amount_minor), currency),
                currency=currency,
                finding=event.finding,
                provider_ref=event.provider_ref,
            ),
        )
        _check_outcome(entry, event, state)

    def check_stray(self, entry: Entry, case: str, statement: FindingStatement) -> None:
        if (line := self._line_of_open_case.pop(case, None)) is None:
            raise Flaw(f"there is no open case {case!r} at this point")
        journaled = replace(
            statement,
            ledger_id=entry.ledger_id,
            account=entry.account,
            case=case,
            intent_id=line.key,
            amount=amount_as_in(statement.amount, line.amount_minor, line.currency),
            currency=line.currency,
        )
        require_same(statement, journaled)


def _check_outcome(entry: Entry, finding: e.FindingSigned, state: str) -> None:
    following = entry.events[entry.events.index(finding) + 1 :]
    for event in following:
        if isinstance(event, e.PaymentFact) and event.intent_id == finding.intent_id:
            state = _STATE_AFTER.get(type(event), state)
            if isinstance(event, e.PaymentSettled) and event.provider_ref != finding.provider_ref:
                raise Flaw("it settles the payment with a reference that the finding does not give")
    if state != finding.finding:
        raise Flaw(f"its finding is {finding.finding!r}, but it leaves the payment {state!r}")
    if e.CaseClosed(finding.intent_id, finding.case) not in following:
        raise Flaw(f"its finding does not close {finding.case!r}")
