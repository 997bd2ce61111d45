"""What Alipay's codes show, and what to do about them. A code that is not here shows nothing."""

import re
from collections.abc import Mapping
from typing import Final

from paylatch_schemas.settling import Answer

ACCEPTED: Final = "10000"
AWAITING_PAYER: Final = "10003"
_BUSINESS_ERROR: Final = "40004"
_NO_SUCH_TRADE: Final = "ACQ.TRADE_NOT_EXIST"

# The gateway turned this one request away.
_REFUSED: Final = {
    "20001": "the app is not authorised; renew its authorisation",
    "40001": "a setting is missing; check app_id and the keys",
    "40002": "a setting is wrong; check app_id, private_key and this machine's clock",
    "40005": "too many requests; wait",
    "40006": "the app may not make this call; check the merchant's contract",
}
PAYMENT_DECLINES: Final = {
    "ACQ.BUYER_BALANCE_NOT_ENOUGH": "the payer's balance is too low; top it up",
    "ACQ.BUYER_BANKCARD_BALANCE_NOT_ENOUGH": "the payer's card has too little; top it up",
    "ACQ.AGREEMENT_NOT_EXIST": "there is no such agreement; sign one and set it as the source",
    "ACQ.AGREEMENT_INVALID": "the agreement has ended; sign one and set it as the source",
    "ACQ.AGREEMENT_STATUS_NOT_NORMAL": "the agreement is suspended; ask the payer to restore it",
    "ACQ.TOTAL_FEE_EXCEED": "the amount is above Alipay's limit; pay less",
    "ACQ.BUYER_SELLER_EQUAL": "the payer is the merchant; use another agreement",
}
REFUND_DECLINES: Final = {
    "ACQ.SELLER_BALANCE_NOT_ENOUGH": "the merchant's balance is too low; top it up",
    "ACQ.REFUND_AMT_NOT_EQUAL_TOTAL": "the amount is more than is left of the trade; refund less",
    "ACQ.TRADE_HAS_FINISHED": "the trade is too old to refund; repay it another way",
    "ACQ.TRADE_NOT_ALLOW_REFUND": "the trade cannot be refunded; repay it another way",
    _NO_SUCH_TRADE: "there is no such trade; register the charge with Alipay's trade_no",
}
# These read like failures, but money may have moved under the key.
_DOUBTS: Final = {
    "ACQ.TRADE_HAS_SUCCESS": "it is already paid; a query will confirm it",
    "ACQ.TRADE_HAS_CLOSE": "the trade is closed, unpaid or refunded; look it up at Alipay",
    "ACQ.CONTEXT_INCONSISTENT": "the reference was used with other terms; look it up at Alipay",
    "ACQ.DISCORDANT_REPEAT_REQUEST": "the refund was made with other terms; look it up at Alipay",
    "ACQ.NOW_TIME_AFTER_EXPIRE_TIME_ERROR": "it arrived after time_expire; check the clock",
}


def translate_send_error(fields: Mapping[str, str], declines: Mapping[str, str]) -> Answer:
    code, sub_code = fields.get("code"), fields.get("sub_code", "")
    if code == _BUSINESS_ERROR and sub_code in declines:
        return Answer("failed", reason=f"{sub_code}: {declines[sub_code]}")
    never_ran = code in _REFUSED and sub_code not in _DOUBTS and "SYSTEM_ERROR" not in sub_code
    return Answer("not_run" if never_ran else "no_answer", reason=explain(fields))


def translate_query_error(fields: Mapping[str, str]) -> Answer:
    if (fields.get("code"), fields.get("sub_code")) == (_BUSINESS_ERROR, _NO_SUCH_TRADE):
        return Answer("not_found")
    return Answer("no_answer", reason=explain(fields))


def explain(fields: Mapping[str, str]) -> str:
    """Quotes the code alone: Alipay's own message can repeat the whole request."""
    code, sub_code = fields.get("code", ""), fields.get("sub_code", "")
    name = sub_code or code
    advice = _DOUBTS.get(sub_code) or _REFUSED.get(code) or "the outcome is not known"
    return f"{name if re.fullmatch(r'[A-Za-z0-9_.-]{1,80}', name) else 'no code'}: {advice}"
