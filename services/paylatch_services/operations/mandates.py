"""Reading, previewing, saving and suspending standing mandates."""

from collections.abc import Iterator
from itertools import islice
from typing import Final

from msgspec.structs import replace
from pydantic import Field

from paylatch_schemas import commands
from paylatch_schemas.documents.mandate import MandateDocument, MandateTermsDocument
from paylatch_schemas.mandates import Monthly, Schedule
from paylatch_schemas.minting import attach
from paylatch_schemas.money import format_amount
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.paging import Page, Paging, page_of_table
from paylatch_services.operations.payments.view import time_or_none
from paylatch_services.operations.schedules import ScheduleWarning, warnings_of
from paylatch_streams.core.account import Account
from paylatch_streams.core.budgets.windows import local_time
from paylatch_streams.core.mandates.lifecycle import find_mandate, register
from paylatch_streams.core.mandates.state import Mandate, MandateStatus
from paylatch_streams.core.mandates.triggers import due_times_ms, next_due_ms
from paylatch_streams.kafka.cluster import Unavailable
from paylatch_streams.ledger.clock import wall_ms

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
        "first, and none unless it is active. Those that are skipped are left out."
    )
    skipped_runs: list[str] = Field(description="The coming runs that the owner has skipped.")
    last_run_at: str | None
    warnings: list[ScheduleWarning] = Field(description="Where `cron` may not mean what was meant.")


async def show(backend: Backend, who: Principal, mandate: Mandate) -> MandateView:
    return view_of(mandate, (await backend.texts(who, mandate.attachment)).purpose)


def view_of(mandate: Mandate, purpose: str | None) -> MandateView:
    runs_ms = list(islice(coming_runs_ms(mandate), _RUNS_SHOWN))
    skips_ms = mandate.coming_skips_ms(wall_ms()) if mandate.status != "revoked" else []
    trigger = mandate.terms.trigger
    zone = trigger.timezone if isinstance(trigger, Schedule | Monthly) else None
    return MandateView(
        **MandateTermsDocument.fields_of(mandate.terms),
        id=mandate.id,
        purpose=purpose,
        version=mandate.version,
        status=mandate.status,
        spent=format_amount(mandate.spent_minor, mandate.terms.currency),
        next_run_at=time_or_none(next(iter(runs_ms), None)),
        next_runs=[local_time(zone, due_ms).isoformat() for due_ms in runs_ms] if zone else [],
        skipped_runs=[local_time(zone or "UTC", due_ms).isoformat() for due_ms in skips_ms],
        last_run_at=time_or_none(mandate.last_due_ms),
        warnings=warnings_of(mandate.terms.trigger) if mandate.is_live() else [],
    )


def coming_runs_ms(mandate: Mandate) -> Iterator[int]:
    """When its runs will open."""
    first_ms = mandate.next_due_ms if mandate.status == "active" else None
    return (each for each in due_times_ms(mandate.terms, first_ms) if each not in mandate.skips_ms)


def as_resumed(mandate: Mandate) -> Mandate:
    return replace(mandate, status="active", next_due_ms=next_due_ms(mandate.terms, wall_ms()))


def as_saved(account: Account, id: str, document: MandateDocument) -> Mandate:
    """The mandate as `save` would leave it. It raises what the ledger would."""
    event = register(account, commands.SetMandate(id, document.to_terms()), wall_ms())
    earlier = account.mandates.get(id) or Mandate(id, 0, event.terms, "active", {})
    return replace(
        earlier,
        version=event.version,
        terms=event.terms,
        status="suspended" if earlier.status == "suspended" else "active",
        next_due_ms=event.next_due_ms,
    )


async def save(backend: Backend, who: Principal, id: str, document: MandateDocument) -> None:
    command = commands.SetMandate(id, document.to_terms())
    await backend.command(who, command, attach(purpose=document.purpose))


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
        return view_of(reply.mandate, None)
