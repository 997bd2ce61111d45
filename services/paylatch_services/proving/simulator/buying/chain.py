"""A chain with one token, which runs each payer's nonce once, and only before its deadline.

A block can be reorganized away until it is final. Empty blocks are worked out, and not stored.
"""

from typing import Final, NamedTuple

from paylatch_services.proving.simulator.model import Model, Signature
from paylatch_services.proving.simulator.stage import MINUTE, SECOND, Stage

BLOCK_S: Final = 2
_BLOCK_MS: Final = BLOCK_S * SECOND
# The longest outlasts the time after which a payment gets a case.
_FINAL_AFTER_MS: Final = (4 * SECOND, 30 * SECOND, 30 * SECOND, 3 * MINUTE, 16 * MINUTE)


class Use(NamedTuple):
    """A transaction that used up a nonce, by a transfer or by a cancellation."""

    signature: Signature
    is_transfer: bool
    block: int
    transaction: str
    place: int  # Of its first log. The log of a transfer is the next.


class Chain:
    def __init__(self, stage: Stage, model: Model) -> None:
        self._stage = stage
        self._model = model
        self._final_after_ms = stage.random.choice(_FINAL_AFTER_MS)
        self._uses: dict[tuple[str, str], Use] = {}
        self._transactions = 0

    @property
    def latest_block(self) -> int:
        """The one that is being filled."""
        return self._stage.now_ms // _BLOCK_MS + 1

    @property
    def final_block(self) -> int:
        return (self._stage.now_ms - self._final_after_ms) // _BLOCK_MS

    def use_of(self, payer: str, nonce: str) -> Use | None:
        return self._uses.get((payer, nonce))

    def uses_in(self, block: int) -> list[Use]:
        return [use for use in self._uses.values() if use.block == block]

    def spend(self, signature: Signature) -> bool:
        is_alive = self.latest_block * BLOCK_S < signature.valid_before_s
        return is_alive and self._include(signature, is_transfer=True)

    def cancel(self, signature: Signature) -> None:
        self._include(signature, is_transfer=False)

    def _include(self, signature: Signature, *, is_transfer: bool) -> bool:
        stage, key = self._stage, (signature.payer, signature.nonce)
        if key in self._uses:
            return False
        self._transactions += 1
        number, block = self._transactions, self.latest_block
        self._uses[key] = use = Use(signature, is_transfer, block, f"0x{number:x}", 2 * number)
        if is_transfer:
            self._model.see_transfer(signature)
        final_in_ms = block * _BLOCK_MS + self._final_after_ms - stage.now_ms
        if stage.strikes("chain.reorganization", 0.08):
            stage.after(stage.between(1, min(final_in_ms - 1, MINUTE)), self._undo, use)
        else:
            stage.after(final_in_ms, self._finalize, use)
        return True

    def _undo(self, use: Use) -> None:
        """The signature is good again, for whoever still has it, until its deadline."""
        stage, signature = self._stage, use.signature
        del self._uses[signature.payer, signature.nonce]
        if use.is_transfer:
            self._model.see_transfer_undone(signature)
            if stage.chance(0.6):
                stage.after(stage.between(0, 30 * SECOND), self.spend, signature)

    def _finalize(self, use: Use) -> None:
        if use.is_transfer:
            reference = f"{use.transaction}:{use.place + 1}"
            self._model.see_final_transfer(use.signature, reference, self._stage.now_ms)
        else:
            self._model.see_final_cancellation(use.signature)
