"""The token that a rail pays with, and how its contract is addressed. No I/O."""

from typing import Final, NamedTuple

CURRENCY: Final = "USDC"
DECIMALS: Final = 6
ADDRESS_PATTERN: Final = r"0x[0-9a-fA-F]{40}"
ZERO_ADDRESS: Final = "0x" + "0" * 40

# The official facilitator refuses a signature that has less time left than this.
LEAST_TIME_LEFT_S: Final = 6
SHORTEST_LIFE_S: Final = 10
CLOCK_SKEW_S: Final = 5

# A function's selector and an event's topic come from the Keccak hash of its signature.
AUTHORIZATION_STATE: Final = "0xe94a0102"
BALANCE_OF: Final = "0x70a08231"
DECIMALS_OF: Final = "0x313ce567"
DOMAIN_SEPARATOR: Final = "0x3644e515"
TRANSFER: Final = "0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef"
AUTHORIZATION_USED: Final = "0x98de503528ee59b575ef0c0a2576a82497bfc029a5685b209e9ec333479b10a5"
AUTHORIZATION_CANCELED: Final = "0x1cdd46ff242716cdaa72d159d339a485b3438398348d68f09d7c8c0a59353d81"


class Token(NamedTuple):
    """It comes from the rails file, and never from a seller's offer."""

    chain_id: int
    address: str  # In lower case.
    name: str  # The name and the version are those of its EIP-712 domain.
    version: str

    @property
    def network(self) -> str:
        return f"eip155:{self.chain_id}"


def word(hexadecimal: str) -> str:
    """An address or a nonce as the 32 bytes that a call's argument or a log's topic has."""
    return "0x" + hexadecimal[2:].lower().rjust(64, "0")


def address_in(topic: str) -> str:
    return "0x" + topic[-40:]
