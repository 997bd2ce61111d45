"""What a bank's statement proves, and how the books are brought to agree with it.

A line is matched by our reference, never by its amount. Whatever the bank moved that the payment
does not account for is booked against `suspense`, and a person is told.
"""

from typing import Final, Literal

import msgspec

from paylatch_schemas import commands, events
from paylatch_schemas.books import LineOutcome, StatementLine
from paylatch_schemas.events import Event
from paylatch_schemas.identifiers import account_tag, tag_of_provider_key
from paylatch_schemas.payments import Posting
from paylatch_schemas.settling import Answer, Evidence
from paylatch_streams.core.account import Account
from paylatch_streams.core.cases import CASE_DUE_AFTER_MS, open_case
from paylatch_streams.core.context import Context, find_payment
from paylatch_streams.core.credentials import OWNER
from paylatch_streams.core.evidence import weigh
from paylatch_streams.core.payment import BookedLine, Payment, Status
from paylatch_streams.core.validation import check_currency, invalid

SUSPENSE: Final = "suspense"
FEES: Final = "fees"

Finding = LineOutcome | Literal["unknown_to_us", "not_ours"]


def payment_of(account: Account, line: StatementLine) -> tuple[Payment, str] | None:
    """The payment that a line names, and the provider key that it was made under."""
    key = line.key
    if key is None and line.provider_ref is not None:
        key = account.key_of_provider_ref.get(line.provider_ref)
    intent_id = account.intent_of_key.get(key) if key else None
    return (account.payments[intent_id], key) if intent_id and key else None


def classify(account: Account, line: StatementLine) -> tuple[Finding, bool]:
    """What the line shows, and whether it has been imported before."""
    if (found := payment_of(account, line)) is None:
        if tag_of_provider_key(line.key or "") != account_tag(account.id):
            return "not_ours", False
        return "unknown_to_us", account.stray_lines.get(line.identity) is not None
    payment, key = found
    for booked in payment.booked_lines:
        if _is_same_movement(booked, key, line):
            return booked.outcome, True
    return _outcome(payment, key, line), False


def _is_same_movement(booked: BookedLine, key: str, line: StatementLine) -> bool:
    """A notification and the statement after it both list it, not always in the same detail."""
    earlier = booked.line
    facts = (key, line.direction, line.amount_minor, line.currency, line.occurrence)
    if (
        booked.key,
        earlier.direction,
        earlier.amount_minor,
        earlier.currency,
        earlier.occurrence,
    ) != facts:
        return False
    same_ref = line.bank_ref is not None and line.bank_ref == earlier.bank_ref
    return same_ref or line.booked_on == earlier.booked_on


def _is_payment(payment: Payment, line: StatementLine) -> bool:
    """Whether the money went the way that the payment sends it, and not back."""
    return (line.direction == "debit") == (payment.terms.reverses is None)


def _outcome(payment: Payment, key: str, line: StatementLine) -> LineOutcome:
    terms = payment.terms
    agrees = (line.amount_minor, line.currency) == (terms.amount_minor, terms.currency)
    paid = [booked for booked in payment.booked_lines if _is_payment(payment, booked.line)]
    if _is_payment(payment, line):
        if payment.paid_key not in (None, key) or any(b.outcome != "paid_twice" for b in paid):
            return "paid_twice"
        return "matched" if agrees else "amount_differs"
    came_back = [booked for booked in payment.booked_lines if booked not in paid]
    if agrees and sum(b.outcome == "paid_twice" for b in paid) > len(came_back):
        return "paid_twice"  # The second payment coming back, which leaves the first standing.
    is_first_return = not any(booked.outcome == "returned" for booked in came_back)
    return "returned" if agrees and is_first_return else "amount_differs"


def reconcile_line(
    account: Account, command: commands.ReconcileLine, context: Context
) -> list[Event]:
    line, now_ms = command.line, context.now_ms
    check_currency(line.currency)
    finding, is_repeat = classify(account, line)
    found = payment_of(account, line)
    if finding == "not_ours" or (is_repeat and found is None):
        return []
    if finding == "unknown_to_us" or found is None:
        return [_stray(account, command, now_ms)]
    payment, key = found
    if is_repeat:
        return _fee_listed_later(payment, key, line)

    booked: list[Event] = [events.StatementLineBooked(payment.intent_id, key, line, finding)]
    if finding in ("matched", "returned"):
        booked += _as_evidence(account, payment, key, line, now_ms)
        if (
            payment.case is not None
            and payment.case.cause == "missing_at_bank"
            and finding == "matched"
        ):
            booked.append(events.CaseClosed(payment.intent_id, payment.case.id))
    else:
        booked += _discrepancy(account, payment, key, line, finding, now_ms)
    return [*booked, *_movement(payment, "fee", line, line.fee_minor)]


