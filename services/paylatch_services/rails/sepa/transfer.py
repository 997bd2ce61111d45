"""One order as a pain.001.001.09."""

from typing import NamedTuple

from paylatch_schemas.money import format_amount
from paylatch_schemas.settling import Order
from paylatch_schemas.times import format_time
from paylatch_services.rails.sepa import rules
from paylatch_services.rails.sepa.writing import Money, Tree, write_message


class Debtor(NamedTuple):
    name: str
    town: str
    country: str
    street: str | None = None
    building: str | None = None
    postcode: str | None = None
    bic: str | None = None


def write_transfer(order: Order, debtor: Debtor, now_ms: int) -> bytes:
    """Every ID in it is the key, so that a report at any level names the payment.

    Raises ValueError with the fix if SEPA cannot carry the order.
    """
    if order.is_reversal:
        raise ValueError("SEPA cannot take money back; ask the payee to send a new transfer")
    if order.refund_of is not None:
        raise ValueError("SEPA has no refunds; save the customer as a payee and pay them")
    rules.check_amount(order.amount_minor, order.currency)
    totals = {"NbOfTxs": "1", "CtrlSum": format_amount(order.amount_minor, order.currency)}
    header: Tree = {
        "MsgId": order.key,
        "CreDtTm": format_time(now_ms),
        **totals,
        "InitgPty/Nm": debtor.name,
    }
    payment: Tree = {
        "PmtInfId": order.key,
        "PmtMtd": "TRF",
        "BtchBookg": "false",  # So that the statement shows the EndToEndId.
        **totals,
        "PmtTpInf": {"SvcLvl/Cd": "SEPA", "LclInstrm/Cd": "INST"},
        "ReqdExctnDt/DtTm": format_time(now_ms),
        "Dbtr": {"Nm": debtor.name, "PstlAdr": _address(debtor)},
        "DbtrAcct/Id/IBAN": _iban(order.source, "the funding source"),
        "DbtrAgt/FinInstnId": {"BICFI": debtor.bic} if debtor.bic else {"Othr/Id": "NOTPROVIDED"},
        "ChrgBr": "SLEV",
        "CdtTrfTxInf": _transaction(order),
    }
    return write_message(
        "pain.001.001.09", {"CstmrCdtTrfInitn": {"GrpHdr": header, "PmtInf": payment}}
    )


def _transaction(order: Order) -> Tree:
    reference = (order.reference or "").strip() or None
    return {
        "PmtId/EndToEndId": order.key,
        "Amt/InstdAmt": Money(order.amount_minor, order.currency),
        "Cdtr/Nm": rules.spell_text(order.payee_name or "", "the payee's name", rules.MAX_NAME),
        "CdtrAcct/Id/IBAN": _iban(order.destination or "", "the payee's destination"),
        "RmtInf/Ustrd": reference
        and rules.spell_text(reference, "the reference", rules.MAX_REFERENCE),
    }


def _address(debtor: Debtor) -> Tree:
    return {
        "StrtNm": debtor.street,
        "BldgNb": debtor.building,
        "PstCd": debtor.postcode,
        "TwnNm": debtor.town,
        "Ctry": debtor.country,
    }


def _iban(text: str, what: str) -> str:
    try:
        return rules.spell_iban(text)
    except ValueError as error:
        raise ValueError(f"{what}: {error}") from None
