"""A key and its address."""

from dataclasses import dataclass, field
from typing import Self

from eth_account import Account


@dataclass(frozen=True)
class Wallet:
    address: str  # With its checksum's letter case.
    key: str = field(repr=False)  # As `0x` hex.

    @classmethod
    def of(cls, key: str) -> Self:
        return cls(Account.from_key(key).address, key)

    @classmethod
    def create(cls) -> Self:
        """A new wallet, which holds nothing."""
        return cls.of(Account.create().key.to_0x_hex())
