"""What a bank's statement proves, and how the books are brought to agree with it.

Whatever the bank moved that the payment does not account for is booked against `suspense`, and a
person is told.
"""

from itertools import dropwhile
from typing import Final, Literal

from msgspec.structs import replace

from paylatch_schemas import commands, events
from paylatch_schemas.books import LineOutcome, StatementLine
from paylatch_schemas.events import CaseCause, Event, StrayCause
from paylatch_schemas.identifiers import account_tag, tag_of_provider_key
from paylatch_schemas.settling import Answer, Evidence
from paylatch_streams.core.access.credentials import OWNER
from paylatch_streams.core.account import Account, find_payment
from paylatch_streams.core.accounts.funding import check_funding
from paylatch_streams.core.cases.fees import total_fees_minor
from paylatch_streams.core.cases.line_outcomes import agrees, excess_of, outcome_of
from paylatch_streams.core.cases.matching import (
    Match,
    booked_before,
    is_ambiguous,
    is_unmatched_again,
    match_of,
)
from paylatch_streams.core.cases.state import FEES, SUSPENSE, BookedLine, Suspense, from_funding
from paylatch_streams.core.declarations import APPLY, Command
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.own_case import (
    CASE_DUE_AFTER_MS,
    close_explained,
    next_case_id,
    open_case,
)
from paylatch_streams.core.payments.state import Payment, Status
from paylatch_streams.core.refusals import check_currency
from paylatch_streams.core.restore.lost_captures import with_lost_capture
from paylatch_streams.core.settlement import outcomes
from paylatch_streams.core.settlement.evidence import weigh

Finding = LineOutcome | StrayCause | Literal["not_ours"]

_CAME_BACK: Final = ("second_returned", "excess_returned")


def classify(account: Account, command: commands.ReconcileLine) -> tuple[Finding, bool]:
    """What the line shows, and whether it has been imported before."""
    line = command.line
    if (match := match_of(account, line, command.funding)) is not None:
        earlier = booked_before(match, line)
        if earlier is not None:
            return earlier.outcome, True
        return outcome_of(_as_line_shows(match, line)[0], line), False
    return _without_payment(account, line)


def _as_line_shows(match: Match, line: StatementLine) -> tuple[Match, list[Event]]:
    if line.is_fee or not line.is_outward(match.payment.terms):
        return match, []
    payment, capture = with_lost_capture(match.payment, line.amount_minor, line.currency)
    return match._replace(payment=payment), capture


def _without_payment(account: Account, line: StatementLine) -> tuple[Finding, bool]:
    if tag_of_provider_key(line.key or "") != account_tag(account.id):
        return "not_ours", False
    return _unmatched_cause(account, line), is_unmatched_again(account, line)


def reconcile_line(
    account: Account, command: commands.ReconcileLine, envelope: Envelope
) -> list[Event]:
    line, now_ms = command.line, envelope.now_ms
    check_currency(line.currency)
    if (match := match_of(account, line, command.funding)) is None:
        finding, is_known = _without_payment(account, line)
        if is_known or finding == "not_ours":
            return []
        funding = check_funding(account, command.funding)
        return [unmatched_line(account, line, funding, _unmatched_cause(account, line), now_ms)]
    return book_line(account, match, line, now_ms)


def book_line(account: Account, match: Match, line: StatementLine, now_ms: int) -> list[Event]:
    if (earlier := booked_before(match, line)) is not None:
        return _fee_listed_later(match.payment, earlier, line)

    match, capture = _as_line_shows(match, line)
    payment, key = match
    outcome = outcome_of(match, line)
    follows: list[Event] = []
    if outcome in ("matched", "late_payment", "returned"):
        follows = _proof(account, match, line, outcome, now_ms)
    elif outcome in _CAME_BACK:
        follows = _excess_came_back(account, payment, line, now_ms)
    elif outcome != "fee":
        follows = _discrepancy(account, match, line, outcome, now_ms)
    booked = events.StatementLineBooked(payment.intent_id, key, line, outcome)
    return [*capture, booked, *follows, *_new_fees(payment, line)]


