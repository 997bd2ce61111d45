"""The accounts of a journal, as of the entries applied so far."""

from collections.abc import Iterable
from typing import Final

from paylatch_schemas import commands
from paylatch_schemas.entry import BrokenJournal, Entry
from paylatch_schemas.identifiers import account_tag
from paylatch_schemas.times import parse_time
from paylatch_streams.core.account import ONLY, Account, Head
from paylatch_streams.core.engine.router import evolve
from paylatch_streams.core.tables import Change, Rows, Stamp

_FINGERPRINT_BYTES: Final = 16
_FINGERPRINTS_IN_A_ROW: Final = 32


def _fingerprint(entry_hash: str) -> bytes:
    return bytes.fromhex(entry_hash[: 2 * _FINGERPRINT_BYTES])


class Replica:
    def __init__(self, ledger_id: str, rows: Rows, *, decides: bool = True) -> None:
        self._decides = decides
        self.ledger_id = ledger_id
        self._rows = rows
        self._by_tag = {
            account_tag(name): Account(ledger_id, name, rows, decides=decides)
            for name in rows.accounts()
        }
        self._changed: dict[str, Account] = {}

    def accounts(self) -> Iterable[Account]:
        return self._by_tag.values()

    def with_tag(self, tag: str) -> Account | None:
        return self._by_tag.get(tag)

    def account(self, account_id: str) -> Account:
        """The account, or a blank one that is not open."""
        account = self._by_tag.get(account_tag(account_id))
        if account is not None and account.id == account_id:
            return account
        return Account(self.ledger_id, account_id, self._rows, decides=self._decides)

    def holds(self, account_id: str, seq: int, entry_hash: str) -> bool:
        row, place = divmod(seq - 1, _FINGERPRINTS_IN_A_ROW)
        fingerprints = self.account(account_id).entry_hashes.get(str(row)) or b""
        held = fingerprints[place * _FINGERPRINT_BYTES :][:_FINGERPRINT_BYTES]
        return bool(held) and held.hex() == entry_hash[: 2 * _FINGERPRINT_BYTES]

    def apply(self, entry: Entry) -> bool:
        """Applies the next entry, or skips an exact duplicate and returns False."""
        account = self._changed.get(entry.account) or self.account(entry.account)
        head = account.head
        if entry.ledger_id != self.ledger_id:
            raise _broken(entry, f"belongs to ledger {entry.ledger_id}, not {self.ledger_id}")
        if entry.seq <= head.seq:
            if not self.holds(entry.account, entry.seq, entry.hash):
                raise _broken(entry, "differs from the entry that already has this seq")
            return False
        if entry.seq != head.seq + 1:
            raise _broken(entry, f"follows entry {head.seq}: the entries between are missing")
        if entry.prev != head.hash:
            raise _broken(entry, "does not link to the entry before it")

        try:
            stamp = Stamp(entry.seq, parse_time(entry.at), entry.actor, entry.attachment)
            for event in entry.events:
                evolve(account, event, stamp)
        except (LookupError, ValueError) as error:
            raise _broken(entry, f"cannot be applied: {error}") from error
        account.heads.put(ONLY, Head(entry.seq, entry.hash, stamp.at_ms))
        row = str((entry.seq - 1) // _FINGERPRINTS_IN_A_ROW)
        account.entry_hashes.edit(row, bytearray).extend(_fingerprint(entry.hash))
        if account.id not in self._changed:
            self._by_tag[account_tag(account.id)] = self._changed[account.id] = account
        return True

    def take_changes(self) -> list[Change]:
        """The rows changed since the last call. Save them before applying or reading more."""
        changes: list[Change] = []
        for account in self._changed.values():
            account.take_changes(changes)
        self._changed.clear()
        return changes


def _broken(entry: Entry, problem: str) -> BrokenJournal:
    return BrokenJournal(f"entry {entry.seq} of account {entry.account} {problem}")


def accounts_to_hold(replica: Replica, mark: commands.JournalMark) -> list[Account]:
    """None if the journal has the marked entry; else all not opened or held since its time."""
    if replica.holds(mark.account, mark.seq, mark.hash):
        return []

    def whole_since_ms(account: Account) -> int:
        restore = account.setup.restore
        return account.setup.opened_at_ms if restore is None else restore.at_ms

    return [account for account in replica.accounts() if whole_since_ms(account) <= mark.at_ms]
