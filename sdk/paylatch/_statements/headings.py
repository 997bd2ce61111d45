"""The words that banks use in CSV statements, in English, German and Chinese."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Final

from paylatch._statements.model import Direction

_UMLAUTS: Final = str.maketrans({"ä": "ae", "ö": "oe", "ü": "ue"})


def plain(text: str) -> str:
    """Without case, spacing, punctuation or a remark in brackets."""
    text = unicodedata.normalize("NFKC", text).casefold().translate(_UMLAUTS)
    return re.sub(r"\(.*?\)|[\W_]", "", text)


def _words(text: str) -> tuple[str, ...]:
    return tuple(plain(word) for word in text.split(","))


# Where a file has several for one role, the earliest here is taken.
HEADINGS: Final[Mapping[str, tuple[str, ...]]] = {
    "date": _words(
        "booking date, booked on, booked, date booked, posting date, posted date, post date,"
        "buchungstag, buchungsdatum, buchung, 记账日期, 入账日期, 入账时间, completed date, date,"
        "datum, transaction date, 交易日期, 交易时间, 日期, 发生时间, created, value date,"
        "wertstellung, valutadatum, valuta"
    ),
    "amount": _words(
        "amount, transaction amount, gross, betrag, umsatz, brutto, 金额, 交易金额, 发生额"
    ),
    "debit": _words(
        "debit, debits, debit amount, paid out, money out, withdrawal, withdrawals, soll,"
        "belastung, ausgang, 借方, 借方金额, 借方发生额, 支出, 支出金额"
    ),
    "credit": _words(
        "credit, credits, credit amount, paid in, money in, deposit, deposits, haben,"
        "gutschrift, eingang, 贷方, 贷方金额, 贷方发生额, 收入, 收入金额"
    ),
    "direction": _words(
        "direction, debit/credit, credit/debit, credit debit indicator, dr/cr, cr/dr, d/c, c/d,"
        "soll/haben, soll/haben-kennzeichen, s/h, 收/支, 收支类型, 借贷, 借贷标志, 借贷方向"
    ),
    "currency": _words("currency, currency code, ccy, währung, wahrung, whg, 币种, 货币, 币别"),
    "fee": _words("fee, fees, charges, gebühr, gebühren, entgelt, 手续费, 服务费"),
    "status": _words("status, state, booking status, buchungsstatus, 状态, 交易状态"),
    "type": _words(
        "type, transaction type, buchungstext, umsatzart, umsatztyp, 交易类型, 业务类型"
    ),
    "key": _words("end to end id, end-to-end reference, eref, kundenreferenz, 商户订单号"),
    "bank_ref": _words(
        "bank ref, bank reference, transaction id, bankreferenz, 流水号, 交易流水号, 账务流水号"
    ),
    "provider_ref": _words("provider ref, provider reference, payment intent id, 支付宝交易号"),
}

DIRECTIONS: Final[Mapping[str, Direction]] = {
    **dict.fromkeys(_words("debit, dbit, dr, d, out, soll, s, 借, 借方, 支, 支出"), "debit"),
    **dict.fromkeys(_words("credit, crdt, cr, c, in, haben, h, 贷, 贷方, 收, 收入"), "credit"),
}
IS_BOOKED: Final[Mapping[str, bool]] = {
    **dict.fromkeys(
        _words(
            ", book, booked, posted, completed, cleared, settled, paid, succeeded, available,"
            "gebucht, umsatz gebucht, abgeschlossen, 成功, 交易成功, 支付成功, 已入账"
        ),
        True,
    ),
    **dict.fromkeys(
        _words(
            "pdng, info, pending, failed, declined, rejected, cancelled, canceled, vorgemerkt,"
            "umsatz vorgemerkt, ausstehend, abgelehnt, 处理中, 失败, 交易失败, 交易关闭, 未入账"
        ),
        False,
    ),
}
CHARGES: Final = _words("fee, fees, charge fee, bank charge, gebühr, gebühren, entgelt, 手续费")
BALANCES: Final = _words(
    "opening balance, closing balance, balance brought forward, balance carried forward,"
    "anfangssaldo, endsaldo, schlusssaldo, kontostand, alter kontostand, neuer kontostand,"
    "期初余额, 期末余额"
)
TOTALS: Final = (
    *BALANCES,
    *_words("total, subtotal, grand total, sum, balance, gesamt, saldo, 合计, 总计, 小计"),
)


def find_roles(cells: Sequence[str], named: Mapping[str, str]) -> dict[str, int] | None:
    """The column of each role, if this is the row of headings. A role named "" has none."""
    names = [plain(re.sub(r"(?:\bin)?[ _][A-Z]{3}$(?<=EUR|USD|GBP|CHF|CNY)", "", c)) for c in cells]
    exact = [cell.casefold() for cell in cells]
    roles = {}
    for role, heading in named.items():
        if heading and heading.casefold() not in exact:
            return None
        if heading:
            roles[role] = exact.index(heading.casefold())
    for role, known in HEADINGS.items():
        found = (names.index(each) for each in known if each in names)
        column = next((each for each in found if each not in roles.values()), None)
        if role not in named and column is not None:
            roles[role] = column
    if "debit" in roles and "credit" in roles and not named.get("amount"):
        roles.pop("amount", None)
    has_money = roles.keys() & {"amount", "debit", "credit"}
    return roles if "date" in roles and has_money else None
