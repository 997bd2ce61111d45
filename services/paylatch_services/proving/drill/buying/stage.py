"""The drill's throwaway stack, with a wallet rail in place of the banks."""

from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path
from typing import Final

from paylatch_services.proving.drill.stage import Stage

RAIL: Final = "chain"


class BuyingStage(Stage):
    def __init__(self, folder: Path, cleanup: ExitStack, rail: Mapping[str, object]) -> None:
        self._rail = rail
        super().__init__(folder, cleanup)

    def _start_rails(self, _cleanup: ExitStack) -> Mapping[str, object]:
        return {RAIL: self._rail}
