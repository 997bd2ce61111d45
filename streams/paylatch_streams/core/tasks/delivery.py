"""Commands about contexts, tasks and the inbox."""

from typing import Final

from paylatch_schemas import commands, events
from paylatch_schemas.events import Event
from paylatch_schemas.record import canonical, sha256_hex
from paylatch_streams.core.account import Account
from paylatch_streams.core.declarations import APPLY, REFUSE, Command
from paylatch_streams.core.envelope import Envelope
from paylatch_streams.core.refusals import Refusal, invalid, not_found
from paylatch_streams.core.tasks.ruling import moved_seq, overtaken_by, rule_on
from paylatch_streams.core.tasks.state import Task


def find_task(account: Account, task_id: str, asking_agent: str | None = None) -> Task:
    task = account.tasks.get(task_id)
    if task is None or asking_agent not in (None, task.terms.agent):
        raise not_found("task", task_id)
    return task


def report_context(
    account: Account, command: commands.ReportContext, envelope: Envelope
) -> list[Event]:
    """A late report would bring back a situation that the user has left."""
    if known := account.contexts.get(command.context):
        same = known.situation == command.situation
        if not envelope.should_write(f"Context {known.id!r}", known.changed_seq, already_so=same):
            return []
    return [events.ContextReported(command.context, command.situation)]


def start_task(account: Account, command: commands.StartTask, envelope: Envelope) -> list[Event]:
    terms = command.terms
    if terms.agent != envelope.agent:
        raise Refusal("forbidden", "forbidden", "An agent can start only its own tasks.")
    if (earlier := account.tasks.get(command.task)) is not None:
        if earlier.terms == terms:
            return []
        detail = f"Task ID {command.task!r} is taken, with other terms. Choose another."
        raise Refusal("conflict", "already_exists", detail, "id")
    if both := sorted(set(terms.cosmetic) & set(terms.invalidating)):
        raise invalid("cosmetic", f"{both[0]!r} is also called invalidating; choose one")
    if (known := account.contexts.get(terms.context)) is None:
        raise not_found("context", terms.context)
    if terms.supersedes is not None:
        find_task(account, terms.supersedes, terms.agent)
    return [events.TaskStarted(command.task, terms, sha256_hex(canonical(known.situation)))]


def withdraw_task(
    account: Account, command: commands.WithdrawTask, envelope: Envelope
) -> list[Event]:
    task = find_task(account, command.task, envelope.agent)
    return [] if task.withdrawn else [events.TaskWithdrawn(task.id)]


def deliver_result(
    account: Account, command: commands.DeliverResult, envelope: Envelope
) -> list[Event]:
    """A result is ruled on once. A retry gets the same ruling, and the first summary is kept."""
    task = find_task(account, command.task, envelope.agent)
    return [] if task.ruling else [events.TaskDelivered(task.id, rule_on(account, task))]


def answer_inbox_item(
    account: Account, command: commands.AnswerInboxItem, envelope: Envelope
) -> list[Event]:
    """To accept is to judge the result against the context, so that must not have moved on."""
    task = account.tasks.get(command.task)
    if task is None or task.ruling is None or task.inbox is None:
        raise not_found("inbox item", command.task)
    if task.inbox == command.answer:
        return []
    if task.inbox != "waiting":
        raise Refusal("conflict", "already_answered", f"This result was {task.inbox}.")
    if command.answer == "accepted":
        if overtaking := overtaken_by(account, task):
            detail = f"This result has been overtaken, and can only be dismissed. {overtaking}"
            raise Refusal("conflict", "discarded", detail)
        what = f"Context {task.terms.context!r}"
        envelope.should_write(what, moved_seq(account, task), already_so=False)
    return [events.InboxItemAnswered(task.id, command.answer)]


COMMANDS: Final = (
    Command(commands.ReportContext, report_context, roles={"owner", "reporter"},
            emits=(events.ContextReported,), when_late=REFUSE, is_stop=False),
    Command(commands.StartTask, start_task, roles={"agent"},
            emits=(events.TaskStarted,), when_late=APPLY, is_stop=False),
    Command(commands.WithdrawTask, withdraw_task, roles={"owner", "agent"},
            emits=(events.TaskWithdrawn,), when_late=APPLY, is_stop=False),
    Command(commands.DeliverResult, deliver_result, roles={"agent"},
            emits=(events.TaskDelivered,), when_late=APPLY, is_stop=False),
    Command(commands.AnswerInboxItem, answer_inbox_item, roles={"owner"},
            emits=(events.InboxItemAnswered,), when_late=REFUSE, is_stop=False),
)  # fmt: skip
