"""CSV statements. One pass learns how the file writes dates and numbers, and one reads it."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Final

from paylatch._statements import cells, headings
from paylatch._statements.cells import Convention, Number
from paylatch._statements.headings import plain
from paylatch._statements.model import (
    BankEntry,
    BankTransaction,
    Direction,
    Money,
    Period,
    Reading,
    Statement,
    bad_line,
)
from paylatch._statements.table import Row, find_table

_MONEY: Final = ("amount", "debit", "credit")
_NOTHING: Final = ("", "-", "--", "\N{EN DASH}", "\N{EM DASH}")


def read_csv_parts(path: Path, reading: Reading) -> Iterator[Statement | BankEntry]:
    sheet = _Sheet(path, reading)
    yield (statement := sheet.survey())
    for row in sheet.movements():
        yield sheet.entry(row, statement)


class _Sheet:
    def __init__(self, path: Path, reading: Reading) -> None:
        self._table = find_table(path, reading)
        self._reading = reading
        self._dates = Convention(
            "a date", "--date-order", cells.read_date, cells.usual_date_orders, reading.date_order
        )
        self._numbers = Convention(
            "an amount",
            "--decimal",
            cells.read_number,
            lambda _: cells.DECIMAL_MARKS,
            reading.decimal,
        )

    def survey(self) -> Statement:
        is_unsigned = self._reading.positive is None and "amount" in self._table.roles
        spans: dict[str, Period] = {}  # For each order of dates, until one is settled on.
        for row in self.movements():
            if day := self._cell(row, "date"):
                self._dates.see(row.line, day)
                for order, read in cells.read_date(day).items() if self._is_booked(row) else ():
                    first, last = spans.get(order, (read, read))
                    spans[order] = Period(min(first, read), max(last, read))
            for text in filter(None, (self._cell(row, role) for role in (*_MONEY, "fee"))):
                self._numbers.see(row.line, text)
            if is_unsigned:
                amounts = cells.read_number(self._cell(row, "amount")).values()
                is_unsigned = not (self._direction(row) or any(a.has_sign for a in amounts))
        self._dates.settle()
        self._numbers.settle()
        statement = Statement(self._table.path.name, "csv", period=spans.get(self._dates.choice))
        return replace(statement, is_unsigned=is_unsigned and bool(spans))

    def movements(self) -> Iterator[Row]:
        """A row is passed over only if it plainly is no movement. Anything else must be read."""
        for row in self._table.rows():
            if self._is_remark(row):
                continue
            if any(row.cells[len(self._table.headings.cells) :]):
                raise bad_line(row.line, "it has more cells than there are headings; check quotes")
            yield row

    def _is_remark(self, row: Row) -> bool:
        money = [text for role in (*_MONEY, "fee") if (text := self._cell(row, role))]
        day = self._cell(row, "date")
        if cells.read_date(day):
            return any(plain(cell) in headings.BALANCES for cell in row.cells)
        if not any(map(cells.read_number, money)):
            return True
        words = [cell for cell in row.cells if cell and not cells.read_number(cell)]
        words = [word for word in words if not cells.currency_named(word)]
        return not (words or day) or any(plain(w).startswith(headings.TOTALS) for w in words[:1])

    def entry(self, row: Row, statement: Statement) -> BankEntry:
        direction, amount = self._movement(row)
        is_booked = self._is_booked(row)
        fee = self._number(row, "fee")
        known = set(self._table.roles.values()) - {self._table.roles.get("type")}
        text = " ".join(cell for at, cell in enumerate(row.cells) if cell and at not in known)
        bank_ref = self._cell(row, "bank_ref") or None
        transaction = BankTransaction(
            direction,
            amount,
            abs(fee.value) if fee else Decimal(0),
            end_to_end_id=self._cell(row, "key") or None,
            bank_ref=bank_ref,
            text=text,
            is_charge=plain(self._cell(row, "type")) in headings.CHARGES,
            provider_ref=self._cell(row, "provider_ref") or None,
        )
        day = self._day(row, is_booked)
        return BankEntry(
            statement, row.line, is_booked, direction, amount, day, bank_ref, "", (transaction,)
        )

    def _day(self, row: Row, is_booked: bool) -> date | None:
        if text := self._cell(row, "date"):
            return self._dates.value(row.line, text)
        if is_booked:
            raise bad_line(row.line, "it has an amount but no date")
        return None

    def _movement(self, row: Row) -> tuple[Direction, Money]:
        roles = ("amount",) if "amount" in self._table.roles else ("debit", "credit")
        given = {role: number for role in roles if (number := self._number(row, role))}
        moved = [role for role, number in given.items() if number.value] or list(given)[:1]
        if len(moved) != 1:
            raise bad_line(row.line, "it has a debit and a credit" if moved else "it has no amount")
        role = moved[0]
        number = given[role]
        direction: Direction
        if role == "credit" and number.value < 0:
            raise bad_line(row.line, "a negative credit could be a debit or a credit")
        if role != "amount":
            direction = "debit" if role == "debit" else "credit"
        elif stated := self._direction(row):
            direction = stated
            if stated == "credit" and number.value < 0:
                raise bad_line(row.line, "a negative credit could be a debit or a credit")
        else:
            is_debit = (number.value < 0) != (self._reading.positive == "debit")
            direction = "debit" if is_debit else "credit"
        return direction, Money(abs(number.value), self._currency(row, role, number))

    def _direction(self, row: Row) -> Direction | None:
        if "direction" not in self._table.roles:
            word = plain(self._cell(row, "type"))
            return headings.DIRECTIONS[word] if word in ("debit", "credit") else None
        text = self._cell(row, "direction")
        if (direction := headings.DIRECTIONS.get(plain(text))) is None:
            raise bad_line(row.line, f"{text[:40]!r} says neither debit nor credit")
        return direction

    def _currency(self, row: Row, role: str, number: Number) -> str:
        if text := self._cell(row, "currency"):
            if (named := cells.currency_named(text)) is None:
                raise bad_line(row.line, f"{text[:40]!r} is not a currency code such as EUR")
            return named
        heading = self._table.headings.cells[self._table.roles[role]]
        if currency := number.currency or cells.currency_within(heading) or self._reading.currency:
            return currency
        raise bad_line(row.line, "it names no currency. Pass one, as in --currency EUR")

    def _is_booked(self, row: Row) -> bool:
        text = self._cell(row, "status")
        if (is_booked := headings.IS_BOOKED.get(plain(text))) is None:
            raise bad_line(
                row.line,
                f"the status {text[:40]!r} does not say whether it is booked. "
                "If every row is, pass --column status=",
            )
        return is_booked

    def _number(self, row: Row, role: str) -> Number | None:
        return self._numbers.value(row.line, text) if (text := self._cell(row, role)) else None

    def _cell(self, row: Row, role: str) -> str:
        return "" if (text := self._table.cell(row, role)) in _NOTHING else text
