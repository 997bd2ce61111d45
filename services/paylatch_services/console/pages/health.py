"""The account's rails, and what the watch has seen. Either source may be down; the page is not."""

import asyncio
from collections import Counter
from collections.abc import Awaitable
from typing import Final, NamedTuple, TypeVar

from fastapi import APIRouter, Response

from paylatch_services.console.access import Reader
from paylatch_services.operations.alerts import read_alerts
from paylatch_services.operations.deliveries import undelivered_mail
from paylatch_services.operations.rails.health import read_rails
from paylatch_streams.archive.database import Archive
from paylatch_streams.archive.payments import PaymentFilter
from paylatch_streams.core.account import Account
from paylatch_streams.core.payments.state import Status
from paylatch_streams.kafka.cluster import Unavailable

T = TypeVar("T")

router = APIRouter()

_MOST_COUNTED: Final = 200
_MOST_ALERTS: Final = 50


class _Count(NamedTuple):
    by_rail: Counter[str]
    is_partial: bool


def _count(archive: Archive, account: Account, status: Status) -> _Count:
    found = archive.payments(account.id, PaymentFilter(status), None, _MOST_COUNTED + 1)
    routes = (account.payments[each].route for each in found[:_MOST_COUNTED])
    return _Count(Counter(route.rail for route in routes if route), len(found) > _MOST_COUNTED)


async def _if_it_answers(source: Awaitable[T]) -> T | None:
    try:
        return await source
    except Unavailable:
        return None


@router.get("/health")
async def health_page(visit: Reader) -> Response:
    who, backend = visit.who, visit.backend
    rails, alerts = await asyncio.gather(
        _if_it_answers(read_rails(backend, who)), _if_it_answers(read_alerts(backend, who))
    )
    statuses = (Status.AUTHORIZED, Status.PROCESSING, Status.UNKNOWN)
    funding, counts = await visit.read(
        lambda a: (a.setup.funding, {s: _count(backend.history.archive, a, s) for s in statuses})
    )
    return visit.page(
        "health/page.html",
        funding=funding,
        states={each.rail: each.state for each in rails} if rails is not None else None,
        contacts={each.rail: each.last_contact_at for each in rails or ()},
        counts=counts,
        alerts=alerts,
        undelivered=await undelivered_mail(backend, who),
        most_alerts=_MOST_ALERTS,
    )
