"""Reporting contexts, and starting and finishing tasks, whichever protocol asks."""

import asyncio
import json
import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Final, Literal
from weakref import WeakValueDictionary

from pydantic import BaseModel, Field

from paylatch_schemas import commands
from paylatch_schemas.contexts import Delivery, Situation, TaskTerms
from paylatch_schemas.documents.fields import Document, Id, Line
from paylatch_schemas.minting import attach
from paylatch_schemas.times import format_time
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.paging import Page, Paging, page_of_table
from paylatch_services.operations.payments.view import time_or_none
from paylatch_streams.core.account import Account
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.core.tables import Table
from paylatch_streams.core.tasks.delivery import find_task
from paylatch_streams.core.tasks.ruling import cosmetic_fields, describe
from paylatch_streams.core.tasks.state import InboxState, Task
from paylatch_streams.kafka.cluster import Unavailable

MAX_FIELDS: Final = 200

_REPORT_TRIES: Final = 8
_REPORT_WAIT_S: Final = 10
_NEXT_STEP: Final[dict[Delivery | None, str]] = {
    None: "Hand in the result when it is ready, and apply it only if the answer says so.",
    "apply": "The result still fits the user's situation: apply it.",
    "advisory": "Do not apply the result: it waits in the user's inbox for their answer.",
    "discard": "Do not apply the result: it has been overtaken, and the user can see by what.",
}
_AFTER_ANSWER: Final[dict[InboxState | None, str]] = {
    "accepted": "The user accepted the result: apply it.",
    "dismissed": "The user dismissed the result: do not apply it.",
}

_turns: Final[WeakValueDictionary[tuple[str, str], asyncio.Lock]] = WeakValueDictionary()


class TaskDocument(Document):
    id: Id
    context: Id
    cosmetic: list[Line] = Field(
        [], max_length=MAX_FIELDS, description="Changes that do not matter."
    )
    invalidating: list[Line] = Field([], max_length=MAX_FIELDS, description="Changes that void it.")
    supersedes: Id | None = Field(None, description="An earlier task whose result is now unwanted.")


class FieldChangeView(BaseModel):
    name: str
    change: Literal["changed", "added", "removed", "unknown"]
    weight: Literal["cosmetic", "invalidating", "other"]


class TaskView(BaseModel):
    id: str
    agent: str
    context: str
    cosmetic: list[str] = Field(description="As far as the policy allows.")
    invalidating: list[str]
    snapshot_hash: str
    started_at: str
    superseded_by: str | None
    withdrawn: bool
    delivery: Delivery | None = Field(description="Null until a result is handed in.")
    delivered_at: str | None
    changed: list[FieldChangeView]
    why: str | None
    summary: str | None
    inbox: InboxState | None
    next_step: str


def _view_of(account: Account, task: Task) -> tuple[TaskView, str | None]:
    """The view, and the attachment that `_with_summary` needs."""
    ruling = task.ruling
    delivery = ruling.delivery if ruling else None
    changes = ruling.changes if ruling else ()
    view = TaskView(
        id=task.id,
        agent=task.terms.agent,
        context=task.terms.context,
        cosmetic=cosmetic_fields(account, task),
        invalidating=list(task.terms.invalidating),
        snapshot_hash=task.snapshot_hash,
        started_at=format_time(task.started_at_ms),
        superseded_by=task.superseded_by,
        withdrawn=task.withdrawn,
        delivery=delivery,
        delivered_at=time_or_none(task.delivered_at_ms),
        changed=[FieldChangeView(name=c.name, change=c.change, weight=c.weight) for c in changes],
        why=describe(ruling) if ruling else None,
        summary=None,
        inbox=task.inbox,
        next_step=_AFTER_ANSWER.get(task.inbox) or _NEXT_STEP[delivery],
    )
    return view, task.summary_attachment


async def _with_summary(
    backend: Backend, who: Principal, view: TaskView, digest: str | None
) -> TaskView:
    view.summary = (await backend.texts(who, digest)).summary
    return view


async def read(backend: Backend, who: Principal, task_id: str) -> TaskView:
    found = await backend.read(who, lambda a: _view_of(a, find_task(a, task_id, who.agent)))
    return await _with_summary(backend, who, *found)


async def start(backend: Backend, who: Principal, task: TaskDocument) -> tuple[TaskView, bool]:
    """The task, and whether it is new."""
    terms = TaskTerms(
        who.agent or "",
        task.context,
        tuple(sorted(set(task.cosmetic))),
        tuple(sorted(set(task.invalidating))),
        task.supersedes,
    )
    reply = await backend.command(who, commands.StartTask(task.id, terms))
    return await read(backend, who, task.id), reply.appended


async def finish(backend: Backend, who: Principal, task_id: str, summary: str) -> TaskView:
    await backend.command(who, commands.DeliverResult(task_id), attach(summary=summary))
    return await read(backend, who, task_id)


async def report_context(
    backend: Backend, who: Principal, context_id: str, values: dict[str, str]
) -> None:
    """Reports take turns. If they raced, an earlier one's retry could overwrite a later one."""
    turn = _turns.setdefault((who.account, context_id), asyncio.Lock())
    try:
        async with asyncio.timeout(_REPORT_WAIT_S):
            await turn.acquire()
    except TimeoutError:
        raise Unavailable("earlier reports of this context are still on their way") from None
    try:
        await _report(backend, who, context_id, values)
    finally:
        turn.release()


async def _report(
    backend: Backend, who: Principal, context_id: str, values: dict[str, str]
) -> None:
    """Carries the context's key over from its last report, so that digests stay comparable."""
    for _ in range(_REPORT_TRIES):
        seen_seq, known = await backend.read(
            who, lambda account: (account.head.seq, account.contexts.get(context_id))
        )
        last = await backend.texts(who, known.attachment if known else None)
        key = last.context_key or secrets.token_hex(16)
        command = commands.ReportContext(context_id, Situation.of(key, values))
        attachment = attach(context_key=key, context_json=json.dumps(values, ensure_ascii=False))
        try:
            await backend.command(replace(who, seen_seq=seen_seq), command, attachment)
            return
        except Refusal as refusal:
            # Another gateway's report came between. This caller still waits, so is not stale.
            if refusal.code != "changed_meanwhile":
                raise
    raise Unavailable("other reports of this context keep coming between")


async def page(
    backend: Backend, who: Principal, paging: Paging, index_of: Callable[[Account], Table[str]]
) -> Page[TaskView]:
    rows = await page_of_table(
        backend,
        who,
        paging,
        index_of,
        lambda account, task_id: _view_of(account, account.tasks[task_id]),
        group=who.agent,
    )
    items = [await _with_summary(backend, who, *found) for found in rows.items]
    return Page(items=items, next=rows.next)
