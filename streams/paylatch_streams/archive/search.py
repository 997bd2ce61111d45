"""Which payments have a word or an amount, by SQLite's full-text index.

The index holds every start of every word, since a query for a prefix would read all its matches
before it gave the newest. It keeps no text and no positions. A payee's name can change, so a
payment has only a token for its payee, and names are looked up when someone searches.
"""

import sqlite3
from collections.abc import Callable, Iterable
from decimal import Decimal
from functools import partial
from typing import Final, NamedTuple

from paylatch_schemas.money import format_amount
from paylatch_streams.archive.payees import PayeeIndex
from paylatch_streams.archive.revisions import Revision
from paylatch_streams.archive.words import words_finding
from paylatch_streams.core.payments.state import Payment

SCHEMA: Final = """
CREATE TABLE account_numbers (number INTEGER PRIMARY KEY, account TEXT UNIQUE);
CREATE VIRTUAL TABLE words USING fts5 (
    tokens, content = '', columnsize = 0, detail = none, tokenize = "ascii tokenchars '=.@'"
);
"""

# A row's ID is its account's number, its payment's seq, and which part of the payment it holds.
_SEQ_BITS, _PART_BITS = 38, 1
ACCOUNT_SHIFT: Final = _SEQ_BITS + _PART_BITS
_LAST_SEQ: Final = 2**_SEQ_BITS - 1
_AT_ONCE: Final = 128
_MOST_PAYEES: Final = 64  # If a word names more, reading payments is quicker than asking for each.


class Stretch(NamedTuple):
    """All of a term's matches from `floor` to the end of a span, by seq and newest first."""

    seqs: list[int]
    floor: int


class Term(NamedTuple):
    """One of `words_sought`, and the amounts that what was typed could mean instead."""

    word: str
    amounts: tuple[Decimal, ...] = ()


class WordIndex:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db, self._payees = db, PayeeIndex(db)
        self._firsts: dict[str, int] = {}

    def save(self, revisions: Iterable[Revision]) -> None:
        added, removed = [], []
        for account, payment, is_new, before in revisions:
            if account not in self._firsts:
                query = "INSERT OR IGNORE INTO account_numbers (account) VALUES (?)"
                self._db.execute(query, (account,))
                self._firsts[account] = self._first_row(account)
            row = self._firsts[account] + (payment.seq << _PART_BITS)
            if is_new:
                added.append((row, _proposal_tokens(payment)))
            old, new = _later_tokens(before) if before else "", _later_tokens(payment)
            if old and old != new:
                removed.append((row + 1, old))
            if new and old != new:
                added.append((row + 1, new))
        query = "INSERT INTO words (words, rowid, tokens) VALUES ('delete', ?, ?)"
        self._db.executemany(query, sorted(removed))
        # Sorted, because the index is flushed to disk whenever a row's ID is lower than the last.
        self._db.executemany("INSERT INTO words (rowid, tokens) VALUES (?, ?)", sorted(added))

    def finder(self, account: str, term: Term) -> Callable[[range], Stretch]:
        """What gives the term's newest matches in any span, with a bounded amount of work."""
        tokens = [term.word, *map(_amount_token, term.amounts)]
        payees = set(self._payees.named(account, term.word))
        if len(payees) <= _MOST_PAYEES:
            return partial(self._with_any, account, [*tokens, *map(_payee_token, payees)])

        def find(span: range) -> Stretch:
            both = self._with_any(account, tokens, span), self._to_any(account, payees, span)
            floor = max(each.floor for each in both)
            seqs = {seq for each in both for seq in each.seqs if seq >= floor}
            return Stretch(sorted(seqs, reverse=True), floor)

        return find

    def _with_any(self, account: str, tokens: list[str], span: range) -> Stretch:
        first = self._first_row(account)
        low, high = (first + (min(seq, _LAST_SEQ) << _PART_BITS) for seq in (span.start, span.stop))
        query = (
            "SELECT rowid FROM words WHERE words MATCH ? AND rowid >= ? AND rowid < ? "
            "ORDER BY rowid DESC LIMIT ?"
        )
        any_of = " OR ".join(f'"{token}"' for token in tokens)
        rows = self._db.execute(query, (any_of, low, high, _AT_ONCE)).fetchall()
        seqs = [(row - first) >> _PART_BITS for (row,) in rows]
        return Stretch(seqs, seqs[-1] if len(seqs) == _AT_ONCE else span.start)

    def _to_any(self, account: str, payees: set[str], span: range) -> Stretch:
        query = (
            "SELECT seq, payee FROM payments WHERE account = ? AND seq >= ? AND seq < ? "
            "ORDER BY seq DESC LIMIT ?"
        )
        most = 4 * _AT_ONCE
        rows = self._db.execute(query, (account, span.start, span.stop, most)).fetchall()
        seqs = [seq for seq, payee in rows if payee in payees]
        return Stretch(seqs, rows[-1][0] if len(rows) == most else span.start)

    def _first_row(self, account: str) -> int:
        query = "SELECT number FROM account_numbers WHERE account = ?"
        number: int = (self._db.execute(query, (account,)).fetchone() or (0,))[0]
        return number << ACCOUNT_SHIFT


def _amount_token(amount: Decimal) -> str:
    return f"={amount.normalize():f}"


def _price_token(minor: int, currency: str) -> str:
    return _amount_token(Decimal(format_amount(minor, currency)))


def _payee_token(payee: str) -> str:
    return f"@{payee.encode().hex()}"


def _later_tokens(payment: Payment) -> str:
    """What a payment may gain after its proposal."""
    tokens = words_finding(payment.provider_ref) if payment.provider_ref else []
    if payment.hold_minor:
        tokens.append(_price_token(payment.terms.amount_minor, payment.terms.currency))
    return " ".join(tokens)


def _proposal_tokens(payment: Payment) -> str:
    terms = payment.proposed_terms
    texts = (payment.intent_id, terms.reference, terms.payee, *payment.lineage)
    values = (value for _, value in payment.claims.metadata)
    words = words_finding(" ".join(filter(None, (*texts, *values))))
    price = _price_token(terms.amount_minor, terms.currency)
    return " ".join((*words, price, terms.currency, _payee_token(terms.payee or "")))