def _evidence(payment: Payment, key: str, line: StatementLine) -> Evidence:
    reference = payment.provider_ref or line.provider_ref or line.bank_ref or key
    result: Literal["succeeded", "returned"] = (
        "succeeded" if _is_payment(payment, line) else "returned"
    )
    answer = Answer(result, reference, line.amount_minor, line.currency)
    return Evidence("statement", payment.routed.rail, key, answer)


def _as_evidence(
    account: Account, payment: Payment, key: str, line: StatementLine, now_ms: int
) -> list[Event]:
    return weigh(account, payment, _evidence(payment, key, line), now_ms)


def _discrepancy(
    account: Account,
    payment: Payment,
    key: str,
    line: StatementLine,
    outcome: LineOutcome,
    now_ms: int,
) -> list[Event]:
    unexplained_minor = _signed(line)
    doubt: list[Event] = []
    if outcome == "amount_differs" and _is_payment(payment, line):
        if line.currency == payment.terms.currency:  # The payment itself accounts for the rest.
            unexplained_minor -= _signed(
                msgspec.structs.replace(line, amount_minor=payment.terms.amount_minor)
            )
        # It proves no payment on our terms, but nothing may be sent again after it.
        weighed = _as_evidence(account, payment, key, line, now_ms)
        doubt = [
            event
            for event in weighed
            if not isinstance(event, events.CaseOpened | events.CaseClosed)
        ]
    cause: Literal["paid_twice", "amount_differs"] = (
        "paid_twice" if outcome == "paid_twice" else "amount_differs"
    )
    return [
        *doubt,
        *_movement(payment, "correction", line, unexplained_minor),
        *open_case(account, payment, cause, now_ms),
    ]


def _signed(line: StatementLine) -> int:
    """What left the bank account."""
    return line.amount_minor if line.direction == "debit" else -line.amount_minor


def _postings(against: str, funding: str, left_minor: int) -> tuple[Posting, ...]:
    return Posting(against, left_minor), Posting(f"funding:{funding}", -left_minor)


def _movement(
    payment: Payment, kind: Literal["fee", "correction"], line: StatementLine, left_minor: int
) -> list[Event]:
    if left_minor == 0:
        return []
    postings = _postings(FEES if kind == "fee" else SUSPENSE, payment.routed.funding, left_minor)
    return [events.MovementBooked(payment.intent_id, kind, line.currency, postings, line.booked_on)]


def _fee_listed_later(payment: Payment, key: str, line: StatementLine) -> list[Event]:
    earlier = next(b for b in payment.booked_lines if _is_same_movement(b, key, line))
    if earlier.line.fee_minor or not line.fee_minor:
        return []
    with_fee = msgspec.structs.replace(earlier.line, fee_minor=line.fee_minor)
    return [
        events.StatementLineBooked(payment.intent_id, key, with_fee, earlier.outcome),
        *_movement(payment, "fee", line, line.fee_minor),
    ]


def _stray(account: Account, command: commands.ReconcileLine, now_ms: int) -> Event:
    granted = [funding.id for funding in account.setup.funding]
    if command.funding not in granted:
        raise invalid("funding", f"say whose statement this is: one of {', '.join(granted)}")
    line, case_id = command.line, f"case-{account.head.seq + 1}"
    postings = _postings(SUSPENSE, command.funding or "", _signed(line) + line.fee_minor)
    return events.StrayLineFound(
        case_id, line, command.funding or "", postings, OWNER, now_ms + CASE_DUE_AFTER_MS
    )


def flag_missing(account: Account, command: commands.FlagMissing, context: Context) -> list[Event]:
    """A settled payment that a statement should have listed. It is flagged once."""
    payment = find_payment(account, command.intent_id)
    if payment.status is not Status.SETTLED or payment.booked_lines or payment.found_missing:
        return []
    return [
        events.MissingAtBank(payment.intent_id),
        *open_case(account, payment, "missing_at_bank", context.now_ms),
    ]
