"""The test bank's SEPA desk: it takes pain.001 files from one folder and reports in another."""

import secrets
from collections.abc import Iterable
from pathlib import Path
from typing import Final

import msgspec
import structlog
from msgspec.structs import replace

from paylatch._statements.model import BadStatement
from paylatch._statements.xml import Element, stream_elements, text_at
from paylatch_schemas.money import parse_amount
from paylatch_schemas.settling import Order
from paylatch_schemas.times import format_time
from paylatch_services.rails.sepa.writing import Money, Tree, write_message
from paylatch_services.sandbox.bank import Bank
from paylatch_services.sandbox.books import Payment, Row, transfer_of
from paylatch_services.sandbox.camt import Booking, write_notification
from paylatch_services.sandbox.faults import Handling

_STATUSES: Final = {
    "pending": ("PDNG", None),
    "succeeded": ("ACCC", None),
    "failed": ("RJCT", "AM04"),
}

log = structlog.get_logger()


class SepaDesk:
    """A file names no intent, so the record has the EndToEndId for its key and its intent ID."""

    def __init__(self, bank: Bank, folder: Path) -> None:
        self._bank = bank
        self.orders, self.reports = folder / "orders", folder / "reports"
        self._taken = folder / "taken"
        for each in (self.orders, self.reports, self._taken):
            each.mkdir(parents=True, exist_ok=True)
        self._mishandled: dict[str, Handling] = {}

    def take_orders(self, now_ms: int) -> None:
        if self._bank.is_out(now_ms):
            return
        for path in sorted(self.orders.glob("*.xml")):
            try:
                # Moved first, so that a crash may lose an order but never runs it twice.
                orders = _read_orders(path.replace(self._taken / path.name))
            except (OSError, ValueError, BadStatement, msgspec.ValidationError) as error:
                log.warning("order_file_unreadable", file=path.name, cause=str(error))
                continue
            for order in orders:
                handling = self._bank.receive_file(order, now_ms)
                if handling.reply != "result":
                    self._mishandled[order.key] = handling
                if handling.runs == "twice":
                    self._publish("pain002", _write_status(order, "RJCT", "AM05", now_ms), now_ms)

    def report(self, changes: Iterable[Row], now_ms: int) -> None:
        for row in changes:
            if isinstance(row, Payment) and row.by_file:
                if row.status in _STATUSES:
                    self._report_status(row, now_ms)
                if (transfer := transfer_of(row)) is not None:
                    booking = Booking(transfer, is_return=transfer.returned)
                    self._publish("camt054", write_notification(booking, now_ms), now_ms)

    def _report_status(self, payment: Payment, now_ms: int) -> None:
        """A fault spoils the status report. The booking is notified all the same."""
        order = payment.order
        reply = self._mishandled.pop(order.key, Handling()).reply
        if reply == "wrong_amount":
            order = replace(order, amount_minor=order.amount_minor + 1)
        content = _write_status(order, *_STATUSES[payment.status], now_ms)
        if reply == "reshaped":
            self._publish("pain002", content[: len(content) // 2], now_ms)
        elif reply in ("result", "wrong_amount", "no_reference"):
            self._publish("pain002", content, now_ms)

    def _publish(self, kind: str, content: bytes, now_ms: int) -> None:
        partial = self.reports / ".report.part"
        partial.write_bytes(content)
        partial.replace(self.reports / f"{now_ms}-{kind}-{secrets.token_hex(4)}.xml")


def _read_orders(path: Path) -> list[Order]:
    with path.open("rb") as file:
        return [_read_order(each) for each in stream_elements(file, {"CdtTrfTxInf"})]


def _read_order(transaction: Element) -> Order:
    key = text_at(transaction, "PmtId/EndToEndId")
    source = text_at(transaction, "../DbtrAcct/Id/IBAN")
    amount = text_at(transaction, "Amt/InstdAmt[@Ccy='EUR']")
    if not (key and source and amount):
        raise ValueError("a transfer needs an EndToEndId, a debtor's IBAN and an amount in EUR")
    order = {
        "key": key[:35],
        "intent_id": key[:35],
        "amount_minor": parse_amount(amount, "EUR"),
        "currency": "EUR",
        "source": source,
        "destination": text_at(transaction, "CdtrAcct/Id/IBAN"),
        "reference": text_at(transaction, "RmtInf/Ustrd"),
        "payee_name": text_at(transaction, "Cdtr/Nm"),
    }
    return msgspec.convert(order, Order)


def _write_status(order: Order, status: str, reason: str | None, now_ms: int) -> bytes:
    transaction: Tree = {
        "OrgnlEndToEndId": order.key,
        "TxSts": status,
        "StsRsnInf/Rsn/Cd": reason,
        "OrgnlTxRef/Amt/InstdAmt": Money(order.amount_minor, order.currency),
    }
    report: Tree = {
        "GrpHdr": {"MsgId": secrets.token_hex(16), "CreDtTm": format_time(now_ms)},
        "OrgnlGrpInfAndSts": {"OrgnlMsgId": order.key, "OrgnlMsgNmId": "pain.001.001.09"},
        "OrgnlPmtInfAndSts": {"OrgnlPmtInfId": order.key, "TxInfAndSts": transaction},
    }
    return write_message("pain.002.001.10", {"CstmrPmtStsRpt": report})
