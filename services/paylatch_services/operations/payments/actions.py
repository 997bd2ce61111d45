"""Proposing and reading payments, whichever protocol asks."""

from contextlib import suppress
from typing import Any, Final

import structlog
from pydantic import Field, model_validator

from paylatch_schemas import commands
from paylatch_schemas.attachment import Attachment
from paylatch_schemas.documents.fields import Id, Line, Time
from paylatch_schemas.documents.intent import IntentDocument, Metadata
from paylatch_schemas.minting import attach
from paylatch_schemas.money import parse_amount
from paylatch_schemas.signed_statements import (
    ApprovalStatement,
    PayeeRequestStatement,
    parse_signed_statement,
)
from paylatch_schemas.times import parse_time
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.paging import Page, Paging, QueryModel, cut_page
from paylatch_services.operations.payments.briefing import BriefingView
from paylatch_services.operations.payments.view import PaymentView, PublicStatus
from paylatch_streams.archive.payments import PaymentFilter
from paylatch_streams.core.account import Account
from paylatch_streams.core.engine.replies import Reply
from paylatch_streams.core.engine.snapshots import Snapshot
from paylatch_streams.core.payments.state import Status
from paylatch_streams.core.policy.briefing import Briefing
from paylatch_streams.core.refusals import Refusal, invalid, not_found
from paylatch_streams.kafka.cluster import Unavailable
from paylatch_streams.ledger.clock import wall_ms
from paylatch_streams.logs import is_debugging

LONGEST_NOTE: Final = 2000

_MOVING: Final = (Status.AUTHORIZED, Status.PROCESSING)

_log: Final = structlog.get_logger()


async def show_payment(backend: Backend, who: Principal, snapshot: Snapshot) -> PaymentView:
    payment = snapshot.payment
    view = PaymentView.of(snapshot, await backend.texts(who, payment.attachment))
    if payment.was_rejected:
        view.rejection_note = (await backend.texts(who, payment.signings[-1].attachment)).note
    if who.agent is None:
        said = (seen.evidence.answer.message for seen in reversed(payment.observations))
        view.provider_message = next(filter(None, said), None)
    # It tells of other agents' payments, and of destinations.
    if who.agent is None and (payment.approval or view.duplicate_of):
        briefing = await backend.read(who, lambda account: Briefing.of(account, payment))
        view.briefing = BriefingView.of(briefing)
    return view


def _snapshot_in(reply: Reply) -> Snapshot:
    if reply.snapshot is None:
        raise LookupError("the ledger's reply holds no payment")
    return reply.snapshot


async def propose(
    backend: Backend, who: Principal, intent: IntentDocument
) -> tuple[PaymentView, bool]:
    """The payment, and whether it is new."""
    attachment = intent.to_attachment()
    command = intent.to_command(who.agent or "", wall_ms(), who.delegation)
    about = {"account": who.account, "intent_id": intent.intent_id}
    try:
        reply = await backend.command(who, command, attachment)
    except Unavailable as cause:
        _log.warning("a proposal has no answer", cause=str(cause), **about)
        raise
    if is_debugging():
        status = _snapshot_in(reply).payment.status
        _log.debug("a proposal is answered", status=status, is_new=reply.appended, **about)
    if reply.appended:
        return PaymentView.of(_snapshot_in(reply), attachment), True
    return await show_payment(backend, who, _snapshot_in(reply)), False


async def withdraw_payment(backend: Backend, who: Principal, intent_id: str) -> PaymentView:
    reply = await backend.command(who, commands.CancelPayment(intent_id))
    return await show_payment(backend, who, _snapshot_in(reply))


async def capture_hold(
    backend: Backend, who: Principal, intent_id: str, amount: str
) -> PaymentView:
    try:
        held = await backend.payment(who, intent_id)
    except Refusal:  # Another gateway may have taken it a moment ago.
        await backend.catch_up(who)
        held = await backend.payment(who, intent_id)
    try:
        amount_minor = parse_amount(amount, held.payment.terms.currency)
    except ValueError as error:
        raise invalid("amount", str(error)) from None
    reply = await backend.command(who, commands.CapturePayment(intent_id, amount_minor))
    return await show_payment(backend, who, _snapshot_in(reply))


def note_with(
    signed: commands.Signed, kind: type[ApprovalStatement | PayeeRequestStatement], note: str | None
) -> Attachment | None:
    note = (note or "").replace("\r\n", "\n").strip() or None
    if note is not None and len(note) > LONGEST_NOTE:
        raise invalid("note", f"keep it to {LONGEST_NOTE} characters")
    with suppress(ValueError):  # The ledger says what is wrong with a statement.
        if note and parse_signed_statement(signed.statement, kind).verdict != "reject":
            raise invalid("note", "only a rejection carries one")
    return attach(note=note)


