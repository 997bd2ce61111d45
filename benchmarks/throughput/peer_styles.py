"""Three ways to do the ledger's work on PostgreSQL."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from hashlib import sha256
from typing import Any, Final, NamedTuple

import msgspec
import psycopg

from benchmarks.throughput.workload import Intent

Cursor = psycopg.Cursor[Any]
Rulings = list[str | None]  # None for an idempotent replay.

_BUDGETS: Final = """
    SELECT agent, account, payees, per_payment, daily, monthly,
        today * (counted_on = current_date)::int,
        this_month * (counted_on >= date_trunc('month', now()))::int, held
    FROM budget"""
_BEGIN_ATTEMPT: Final = "INSERT INTO attempt VALUES (%s) ON CONFLICT (id) DO NOTHING"


@dataclass(slots=True)
class _Budget:
    agent: int
    account: int
    payees: list[str]
    per_payment: int
    daily: int
    monthly: int
    today: int
    this_month: int
    held: int

    def reserve(self, intent: Intent) -> str:
        amount = intent.amount_minor
        room = min(self.per_payment, self.daily - self.today, self.monthly - self.this_month)
        if intent.payee not in self.payees or not 0 < amount <= room:
            return "denied"
        self.today += amount
        self.this_month += amount
        self.held += amount
        return "authorized"


def _entry(intent: Intent, status: str) -> bytes:
    name, agent, payee, amount = intent
    facts = {"intent": name, "agent": agent, "payee": payee, "amount": amount, "status": status}
    return msgspec.json.encode(facts | {"at": time.time()})


def _pay(intent: Intent) -> str:
    """The instant provider."""
    return f"tr-{intent.id}"


def _propose_by_statements(db: Cursor, intents: Sequence[Intent]) -> Rulings:
    [intent] = intents
    with db.connection.transaction():
        [row] = db.execute(f"{_BUDGETS} WHERE agent = %s FOR NO KEY UPDATE", [intent.agent])
        budget = _Budget(*row)
        status = budget.reserve(intent)
        db.execute(
            "INSERT INTO payment VALUES (%s, %s, %s, %s, %s) ON CONFLICT (id) DO NOTHING",
            [*intent, status],
        )
        if db.rowcount == 0:
            return [None]
        db.execute(
            "UPDATE budget SET held = %s, today = %s, this_month = %s, counted_on = current_date "
            "WHERE agent = %s",
            [budget.held, budget.today, budget.this_month, intent.agent],
        )
        db.execute(
            """WITH grown AS (
                UPDATE chain SET length = length + 1, tip = sha256(tip || %(entry)s)
                WHERE account = %(account)s RETURNING *
            ) INSERT INTO journal SELECT account, length, %(entry)s, tip FROM grown""",
            {"entry": _entry(intent, status), "account": budget.account},
        )
    return [status]


def _settle_by_statements(db: Cursor, intents: Sequence[Intent]) -> None:
    [intent] = intents
    name, agent, payee, amount = intent
    db.execute(_BEGIN_ATTEMPT, [name])
    receipt = _pay(intent)
    with db.connection.transaction():
        db.execute(
            "UPDATE payment SET status = 'settled' WHERE status = 'authorized' AND id = %s", [name]
        )
        if db.rowcount:
            db.execute("UPDATE attempt SET receipt = %s WHERE id = %s", [receipt, name])
            sides = [name, payee, amount, name, f"agent-{agent}", -amount]
            db.execute("INSERT INTO posting VALUES (%s, %s, %s), (%s, %s, %s)", sides)
            db.execute("UPDATE budget SET held = held - %s WHERE agent = %s", [amount, agent])


def _propose_by_call(db: Cursor, intents: Sequence[Intent]) -> Rulings:
    [intent] = intents
    return [*db.execute("SELECT propose(%s, %s, %s, %s)", intent).fetchall()[0]]


def _settle_by_call(db: Cursor, intents: Sequence[Intent]) -> None:
    [intent] = intents
    db.execute(_BEGIN_ATTEMPT, [intent.id])
    db.execute("SELECT book(%s, %s)", [intent.id, _pay(intent)])


def _load(db: Cursor, table: str, types: list[str], rows: Iterable[Sequence[object]]) -> None:
    with db.copy(f"COPY {table} FROM STDIN BINARY") as stream:
        stream.set_types(types)
        for row in rows:
            stream.write_row(row)


def _propose_in_bulk(db: Cursor, intents: Sequence[Intent]) -> Rulings:
    rulings: Rulings = []
    payments, entries, journal = [], [], []
    with db.connection.transaction():
        db.execute(
            f"{_BUDGETS} WHERE agent = ANY (%b::int[]) ORDER BY agent FOR NO KEY UPDATE",
            [[*{intent.agent for intent in intents}]],
        )
        budgets = {row[0]: _Budget(*row) for row in db.fetchall()}
        db.execute("SELECT id FROM payment WHERE id = ANY (%b)", [[i.id for i in intents]])
        taken = {name for (name,) in db.fetchall()}
        for intent in intents:
            budget = budgets[intent.agent]
            rulings.append(status := None if intent.id in taken else budget.reserve(intent))
            if status is not None:
                taken.add(intent.id)
                payments.append((*intent, status))
                entries.append((budget.account, _entry(intent, status)))
        _load(db, "payment", ["text", "int4", "text", "int8", "text"], payments)
        totals = [(b.agent, b.held, b.today, b.this_month) for b in budgets.values()]
        db.execute(
            """UPDATE budget
            SET held = new.held, today = new.today, this_month = new.this_month,
                counted_on = current_date
            FROM unnest(%b::int[], %b::int8[], %b::int8[], %b::int8[])
                new (agent, held, today, this_month)
            WHERE budget.agent = new.agent""",
            [*map(list, zip(*totals, strict=True))],
        )
        db.execute(
            "SELECT * FROM chain WHERE account = ANY (%b::int[]) ORDER BY 1 FOR NO KEY UPDATE",
            [[*{budget.account for budget in budgets.values()}]],
        )
        chains = {row[0]: row for row in db.fetchall()}
        for account, entry in entries:
            _, length, tip = chains[account]
            tip = sha256(tip + entry).digest()
            chains[account] = (account, length + 1, tip)
            journal.append((account, length + 1, entry, tip))
        _load(db, "journal", ["int4", "int8", "bytea", "bytea"], journal)
        db.execute(
            """UPDATE chain SET length = new.length, tip = new.tip
            FROM unnest(%b::int[], %b::int8[], %b::bytea[]) new (account, length, tip)
            WHERE chain.account = new.account""",
            [*map(list, zip(*chains.values(), strict=True))],
        )
    return rulings


def _settle_in_bulk(db: Cursor, intents: Sequence[Intent]) -> None:
    names = [intent.id for intent in intents]
    db.execute("INSERT INTO attempt SELECT unnest(%b::text[]) ON CONFLICT (id) DO NOTHING", [names])
    db.execute(
        """WITH answer (id, receipt) AS (SELECT * FROM unnest(%b::text[], %b::text[])),
        paid AS (
            UPDATE payment SET status = 'settled' FROM answer
            WHERE payment.id = answer.id AND status = 'authorized'
            RETURNING payment.id, agent, payee, amount, receipt
        ), noted AS (
            UPDATE attempt SET receipt = paid.receipt FROM paid WHERE attempt.id = paid.id
        ), released AS (
            UPDATE budget SET held = held - spent.sum
            FROM (SELECT agent, sum(amount) FROM paid GROUP BY 1) spent
            WHERE budget.agent = spent.agent
        )
        INSERT INTO posting SELECT id, side.* FROM paid,
            LATERAL (VALUES (payee, amount), ('agent-' || agent, -amount)) side""",
        [names, [*map(_pay, intents)]],
    )


class Style(NamedTuple):
    title: str
    propose: Callable[[Cursor, Sequence[Intent]], Rulings]
    settle: Callable[[Cursor, Sequence[Intent]], None]
    client_counts: tuple[int, ...]
    per_commit: int = 1


STYLES: Final = {
    "statements": Style(
        "statements from the app", _propose_by_statements, _settle_by_statements, (2, 4, 8)
    ),
    "call": Style(
        "one PL/pgSQL call an intent", _propose_by_call, _settle_by_call, (2, 4, 8, 16, 32)
    ),
    "bulk": Style("500 intents a commit", _propose_in_bulk, _settle_in_bulk, (2, 4), 500),
}
