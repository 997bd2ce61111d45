"""Translates the bank's status reports and notifications into answers.

Their references differ from one message to the next, which the ledger would take for a second
payment. So the provider's reference of a SEPA payment is its EndToEndId, which is the key.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from io import BytesIO
from typing import Final, NamedTuple

from msgspec.structs import replace

from paylatch._statements.camt import read_camt
from paylatch._statements.model import BadStatement, BankEntry, Money
from paylatch._statements.xml import stream_elements
from paylatch_schemas.money import parse_amount
from paylatch_schemas.settling import Answer, Result
from paylatch_services.rails.sepa.reasons import explain, signals_duplicate
from paylatch_services.rails.sepa.status import Status, read_statuses

_SETTLED: Final = ("ACSC", "ACCC")
_NOT_EXECUTED: Final = ("RJCT", "CANC")
_DUPLICATE: Final = "the bank refused a duplicate, so the original may have been paid; ask it"
_MOST_DIGITS: Final = 20


class Report(NamedTuple):
    key: str
    answer: Answer
    booking: str | None = None  # The bank's reference of the entry on the account.


def read_reports(content: bytes) -> list[Report]:
    """All that a file says, or ValueError. Other messages than these two say nothing."""
    try:
        header = next(stream_elements(BytesIO(content), {"GrpHdr"}), None)
        message = None if header is None else header.getparent()
        match None if message is None else message.tag:
            case "CstmrPmtStsRpt":
                statuses = read_statuses(BytesIO(content))
                return [Report(status.reference, _translate(status)) for status in statuses]
            case "BkToCstmrDbtCdtNtfctn":
                return [each for entry in read_camt(BytesIO(content)) for each in _booked(entry)]
    except BadStatement as error:
        raise ValueError(str(error)) from None
    return []


def sum_up(reports: Sequence[Report]) -> list[Answer]:
    """What is worth telling about one key, the weightiest first, in whatever order it came."""

    def having(result: Result) -> list[Answer]:
        found = dict.fromkeys(each.answer for each in reports if each.answer.result == result)
        return sorted(found, key=lambda answer: answer.amount_minor is None)

    def bookings(result: Result) -> set[str]:
        return {each.booking for each in reports if each.booking and each.answer.result == result}

    paid, returned, in_doubt = having("succeeded"), having("returned"), having("no_answer")
    if len(debits := bookings("succeeded")) > 1:
        paid.append(replace(paid[0], provider_ref=f"{reports[0].key}/again"))
        if len(bookings("returned")) < len(debits):  # One of the payments still stands.
            returned = []
    # Beside a duplicate, a rejection may be about either of the two files.
    failed = [] if in_doubt else having("failed")
    return [*returned, *paid, *failed] or in_doubt or having("pending")[:1]


def _translate(status: Status) -> Answer:
    if status.code in _SETTLED:
        return Answer("succeeded", status.reference, *_minor_units(status.amount))
    if status.code not in _NOT_EXECUTED:
        return Answer("pending", reason=f"the bank reports {status.code[:4]!r}")
    if signals_duplicate(status.reason_codes, status.words):
        return Answer("no_answer", reason=_DUPLICATE)
    return Answer("failed", reason=explain(status.reason_codes, status.words))


def _booked(entry: BankEntry) -> Iterator[Report]:
    for each in entry.transactions:
        if not entry.is_booked or each.is_charge or (key := each.end_to_end_id) is None:
            continue
        amount = _minor_units(each.amount)
        # The other two combinations are the payee's side, if its account reports here too.
        if each.direction == "debit" and not each.is_return:
            yield Report(key, Answer("succeeded", key, *amount), each.bank_ref)
        elif each.direction == "credit" and each.is_return:
            reason = explain([each.return_reason] if each.return_reason else [])
            yield Report(key, Answer("returned", key, *amount, reason), each.bank_ref)


def _minor_units(amount: Money | None) -> tuple[int | None, str | None]:
    """An amount that cannot be read exactly is left out, so that it proves nothing."""
    if amount is not None and abs(amount.value.adjusted()) < _MOST_DIGITS:
        whole, _, fraction = f"{amount.value:f}".partition(".")
        text = f"{whole}.{fraction.rstrip('0')}".removesuffix(".")
        with suppress(ValueError):
            return parse_amount(text, amount.currency, allow_zero=True), amount.currency
    return None, None
