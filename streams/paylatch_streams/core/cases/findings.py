"""What a person does with a case: takes it on, closes it with a signed finding, or reopens it."""

from copy import deepcopy
from typing import Final, NamedTuple

from paylatch_schemas import commands, events
from paylatch_schemas.books import StatementLine
from paylatch_schemas.events import Event
from paylatch_schemas.money import format_amount
from paylatch_schemas.payments import Posting, Terms
from paylatch_schemas.signed_statements import Clearing, Finding, FindingStatement
from paylatch_schemas.times import format_time
from paylatch_streams.core.access.approvers import STATEMENT_LIFE_MS, check_signature
from paylatch_streams.core.access.credentials import OWNER
from paylatch_streams.core.account import Account
from paylatch_streams.core.cases.finding_checks import check_not_paid, check_paid
from paylatch_streams.core.cases.short_returns import (
    book_as_return,
    found_return,
    short_return,
    undo_return,
)
from paylatch_streams.core.cases.state import FEES, LOSSES, Case, Suspense, UnmatchedLine
from paylatch_streams.core.declarations import APPLY, REFUSE, Command
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.key_history import CLAIMS_PAYMENT
from paylatch_streams.core.payments.orders import key_of
from paylatch_streams.core.payments.own_case import CASE_DUE_AFTER_MS, next_case_id, open_case
from paylatch_streams.core.payments.state import SENT, UNSENT, Payment, Status
from paylatch_streams.core.refusals import Refusal, invalid, not_found
from paylatch_streams.core.settlement import outcomes


class _Consequences(NamedTuple):
    ending: list[Event]
    clearings: dict[str, tuple[Posting, ...]]  # By currency.
    booked_on: str | None


def subject_of(account: Account, case_id: str) -> Payment | UnmatchedLine:
    """The payment or the statement's line that a case, open or closed, is about."""
    if (unmatched := account.unmatched_lines.get(case_id)) is not None:
        while unmatched.reopened_as is not None:
            unmatched = account.unmatched_lines[unmatched.reopened_as]
        return unmatched
    if (intent_id := account.intent_of_case.get(case_id)) is None:
        raise not_found("case", case_id)
    return account.payments[intent_id]


def find_case(account: Account, case_id: str) -> tuple[Payment | UnmatchedLine, Case]:
    """An open case, and the payment or the statement's line that it is about."""
    about = subject_of(account, case_id)
    if about.case is not None and account.closed_cases.get(case_id) is None:
        return about, about.case
    detail = f"Case {case_id!r} is closed."
    if isinstance(about, Payment):
        detail += f" Its payment, {about.intent_id!r}, is {about.status}."
    raise Refusal("conflict", "case_closed", detail)


def reopen_case(account: Account, command: commands.ReopenCase, envelope: Envelope) -> list[Event]:
    """Opens a new case about the same thing, unless one is open. The closed one stays as it is."""
    about, now_ms = subject_of(account, command.case), envelope.now_ms
    if isinstance(about, Payment):
        if about.case is not None:
            return []
        if about.findings:
            _refuse_if_unseen(account.closed_cases[about.findings[-1].case].case, envelope)
        return open_case(account, about, "reopened", now_ms)
    if not about.closed:
        return []
    _refuse_if_unseen(about.case, envelope)
    due_at_ms = now_ms + CASE_DUE_AFTER_MS
    return [events.StrayCaseReopened(next_case_id(account), about.case.id, OWNER, due_at_ms)]


def _refuse_if_unseen(latest: Case, envelope: Envelope) -> None:
    """A person may have answered the question again since this request's sender looked."""
    envelope.should_write(f"Case {latest.id!r}", latest.changed_seq, already_so=False)


def assign_case(account: Account, command: commands.AssignCase, envelope: Envelope) -> list[Event]:
    about, case = find_case(account, command.case)
    due_at_ms = case.due_at_ms if command.due_at_ms is None else command.due_at_ms
    same = (case.owner, case.due_at_ms) == (command.owner, due_at_ms)
    if not envelope.should_write(f"Case {case.id!r}", case.changed_seq, already_so=same):
        return []
    if isinstance(about, UnmatchedLine):
        return [events.StrayCaseAssigned(case.id, command.owner, due_at_ms)]
    return [events.CaseAssigned(about.intent_id, case.id, command.owner, due_at_ms)]


def finding_statement(
    account: Account,
    case_id: str,
    finding: Finding,
    provider_ref: str | None,
    now_ms: int,
    clear_to: str | None = None,
) -> FindingStatement:
    """Refuses a finding that cannot be accepted, so that nobody signs in vain."""
    about, _ = find_case(account, case_id)
    if finding == "not_paid":
        if provider_ref is not None:
            raise invalid("provider_ref", "belongs only to the finding `paid`")
    elif not provider_ref or len(provider_ref) > 256 or not provider_ref.isprintable():
        raise invalid("provider_ref", "give the provider's reference of the payment")

    money: StatementLine | Terms
    short = None
    if isinstance(about, UnmatchedLine):  # It has no intent, so its key stands for one.
        subject, sends, money = about.line.key or "", 0, about.line
    else:
        subject, sends, money = about.intent_id, len(about.attempts), about.terms
        if provider_ref is not None:
            check_paid(account, about, provider_ref)
        else:
            check_not_paid(account, about, now_ms)
            short = short_return(about)
    clearings = _consequences(account, about, provider_ref, clear_to, now_ms).clearings
    return FindingStatement(
        ledger_id=account.ledger_id,
        account=account.id,
        expires_at=format_time(now_ms + STATEMENT_LIFE_MS),
        case=case_id,
        intent_id=subject,
        sends=sends,
        amount=format_amount(money.amount_minor, money.currency),
        currency=money.currency,
        finding=finding,
        provider_ref=provider_ref,
        returned=format_amount(short.amount_minor, money.currency) if short else None,
        clear_to=clear_to,
        clearings=tuple(Clearing.of(*each) for each in clearings.items()),
    )