def movement(
    payment: Payment, kind: Literal["fee", "correction"], line: StatementLine, left_minor: int
) -> list[Event]:
    if left_minor == 0:
        return []
    postings = from_funding(FEES if kind == "fee" else SUSPENSE, payment.routed.funding, left_minor)
    return [events.MovementBooked(payment.intent_id, kind, line.currency, postings, line.booked_on)]


def _weighed(account: Account, match: Match, line: StatementLine, now_ms: int) -> list[Event]:
    payment, key = match
    answer = Answer(
        "succeeded" if line.is_outward(payment.terms) else "returned",
        payment.provider_ref or line.provider_ref or line.bank_ref or key,
        line.amount_minor,
        line.currency,
    )
    return weigh(account, payment, Evidence("statement", payment.routed.rail, key, answer), now_ms)


def _proof(
    account: Account, match: Match, line: StatementLine, outcome: LineOutcome, now_ms: int
) -> list[Event]:
    payment, key = match
    if outcome == "late_payment" and payment.status is Status.RETURNED:
        again = outcomes.settled(account, payment, key, payment.provider_ref or key, now_ms)
        return [again, *open_case(account, payment, "late_payment", now_ms)]
    whole = replace(line, amount_minor=payment.terms.amount_minor)
    follows = _weighed(account, match, whole, now_ms)
    if outcome == "returned" and payment.status is Status.SETTLED and not follows:
        # An earlier return gave the same evidence.
        follows = [outcomes.returned(account, payment, None)]
        follows += open_case(account, payment, "returned", now_ms)
    was_returned = payment.status is Status.RETURNED
    was_missing = payment.case is not None and payment.case.cause == "missing_at_bank"
    if outcome == "returned" and was_returned:
        follows += _second_stands_in(account, payment, now_ms)
    has_new_case = any(isinstance(event, events.CaseOpened) for event in follows)
    if was_missing and (outcome == "returned") == was_returned and not has_new_case:
        follows += close_explained(account, payment)
    kept_minor = line.left_minor - whole.left_minor
    if kept_minor > 0 and not line.fee_is_booked:  # The fee that it mentions is what was kept.
        kept_minor -= min(kept_minor, line.fee_minor)
    return [*follows, *movement(payment, "fee", line, kept_minor)]


def _second_stands_in(account: Account, payment: Payment, now_ms: int) -> list[Event]:
    """It was paid twice and came back once, so the payee has the money after all."""
    seconds = (each for each in payment.booked_lines if each.outcome == "paid_twice")
    outward = (each for each in seconds if each.line.is_outward(payment.terms))
    second = next((each for each in outward if agrees(payment, each.line)), None)
    if second is None or excess_of(payment, payment.terms.currency) < payment.terms.amount_minor:
        return []
    key, line = second.key, second.line
    return [
        events.StatementLineBooked(payment.intent_id, key, line, "late_payment"),
        *movement(payment, "correction", line, -line.left_minor),
        outcomes.settled(account, payment, key, payment.provider_ref or key, now_ms),
        *open_case(account, payment, "late_payment", now_ms),
    ]


def _excess_came_back(
    account: Account, payment: Payment, line: StatementLine, now_ms: int
) -> list[Event]:
    booked = movement(payment, "correction", line, line.left_minor)
    if (payment.suspense or Suspense()).balance_minor != {line.currency: -line.left_minor}:
        return [*booked, *open_case(account, payment, "reopened", now_ms)]
    return [*booked, *(close_explained(account, payment) if _is_only_excess(payment) else [])]


