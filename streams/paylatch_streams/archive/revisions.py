"""Pairs each changed payment with what the archive held of it, mostly without reading that."""

from collections.abc import Iterable
from typing import Final, NamedTuple

import msgspec

from paylatch_streams.archive.rows import PAYMENTS, RowStore
from paylatch_streams.core.payments.state import OPEN, Payment
from paylatch_streams.core.tables import Change

_PAYMENT: Final = msgspec.msgpack.Decoder(Payment)


class Revision(NamedTuple):
    account: str
    payment: Payment
    is_new: bool
    # None if it is new, or if it was open and had gained no reference and no final price.
    before: Payment | None


class Revisions:
    def __init__(self, rows: RowStore) -> None:
        self._rows = rows
        self._plain: set[tuple[str, str]] = set()  # Only open payments, so it stays small.

    def of(self, changes: Iterable[Change], proposed: set[tuple[str, str]]) -> list[Revision]:
        """Call it once for each batch, before that is saved."""
        revisions = []
        for _, account, key, row in changes:
            if not isinstance(row, Payment):
                continue
            named = account, key
            is_new, before = named in proposed, None
            if not is_new and named not in self._plain:
                saved = self._rows.read(PAYMENTS, account, key)
                is_new, before = (True, None) if saved is None else (False, _PAYMENT.decode(saved))
            if row.status in OPEN and row.provider_ref is None and row.hold_minor is None:
                self._plain.add(named)
            else:
                self._plain.discard(named)
            revisions.append(Revision(account, row, is_new, before))
        return revisions
