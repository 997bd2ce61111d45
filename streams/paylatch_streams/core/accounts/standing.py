"""The operator's hold on a customer: suspending an account, closing it, and undoing either."""

from collections.abc import Iterator, Mapping
from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_streams.core.access.evolve import end_access
from paylatch_streams.core.account import ONLY, Account
from paylatch_streams.core.accounts.funding import stop_watching
from paylatch_streams.core.accounts.pauses import update_clocks
from paylatch_streams.core.accounts.state import AccountState
from paylatch_streams.core.declarations import APPLY, REFUSE, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.payments.state import SENT
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.core.tables import Stamp

_Change = (
    events.AccountSuspended
    | events.AccountUnsuspended
    | events.AccountClosed
    | events.AccountReopened
)
_STATE_AFTER: Final[Mapping[type, AccountState]] = {
    events.AccountSuspended: "suspended",
    events.AccountUnsuspended: "active",
    events.AccountClosed: "closed",
    events.AccountReopened: "suspended",
}

# A closed account's journal still takes what a rail says late, and what proves or erases its past.
_ROLES_AFTER_CLOSING: Final = frozenset({"auditor", "settler", "rail", "ledger", "notary", "watch"})
_OPERATOR_AFTER_CLOSING: Final = (
    commands.CloseAccount,
    commands.ReopenAccount,
    commands.IssueToken,
    commands.RevokeCredential,
    commands.EraseText,
    commands.SetFunding,
    commands.MarkRestored,
    commands.ReleaseSends,
    commands.NoteSharedRails,
    commands.NoteRailLimits,
    commands.ReportResponse,
    commands.ReconcileTransfer,
    commands.NoteWalletRead,
    commands.FlagMissing,
)


def refuse_unless_open_to(account: Account, command: object, envelope: Envelope) -> None:
    """Call it for a closed account."""
    is_upkeep = envelope.authority == "operator" and isinstance(command, _OPERATOR_AFTER_CLOSING)
    if not (is_upkeep or envelope.authority in _ROLES_AFTER_CLOSING):
        detail = f"Account {account.id!r} is closed. An auditor's token can still read it."
        raise Refusal("conflict", "account_closed", detail)


def suspend_account(_account: Account, _: commands.SuspendAccount, _e: Envelope) -> list[Event]:
    # Written even if it is suspended already: it must overtake a lifting that is on its way.
    return [events.AccountSuspended()]


def unsuspend_account(
    account: Account, _: commands.UnsuspendAccount, envelope: Envelope
) -> list[Event]:
    is_active = account.setup.state == "active"
    envelope.should_write("The account's state", account.setup.state_seq, already_so=is_active)
    return [] if is_active else [events.AccountUnsuspended()]


def _doubts(account: Account) -> Iterator[str]:
    if (restore := account.setup.restore) is not None:
        if restore.held:
            yield "it was restored, and has not been released"
        granted = {each.id for each in account.setup.funding}
        for funding, day in sorted(restore.uncovered_from.items()):
            days = f"{day} to {restore.last_day}"
            gap = f"it was restored, and no statement of {funding!r} covers {days}"
            yield gap if funding in granted else f"{gap}. That source must be granted again for it"
    for intent_id, _ in (*account.live.items(), *account.watched.items()):
        payment = account.payments[intent_id]
        if payment.case is not None:
            yield f"case {payment.case.id!r} about payment {intent_id!r} is open"
        elif payment.status in SENT or payment.lookup is not None or payment.is_disputed:
            yield f"payment {intent_id!r} has no final outcome"
    for case_id in account.open_unmatched.values():
        yield f"case {case_id!r} about a line of a bank statement is open"


def close_account(account: Account, _: commands.CloseAccount, _e: Envelope) -> list[Event]:
    """The recheck then cancels what is unsent, since the keys that proposed it are revoked."""
    if account.setup.state == "closed":  # It must overtake a reopening that is on its way.
        return [events.AccountClosed()]
    if doubt := next(_doubts(account), None):
        raise Refusal(
            "conflict",
            "money_in_doubt",
            f"Account {account.id!r} cannot be closed yet: {doubt}. Suspend it so that nothing "
            "more is sent, and close it once that has ended.",
        )
    return [
        events.AccountClosed(),
        *(events.MandateRevoked(id) for id, _ in account.live_mandates.items()),
        *(events.WebhookRemoved(each.id) for each in account.webhooks.values() if not each.removed),
    ]


def reopen_account(account: Account, _: commands.ReopenAccount, envelope: Envelope) -> list[Event]:
    """A rail can report after the closing, and then a person must be able to end the case."""
    state, changed_seq = account.setup.state, account.setup.state_seq
    if state == "active":
        raise Refusal("conflict", "not_closed", f"Account {account.id!r} is not closed.")
    envelope.should_write("The account's state", changed_seq, already_so=state == "suspended")
    return [events.AccountReopened()] if state == "closed" else []


def _changed(account: Account, event: _Change, stamp: Stamp) -> None:
    setup = account.setups.edit(ONLY)
    setup.state, setup.state_seq = _STATE_AFTER[type(event)], stamp.seq
    update_clocks(account, stamp.at_ms)
    if setup.state == "closed":
        end_access(account, stamp)
        for funding in setup.funding:
            stop_watching(account, funding.id, stamp)
    elif isinstance(event, events.AccountReopened):
        # What its wallets did while it was closed is not its business, and may be another's.
        setup.funded_at_ms = dict.fromkeys(setup.funded_at_ms, stamp.at_ms)


COMMANDS: Final = (
    Command(commands.SuspendAccount, suspend_account, roles={"operator"},
            emits=(events.AccountSuspended,), when_late=APPLY, is_stop=True),
    Command(commands.UnsuspendAccount, unsuspend_account, roles={"operator"},
            emits=(events.AccountUnsuspended,), when_late=REFUSE, is_stop=False),
    Command(commands.CloseAccount, close_account, roles={"operator"},
            emits=(events.AccountClosed, events.MandateRevoked, events.WebhookRemoved),
            when_late=APPLY, is_stop=True),
    Command(commands.ReopenAccount, reopen_account, roles={"operator"},
            emits=(events.AccountReopened,), when_late=REFUSE, is_stop=False),
)  # fmt: skip

EVENTS: Final = (OnEvent(_Change, _changed, rechecks=Rechecks.EVERY_PAYMENT),)
