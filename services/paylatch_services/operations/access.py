"""Whom a route, a page or the MCP endpoint admits, and which commands it gives for them."""

from collections.abc import Set
from typing import Final, NamedTuple

from paylatch_streams.core.engine.router import COMMANDS
from paylatch_streams.core.envelope import Authority

PAYERS: Final[Set[Authority]] = frozenset({"agent", "delegate"})


class Access(NamedTuple):
    roles: Set[Authority]
    gives: tuple[type, ...] = ()
    is_stop: bool = False  # It only takes authority away, so nothing may hold it up.

    @classmethod
    def to_give(cls, *commands: type, only: Set[Authority] | None = None) -> "Access":
        """Admits the roles in the first command's row, or `only` some of them."""
        rows = [COMMANDS[command] for command in commands]
        if only is not None and not only < rows[0].roles:
            raise ValueError(f"`only` must narrow the roles of {commands[0].__name__}")
        return cls(only or rows[0].roles, commands, all(row.is_stop for row in rows))
