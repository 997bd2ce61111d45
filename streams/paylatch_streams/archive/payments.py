"""Finds payments in the archive, at a cost that does not grow with their number.

An index keeps one run of payments, in order of seq, for each status and agent. A filter chooses
among the runs, and they are merged, so no combination has to step over payments that do not fit.
A filter by reference, metadata, delegation or signer reads only the payments that have that value.
"""

import heapq
import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Final, NamedTuple

from paylatch_schemas.entry import Entry
from paylatch_schemas.events import ApprovalSigned
from paylatch_streams.archive.changes.subjects import signer_of
from paylatch_streams.archive.revisions import Revision
from paylatch_streams.archive.rows import RowStore
from paylatch_streams.archive.search import Stretch, Term, WordIndex
from paylatch_streams.core.account import Account
from paylatch_streams.core.payments.state import Payment, Status

SCHEMA: Final = """
CREATE TABLE payments (
    account TEXT, seq INT, intent_id TEXT, agent TEXT, payee TEXT, at_ms INT,
    reference TEXT COLLATE NOCASE, status TEXT, case_due_ms INT, PRIMARY KEY (account, seq)
) WITHOUT ROWID;
CREATE INDEX payments_by_status ON payments (account, status, agent, seq);
CREATE INDEX payments_by_payee ON payments (account, payee, status, agent, seq);
CREATE INDEX payments_by_time ON payments (account, at_ms, seq);
CREATE INDEX payments_by_reference ON payments (account, reference) WHERE reference IS NOT NULL;
CREATE INDEX cases_by_due ON payments (account, case_due_ms, seq) WHERE case_due_ms IS NOT NULL;
CREATE TABLE labels (
    account TEXT, value TEXT COLLATE NOCASE, name TEXT, seq INT,
    PRIMARY KEY (account, value, name, seq)
) WITHOUT ROWID;
"""

_END_OF_JOURNAL: Final = 2**62
_MOST_LEAPS: Final = 60  # By one page of a search.
_WITH_REFERENCE: Final = """
SELECT seq FROM payments INDEXED BY payments_by_reference
WHERE account = ? AND reference = ? ORDER BY seq DESC LIMIT 10
"""
_HAS_LABEL: Final = """ AND EXISTS (
    SELECT 1 FROM labels AS l
    WHERE l.account = payments.account AND l.name = ? AND l.value = ? AND l.seq = payments.seq
)"""

_Label = tuple[str, str]  # A name and a value.
_Finder = Callable[[range], Stretch]


@dataclass(frozen=True)
class PaymentFilter:
    status: Status | None = None
    agent: str | None = None
    payee: str | None = None
    since_ms: int | None = None  # Inclusive.
    until_ms: int | None = None  # Exclusive.
    reference: str | None = None  # This and the values of `metadata` match in either case of A-Z.
    metadata: tuple[_Label, ...] = ()
    delegations: tuple[str, ...] = ()  # It is under each of these.
    approver: str | None = None  # A person or a key that signed a verdict on it, in any round.
    approver_key: str | None = None  # The same, but never taken for a person.

    @property
    def labels(self) -> tuple[_Label, ...]:
        """A name is exact in case, and no key of metadata has a line break."""
        signers = {"approver": self.approver, "key": self.approver_key}
        return (
            *self.metadata,
            *((f"\n{each}", each) for each in self.delegations),
            *((f"\n{kind}\n{name}", "") for kind, name in signers.items() if name),
        )

    def conditions(self) -> tuple[str, list[str]]:
        """SQL to add to a WHERE on `payments`, which chooses no index, and its arguments."""
        equal = {"status": self.status, "agent": self.agent, "payee": self.payee}
        given = {name: it for name, it in (equal | {"reference": self.reference}).items() if it}
        sql = "".join(f" AND +{name} = ?" for name in given) + _HAS_LABEL * len(self.labels)
        return sql, [*given.values(), *chain.from_iterable(self.labels)]


class Search(NamedTuple):
    """Payments that fit every term. Those whose ID or reference is `text` come first."""

    text: str
    terms: Sequence[Term]


class Found(NamedTuple):
    intent_ids: list[str]
    before_seq: int | None  # Where the next page starts, if there may be one.