async def answer_request(
    backend: Backend, who: Principal, command: commands.AnswerApproval, note: str | None
) -> PaymentView:
    reply = await backend.command(who, command, note_with(command.signed, ApprovalStatement, note))
    return await show_payment(backend, who, _snapshot_in(reply))


def _is_moving(snapshot: Snapshot, within_s: float) -> bool:
    """It is not worth waiting for a capture, or for a time that will not come so soon."""
    soon_ms = wall_ms() + int(within_s * 1000)
    if snapshot.waits_for(wall_ms()) is None:
        return snapshot.payment.status in _MOVING
    return (snapshot.timetable.ready_ms(snapshot.payment, wall_ms()) or soon_ms) < soon_ms


async def read_payment(
    backend: Backend, who: Principal, intent_id: str, wait_s: float = 0
) -> PaymentView:
    snapshot = await backend.payment(who, intent_id)
    if who.role == "approver" and snapshot.payment.approval is None:
        raise not_found("payment", intent_id)
    if wait_s and _is_moving(snapshot, wait_s):

        def has_stopped(account: Account) -> bool:
            return not _is_moving(Snapshot.of(account, account.payments[intent_id]), wait_s)

        await backend.history.settle(who.account)
        await backend.history.long_poll(
            (who.account, intent_id), lambda: backend.history.peek(who.account, has_stopped), wait_s
        )
        snapshot = await backend.payment(who, intent_id)
    return await show_payment(backend, who, snapshot)


class PaymentFilters(QueryModel):
    status: PublicStatus | None = None
    agent: Id | None = None
    payee: Id | None = None
    since: Time | None = Field(None, description="Proposed at or after this.")
    until: Time | None = Field(None, description="Proposed before this.")
    reference: Line | None = None
    delegation: Id | None = Field(None, description="Under this, or one that is below it.")
    approver: Id | None = Field(
        None,
        description="A person or one key, that approved or rejected it in any round. "
        "An agent can name only a key.",
    )
    metadata: Metadata = Field(
        default_factory=dict,
        description="Each pair is a parameter of its own: `metadata.KEY=VALUE`.",
        json_schema_extra={"propertyNames": {"pattern": r"^metadata\..{1,40}$"}},
    )

    @model_validator(mode="before")
    @classmethod
    def _gather_metadata(cls, given: dict[str, Any]) -> dict[str, Any]:
        spelled = {name for name in given if name.startswith("metadata.")}
        pairs = {name.removeprefix("metadata."): given[name] for name in spelled}
        others = {name: value for name, value in given.items() if name not in spelled}
        return others | {"metadata": pairs} if pairs else others


class PaymentsQuery(PaymentFilters, Paging):
    cursor: str | None = Field(None, pattern=r"^[0-9]{1,16}$")


def filter_for(who: Principal, query: PaymentFilters) -> PaymentFilter:
    """Narrowed to what the caller may see."""
    return PaymentFilter(
        status=Status.AWAITING_APPROVAL
        if who.role == "approver"
        else query.status and Status(query.status),
        agent=who.agent or query.agent,
        payee=query.payee,
        since_ms=parse_time(query.since) if query.since else None,
        until_ms=parse_time(query.until) if query.until else None,
        reference=query.reference,
        metadata=tuple(query.metadata.items()),
        delegations=tuple(each for each in (query.delegation, who.delegation) if each),
        # An agent sees which key signed its payment, but not whose key that is.
        approver=None if who.agent else query.approver,
        approver_key=query.approver if who.agent else None,
    )


async def find_payments(
    backend: Backend, who: Principal, query: PaymentsQuery
) -> Page[PaymentView]:
    wanted = filter_for(who, query)
    if query.agent not in (None, wanted.agent) or query.status not in (None, wanted.status):
        return Page(items=[], next=None)

    def look(account: Account) -> list[Snapshot]:
        before_seq = int(query.cursor) if query.cursor else None
        found = backend.history.archive.payments(account.id, wanted, before_seq, query.limit + 1)
        return [Snapshot.of(account, account.payments[intent_id]) for intent_id in found]

    found = await backend.read(who, look)
    snapshots, cursor = cut_page(found, query.limit, lambda last: str(last.payment.seq))
    return Page(items=[await show_payment(backend, who, each) for each in snapshots], next=cursor)
