"""Saving and retiring a payee, and an approver's signature on its changed destinations."""

from collections.abc import Iterable
from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.payments import Destination
from paylatch_schemas.signed_statements import PayeeStatement
from paylatch_schemas.times import format_time
from paylatch_streams.core.access.approvers import STATEMENT_LIFE_MS, check_signature
from paylatch_streams.core.account import Account, find_payee, refuse_retired_payee
from paylatch_streams.core.accounts.payees.state import DestinationChange, Payee
from paylatch_streams.core.accounts.rail_limits import check_payee_name
from paylatch_streams.core.declarations import APPLY, REFUSE, Command
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.refusals import Refusal


def check_name_fits(account: Account, name: str, destinations: Iterable[Destination]) -> None:
    for destination in destinations:
        if (limits := account.setup.rail_limits.get(destination.rail)) is not None:
            check_payee_name(name, destination.rail, limits)


def save_payee(account: Account, command: commands.SavePayee, envelope: Envelope) -> list[Event]:
    refuse_retired_payee(account, command.payee)
    check_name_fits(account, command.name, command.destinations)
    saved = (command.name, command.destinations, command.category)
    payee = account.payees.get(command.payee)
    if payee is not None:
        same = (payee.name, payee.destinations, payee.category) == saved
        if not envelope.should_write(f"Payee {payee.id!r}", payee.changed_seq, already_so=same):
            return []
    return [events.PayeeSaved(command.payee, *saved)]


def retire_payee(account: Account, command: commands.RetirePayee, _: Envelope) -> list[Event]:
    payee = find_payee(account, command.payee)
    return [] if payee.retired else [events.PayeeRetired(payee.id)]


def unsigned_changes(account: Account, payee: Payee) -> list[DestinationChange]:
    changes = () if payee.retired else payee.changes.values()
    return [change for change in changes if not account.vouches(change.signed)]


def payee_statement(account: Account, payee_id: str, now_ms: int) -> PayeeStatement:
    payee = find_payee(account, payee_id)
    if not unsigned_changes(account, payee):
        detail = f"Payee {payee_id!r} has no changed destination that waits for a signature."
        raise Refusal("conflict", "not_awaiting_approval", detail)
    changes = payee.changes.values()
    return PayeeStatement(
        ledger_id=account.ledger_id,
        account=account.id,
        expires_at=format_time(now_ms + STATEMENT_LIFE_MS),
        payee=payee_id,
        old={change.rail: change.old for change in changes},
        new={change.rail: change.new for change in changes},
        payee_seq=payee.changed_seq,
    )


def sign_payee_change(
    account: Account, command: commands.SignPayeeChange, envelope: Envelope
) -> list[Event]:
    ours = payee_statement(account, command.payee, envelope.now_ms)
    _, signature = check_signature(
        account, command.signed, PayeeStatement, lambda _: ours, envelope.now_ms
    )
    return [events.PayeeChangeSigned(command.payee, signature)]


COMMANDS: Final = (
    Command(commands.SavePayee, save_payee, roles={"owner"},
            emits=(events.PayeeSaved,), when_late=REFUSE, is_stop=False),
    Command(commands.RetirePayee, retire_payee, roles={"owner"},
            emits=(events.PayeeRetired,), when_late=APPLY, is_stop=True),
    Command(commands.SignPayeeChange, sign_payee_change, roles={"owner", "approver"},
            emits=(events.PayeeChangeSigned,), when_late=APPLY, is_stop=False),
)  # fmt: skip
