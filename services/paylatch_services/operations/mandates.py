"""Reading and suspending standing mandates."""

from itertools import islice
from typing import Final

from pydantic import Field

from paylatch_schemas import commands
from paylatch_schemas.documents.mandate import MandateTermsDocument
from paylatch_schemas.mandates import Monthly, Schedule
from paylatch_schemas.money import format_amount
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.paging import Page, Paging, page_of_table
from paylatch_services.operations.payments.view import time_or_none
from paylatch_services.operations.schedules import ScheduleWarning, warnings_of
from paylatch_streams.core.budgets.windows import local_time
from paylatch_streams.core.mandates.lifecycle import find_mandate
from paylatch_streams.core.mandates.state import Mandate, MandateStatus
from paylatch_streams.core.mandates.triggers import due_times_ms
from paylatch_streams.kafka.cluster import Unavailable

_RUNS_SHOWN: Final = 5


class MandateView(MandateTermsDocument):
    id: str
    purpose: str | None
    version: int
    status: MandateStatus
    spent: str = Field(description="Under every version, with what is reserved.")
    next_run_at: str | None
    next_runs: list[str] = Field(
        description="A schedule's next five runs, in its time zone. Fewer if the mandate ends "
        "first, and none unless it is active."
    )
    last_run_at: str | None
    warnings: list[ScheduleWarning] = Field(description="Where `cron` may not mean what was meant.")


async def show(backend: Backend, who: Principal, mandate: Mandate) -> MandateView:
    return _view(mandate, (await backend.texts(who, mandate.attachment)).purpose)


def _view(mandate: Mandate, purpose: str | None) -> MandateView:
    return MandateView(
        **MandateTermsDocument.fields_of(mandate.terms),
        id=mandate.id,
        purpose=purpose,
        version=mandate.version,
        status=mandate.status,
        spent=format_amount(mandate.spent_minor, mandate.terms.currency),
        next_run_at=time_or_none(mandate.next_due_ms if mandate.status == "active" else None),
        next_runs=_next_runs(mandate),
        last_run_at=time_or_none(mandate.last_due_ms),
        warnings=warnings_of(mandate.terms.trigger) if mandate.is_live() else [],
    )


def _next_runs(mandate: Mandate) -> list[str]:
    trigger = mandate.terms.trigger
    if mandate.status != "active" or not isinstance(trigger, Schedule | Monthly):
        return []
    times_ms = islice(due_times_ms(mandate.terms, mandate.next_due_ms), _RUNS_SHOWN)
    return [local_time(trigger.timezone, due_ms).isoformat() for due_ms in times_ms]


async def page(backend: Backend, who: Principal, paging: Paging) -> Page[MandateView]:
    rows = await page_of_table(
        backend,
        who,
        paging,
        lambda account: account.mandates,
        lambda _, mandate: mandate,
        (lambda _, mandate: mandate.terms.agent == who.agent) if who.agent else None,
    )
    return Page(items=[await show(backend, who, each) for each in rows.items], next=rows.next)


async def read(backend: Backend, who: Principal, id: str) -> MandateView:
    mandate = await backend.read(who, lambda a: find_mandate(a, id, who.agent))
    return await show(backend, who, mandate)


async def suspend(backend: Backend, who: Principal, id: str) -> MandateView:
    reply = await backend.command(who, commands.SuspendMandate(id))
    try:
        return await read(backend, who, id)
    except Unavailable:
        if reply.mandate is None:
            raise
        # The stop has worked, so it is acknowledged. Only the archive knows the purpose.
        return _view(reply.mandate, None)
