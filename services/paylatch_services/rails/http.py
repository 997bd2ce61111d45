"""The HTTP rail: a platform's own payout service."""

import re
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Final, Literal

import msgspec
from pydantic import Field, SecretStr, field_validator
from standardwebhooks import WebhookVerificationError
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from paylatch_schemas.settling import Action, Answer, Order, RailProfile
from paylatch_schemas.times import format_time
from paylatch_services.rails.rail import ForgedCallback, Rail, UnreadableCallback, made_up_key
from paylatch_services.rails.replies import UnreadableResult, read_result, translate_reply
from paylatch_services.rails.settings import Address, RailSettings, Seconds, Secret, to_milliseconds

if TYPE_CHECKING:
    from paylatch_services.rails.transport import Transport

_SENT_FIELDS: Final = (
    "key",
    "intent_id",
    "amount_minor",
    "currency",
    "source",
    "destination",
    "reference",
    "refund_of",
)
_RETENTION_NEEDED: Final = (
    "'can_cancel' needs 'key_retention_s', because a service that has forgotten a paid key would "
    "call it cancelled; give the seconds for which it remembers a key, or 0 if it does not "
    "deduplicate and its lookups and cancels last for ever"
)


class HttpSettings(RailSettings):
    """A guarantee that is not declared is not relied on."""

    kind: Literal["http"]
    url: Address
    secret: Secret = Field(
        description="give the service's secret, whsec_ and base64, with no spaces"
    )
    key_retention_s: Seconds = Field(
        0, description="give seconds, such as 86400, or 0 if the service does not deduplicate"
    )
    can_cancel: bool = Field(False, description="give true or false")

    @field_validator("secret")
    @classmethod
    def _fits_a_header(cls, secret: SecretStr) -> SecretStr:
        if not re.fullmatch(r"[!-~]+", secret.get_secret_value().removeprefix("whsec_")):
            raise ValueError("not fit for a header")
        return secret

    def omission(self) -> tuple[str, str] | None:
        # Left out, it would mean that a cancel can be believed for ever, which is the unsafe side.
        if self.can_cancel and "key_retention_s" not in self.model_fields_set:
            return "can_cancel", _RETENTION_NEEDED
        return None

    def profile(self, name: str) -> RailProfile:
        retention_ms = to_milliseconds(self.key_retention_s)
        return msgspec.structs.replace(
            super().profile(name), key_retention_ms=retention_ms, can_fence=self.can_cancel
        )

    def open(self, name: str) -> "HttpRail":
        return HttpRail(name, self)


class HttpRail(Rail):
    def __init__(self, name: str, config: HttpSettings) -> None:
        self.profile = config.profile(name)
        self._url, secret = config.url, config.secret.get_secret_value()
        self._webhook = webhook_for(secret)
        self._timeout_s, self._headers = config.timeout_s, {"Authorization": f"Bearer {secret}"}
        self._transport: Transport | None = None

    async def send(self, order: Order, not_after_ms: int) -> Answer:
        headers, body = encode_send(order, not_after_ms)
        return await self._call("send", order.key, "POST", "/payments", headers, body)

    async def inquire(self, order: Order) -> Answer:
        return await self._look_up(order.key)

    async def probe(self) -> Answer:
        return await self._look_up(made_up_key())

    async def _look_up(self, key: str) -> Answer:
        headers = {"Cache-Control": "no-cache"}
        return await self._call("inquire", key, "GET", f"/payments/{key}", headers)

    async def fence(self, order: Order) -> Answer:
        if not self.profile.can_fence:
            return await super().fence(order)
        return await self._call("fence", order.key, "POST", f"/payments/{order.key}/cancel", {})

    def read_callback(self, headers: Mapping[str, str], body: bytes) -> tuple[str, Answer]:
        try:
            self._webhook.verify(body, dict(headers), json_parse=False)
        except (WebhookVerificationError, UnicodeError) as error:
            raise ForgedCallback(f"The callback's signature is not valid: {error}.") from None
        try:
            return read_result(body)
        except UnreadableResult as error:
            raise UnreadableCallback(f"The callback holds no result: {error}.") from None

    async def close(self) -> None:
        if self._transport is not None:
            await self._transport.close()

    async def _call(
        self,
        action: Action,
        key: str,
        method: str,
        path: str,
        headers: Mapping[str, str],
        body: bytes | None = None,
    ) -> Answer:
        url, translate = self._url + path, partial(translate_reply, action, key)
        if self._transport is None:  # A gateway never calls a rail, and does without the client.
            from paylatch_services.rails.transport import Transport

            self._transport = Transport(self._timeout_s, self._headers)
        return await self._transport.call(
            action, method, url, translate=translate, headers=headers, body=body
        )


def encode_send(order: Order, not_after_ms: int) -> tuple[dict[str, str], bytes]:
    headers = {
        "Content-Type": "application/json",
        "Idempotency-Key": order.key,
        "Paylatch-Not-After": format_time(not_after_ms),
    }
    # As a dict, so that absent fields are sent as null.
    body = msgspec.json.encode({name: getattr(order, name) for name in _SENT_FIELDS})
    return headers, body


def webhook_for(secret: str) -> Webhook:
    """A secret that is not base64 is still a good bearer token, and signs with its own bytes."""
    try:
        return Webhook(secret)
    except (ValueError, EmptyWebhookSecretError):
        return Webhook(secret.encode())
