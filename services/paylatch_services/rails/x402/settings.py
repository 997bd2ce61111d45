"""An x402 rail in the rails file."""

import re
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any, Final, Literal

import msgspec
from pydantic import Field, SecretStr, field_validator, model_validator
from yarl import URL

from paylatch_schemas.purchases import LONGEST_SIGNATURE_LIFE_S
from paylatch_schemas.settling import RailProfile
from paylatch_services.rails.settings import (
    LateSecret,
    Mistake,
    RailSettings,
    Seconds,
    Secret,
    is_exposed,
)
from paylatch_services.rails.x402.node import Node
from paylatch_services.rails.x402.token import ADDRESS_PATTERN, SHORTEST_LIFE_S, Token

if TYPE_CHECKING:
    from paylatch_services.rails.x402.rail import X402Rail

NETWORKS: Final = {
    "base": {
        "chain_id": 8453,
        "asset": "0x833589fCD6eDb6E08f4c7C32D4f71b54bdA02913",
        "asset_name": "USD Coin",
        "asset_version": "2",
    },
    "base-sepolia": {
        "chain_id": 84532,
        "asset": "0x036CbD53842c5426634e7929541eC2318f3dCF7e",
        "asset_name": "USDC",
        "asset_version": "2",
    },
}

_OR_PRESET: Final = "or give 'network'"
_WALLET_NAME: Final = re.compile(r"[A-Za-z0-9._-]{1,40}")  # Too short to be a misplaced key.


class X402Settings(RailSettings):
    has_refunds = False

    kind: Literal["x402"]
    network: Literal["base", "base-sepolia"] | None = Field(
        None, description='set it to "base" or "base-sepolia", or leave it out'
    )
    # A secret, because a provider's API key is often part of it.
    rpc_url: Secret = Field(description="give the https:// address of a node of the chain")
    chain_id: int = Field(gt=0, lt=2**53, description=f"give the chain's number, {_OR_PRESET}")
    asset: str = Field(
        pattern=f"^{ADDRESS_PATTERN}$",
        description=f"give the token's address, as 0x and 40 hex digits, {_OR_PRESET}",
    )
    asset_name: str = Field(
        min_length=1, description=f"give the name in the token's EIP-712 domain, {_OR_PRESET}"
    )
    asset_version: str = Field(
        min_length=1, description=f"give the version in the token's EIP-712 domain, {_OR_PRESET}"
    )
    currency: Literal["USDC"] = Field("USDC", description='set it to "USDC"')
    wallets: dict[str, LateSecret] = Field(
        min_length=1, description="give each wallet's name and key, as in {main: env:WALLET_KEY}"
    )
    signature_life_s: int = Field(
        60,
        ge=SHORTEST_LIFE_S,
        le=LONGEST_SIGNATURE_LIFE_S,
        description=f"give whole seconds, from {SHORTEST_LIFE_S} to {LONGEST_SIGNATURE_LIFE_S}",
    )
    log_blocks: int = Field(
        500, ge=1, description="give the most blocks that the node searches at once, such as 500"
    )
    reconcile_every_s: float = Field(
        60, ge=0.1, le=86400, description="give seconds, from 0.1 to 86400, such as 60"
    )
    # A block of Base takes 20 to 30 minutes to become final, and nothing is known until then.
    case_after_s: Seconds = Field(7200, description="give seconds, such as 7200")

    @model_validator(mode="before")
    @classmethod
    def _with_preset(cls, fields: dict[str, Any]) -> dict[str, Any]:
        network = fields.get("network")
        preset = NETWORKS.get(network, {}) if isinstance(network, str) else {}
        for field, value in preset.items():
            given = str(fields.get(field, value))
            if given != str(value) and not (
                field == "asset" and given.lower() == str(value).lower()
            ):
                raise Mistake(
                    f"on {network}, '{field}' is {value}; leave out '{field}' or 'network'"
                )
        return fields | preset

    @field_validator("rpc_url")
    @classmethod
    def _is_a_safe_address(cls, secret: SecretStr) -> SecretStr:
        text = secret.get_secret_value()
        url = URL(text)
        if url.scheme not in ("http", "https") or not url.host or re.search(r"[\s#]", text):
            raise ValueError("not an address")
        if is_exposed(url):
            raise Mistake("anyone on the way could forge the node's answers; use https://")
        return secret

    @field_validator("wallets")
    @classmethod
    def _are_named(cls, wallets: dict[str, LateSecret]) -> dict[str, LateSecret]:
        if not all(map(_WALLET_NAME.fullmatch, wallets)):
            raise Mistake("name each wallet with 1 to 40 of A-Z a-z 0-9 . _ -")
        return wallets

    @property
    def token(self) -> Token:
        return Token(self.chain_id, self.asset.lower(), self.asset_name, self.asset_version)

    def profile(self, name: str) -> RailProfile:
        """A purchase is signed once, so nothing is resent and nothing needs a fence."""
        lingers_ms = self.signature_life_s * 1000
        return msgspec.structs.replace(super().profile(name), lingers_ms=lingers_ms)

    def open(self, name: str) -> "X402Rail":
        if not all(map(find_spec, ("eth_account", "rfc8785"))):
            raise Mistake(f'rail {name!r} needs an extra: pip install "paylatch[x402]"')
        from paylatch_services.rails.x402.rail import X402Rail

        return X402Rail(
            self.profile(name),
            self.token,
            Node(self.rpc_url.get_secret_value(), self.chain_id, self.timeout_s),
            self.wallets,
            log_blocks=self.log_blocks,
            reconcile_every_s=self.reconcile_every_s,
        )
