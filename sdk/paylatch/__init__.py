"""The Paylatch client. Only the names in `__all__`, here and in `paylatch.kafka`, are public."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paylatch._public import *  # noqa: F403
    from paylatch._public import __all__ as __all__
else:
    # The names are imported when one is first used, because every command imports this file.
    def __getattr__(name: str) -> object:
        is_asked_for = name in ("__all__", "derive_intent_id") or name[:1].isupper()
        if is_asked_for and hasattr(public := import_module("paylatch._public"), name):
            return getattr(public, name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return sorted({*globals(), *import_module("paylatch._public").__all__})
