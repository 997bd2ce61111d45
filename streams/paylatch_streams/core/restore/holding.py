"""Holds an account whose journal may have lost entries, until the operator releases it."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_streams.core.account import ONLY, Account
from paylatch_streams.core.declarations import APPLY, REFUSE, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.core.restore.lookups import bank_may_know_more
from paylatch_streams.core.restore.state import Restore
from paylatch_streams.core.tables import Stamp


def mark_restored(
    account: Account, command: commands.MarkRestored, envelope: Envelope
) -> list[Event]:
    restore = account.setup.restore
    if restore is not None and restore.id == command.restore_id:
        return []
    days = account.today(account.head.at_ms), account.today(envelope.now_ms)
    return [
        events.JournalRestored(command.restore_id, *days, command.lost_checkpoint),
        # A pause may be among what was lost.
        *(events.AgentPaused(agent.id) for agent in account.agents.values()),
    ]


def release_sends(account: Account, _: commands.ReleaseSends, envelope: Envelope) -> list[Event]:
    restore = account.setup.restore
    if restore is None or not restore.held:
        return []
    envelope.should_write("The account's hold", restore.seq, already_so=False)
    return [events.SendsReleased()]


def refuse_to_deny(account: Account, intent_id: str, reason: str) -> None:
    """A denial says that nothing moved and invites a new ID, which nobody can vouch for yet."""
    if bank_may_know_more(account):
        raise Refusal(
            "conflict",
            "restore_unreconciled",
            f"This cannot be paid now ({reason}). The ledger was restored and cannot yet tell "
            f"whether {intent_id!r} was paid before that. Retry it later under the same ID.",
        )


def refuse_to_end_unpaid(decided: list[Event]) -> None:
    """For as long as it is not ruled out that the journal has lost its tail."""
    endings = (events.PaymentDenied, events.PaymentCancelled, events.AccountClosed)
    if any(isinstance(event, endings) for event in decided):
        raise Refusal(
            "conflict",
            "being_looked_up",
            "The ledger has just started, and is checking that it has lost no entry. Retry this "
            "request in a moment.",
        )


def _restored(account: Account, event: events.JournalRestored, stamp: Stamp) -> None:
    setup = account.setups.edit(ONLY)
    uncovered = {funding.id: event.first_day for funding in setup.funding}
    uncovered |= setup.restore.uncovered_from if setup.restore else {}
    setup.restore = Restore(event.restore_id, stamp.seq, stamp.at_ms, event.last_day, uncovered)


def _recovered(
    account: Account, event: events.SendsReleased | events.StatementCovered, _: Stamp
) -> None:
    if (restore := account.setups.edit(ONLY).restore) is None:
        raise LookupError("the journal was never restored")
    if isinstance(event, events.SendsReleased):
        restore.held = False
    elif event.next_day is None:
        del restore.uncovered_from[event.funding]
    else:
        restore.uncovered_from[event.funding] = event.next_day


COMMANDS: Final = (
    Command(commands.MarkRestored, mark_restored, roles={"operator", "notary", "ledger"},
            emits=(events.JournalRestored, events.AgentPaused), when_late=APPLY, is_stop=False),
    Command(commands.ReleaseSends, release_sends, roles={"operator"},
            emits=(events.SendsReleased,), when_late=REFUSE, is_stop=False),
)  # fmt: skip

EVENTS: Final = (
    OnEvent(events.JournalRestored, _restored, rechecks=Rechecks.EVERY_PAYMENT),
    OnEvent(events.SendsReleased, _recovered, rechecks=Rechecks.EVERY_PAYMENT),
    OnEvent(events.StatementCovered, _recovered, rechecks=Rechecks.NOTHING),
)
