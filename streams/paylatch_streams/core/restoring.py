"""A journal that was restored from a backup, or that otherwise lost its tail."""

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_streams.core.account import Account
from paylatch_streams.core.context import Context, Refusal
from paylatch_streams.core.lookups import bank_may_know_more
from paylatch_streams.core.replica import Replica


def mark_restored(
    account: Account, command: commands.MarkRestored, context: Context
) -> list[Event]:
    restore = account.setup.restore
    if restore is not None and restore.id == command.restore_id:
        return []
    days = account.today(account.head.at_ms), account.today(context.now_ms)
    return [
        events.JournalRestored(command.restore_id, *days, command.lost_checkpoint),
        # A pause may be among what was lost.
        *(events.AgentPaused(agent.id) for agent in account.agents.values()),
    ]


def accounts_to_hold(replica: Replica, mark: commands.JournalMark) -> list[Account]:
    """If the journal lacks the marked entry: all that have not been opened or held since then."""
    if replica.holds(mark.account, mark.seq, mark.hash):
        return []

    def whole_since_ms(account: Account) -> int:
        restore = account.setup.restore
        return account.setup.opened_at_ms if restore is None else restore.at_ms

    return [account for account in replica.accounts() if whole_since_ms(account) <= mark.at_ms]


def release_sends(account: Account, _: commands.ReleaseSends, context: Context) -> list[Event]:
    restore = account.setup.restore
    if restore is None or not restore.held:
        return []
    context.should_write("The account's hold", restore.seq, already_so=False)
    return [events.SendsReleased()]


def refuse_to_deny(account: Account, intent_id: str, reason: str) -> None:
    """A denial says that nothing moved and invites a new ID, which nobody can vouch for yet."""
    if bank_may_know_more(account):
        raise Refusal(
            "conflict",
            "restore_unreconciled",
            f"This cannot be paid now ({reason}). The ledger was restored and cannot yet tell "
            f"whether {intent_id!r} was paid before that. Repeat it later under the same ID.",
        )


def refuse_to_end_unpaid(decided: list[Event]) -> None:
    """For as long as it is not ruled out that the journal has lost its tail."""
    if any(isinstance(event, events.PaymentDenied | events.PaymentCancelled) for event in decided):
        raise Refusal(
            "conflict",
            "being_looked_up",
            "The ledger has just started, and is checking that it has lost no entry. Repeat this "
            "request in a moment.",
        )
