"""Payments and their totals as spreadsheets."""

from typing import Any

from fastapi import APIRouter, Response
from pydantic import BaseModel, Field

from paylatch_services.gateway.access import InQuery, Paylatch, Reader
from paylatch_services.operations.exports.actions import MEDIA_TYPES, export
from paylatch_services.operations.exports.job import DatedBy, Form
from paylatch_services.operations.exports.queries import PaymentsExportQuery, TotalsQuery
from paylatch_services.web import downloading

router = APIRouter(tags=["books"])


class TotalView(BaseModel):
    """Money that left is positive, and money that came back is negative."""

    group: str | None = Field(description="Null for the payments that have no such value.")
    payee_name: str | None = Field(None, description="Only in totals by payee.")
    currency: str
    payments: int
    paid: str
    refunded: str
    reversed: str
    returned: str
    fees: str
    differences: str
    net: str = Field(description="The sum of the six before it.")
    open: str
    in_doubt: str


class TotalsView(BaseModel):
    account: str
    by: str
    first_day: str | None
    last_day: str | None
    dated_by: DatedBy
    timezone: str
    seq: int = Field(description="The journal's last entry that counts.")
    head: str
    as_of: str = Field(description="That entry's time.")
    items: list[TotalView]


def _files(*forms: Form) -> dict[int | str, dict[str, Any]]:
    binary = {"schema": {"type": "string", "format": "binary"}}
    return {200: {"content": {MEDIA_TYPES[form]: binary for form in forms}}}


@router.get("/exports/payments", response_class=Response, responses=_files("xlsx", "csv"))
async def export_payments(
    query: InQuery[PaymentsExportQuery], who: Reader, backend: Paylatch
) -> Response:
    """A row for each payment, with its metadata. The answer begins once the file is whole."""
    return downloading(await export(backend, who, query))


@router.get("/exports/totals", response_model=TotalsView, responses=_files("xlsx", "csv"))
async def export_totals(query: InQuery[TotalsQuery], who: Reader, backend: Paylatch) -> Response:
    """The sums of those rows, for each group and currency."""
    return downloading(await export(backend, who, query))