class PaymentIndex:
    def __init__(self, db: sqlite3.Connection, rows: RowStore) -> None:
        self._db, self._rows, self._words = db, rows, WordIndex(db)

    def save(self, revisions: Sequence[Revision]) -> None:
        new = [(account, payment) for account, payment, is_new, _ in revisions if is_new]
        self._db.executemany(
            "INSERT INTO payments VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            [_indexed(account, payment) for account, payment in new],
        )
        self._db.executemany(
            "UPDATE payments SET status = ?, case_due_ms = ? WHERE account = ? AND seq = ?",
            [
                (str(payment.status), _case_due_ms(payment), account, payment.seq)
                for account, payment, is_new, _ in revisions
                if not is_new
            ],
        )
        self._db.executemany(
            "INSERT OR IGNORE INTO labels VALUES (?, ?, ?, ?)",
            [
                (account, value, name, payment.seq)
                for account, payment in new
                if payment.claims.metadata or payment.lineage
                for name, value in _labels_of(payment)
            ],
        )
        self._words.save(revisions)

    def note_verdicts(self, account: Account, entry: Entry) -> None:
        """Call it as soon as the entry is applied: a key's ID may later be another person's."""
        for event in entry.events:
            if isinstance(event, ApprovalSigned):
                key, seq = event.signed.approver, account.payments[event.intent_id].seq
                labels = PaymentFilter(approver=key, approver_key=key).labels
                labels += PaymentFilter(approver=signer_of(account, event.signed)).labels
                self._db.executemany(
                    "INSERT OR IGNORE INTO labels VALUES (?, ?, ?, ?)",
                    [(account.id, value, name, seq) for name, value in labels],
                )

    def newest(
        self, account: str, wanted: PaymentFilter, before_seq: int | None, limit: int
    ) -> list[str]:
        """Intent IDs, newest first."""
        span = self._span(account, wanted, before_seq)
        seqs = self._fitting(account, wanted, span)
        return self._intent_ids(account, islice(seqs, limit))

    def search(
        self,
        account: str,
        wanted: PaymentFilter,
        search: Search,
        before_seq: int | None,
        limit: int,
    ) -> Found:
        """Newest first. Terms that are common but seldom meet may give a short page early."""
        span = self._span(account, wanted, before_seq)
        exact = [seq for (seq,) in self._db.execute(_WITH_REFERENCE, (account, search.text))]
        exact += filter(None, [self._rows.seq_of_payment(account, search.text)])
        seqs = [] if before_seq else self._among(account, wanted, exact, span)
        finders = [self._words.finder(account, term) for term in dict.fromkeys(search.terms)]
        if not finders:
            return Found(self._intent_ids(account, seqs), None)
        for _ in range(_MOST_LEAPS):
            found, span = self._leap(account, wanted, finders, span)
            seqs += (seq for seq in found if seq not in exact)
            if len(seqs) > limit:
                return Found(self._intent_ids(account, seqs[:limit]), seqs[limit] + 1)
            if not span:
                break
        return Found(self._intent_ids(account, seqs), span.stop if span else None)

    def cases(self, account: str, after: tuple[int, int], limit: int) -> list[str]:
        """Intent IDs with an open case, by its due time and then the payment's seq."""
        query = (
            "SELECT intent_id FROM payments WHERE account = ? AND case_due_ms IS NOT NULL "
            "AND (case_due_ms, seq) > (?, ?) ORDER BY case_due_ms, seq LIMIT ?"
        )
        return [intent_id for (intent_id,) in self._db.execute(query, (account, *after, limit))]

    def _leap(
        self, account: str, wanted: PaymentFilter, finders: list[_Finder], span: range
    ) -> tuple[list[int], range]:
        """The matches in the newest stretch of the span, and what is left to search.

        The rarest term, or the filter, says how far the next stretch can leap.
        """
        if (newest := next(self._fitting(account, wanted, span), None)) is None:
            return [], range(0)
        span = range(span.start, newest + 1)
        stretches = [find(span) for find in finders]
        common = set.intersection(*(set(each.seqs) for each in stretches))
        searched_to = max(each.floor for each in stretches)
        stop = min(
            next((seq + 1 for seq in each.seqs if seq < searched_to), each.floor)
            for each in stretches
        )
        return self._among(account, wanted, common, span), range(span.start, stop)

    def _among(
        self, account: str, wanted: PaymentFilter, seqs: Iterable[int], span: range
    ) -> list[int]:
        query = "SELECT seq FROM json_each(?) CROSS JOIN payments WHERE account = ? AND seq = value"
        conditions, arguments = wanted.conditions()
        chosen = json.dumps([seq for seq in seqs if seq in span])
        rows = self._db.execute(query + conditions, (chosen, account, *arguments))
        return sorted({seq for (seq,) in rows}, reverse=True)

    def _fitting(self, account: str, wanted: PaymentFilter, span: range) -> Iterator[int]:
        """Newest first."""
        if wanted.reference or wanted.labels:
            return self._labelled(account, wanted, span)
        if (wanted.status, wanted.agent, wanted.payee) == (None, None, None):
            return self._run("payments WHERE account = ?", (account,), span)
        source, key = "payments INDEXED BY payments_by_status WHERE account = ?", [account]
        if wanted.payee is not None:
            source = "payments INDEXED BY payments_by_payee WHERE account = ? AND payee = ?"
            key.append(wanted.payee)
        source += " AND status = ?"
        runs = [
            self._run(f"{source} AND agent = ?", (*key, status, agent), span)
            for status in ([wanted.status] if wanted.status else Status)
            for agent in ([wanted.agent] if wanted.agent else self._agents(source, (*key, status)))
        ]
        return heapq.merge(*runs, reverse=True)

    def _labelled(self, account: str, wanted: PaymentFilter, span: range) -> Iterator[int]:
        conditions, arguments = wanted.conditions()
        if wanted.reference:
            source = "payments INDEXED BY payments_by_reference WHERE account = ? AND reference = ?"
            return self._run(source + conditions, (account, wanted.reference, *arguments), span)
        name, value = wanted.labels[0]
        source = "labels CROSS JOIN payments USING (account, seq) WHERE account = ?"
        source += f" AND value = ? AND name = ?{conditions}"
        return self._run(source, (account, value, name, *arguments), span)

    def _agents(self, source: str, key: tuple[str, ...]) -> Iterator[str]:
        query, agent = f"SELECT agent FROM {source} AND agent > ? ORDER BY agent LIMIT 1", ""
        while found := self._db.execute(query, (*key, agent)).fetchone():
            yield (agent := found[0])

    def _run(self, source: str, key: tuple[str, ...], span: range) -> Iterator[int]:
        query = f"SELECT seq FROM {source} AND seq >= ? AND seq < ? ORDER BY seq DESC LIMIT 1"
        seq = span.stop
        while found := self._db.execute(query, (*key, span.start, seq)).fetchone():
            yield (seq := found[0])

    def _intent_ids(self, account: str, seqs: Iterable[int]) -> list[str]:
        query = "SELECT intent_id FROM payments WHERE account = ? AND seq = ?"
        return [self._db.execute(query, (account, seq)).fetchone()[0] for seq in seqs]

    def _span(self, account: str, wanted: PaymentFilter, before_seq: int | None) -> range:
        """Ledger time never goes back, so a period is a range of seq."""
        end_seq = before_seq or _END_OF_JOURNAL
        if wanted.until_ms is not None:
            end_seq = min(end_seq, self._first_seq_from(account, wanted.until_ms))
        return range(self._first_seq_from(account, wanted.since_ms or 0), end_seq)

    def _first_seq_from(self, account: str, at_ms: int) -> int:
        query = "SELECT seq FROM payments WHERE account = ? AND at_ms >= ? ORDER BY at_ms, seq"
        found = self._db.execute(f"{query} LIMIT 1", (account, at_ms)).fetchone()
        return found[0] if found else _END_OF_JOURNAL


def _labels_of(payment: Payment) -> tuple[_Label, ...]:
    return PaymentFilter(metadata=payment.claims.metadata, delegations=payment.lineage).labels


def _indexed(account: str, payment: Payment) -> tuple[object, ...]:
    return (
        account,
        payment.seq,
        payment.intent_id,
        payment.terms.agent,
        payment.terms.payee,
        payment.created_at_ms,
        payment.terms.reference,
        str(payment.status),
        _case_due_ms(payment),
    )


def _case_due_ms(payment: Payment) -> int | None:
    return payment.case.due_at_ms if payment.case else None
