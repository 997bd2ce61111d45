"""Edits that cannot overwrite each other: each names the value that it was made from."""

from collections.abc import Callable, Set
from dataclasses import dataclass, replace

from paylatch_schemas import commands
from paylatch_schemas.policy import Policy
from paylatch_schemas.record import canonical, sha256_hex
from paylatch_services.operations.backend import Backend, Principal
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.state import Payee
from paylatch_streams.core.refusals import Refusal


def _tag(value: object) -> str:
    """From the content and not from a version, which a restore could give out twice."""
    return sha256_hex(canonical(value))[:32]


def tag_of_policy(policy: Policy) -> str:
    return _tag(policy)


def tag_of_payee(payee: Payee) -> str:
    return _tag((payee.name, payee.category, payee.destinations))


@dataclass(frozen=True)
class Precondition:
    """As HTTP's `If-Match` and `If-None-Match`. `*` stands for any tag."""

    one_of: Set[str] | None = None
    none_of: Set[str] = frozenset()

    def holds_for(self, tag: str | None) -> bool:
        names = set() if tag is None else {tag, "*"}
        return bool(self.one_of is None or names & self.one_of) and not names & self.none_of


async def command_if(
    backend: Backend,
    who: Principal,
    command: commands.AccountCommand,
    precondition: Precondition,
    present_tag: Callable[[Account], str | None],
) -> None:
    """The ledger refuses the command if its target has changed since the tag was compared."""
    if precondition == Precondition():
        await backend.command(who, command)
        return
    await backend.catch_up(who)
    await backend.confirm(who)
    tag, seq = await backend.read(who, lambda account: (present_tag(account), account.head.seq))
    stale = Refusal(
        "stale",
        "precondition_failed",
        "It is not as this request expects, so nothing was changed. Read it again, make your "
        "change to that, and send its `ETag` in `If-Match`.",
    )
    if not precondition.holds_for(tag):
        raise stale
    try:
        await backend.command(replace(who, seen_seq=seq), command)
    except Refusal as refusal:
        raise stale if refusal.code == "changed_meanwhile" else refusal from None
