"""The layout in which a funding source's bank writes its exports."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.funding import check_funding
from paylatch_streams.core.declarations import REFUSE, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.tables import Stamp


def keep_layout(account: Account, command: commands.KeepLayout, envelope: Envelope) -> list[Event]:
    funding = check_funding(account, command.funding)
    same = (account.layouts.get(funding) or "") == command.layout
    changed_seq = account.layout_seqs.get(funding) or 0
    if same or not envelope.should_write("The layout", changed_seq, already_so=same):
        return []
    return [events.LayoutKept(command.funding, command.layout)]


def _kept(account: Account, event: events.LayoutKept, stamp: Stamp) -> None:
    account.layouts.put(event.funding, event.layout)
    account.layout_seqs.put(event.funding, stamp.seq)


COMMANDS: Final = (
    Command(commands.KeepLayout, keep_layout, roles={"owner"},
            emits=(events.LayoutKept,), when_late=REFUSE, is_stop=False),
)  # fmt: skip

EVENTS: Final = (OnEvent(events.LayoutKept, _kept, rechecks=Rechecks.NOTHING),)
