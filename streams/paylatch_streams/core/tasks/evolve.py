"""Applies the events of contexts and tasks."""

from typing import Final, assert_never

from paylatch_schemas import events as e
from paylatch_streams.core.account import Account
from paylatch_streams.core.declarations import OnEvent, Rechecks
from paylatch_streams.core.tables import Stamp, ordered_key
from paylatch_streams.core.tasks.state import Task, UserContext

_REMEMBERED_REMOVALS: Final = 200

_TaskEvent = e.TaskStarted | e.TaskWithdrawn | e.TaskDelivered | e.InboxItemAnswered


def _task_changed(account: Account, event: _TaskEvent, stamp: Stamp) -> None:
    match event:
        case e.TaskStarted():
            known = account.contexts[event.terms.context]
            task = Task(event.task, event.terms, known.situation, event.snapshot_hash, stamp.at_ms)
            task.started_seq, task.snapshot_attachment = stamp.seq, known.attachment
            account.tasks.put(task.id, task)
            account.running_tasks.put(ordered_key("", stamp.seq), task.id)
            account.tasks_of_agent.put(ordered_key(task.terms.agent, stamp.seq), task.id)
            if task.terms.supersedes is not None:
                earlier = account.tasks.edit(task.terms.supersedes)
                earlier.superseded_by = earlier.superseded_by or task.id
        case e.TaskWithdrawn():
            task = account.tasks.edit(event.task)
            task.withdrawn = True
            account.running_tasks.delete(ordered_key("", task.started_seq))
        case e.TaskDelivered():
            task = account.tasks.edit(event.task)
            task.ruling, task.summary_attachment = event.ruling, stamp.attachment
            task.delivered_seq, task.delivered_at_ms = stamp.seq, stamp.at_ms
            account.running_tasks.delete(ordered_key("", task.started_seq))
            if event.ruling.delivery != "apply":
                task.inbox = "waiting"
                account.inbox.put(ordered_key("", stamp.seq), task.id)
        case e.InboxItemAnswered():
            task = account.tasks.edit(event.task)
            task.inbox = event.answer
            account.inbox.delete(ordered_key("", task.delivered_seq))
        case _:
            assert_never(event)


def _context_reported(account: Account, event: e.ContextReported, stamp: Stamp) -> None:
    now = event.situation
    known = account.contexts.edit(event.context, lambda: UserContext(event.context, now, {}, {}))
    unchanged = {field.name for field in set(known.situation.fields) & set(now.fields)}
    seqs = {
        field.name: known.field_seqs.get(field.name, stamp.seq)
        if field.name in unchanged
        else stamp.seq
        for field in now.fields
    }
    gone = known.removed_seqs | dict.fromkeys(known.field_seqs, stamp.seq)
    removals = [(name, seq) for name, seq in gone.items() if name not in seqs]
    if forgotten := removals[:-_REMEMBERED_REMOVALS]:
        known.forgotten_seq = forgotten[-1][1]
    known.removed_seqs = dict(removals[-_REMEMBERED_REMOVALS:])
    known.situation, known.field_seqs = now, seqs
    known.changed_seq, known.attachment = stamp.seq, stamp.attachment


EVENTS: Final = (
    OnEvent(e.ContextReported, _context_reported, rechecks=Rechecks.RUNS_AND_TASKS),
    OnEvent(_TaskEvent, _task_changed, rechecks=Rechecks.RUNS_AND_TASKS),
)
