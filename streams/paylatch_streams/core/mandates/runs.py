"""Opening, missing and closing runs."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.mandates import Condition
from paylatch_streams.core.account import Account
from paylatch_streams.core.declarations import APPLY, REFUSE, Command
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.mandates.state import Mandate, Run
from paylatch_streams.core.mandates.triggers import holds, next_due_ms
from paylatch_streams.core.payments.state import UNSENT
from paylatch_streams.core.refusals import Refusal, not_found

MAX_OPEN_RUNS: Final = 100  # Of one mandate.
_MOST_IN_ONE_ENTRY: Final = 100


def find_run(account: Account, run_id: str, asking_agent: str | None = None) -> Run:
    run = account.runs.get(run_id)
    if run is None or asking_agent not in (None, run.agent):
        raise not_found("run", run_id)
    return run


def next_mandate_review_ms(mandate: Mandate) -> int | None:
    if not mandate.is_live():
        return None
    times = [mandate.terms.valid_until_ms, *mandate.open_runs.values()]
    if mandate.status == "active" and mandate.next_due_ms is not None:
        times.append(mandate.next_due_ms)
    return min(times)


def review_mandate(
    account: Account, command: commands.ReviewMandate, envelope: Envelope
) -> list[Event]:
    """Takes the one step that is due, if any. The shard asks again after each."""
    mandate, now_ms = account.mandates[command.mandate], envelope.now_ms
    has_lapsed = mandate.is_live() and now_ms >= mandate.terms.valid_until_ms
    closed: list[Event] = [
        events.RunClosed(mandate.id, run_id, "expired")
        for run_id, expires_at_ms in mandate.open_runs.items()
        if has_lapsed or now_ms >= expires_at_ms
    ]
    if step := closed or _runs_due(account, mandate, now_ms):
        return step
    return [events.MandateExpired(mandate.id)] if has_lapsed else []


def _runs_due(account: Account, mandate: Mandate, now_ms: int) -> list[Event]:
    """After an outage only the latest can open, so that runs never come in a burst."""
    due: list[Event] = []
    due_ms = mandate.next_due_ms if mandate.status == "active" else None
    while due_ms is not None and due_ms <= now_ms and len(due) < _MOST_IN_ONE_ENTRY:
        following_ms = next_due_ms(mandate.terms, due_ms)
        overtaken = following_ms is not None and following_ms <= now_ms
        run_id = _run_id(account, len(due))
        due.append(_fire(mandate, run_id, due_ms, following_ms, now_ms, missed=overtaken))
        due_ms = following_ms
    return due


def _run_id(account: Account, earlier_in_entry: int) -> str:
    return f"run-{account.setup.runs + earlier_in_entry + 1}"


def _fire(
    mandate: Mandate,
    run_id: str,
    due_ms: int,
    following_ms: int | None,
    now_ms: int,
    *,
    missed: bool,
) -> Event:
    if due_ms in mandate.skips_ms:
        return events.RunSkipped(mandate.id, run_id, due_ms, following_ms)
    terms = mandate.terms
    expires_at_ms = min(due_ms + terms.run_ttl_s * 1000, terms.valid_until_ms)
    if missed or now_ms >= expires_at_ms or len(mandate.open_runs) >= MAX_OPEN_RUNS:
        return events.RunMissed(mandate.id, run_id, due_ms, following_ms)
    return events.RunOpened(mandate.id, run_id, due_ms, expires_at_ms, following_ms, terms.confirm)


def report_signal(
    account: Account, command: commands.ReportSignal, envelope: Envelope
) -> list[Event]:
    if account.signal_ids.get(command.id):
        return []
    now_ms = envelope.now_ms
    changes: list[Event] = []
    fired: list[Event] = []
    for mandate_id, _ in account.live_mandates.items():
        mandate = account.mandates[mandate_id]
        condition = mandate.terms.trigger
        if not isinstance(condition, Condition) or condition.signal != command.name:
            continue
        now_holds = holds(condition, command.value)
        if now_holds in (None, mandate.condition_holds) or now_ms < mandate.terms.valid_from_ms:
            continue
        changes.append(events.ConditionChanged(mandate.id, bool(now_holds)))
        if now_holds:
            run_id, suspended = _run_id(account, len(fired)), mandate.status != "active"
            fired.append(_fire(mandate, run_id, now_ms, None, now_ms, missed=suspended))
    return [events.SignalReported(command.id, command.name, command.value), *changes, *fired]


def confirm_run(account: Account, command: commands.ConfirmRun, envelope: Envelope) -> list[Event]:
    run = find_run(account, command.run)
    if run.status in ("open", "paid"):
        return []
    if run.status != "unconfirmed" or envelope.now_ms >= (run.expires_at_ms or 0):
        raise Refusal("conflict", "run_closed", f"Run {run.id!r} is no longer open.")
    changed_seq = account.mandates[run.mandate].changed_seq  # Its terms are what is confirmed.
    envelope.should_write(f"Mandate {run.mandate!r}", changed_seq, already_so=False)
    return [events.RunConfirmed(run.mandate, run.id)]


def skip_run(account: Account, command: commands.SkipRun, _: Envelope) -> list[Event]:
    run = find_run(account, command.run)
    if run.status == "paid" or any(
        account.payments[intent_id].status not in UNSENT for intent_id in run.counted_intents
    ):
        raise Refusal("conflict", "too_late", f"The payment of run {run.id!r} has been sent.")
    if run.status not in ("open", "unconfirmed"):
        return []
    return [events.RunClosed(run.mandate, run.id, "skipped")]


COMMANDS: Final = (
    Command(commands.ReviewMandate, review_mandate, roles={"ledger"},
            emits=(events.RunOpened, events.RunMissed, events.RunSkipped, events.RunClosed,
                   events.MandateExpired), when_late=APPLY, is_stop=False),
    Command(commands.ReportSignal, report_signal, roles={"owner", "reporter"},
            emits=(events.SignalReported, events.ConditionChanged, events.RunOpened,
                   events.RunMissed), when_late=APPLY, is_stop=False),
    Command(commands.ConfirmRun, confirm_run, roles={"owner"},
            emits=(events.RunConfirmed,), when_late=REFUSE, is_stop=False),
    Command(commands.SkipRun, skip_run, roles={"owner"},
            emits=(events.RunClosed,), when_late=APPLY, is_stop=False),
)  # fmt: skip
