"""Skipping a run before it falls due, and undoing that."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.times import format_time
from paylatch_streams.core.account import Account
from paylatch_streams.core.declarations import APPLY, REFUSE, Command
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.mandates.lifecycle import find_live_mandate
from paylatch_streams.core.mandates.runs import skip_run
from paylatch_streams.core.mandates.triggers import is_due_at, next_due_ms
from paylatch_streams.core.refusals import Refusal, invalid

MAX_SKIPS: Final = 100  # That one mandate has ahead of it.


def plan_skip(account: Account, command: commands.PlanSkip, envelope: Envelope) -> list[Event]:
    mandate, due_ms = find_live_mandate(account, command.mandate), command.due_at_ms
    for run_id in mandate.open_runs:
        if account.runs[run_id].due_at_ms == due_ms:  # It opened while this was on its way.
            return skip_run(account, commands.SkipRun(run_id), envelope)
    # After an outage commands run before timers, so a time that has passed may be yet to fire.
    if due_ms <= envelope.now_ms and (mandate.next_due_ms is None or due_ms < mandate.next_due_ms):
        raise _has_passed()
    if not is_due_at(mandate.terms, due_ms):
        if (following_ms := next_due_ms(mandate.terms, due_ms)) is None:
            raise invalid("due_at", "no run is due then, or later")
        raise invalid("due_at", f"no run is due then; the next is at {format_time(following_ms)}")
    if len({*mandate.coming_skips_ms(envelope.now_ms), due_ms}) > MAX_SKIPS:
        detail = f"A mandate can have {MAX_SKIPS} skipped runs ahead of it. Suspend it instead."
        raise Refusal("conflict", "too_many", detail)
    # Written even if it is skipped already: it must overtake an undoing that is on its way.
    return [events.SkipPlanned(mandate.id, due_ms)]


def undo_skip(account: Account, command: commands.UndoSkip, envelope: Envelope) -> list[Event]:
    mandate, due_ms = find_live_mandate(account, command.mandate), command.due_at_ms
    if due_ms <= envelope.now_ms:
        raise _has_passed()
    if due_ms not in mandate.skips_ms:
        if is_due_at(mandate.terms, due_ms):
            return []
        raise invalid("due_at", "no run is skipped then")
    envelope.should_write(f"Mandate {mandate.id!r}", mandate.changed_seq, already_so=False)
    return [events.SkipUndone(mandate.id, due_ms)]


def _has_passed() -> Refusal:
    return Refusal("conflict", "too_late", "That time has passed. See the mandate's runs.")


COMMANDS: Final = (
    Command(commands.PlanSkip, plan_skip, roles={"owner"},
            emits=(events.SkipPlanned, events.RunClosed), when_late=APPLY, is_stop=False),
    Command(commands.UndoSkip, undo_skip, roles={"owner"},
            emits=(events.SkipUndone,), when_late=REFUSE, is_stop=False),
)  # fmt: skip
