"""The Alipay rail. It never calls `alipay.trade.cancel`, which refunds a trade that was paid."""

import json
import re
from collections.abc import Callable, Mapping
from functools import partial
from typing import Final, NamedTuple

from cryptography.hazmat.primitives.asymmetric.rsa import RSAPrivateKey, RSAPublicKey
from msgspec.structs import replace

from paylatch_schemas.identifiers import tag_of_provider_key
from paylatch_schemas.money import format_amount, format_money
from paylatch_schemas.rail_limits import AmountLimits, RailLimits
from paylatch_schemas.settling import Action, Answer, Order, RailProfile
from paylatch_services.rails.alipay import answers, wire
from paylatch_services.rails.alipay.answers import CURRENCY, TRADE_NO, Fields
from paylatch_services.rails.rail import ForgedCallback, Rail, made_up_key
from paylatch_services.rails.replies import UnreadableResult
from paylatch_services.rails.transport import Transport
from paylatch_streams.ledger.clock import wall_ms

_MAX_MINOR: Final = 100_000_000_00
# Alipay takes 1 minute to 15 days. These leave room for the journey and for a clock that is off.
SOONEST_EXPIRY_MS: Final = 2 * 60_000
_LATEST_EXPIRY_MS: Final = 14 * 86_400_000
_MAX_SUBJECT_LENGTH: Final = 64  # At most 256 bytes.
# Signed text is joined without escaping, so `&` or `=` in a subject could pass for other fields.
_NOT_FOR_A_SUBJECT: Final = re.compile(r"[^\w.,:#()-]+")
_FORM: Final = {"Content-Type": "application/x-www-form-urlencoded;charset=utf-8"}


class Merchant(NamedTuple):
    """Whom the rail pays, and the app through which Alipay knows them."""

    app_id: str
    seller_id: str
    product_code: str
    private_key: RSAPrivateKey
    alipay_public_key: RSAPublicKey
    notify_url: str | None
    refunds_charges: bool


