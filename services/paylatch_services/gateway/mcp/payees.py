"""The payees that a caller may pay, a few at a time."""

import re
from typing import Final

from anyascii import anyascii
from pydantic import BaseModel, Field

from paylatch_schemas.documents.fields import Document, Id, Line
from paylatch_services.gateway.mcp.reach import Reach
from paylatch_services.operations.backend import Backend, Principal
from paylatch_services.operations.paging import Page, cut_page
from paylatch_streams.core.account import Account

_WORD: Final = re.compile(r"[a-z0-9]+")


class PayeesWanted(Document):
    query: Line | None = Field(None, description="A word or two of its name, ID or category.")
    cursor: Id | None = Field(None, description="The last answer's `next`.")
    limit: int = Field(20, ge=1, le=100)


class PayeeSummary(BaseModel):
    id: str
    name: str
    category: str | None


class PayeePage(Page[PayeeSummary]):
    total: int = Field(description="How many match, on all pages.")

    @classmethod
    def of(cls, account: Account, reach: Reach, wanted: PayeesWanted) -> "PayeePage":
        words = set(_WORD.findall(_folded(wanted.query or "")))
        saved = filter(None, map(account.payees.get, sorted(set(reach.payees))))
        found = [
            PayeeSummary(id=each.id, name=each.name, category=each.category)
            for each in saved
            if _has_all(f"{each.id} {each.name} {each.category or ''}", words)
        ]
        later = [each for each in found if each.id > (wanted.cursor or "")]
        page, cursor = cut_page(later, wanted.limit, lambda last: last.id)
        return cls(items=list(page), next=cursor, total=len(found))


async def find_payees(backend: Backend, who: Principal, wanted: PayeesWanted) -> PayeePage:
    return await backend.read(who, lambda a: PayeePage.of(a, Reach.of(a, who), wanted))


def _folded(text: str) -> str:
    return anyascii(text).lower()


def _has_all(text: str, words: set[str]) -> bool:
    folded = _folded(text)
    return all(word in folded for word in words)
