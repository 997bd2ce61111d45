"""One account's payments, budgets and balances, from nothing but the lines of its journal."""

import sqlite3
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Final

from paylatch_common.audit import verify
from paylatch_common.books.balance import draw_up
from paylatch_common.books.movements import Particulars
from paylatch_common.errors import PaylatchError
from paylatch_schemas import events as e
from paylatch_schemas.entry import Entry
from paylatch_schemas.money import decimals
from paylatch_schemas.payments import Posting
from paylatch_schemas.times import format_time, parse_time, zone_named
from paylatch_streams.core.account import Account
from paylatch_streams.core.engine.replica import Replica
from paylatch_streams.core.engine.snapshots import Allowance
from paylatch_streams.core.payments.state import SENT, Payment
from paylatch_streams.replay.documents import Document, budget_document
from paylatch_streams.replay.scratch import ScratchRows

_SAVE_EVERY: Final = 500


class Rebuild:
    """The journal must be that of `account_id`, and of the replica's ledger, if these are set."""

    def __init__(self, database: sqlite3.Connection, account_id: str | None = None) -> None:
        self._rows = ScratchRows(database)
        self._account_id = account_id
        self.replica = Replica("", self._rows)
        self._posted: defaultdict[str, Counter[str]] = defaultdict(Counter)
        self.before_entry: Callable[[Account, Entry], object] = lambda *_: None
        self.apply: Callable[[Replica, Entry], object] = Replica.apply

    @property
    def account(self) -> Account:
        return self.replica.account(self._account_id or "")

    def follow(
        self, lines: Iterable[bytes], *, seq: int | None = None, at_ms: int | None = None
    ) -> None:
        """Verifies and applies entries up to `seq` or `at_ms`. Raises BadJournal at a bad one."""

        def take(entry: Entry) -> bool:
            if at_ms is not None and parse_time(entry.at) > at_ms:
                return False
            self._take(entry)
            return entry.seq != seq

        verify(lines, apply=take)
        last = self.account.head.seq
        if at_ms is not None and not last:
            raise PaylatchError(f"The account was opened after {format_time(at_ms)}.")
        if seq is not None and last < seq:
            raise PaylatchError(f"The journal ends at entry {last}, so it has no entry {seq}.")

    def payments(self) -> Iterator[Payment]:
        """By intent ID."""
        self._save()
        account = self.account
        return (account.payments[key] for key in self._rows.keys(account.payments.name, account.id))

    def budgets(self, at_ms: int) -> dict[str, Document]:
        account = self.account
        return {
            agent.id: budget_document(Allowance.of(account, agent), at_ms)
            for agent in account.agents.values()
        }

    def balances(self) -> dict[str, dict[str, int]]:
        """The trial balance in each currency, from running totals. Debits are positive."""
        account = self.account
        live = (account.payments[intent_id] for intent_id, _ in account.live.items())
        sent = (Particulars(p.terms, p.routed, None) for p in live if p.status in SENT)
        totals = defaultdict(Counter, {name: each.copy() for name, each in self._posted.items()})
        for in_transit in draw_up((), sent):
            totals[in_transit.currency].update(in_transit.balances)
        return {
            currency: {name: minor for name, minor in sorted(totals[currency].items()) if minor}
            for currency in sorted(totals)
        }

    def _take(self, entry: Entry) -> None:
        if entry.seq == 1:
            self._begin(entry)
        self.before_entry(self.account, entry)
        self.apply(self.replica, entry)
        for fact in entry.events:
            self._note(fact)
        if entry.seq % _SAVE_EVERY == 0:
            self._save()

    def _begin(self, first: Entry) -> None:
        if self._account_id not in (None, first.account):
            raise PaylatchError(
                f"This is the journal of account {first.account!r}, not {self._account_id!r}."
            )
        if not first.events or not isinstance(first.events[0], e.AccountOpened):
            raise ValueError("it does not open the account")
        self._account_id = first.account
        self.replica.ledger_id = self.replica.ledger_id or first.ledger_id

    def _note(self, fact: e.Event) -> None:
        """Also raises for what no ledger would write, and no answer could be drawn from."""
        match fact:
            case e.AccountOpened():
                zone_named(fact.timezone)
            case e.AgentCreated() | e.PolicySet():
                for currency in self.account.policy_of(fact.agent).currencies:
                    decimals(currency)
            case e.PaymentSettled() | e.PaymentReturned():
                self._post(self.account.payments[fact.intent_id].terms.currency, fact.postings)
            case e.MovementBooked():
                self._post(fact.currency, fact.postings)
            case e.StrayLineFound() | e.StrayLineCleared():
                self._post(fact.line.currency, fact.postings)
            case e.PaymentProposed():
                decimals(fact.terms.currency)

    def _post(self, currency: str, postings: tuple[Posting, ...]) -> None:
        decimals(currency)
        if sum(posting.amount_minor for posting in postings):
            raise ValueError("its postings do not sum to zero")
        for posting in postings:
            self._posted[currency][posting.account] += posting.amount_minor

    def _save(self) -> None:
        self._rows.save(self.replica.take_changes())
