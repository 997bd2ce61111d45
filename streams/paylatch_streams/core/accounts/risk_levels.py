"""The risk levels that the owner or a monitor gives agents and payees."""

from typing import Final, get_args

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.policy import RiskLevel
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.state import RiskRating
from paylatch_streams.core.declarations import REFUSE, Command, OnEvent, Rechecks
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.refusals import Refusal, not_found
from paylatch_streams.core.tables import Stamp


def set_risk_level(
    account: Account, command: commands.SetRiskLevel, envelope: Envelope
) -> list[Event]:
    known = (account.agents,) if command.subject == "agent" else (account.payees, account.sellers)
    if all(table.get(command.id) is None for table in known):
        raise not_found(command.subject, command.id)
    rating = account.risk_rating_of(command.subject, command.id)
    levels = get_args(RiskLevel)
    if levels.index(command.level) < levels.index(rating.level):
        if envelope.authority != "owner":
            detail = f"The level is {rating.level}, and only the owner can lower it."
            raise Refusal("forbidden", "forbidden", detail, "level")
        envelope.should_write("The risk level", rating.changed_seq, already_so=False)
    return [events.RiskLevelSet(command.subject, command.id, command.level)]


def _level_set(account: Account, event: events.RiskLevelSet, stamp: Stamp) -> None:
    rating = account.risk_ratings.edit(f"{event.subject}/{event.id}", RiskRating)
    rating.changed_seq = stamp.seq
    if rating.level != event.level:
        rating.level, rating.since_seq = event.level, stamp.seq


COMMANDS: Final = (
    Command(commands.SetRiskLevel, set_risk_level, roles={"owner", "monitor"},
            emits=(events.RiskLevelSet,), when_late=REFUSE, is_stop=False),
)  # fmt: skip

EVENTS: Final = (OnEvent(events.RiskLevelSet, _level_set, rechecks=Rechecks.EVERY_PAYMENT),)
