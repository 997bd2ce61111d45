"""Each change to a mandate's run."""

from typing import Final

from paylatch_schemas import events as e
from paylatch_streams.kafka.topics import Topic
from paylatch_streams.publisher.feed import Derive, Feed, Fields, Moment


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


def _opened(fact: e.RunOpened, moment: Moment) -> Fields:
    return _step(moment, fact.run, "needs_confirmation" if fact.needs_confirmation else "opened")


def _cancelled(fact: e.MandateSuspended | e.MandateRevoked, moment: Moment) -> list[Fields]:
    reason = moment.account.mandates[fact.mandate].status
    runs = moment.open_runs_before[fact.mandate]
    return [_step(moment, run, "cancelled", reason=reason) for run in runs]


def _paid(fact: e.PaymentSettled, moment: Moment) -> Fields | None:
    run = moment.payment.terms.run
    return None if run is None else _step(moment, run, "paid", intent_id=fact.intent_id)


_STEPS: Final[dict[type, Derive]] = {
    e.RunOpened: _opened,
    e.RunMissed: lambda fact, moment: _step(moment, fact.run, "missed"),
    e.RunSkipped: lambda fact, moment: _step(moment, fact.run, "skipped"),
    e.RunConfirmed: lambda fact, moment: _step(moment, fact.run, "confirmed"),
    e.RunClosed: lambda fact, moment: _step(moment, fact.run, fact.outcome),
    e.MandateSuspended: _cancelled,
    e.MandateRevoked: _cancelled,
    e.PaymentSettled: _paid,
}

FEED: Final = Feed(Topic.RUNS, "run", _STEPS, keyed_by="run")