class AlipayRail(Rail):
    callback_receipt = "success"

    def __init__(self, profile: RailProfile, url: str, merchant: Merchant) -> None:
        self.profile = profile
        # The gateway needs the charset before it reads the form.
        self._url = f"{url}?charset=utf-8"
        self._merchant = merchant
        self._transport = Transport(profile.timeout_ms / 1000, _FORM)

    async def send(self, order: Order, not_after_ms: int) -> Answer:
        if objection := self._objection(order):
            return Answer("failed", reason=objection)
        yuan = format_amount(order.amount_minor, CURRENCY)
        if order.refund_of is not None:
            refund = _refund_named(order) | {"refund_amount": yuan}
            read = partial(answers.of_refund, order)
            return await self._call("send", "alipay.trade.refund", refund, read)
        payment = {
            "out_trade_no": order.key,
            "product_code": self._merchant.product_code,
            "agreement_params": {"agreement_no": order.source},
            "seller_id": order.destination,
            "subject": _subject(order),
            "total_amount": yuan,
            "time_expire": _expiry(not_after_ms),
        }
        return await self._call(
            "send", "alipay.trade.pay", payment, partial(answers.of_payment, order.key)
        )

    async def inquire(self, order: Order) -> Answer:
        """A closed trade proves nothing, but it is no outage, and it is no longer pending."""
        answer = await self.look_up(order)
        return replace(answer, result="not_found") if answer.reason == answers.CLOSED else answer

    async def look_up(self, order: Order) -> Answer:
        """Here `not_found` leads to a send, so a closed trade stays `no_answer`."""
        if order.refund_of is None:
            return await self._query(order.key)
        method, read = "alipay.trade.fastpay.refund.query", partial(answers.of_refund_query, order)
        return await self._call("inquire", method, _refund_named(order), read)

    async def probe(self) -> Answer:
        return await self._query(made_up_key())

    def read_callback(self, headers: Mapping[str, str], body: bytes) -> tuple[str, Answer] | None:
        """The ledger compares the reference and the amount with the payment's own."""
        fields = wire.open_notification(self._merchant.alipay_public_key, body)
        if fields.get("app_id") != self._merchant.app_id:
            raise ForgedCallback("The notification is for another app.")
        key = fields.get("out_trade_no", "")
        if tag_of_provider_key(key) is None:
            return None
        if fields.get("seller_id") != self._merchant.seller_id:
            raise ForgedCallback("The notification is for another seller.")
        answer = answers.of_trade(fields)
        return None if answer.result == "no_answer" else (key, answer)

    def limits(self) -> RailLimits:
        return RailLimits(
            refunds_charges=self._merchant.refunds_charges,
            currencies=(CURRENCY,),
            amounts=(AmountLimits(CURRENCY, most_minor=_MAX_MINOR),),
        )

    def check_source(self, source: str) -> str:
        if not re.fullmatch(r"[0-9]{1,64}", source.strip()):
            raise ValueError("give the agreement_no of the payer's signed agreement, in digits")
        return source.strip()

    def check_destination(self, address: str) -> str:
        if address.strip() != self._merchant.seller_id:
            raise ValueError(f"this rail pays only its merchant; give {self._merchant.seller_id}")
        return address.strip()

    async def close(self) -> None:
        await self._transport.close()

    def _objection(self, order: Order) -> str | None:
        """The ledger may have authorized the order before it knew of the present limits."""
        if order.currency != CURRENCY:
            return f"Alipay takes only {CURRENCY}; pay {order.currency} over another rail"
        if order.amount_minor > _MAX_MINOR:
            return f"Alipay takes at most {format_money(_MAX_MINOR, CURRENCY)}; pay less"
        if order.refund_of is None:
            is_merchant = order.destination == self._merchant.seller_id
            return None if is_merchant else "this rail pays only its merchant; save the payee again"
        # Such a refund spends the merchant's balance, which granting an agreement does not grant.
        if not (order.is_reversal or self._merchant.refunds_charges):
            return "this rail does not refund charges; ask the operator to set refunds_charges"
        if not TRADE_NO.fullmatch(order.refund_of):
            return "the reference is not a trade_no; register the charge with Alipay's"
        return None

    async def _query(self, key: str) -> Answer:
        read = partial(answers.of_payment_query, key)
        return await self._call("inquire", "alipay.trade.query", {"out_trade_no": key}, read)

    async def _call(
        self,
        action: Action,
        method: str,
        content: Mapping[str, object],
        read: Callable[[Fields], Answer],
    ) -> Answer:
        def translate(status_code: int, body: bytes) -> Answer:
            if status_code != 200:  # Not even 429: only what Alipay signs is believed.
                return Answer("no_answer", reason=f"HTTP {status_code}")
            try:
                return read(wire.open_reply(self._merchant.alipay_public_key, method, body))
            except UnreadableResult as error:
                return Answer("no_answer", reason=f"unreadable reply: {error}")

        fields = {
            "app_id": self._merchant.app_id,
            "method": method,
            "timestamp": wire.beijing_time(wall_ms()),
            "biz_content": json.dumps(content, separators=(",", ":")),
        }
        if action == "send" and self._merchant.notify_url:
            fields["notify_url"] = self._merchant.notify_url
        body = wire.seal_request(self._merchant.private_key, fields)
        return await self._transport.call(action, "POST", self._url, translate=translate, body=body)


def _refund_named(order: Order) -> dict[str, str | None]:
    return {"trade_no": order.refund_of, "out_request_no": order.key}


def _subject(order: Order) -> str:
    words = _NOT_FOR_A_SUBJECT.sub(" ", order.reference or "").strip()
    return (words or order.intent_id)[:_MAX_SUBJECT_LENGTH]


def _expiry(not_after_ms: int) -> str:
    now_ms = wall_ms()
    ahead_ms = min(max(not_after_ms - now_ms, SOONEST_EXPIRY_MS), _LATEST_EXPIRY_MS)
    return wire.beijing_time(now_ms + ahead_ms)
