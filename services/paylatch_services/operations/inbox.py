"""Results that were held back, against the context as it is now and not as it was at delivery."""

import json
from dataclasses import dataclass
from typing import NamedTuple

from paylatch_schemas.contexts import FieldChange, Ruling
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.paging import Paging, page_of_table
from paylatch_streams.core.account import Account
from paylatch_streams.core.tasks.ruling import moved_seq, overtaken_by, rule_on
from paylatch_streams.core.tasks.state import Task


class Difference(NamedTuple):
    field: FieldChange
    old: str | None  # None if there was no such field, or its text is erased. Likewise `new`.
    new: str | None


@dataclass
class HeldResult:
    task: Task
    is_overtaken: bool
    moved_seq: int  # Whoever accepts it must have seen this entry.
    ruling: Ruling  # What it would get now.
    context_attachment: str | None
    summary: str | None = None
    differences: tuple[Difference, ...] = ()  # Without the cosmetic ones, the gravest first.


class Inbox(NamedTuple):
    results: list[HeldResult]
    next: str | None


def _held(account: Account, task_id: str) -> HeldResult:
    task = account.tasks[task_id]
    return HeldResult(
        task,
        overtaken_by(account, task) is not None,
        moved_seq(account, task),
        rule_on(account, task),
        account.contexts[task.terms.context].attachment,
    )


async def as_it_stands(backend: Backend, who: Principal, paging: Paging) -> Inbox:
    async def values(digest: str | None) -> dict[str, str]:
        return dict(json.loads((await backend.texts(who, digest)).context_json or "{}"))

    page = await page_of_table(backend, who, paging, lambda account: account.inbox, _held)
    for held in page.items:
        old = await values(held.task.snapshot_attachment)
        new = await values(held.context_attachment)
        weighty = (each for each in held.ruling.changes if each.weight != "cosmetic")
        held.differences = tuple(
            Difference(each, old.get(each.name), new.get(each.name))
            for each in sorted(weighty, key=lambda each: each.weight != "invalidating")
        )
        held.summary = (await backend.texts(who, held.task.summary_attachment)).summary
    return Inbox(page.items, page.next)
