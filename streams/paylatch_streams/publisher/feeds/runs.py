"""Each change to a mandate's run."""

from typing import Final

from paylatch_schemas import events as e
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.feed import Feed, Fields, Moment


def _derive(moment: Moment) -> Fields | list[Fields] | None:
    match moment.fact:
        case e.RunOpened(run=run, needs_confirmation=waits):
            return _step(moment, run, "needs_confirmation" if waits else "opened")
        case e.RunMissed(run=run):
            return _step(moment, run, "missed")
        case e.RunSkipped(run=run):
            return _step(moment, run, "skipped")
        case e.RunConfirmed(run=run):
            return _step(moment, run, "confirmed")
        case e.RunClosed(run=run, outcome=outcome):
            return _step(moment, run, outcome)
        case e.MandateSuspended(mandate=mandate) | e.MandateRevoked(mandate=mandate):
            reason = moment.account.mandates[mandate].status
            return [
                _step(moment, run, "cancelled", reason=reason)
                for run in moment.open_runs_before[mandate]
            ]
        case e.PaymentSettled(intent_id=intent_id) if moment.payment.terms.run is not None:
            return _step(moment, moment.payment.terms.run, "paid", intent_id=intent_id)
    return None


def _step(moment: Moment, run_id: str, step: str, **fields: object) -> Fields:
    run = moment.account.runs[run_id]
    return {
        "run": run.id,
        "agent": run.agent,
        "mandate": run.mandate,
        "mandate_version": moment.account.mandates[run.mandate].version,
        "step": step,
        "status": run.status,
        "due_at": run.due_at_ms,
        "expires_at": run.expires_at_ms,
        **fields,
    }


FEED: Final = Feed(Topic.RUNS, "run", _derive, keyed_by="run")
