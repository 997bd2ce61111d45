"""Adapters that carry orders to payment providers and translate what they say."""

from collections.abc import Callable, Mapping
from typing import Final

from paylatch_services.rails.config import RailConfig, load_rails
from paylatch_services.rails.http import HttpRail
from paylatch_services.rails.rail import ForgedCallback, Rail, UnreadableCallback

__all__ = ["ForgedCallback", "Rail", "RailConfig", "UnreadableCallback", "load_rails", "open_rail"]

_ADAPTERS: Final[Mapping[str, Callable[[str, RailConfig], Rail]]] = {"http": HttpRail}


def open_rail(name: str, config: RailConfig) -> Rail:
    """Needs no running event loop: a rail connects at its first call."""
    return _ADAPTERS[config.kind](name, config)
