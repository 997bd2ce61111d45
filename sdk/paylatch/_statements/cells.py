"""Dates and numbers as people write them. A cell has a reading for each convention that fits it."""

import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date, timedelta
from decimal import Decimal
from typing import Final, Generic, NamedTuple, TypeVar

from paylatch._statements.model import bad_line
from paylatch_schemas.money import DECIMALS

T = TypeVar("T")

DATE_ORDERS: Final = ("dmy", "mdy", "ymd")
DECIMAL_MARKS: Final = ("point", "comma")

_MONTHS: Final = {
    name: number
    for number, names in enumerate(
        "jan jän,feb,mar mär mrz,apr,may mai,jun,jul,aug,sep,oct okt,nov,dec dez".split(","),  # noqa: SIM905
        start=1,
    )
    for name in names.split()
}
_TIME: Final = re.compile(r"(?:,? |t)[0-9]{1,2}:[0-9]{2}.*")
_SPREADSHEET_EPOCH: Final = date(1899, 12, 30)
_NUMBERS: Final = {
    mark: re.compile(
        rf"([0-9]{{0,18}}|[1-9][0-9]{{0,2}}(?:[{group} '][0-9]{{2,3}}){{0,4}}[{group} '][0-9]{{3}})"
        rf"(?:[{point}]([0-9]{{1,20}}))?"
    )
    for mark, point, group in (("point", ".", ","), ("comma", ",", "."))
}
_SIGNS: Final = str.maketrans("\N{MINUS SIGN}\N{EN DASH}\N{RIGHT SINGLE QUOTATION MARK}", "--'")
_UNIT: Final = re.compile(r"(?<![A-Z])[A-Z]{3}(?![A-Z])|[€£元]")
_UNITS: Final = {"€": "EUR", "£": "GBP", "元": "CNY", "RMB": "CNY", "人民币": "CNY", "EURO": "EUR"}
_AROUND_DIGITS: Final = re.compile(r"([^0-9.,]*)([0-9.,' ]*[0-9])([^0-9]*)")
_NEGATIVE: Final = ("-", "()", "DR", "S")
_POSITIVE: Final = ("", "+", "CR", "H")


class Number(NamedTuple):
    value: Decimal
    currency: str | None
    has_sign: bool


def currency_named(text: str) -> str | None:
    code = _UNITS.get(text.upper(), text.upper())
    return code if code in DECIMALS else None


def currency_within(text: str) -> str | None:
    return next(filter(None, map(currency_named, _UNIT.findall(text))), None)


def read_number(text: str) -> Mapping[str, Number]:
    if (match := _AROUND_DIGITS.fullmatch(text.translate(_SIGNS).upper())) is None:
        return {}
    before, digits, after = match.groups()
    currency = currency_within(f"{before} {after}")
    sign = re.sub(r"[ $¥]", "", _UNIT.sub("", f"{before} {after}") if currency else before + after)
    if sign not in (*_NEGATIVE, *_POSITIVE):
        return {}
    readings = {}
    for mark, pattern in _NUMBERS.items():
        if number := pattern.fullmatch(digits.strip()):
            whole, fraction = re.sub("[^0-9]", "", number[1]) or "0", number[2] or ""
            value = Decimal(f"{'-' if sign in _NEGATIVE else ''}{whole}.{fraction}")
            readings[mark] = Number(value, currency, bool(sign))
    return readings


def read_date(text: str) -> Mapping[str, date]:
    text = _TIME.sub("", text.lower())
    if re.fullmatch(r"[3-6][0-9]{4}(\.[0-9]+)?", text):  # A spreadsheet's count of days.
        return dict.fromkeys(DATE_ORDERS, _SPREADSHEET_EPOCH + timedelta(int(text[:5])))
    if compact := re.fullmatch(r"([0-9]{4})([0-9]{2})([0-9]{2})(?:[0-9]{6})?", text):
        text = "-".join(compact.groups())
    numbers = re.findall(r"[0-9]+", text)
    months = [_MONTHS[word[:3]] for word in re.findall(r"[a-zä]+", text) if word[:3] in _MONTHS]
    if len(months) == 1 and len(numbers) == 2:
        day, year = numbers[::-1] if len(numbers[0]) == 4 else numbers
        return _days(dict.fromkeys(DATE_ORDERS, (year, str(months[0]), day)))
    if len(numbers) != 3 or not re.fullmatch(r"[0-9 ./年月日-]+", text):
        return {}
    a, b, c = numbers
    if len(a) == 4:
        return _days(dict.fromkeys(DATE_ORDERS, (a, b, c)))
    return _days({"dmy": (c, b, a), "mdy": (c, a, b), "ymd": (a, b, c)})


def usual_date_orders(text: str) -> tuple[str, ...]:
    """Unless an option says so, no short year comes first, and no month before a dot."""
    return ("dmy",) if re.match(r"[0-9]{1,2}\. ?[0-9]{1,2}\.", text) else ("dmy", "mdy")


def _days(candidates: Mapping[str, tuple[str, str, str]]) -> dict[str, date]:
    readings = {}
    for order, (year, month, day) in candidates.items():
        if len(year) in (2, 4) and len(month) <= 2 and len(day) <= 2:
            with suppress(ValueError):
                readings[order] = date(int(year.rjust(3, "0").rjust(4, "2")), int(month), int(day))
    return readings


class Convention(Generic[T]):
    """One way of writing for a whole file, narrowed down by each cell that is seen."""

    def __init__(
        self,
        what: str,
        option: str,
        read: Callable[[str], Mapping[str, T]],
        usual: Callable[[str], tuple[str, ...]],
        chosen: str | None,
    ) -> None:
        self._what, self._option, self._read, self._usual = what, option, read, usual
        self._chosen = chosen
        self._possible = [chosen] if chosen else list(usual(""))
        self._first_doubt: tuple[int, str] | None = None

    def see(self, line: int, text: str) -> None:
        readings = self._read(text)
        usual = (self._chosen,) if self._chosen else self._usual(text)
        fitting = [each for each in self._possible if each in readings and each in usual]
        if not readings:
            raise bad_line(line, f"{text[:40]!r} is not {self._what}")
        if not fitting:
            raise bad_line(
                line,
                f"{text[:40]!r} does not fit {self._option} {self._possible[0]}, which "
                + ("you chose" if self._chosen else "the file seemed to use"),
            )
        self._possible = fitting
        if self._first_doubt is None and len({readings[each] for each in fitting}) > 1:
            self._first_doubt = line, text

    def settle(self) -> None:
        if self._first_doubt is not None and len(self._possible) > 1:
            line, text = self._first_doubt
            options = " or ".join(f"{self._option} {each}" for each in self._possible)
            raise bad_line(line, f"{text!r} can be read in two ways. Pass {options}")

    def value(self, line: int, text: str) -> T:
        self.see(line, text)
        return self._read(text)[self._possible[0]]

    @property
    def choice(self) -> str:
        return self._possible[0]
