"""Lists that come a page at a time."""

from collections.abc import Callable, Sequence
from itertools import islice
from typing import Generic, TypeVar

from pydantic import BaseModel, ConfigDict, Field

from paylatch_services.operations.backend import Backend, Principal
from paylatch_streams.core.account import Account
from paylatch_streams.core.accounts.payees.state import Payee
from paylatch_streams.core.accounts.state import Agent
from paylatch_streams.core.tables import Table, prefix_of

R = TypeVar("R")
T = TypeVar("T")


class QueryModel(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Paging(QueryModel):
    cursor: str | None = Field(None, max_length=257, description="The last page's `next`.")
    limit: int = Field(100, ge=1, le=500)


class RetiredPaging(Paging):
    retired: bool = Field(False, description="Whether to list the retired as well.")

    def lists(self, _: Account, row: Agent | Payee) -> bool:
        return self.retired or not row.retired


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None


def cut_page(
    rows: Sequence[R], limit: int, cursor_of: Callable[[R], str]
) -> tuple[Sequence[R], str | None]:
    """Ask for one row more than the limit: it shows whether there is a next page."""
    return rows[:limit], cursor_of(rows[limit - 1]) if len(rows) > limit else None


async def page_of_table(
    backend: Backend,
    who: Principal,
    paging: Paging,
    table_of: Callable[[Account], Table[R]],
    show: Callable[[Account, R], T],
    wanted: Callable[[Account, R], bool] | None = None,
    group: str | None = None,
    backwards: bool = False,
) -> Page[T]:
    """A table's rows in order of key: all, or those of one `group`, such as an agent."""

    def look(account: Account) -> Page[T]:
        table = table_of(account)
        most = -1 if wanted else paging.limit + 1
        archive = backend.history.archive
        find = archive.keys_backwards if backwards else archive.keys
        keys = find(table.name, account.id, paging.cursor or "", most, prefix_of(group))
        rows = ((key, table[key]) for key in keys)
        found = islice(
            (row for row in rows if wanted is None or wanted(account, row[1])), paging.limit + 1
        )
        page, cursor = cut_page(list(found), paging.limit, lambda last: last[0])
        return Page(items=[show(account, row) for _, row in page], next=cursor)

    return await backend.read(who, look)