def _is_only_excess(payment: Payment) -> bool:
    """Whether its case is about a statement's line, and hides no news from the rail."""
    case, shown = payment.case, [booked.outcome for booked in payment.booked_lines]
    if case is None or case.cause not in ("paid_twice", "amount_differs"):
        return False
    heard = (seen.evidence.answer.result for seen in payment.observations)
    is_disputed = "failed" in dropwhile(lambda result: result != "succeeded", heard)
    return case.cause in shown and payment.status is Status.SETTLED and not is_disputed


def _discrepancy(
    account: Account, match: Match, line: StatementLine, outcome: LineOutcome, now_ms: int
) -> list[Event]:
    payment, unexplained_minor = match.payment, line.left_minor
    doubt: list[Event] = []
    if outcome == "amount_differs" and line.is_outward(payment.terms):
        if line.currency == payment.terms.currency:  # The payment itself accounts for the rest.
            unexplained_minor -= replace(line, amount_minor=payment.terms.amount_minor).left_minor
        # It proves no payment on our terms, but nothing may be sent again after it.
        doubt = [
            event
            for event in _weighed(account, match, line, now_ms)
            if not isinstance(event, events.CaseOpened | events.CaseClosed)
        ]
    cause: CaseCause = "paid_twice" if outcome == "paid_twice" else "amount_differs"
    return [
        *doubt,
        *movement(payment, "correction", line, unexplained_minor),
        *open_case(account, payment, cause, now_ms),
    ]


def _new_fees(
    payment: Payment, line: StatementLine, instead_of: StatementLine | None = None
) -> list[Event]:
    known = [booked.line for booked in (*payment.booked_lines, *payment.fee_lines)]
    now = [*(each for each in known if each is not instead_of), line]
    before, after = (total_fees_minor(lines, line.currency) for lines in (known, now))
    return movement(payment, "fee", line, after - before)


def _fee_listed_later(payment: Payment, earlier: BookedLine, line: StatementLine) -> list[Event]:
    was = earlier.line
    is_now_booked = line.fee_is_booked and not was.fee_is_booked and line.fee_minor == was.fee_minor
    if not line.fee_minor or (was.fee_minor and not is_now_booked):
        return []
    with_fee = replace(was, fee_minor=line.fee_minor, fee_is_booked=line.fee_is_booked)
    return [
        events.StatementLineBooked(payment.intent_id, earlier.key, with_fee, earlier.outcome),
        *_new_fees(payment, with_fee, instead_of=was),
    ]


def _unmatched_cause(account: Account, line: StatementLine) -> StrayCause:
    return "ambiguous_line" if is_ambiguous(account, line) else "unknown_to_us"


def unmatched_line(
    account: Account, line: StatementLine, funding: str, cause: StrayCause, now_ms: int
) -> Event:
    return events.StrayLineFound(
        next_case_id(account),
        line,
        funding,
        from_funding(SUSPENSE, funding, line.left_minor + line.fee_minor),
        OWNER,
        now_ms + CASE_DUE_AFTER_MS,
        cause,
    )


def flag_missing(
    account: Account, command: commands.FlagMissing, envelope: Envelope
) -> list[Event]:
    """A settlement or a return that a statement should have listed. It is flagged once."""
    payment = find_payment(account, command.intent_id)
    if not payment.awaits_line or payment.found_missing:
        return []
    return [
        events.MissingAtBank(payment.intent_id),
        *open_case(account, payment, "missing_at_bank", envelope.now_ms),
    ]


COMMANDS: Final = (
    Command(commands.ReconcileLine, reconcile_line, roles={"owner"},
            emits=(events.StatementLineBooked, events.MovementBooked, events.StrayLineFound,
                   events.EvidenceRecorded, events.OutcomeUnknown, events.PaymentSettled,
                   events.PaymentReturned, events.PaymentCaptured, events.CaseOpened,
                   events.CaseClosed),
            when_late=APPLY, is_stop=False),
    Command(commands.FlagMissing, flag_missing, roles={"owner", "operator"},
            emits=(events.MissingAtBank, events.CaseOpened, events.CaseClosed),
            when_late=APPLY, is_stop=False),
)  # fmt: skip
