"""What the drill needs of a buyer, whether that is Paylatch or the stock x402 client."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple, Protocol

from paylatch_infra.chain import Wallet
from paylatch_services.proving.drill.buying.plan import Dialect, Fault, Want


class Next(Enum):
    """What an answer tells an agent to do."""

    STOP = auto()
    REPEAT = auto()
    NEW_ID = auto()


class Call(NamedTuple):
    id: str
    url: str
    headers: Mapping[str, str]
    timeout_s: float


class Told(NamedTuple):
    next: Next
    why: str
    goods: bytes | None = None


@dataclass(frozen=True)
class Said:
    """A buyer's own word about one payment."""

    status: str
    amount_minor: int
    recipient: str
    reference: str = ""  # The transaction that settled it, if the buyer stands by one.
    is_delivered: bool = False


@dataclass(frozen=True)
class Statement:
    """All that a buyer says at the end."""

    payments: Mapping[str, Said]  # By the ID of the call that made it.
    spent_minor: Mapping[str, int]  # By account.
    cases: list[str] = field(default_factory=list)
    flaws: list[str] = field(default_factory=list)


class Buyer(Protocol):
    name: str
    wallets: dict[str, Wallet]  # By account.
    spared: tuple[Fault, ...]  # These have no equivalent for it.
    dialects: tuple[Dialect, ...]
    has_ids: bool  # Whether a repeat can be the same payment.

    def path_of(self, want: Want) -> str: ...

    def buy(self, want: Want, call: Call) -> Told:
        """Raises `httpx.TransportError` if the buyer does not answer."""

    def prepare_death(self, want: Want) -> Callable[[], bool]:
        """Is called while the seller's answer waits. What it returns is called as the answer goes
        on, and lasts until the fault is over. That tells whether the fault was seen to happen.
        """

    def wait_until_back(self) -> None: ...

    def statement(self) -> Statement:
        """Waits first for its payments to end."""