def close_case(account: Account, command: commands.CloseCase, envelope: Envelope) -> list[Event]:
    about, case = find_case(account, command.case)
    now_ms = envelope.now_ms
    said, signature = check_signature(
        account,
        command.signed,
        FindingStatement,
        lambda theirs: finding_statement(
            account, case.id, theirs.finding, theirs.provider_ref, now_ms, theirs.clear_to
        ),
        now_ms,
    )
    ending, clearings, day = _consequences(account, about, said.provider_ref, said.clear_to, now_ms)
    if isinstance(about, UnmatchedLine):
        return [
            events.StrayCaseClosed(case.id, signature),
            *(
                events.StrayLineCleared(case.id, about.line, about.funding, postings)
                for postings in clearings.values()
            ),
        ]
    return [
        events.FindingSigned(about.intent_id, case.id, said.finding, signature, said.provider_ref),
        *ending,
        *(
            events.MovementBooked(about.intent_id, "clearing", currency, postings, day)
            for currency, postings in clearings.items()
        ),
        events.CaseClosed(about.intent_id, case.id),
    ]


def clearing_accounts(account: Account, about: Payment | UnmatchedLine) -> list[str]:
    """Where suspense can go. Its own funding source takes a line that was counted twice."""
    if isinstance(about, UnmatchedLine):
        payees = [f"payee:{payee.id}" for payee in account.payees.values()]
        return [FEES, LOSSES, f"funding:{about.funding}", *payees]
    original = account.payments[about.terms.reverses or about.intent_id]
    return [FEES, LOSSES, f"funding:{about.routed.funding}", original.terms.counterparty]


def _consequences(
    account: Account,
    about: Payment | UnmatchedLine,
    provider_ref: str | None,
    clear_to: str | None,
    now_ms: int,
) -> _Consequences:
    ending = (
        [] if isinstance(about, UnmatchedLine) else _ending(account, about, provider_ref, now_ms)
    )
    if clear_to is None:
        return _Consequences(ending, {}, None)
    if clear_to not in (allowed := clearing_accounts(account, about)):
        raise invalid("clear_to", f"use one of {', '.join(allowed[:20])}")
    suspense = deepcopy(about.suspense) or Suspense()
    for event in ending:
        if isinstance(event, events.MovementBooked) and event.kind == "correction":
            suspense.add(event.currency, event.postings, event.booked_on)
    if not (clearings := suspense.clearings(clear_to)):
        raise invalid("clear_to", "this finding leaves nothing in suspense")
    return _Consequences(ending, clearings, suspense.booked_on)


def _latest_key(account: Account, payment: Payment) -> str:
    was_sent = payment.attempts and payment.lookup is None
    return payment.attempts[-1].key if was_sent else key_of(account, payment)


def _ending(
    account: Account, payment: Payment, provider_ref: str | None, now_ms: int
) -> list[Event]:
    if provider_ref is not None:
        if payment.status is Status.SETTLED:
            return []
        claims = (seen.evidence for seen in payment.observations)
        claimed = (claim.key for claim in claims if claim.answer.result in CLAIMS_PAYMENT)
        key = payment.paid_key or next(claimed, None) or _latest_key(account, payment)
        found = found_return(payment)
        undoing = undo_return(payment, found) if found else []
        return [*undoing, outcomes.settled(account, payment, key, provider_ref, now_ms)]
    if (short := short_return(payment)) is not None:
        return book_as_return(account, payment, short, now_ms)
    failed = events.PaymentFailed(payment.intent_id, "found_not_paid")
    if payment.status is Status.SETTLED:
        return [outcomes.voided(account, payment), failed]
    if payment.status in SENT:
        return [failed]
    if payment.status in UNSENT:
        return [events.PaymentCancelled(payment.intent_id, "withdrawn")]
    return []


COMMANDS: Final = (
    Command(commands.AssignCase, assign_case, roles={"owner"},
            emits=(events.CaseAssigned, events.StrayCaseAssigned), when_late=REFUSE, is_stop=False),
    Command(commands.CloseCase, close_case, roles={"owner"},
            emits=(events.FindingSigned, events.CaseClosed, events.StrayCaseClosed,
                   events.StrayLineCleared, events.PaymentSettled, events.PaymentFailed,
                   events.PaymentReturned, events.PaymentCancelled, events.StatementLineBooked,
                   events.MovementBooked), when_late=APPLY, is_stop=False),
    Command(commands.ReopenCase, reopen_case, roles={"owner"},
            emits=(events.CaseOpened, events.StrayCaseReopened), when_late=REFUSE, is_stop=False),
)  # fmt: skip
