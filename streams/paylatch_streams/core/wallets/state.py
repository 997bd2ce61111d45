"""What an account remembers of a wallet."""

from msgspec.structs import replace

from paylatch_schemas.purchases import LONGEST_SIGNATURE_LIFE_S
from paylatch_schemas.settling import Wallet
from paylatch_streams.core.tables import Row


class WalletWatch(Row):
    """A wallet that a funding source stands for, or once did. Times are the chain's."""

    funding: str
    rail: str
    wallet: Wallet
    seq: int
    from_s: int
    until_s: int | None = None  # When another wallet took its place, or the funding was withdrawn.
    through_s: int = 0  # Every transfer before this has been reconciled.

    def is_of(self, wallet: Wallet) -> bool:
        return replace(wallet, name=self.wallet.name) == self.wallet

    def spans(self, time_s: int) -> bool:
        return self.from_s <= time_s and (self.until_s is None or time_s <= self.until_s)

    def ends_by(self, time_s: int) -> bool:
        """Whether the account's last signature from it has expired by then, with time to spare."""
        return self.until_s is not None and time_s > self.until_s + 2 * LONGEST_SIGNATURE_LIFE_S

    @property
    def is_over(self) -> bool:
        return self.ends_by(self.through_s)
