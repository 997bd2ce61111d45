"""Applies the events of mandates and runs, and counts payments toward them."""

from typing import Final, assert_never

from paylatch_schemas import events as e
from paylatch_streams.core.account import ONLY, Account
from paylatch_streams.core.declarations import OnEvent, Rechecks
from paylatch_streams.core.mandates.state import Mandate, MandateStatus, Run, RunStatus
from paylatch_streams.core.payments.state import COUNTED, SPENT, Payment, Status
from paylatch_streams.core.tables import Stamp, ordered_key

_MayStopPayments = (
    e.MandateSet | e.MandateSuspended | e.MandateRevoked | e.MandateExpired | e.RunClosed
)
_FellDue = e.RunOpened | e.RunMissed | e.RunSkipped
_StopsNoPayment = (
    e.MandateResumed | e.SkipPlanned | e.SkipUndone | e.ConditionChanged | _FellDue | e.RunConfirmed
)


def _signal_reported(account: Account, event: e.SignalReported, _: Stamp) -> None:
    account.signal_ids.put(event.id, True)
    account.signals.put(event.name, event.value)


def _mandate_changed(
    account: Account, event: _MayStopPayments | _StopsNoPayment, stamp: Stamp
) -> None:
    if isinstance(event, e.MandateSet) and account.mandates.get(event.mandate) is None:
        account.mandates.put(event.mandate, Mandate(event.mandate, 0, event.terms, "active", {}))
    mandate = account.mandates.edit(event.mandate)

    match event:
        case e.MandateSet():
            mandate.version, mandate.terms = event.version, event.terms
            mandate.attachment = stamp.attachment
            mandate.next_due_ms, mandate.condition_holds = event.next_due_ms, event.condition_holds
            status: MandateStatus = "suspended" if mandate.status == "suspended" else "active"
            _set_status(account, mandate, status, stamp)
        case e.MandateSuspended():
            _set_status(account, mandate, "suspended", stamp)
        case e.MandateResumed():
            mandate.next_due_ms = event.next_due_ms
            _set_status(account, mandate, "active", stamp)
        case e.MandateRevoked():
            _set_status(account, mandate, "revoked", stamp)
        case e.MandateExpired():
            _set_status(account, mandate, "expired", stamp)
        case e.SkipPlanned():
            mandate.skips_ms = tuple(sorted({*mandate.skips_ms, event.due_at_ms}))
            mandate.changed_seq = stamp.seq
        case e.SkipUndone():
            mandate.skips_ms = tuple(each for each in mandate.skips_ms if each != event.due_at_ms)
            mandate.changed_seq = stamp.seq
        case e.ConditionChanged():
            mandate.condition_holds = event.holds
        case e.RunOpened():
            run = _add_run(
                account, mandate, event, "unconfirmed" if event.needs_confirmation else "open"
            )
            run.expires_at_ms = mandate.open_runs[run.id] = event.expires_at_ms
            account.open_runs.put(ordered_key(run.agent, run.number), run.id)
        case e.RunMissed():
            _add_run(account, mandate, event, "missed")
        case e.RunSkipped():
            _add_run(account, mandate, event, "skipped")
        case e.RunConfirmed():
            account.runs.edit(event.run).status = "open"
        case e.RunClosed():
            _close_run(account, mandate, event.run, event.outcome)
        case _:
            assert_never(event)


def count_in_run(account: Account, payment: Payment, run_id: str, before: Status) -> None:
    run = account.runs.edit(run_id)
    mandate = account.mandates.edit(run.mandate)
    intent_id, status = payment.intent_id, payment.status

    def listing(intents: tuple[str, ...], belongs: bool) -> tuple[str, ...]:
        others = tuple(other for other in intents if other != intent_id)
        return (*others, intent_id) if belongs else others

    run.counted_intents = listing(run.counted_intents, status in COUNTED)
    mandate.unknown_intents = listing(mandate.unknown_intents, status is Status.UNKNOWN)
    mandate.spent_minor += ((status in SPENT) - (before in SPENT)) * payment.terms.amount_minor
    if status is Status.FAILED:
        run.failed_funding += (payment.routed.funding,)
        if before is Status.SETTLED and not run.counted_intents:
            run.status = "cancelled"  # It was closed as paid, and was not.
    elif status is Status.SETTLED:
        _close_run(account, mandate, run_id, "paid")


def _set_status(account: Account, mandate: Mandate, status: MandateStatus, stamp: Stamp) -> None:
    mandate.status, mandate.changed_seq = status, stamp.seq
    if mandate.is_live():
        account.live_mandates.put(mandate.id, True)
    else:
        account.live_mandates.delete(mandate.id)
    if status != "active":
        mandate.next_due_ms = None
        for run_id in list(mandate.open_runs):
            _close_run(account, mandate, run_id, "cancelled")


def _add_run(account: Account, mandate: Mandate, event: _FellDue, status: RunStatus) -> Run:
    setup = account.setups.edit(ONLY)
    setup.runs += 1
    run = Run(event.run, setup.runs, mandate.id, mandate.terms.agent, status, event.due_at_ms)
    account.runs.put(run.id, run)
    account.runs_of_mandate.put(ordered_key(mandate.id, run.number), run.id)
    mandate.last_due_ms, mandate.next_due_ms = event.due_at_ms, event.next_due_ms
    mandate.skips_ms = tuple(mandate.coming_skips_ms(event.due_at_ms))
    return run


def _close_run(account: Account, mandate: Mandate, run_id: str, status: RunStatus) -> None:
    run = account.runs.edit(run_id)
    run.status = status
    mandate.open_runs.pop(run_id, None)
    account.open_runs.delete(ordered_key(run.agent, run.number))


EVENTS: Final = (
    OnEvent(e.SignalReported, _signal_reported, rechecks=Rechecks.NOTHING),
    OnEvent(_MayStopPayments, _mandate_changed, rechecks=Rechecks.RUNS_AND_TASKS),
    OnEvent(_StopsNoPayment, _mandate_changed, rechecks=Rechecks.NOTHING),
)
