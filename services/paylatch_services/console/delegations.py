"""An agent's delegations as trees, a page at a time."""

from dataclasses import dataclass, field
from typing import Final

from paylatch_services.operations.delegations import DelegationView
from paylatch_streams.archive.database import Archive
from paylatch_streams.core.account import Account, find_delegation
from paylatch_streams.core.delegations.state import Delegation
from paylatch_streams.core.tables import ordered_key, prefix_of

DELEGATIONS_ON_A_PAGE: Final = 25


@dataclass
class Branch:
    view: DelegationView
    below: list["Branch"] = field(default_factory=list)


def delegation_trees(
    archive: Archive, account: Account, agent: str, first: str | None
) -> tuple[list[Branch], str | None]:
    """Newest first, from the delegation `first`, and the one that starts the next page.

    Those above each are shown with it, however old they are, since they limit it too.
    """
    table, before = account.delegations_of_agent, ""
    if first is not None:
        before = ordered_key(agent, find_delegation(account, first, agent).seq + 1)
    most = DELEGATIONS_ON_A_PAGE
    keys = archive.keys_backwards(table.name, account.id, before, most + 1, prefix_of(agent))
    found = [account.delegations[table[key]] for key in keys]
    return _grown(account, found[:most]), found[most].id if len(found) > most else None


def _grown(account: Account, delegations: list[Delegation]) -> list[Branch]:
    roots: list[Branch] = []
    branches: dict[str, Branch] = {}
    for delegation in delegations:
        siblings = roots
        for id in reversed(delegation.lineage):
            if id not in branches:
                branches[id] = Branch(DelegationView.of(account, account.delegations[id]))
                siblings.append(branches[id])
            siblings = branches[id].below
    return roots
