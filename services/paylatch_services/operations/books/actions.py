"""What `paylatch reconcile` and `paylatch books` do, for a person who has no command line."""

import asyncio
from typing import Final, Literal

from paylatch_common.errors import PaylatchError
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.books import jobs
from paylatch_services.operations.books.child import Child, R
from paylatch_services.operations.exports.actions import Download, workroom
from paylatch_services.operations.exports.job import Written
from paylatch_streams.core.refusals import Refusal
from paylatch_streams.kafka.cluster import Unavailable

_PATIENCE_S: Final = 60  # A form that is sent twice waits for its first copy.
_MEDIA_TYPES: Final = {"csv": "text/csv", "beancount": "text/plain"}


class CutOff(Exception):
    """An import stopped part of the way. Importing the same file again finishes it."""

    def __init__(self, lines_booked: int, cause: str) -> None:
        self.lines_booked, self.cause = lines_booked, cause


async def reconcile(
    backend: Backend, who: Principal, job: jobs.StatementJob, data: bytes
) -> jobs.Reconciled:
    """Raises PaylatchError if the file is in doubt, which is before anything is booked."""
    async with workroom(backend, who, _PATIENCE_S) as folder:
        await asyncio.to_thread((folder / job.file).write_bytes, data)
        child = Child(backend, who, folder)
        try:
            return await child.run(job, jobs.Reconciled)
        except (Unavailable, Refusal, PaylatchError) as error:
            if not child.has_written:
                raise
            cause = error.detail if isinstance(error, Refusal) else ""
            raise CutOff(child.lines_booked, cause) from error


async def trial_balance(backend: Backend, who: Principal, as_of: str | None) -> jobs.Balanced:
    job = jobs.BalanceJob(await _journal(backend, who), as_of)
    return await _run(backend, who, job, jobs.Balanced)


async def loose_ends(backend: Backend, who: Principal, last_day: str) -> list[str]:
    job = jobs.LooseEndsJob(await _journal(backend, who), last_day)
    return (await _run(backend, who, job, jobs.LooseEnds)).each


async def movements(
    backend: Backend, who: Principal, days: tuple[str, str], form: Literal["csv", "beancount"]
) -> Download:
    job = jobs.MovementsJob(await _journal(backend, who), *days, form, "books")
    name = f"{who.account}-books-{job.first_day}-to-{job.last_day}.{form}"
    async with workroom(backend, who, _PATIENCE_S) as folder:
        done = await Child(backend, who, folder).run(job, jobs.Exported)
        written = Written(done.seq, done.head, done.movements)
        return await Download.of(folder / job.file, name, _MEDIA_TYPES[form], written)


async def _journal(backend: Backend, who: Principal) -> jobs.Journal:
    await backend.catch_up(who)
    seq = await backend.read(who, lambda account: account.head.seq)
    return jobs.Journal(str(backend.history.archive.path.absolute()), who.account, seq)


async def _run(backend: Backend, who: Principal, job: jobs.Job, expected: type[R]) -> R:
    async with workroom(backend, who, _PATIENCE_S) as folder:
        return await Child(backend, who, folder).run(job, expected)
