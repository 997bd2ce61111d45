"""Opening an account, and the funding sources that the operator grants it."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.times import timezones
from paylatch_streams.core.access.credentials import OWNER, issue, issue_again
from paylatch_streams.core.account import ONLY, Account
from paylatch_streams.core.accounts.state import Setup
from paylatch_streams.core.declarations import APPLY, REFUSE, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.refusals import invalid
from paylatch_streams.core.tables import Stamp


def open_account(account: Account, command: commands.OpenAccount, _: Envelope) -> list[Event]:
    if command.timezone not in timezones():
        raise invalid(
            "timezone",
            f"{command.timezone!r} is not a known time zone; use a name such as Europe/Amsterdam",
        )
    if account.is_open:
        setup = account.setup
        is_funded_so = command.funding in (setup.funding, setup.first_funding)
        same = setup.timezone == command.timezone and is_funded_so
        owner = account.credentials[OWNER]
        return issue_again(owner, command.token_digest, f"Account {account.id!r}", same=same)
    return [
        events.AccountOpened(command.timezone),
        events.FundingSet(command.funding),
        *issue(OWNER, "owner", command.token_digest),
    ]


def set_funding(account: Account, command: commands.SetFunding, envelope: Envelope) -> list[Event]:
    same = account.setup.funding == command.funding
    if not envelope.should_write("The funding", account.setup.funding_seq, already_so=same):
        return []
    return [events.FundingSet(command.funding)]


def check_funding(account: Account, funding: str | None) -> str:
    granted = [each.id for each in account.setup.funding]
    if funding is None or funding not in granted:
        raise invalid("funding", f"there is no such funding source; use one of {granted}")
    return funding


def stop_watching(account: Account, funding: str, stamp: Stamp) -> None:
    """What its wallet does from now on is not this account's business."""
    if account.wallet_watches.get(funding):
        for watch in account.wallet_watches.edit(funding):
            watch.until_s = watch.until_s or stamp.at_ms // 1000


def _opened(account: Account, event: events.AccountOpened, stamp: Stamp) -> None:
    account.setups.put(ONLY, Setup(event.timezone, stamp.at_ms))


def _funding_set(account: Account, event: events.FundingSet, stamp: Stamp) -> None:
    setup = account.setups.edit(ONLY)
    before, after = (
        {(each.id, each.rail, each.source) for each in funding}
        for funding in (setup.funding, event.funding)
    )
    for withdrawn, _, _ in sorted(before - after):
        setup.funded_at_ms.pop(withdrawn, None)
        stop_watching(account, withdrawn, stamp)
    setup.funded_at_ms |= {granted: stamp.at_ms for granted, _, _ in sorted(after - before)}
    if not setup.funding_seq:
        setup.first_funding = event.funding
    setup.funding, setup.funding_seq = event.funding, stamp.seq


COMMANDS: Final = (
    Command(commands.OpenAccount, open_account, roles={"operator"},
            emits=(events.AccountOpened, events.FundingSet, events.CredentialIssued,
                   events.TokenAdded), when_late=APPLY, is_stop=False),
    Command(commands.SetFunding, set_funding, roles={"operator"},
            emits=(events.FundingSet,), when_late=REFUSE, is_stop=False),
)  # fmt: skip

EVENTS: Final = (
    OnEvent(events.AccountOpened, _opened, rechecks=Rechecks.NOTHING),
    OnEvent(events.FundingSet, _funding_set, rechecks=Rechecks.EVERY_PAYMENT),
)
