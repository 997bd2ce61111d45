"""Rebuilds one version of an agent's policy from the entries that made it."""

from collections.abc import Iterable
from typing import NamedTuple

from msgspec.structs import replace

from paylatch_schemas.entry import Entry
from paylatch_schemas.events import PolicyPayeeSet, PolicySet
from paylatch_schemas.policy import Policy


class MissingVersion(LookupError):
    def __init__(self, version: int) -> None:
        super().__init__(f"the entry that set version {version} of the policy")


class Rebuilt(NamedTuple):
    policy: Policy
    entries: list[Entry]  # One that set it whole, and then each that allowed or removed a payee.


def rebuild(entries: Iterable[Entry], agent: str, version: int) -> Rebuilt:
    """Raises MissingVersion unless `entries`, in order of seq, lead up to it without a gap."""
    wholes: dict[int, tuple[Entry, PolicySet]] = {}
    steps: dict[int, tuple[Entry, PolicyPayeeSet]] = {}
    for entry in entries:
        for event in entry.events:
            if isinstance(event, PolicySet) and event.agent == agent:
                only_saves_it_again = event.version == version and version in steps
                if not only_saves_it_again:
                    wholes.setdefault(event.version, (entry, event))
            elif isinstance(event, PolicyPayeeSet) and event.agent == agent and not event.repeated:
                steps.setdefault(event.version, (entry, event))
    first = version
    while first not in wholes:
        if first not in steps:
            raise MissingVersion(first)
        first -= 1
    later = [steps[number] for number in range(first + 1, version + 1)]
    entry, whole = wholes[first]
    policy = _after(whole.policy, [step for _, step in later])
    return Rebuilt(policy, [entry, *(entry for entry, _ in later)])


def _after(policy: Policy, steps: list[PolicyPayeeSet]) -> Policy:
    """As `Policy.with_payee` for each step, but without copying the list each time."""
    kept, added = set(policy.payees), dict[str, None]()
    for step in steps:
        if step.allowed == (step.payee in kept or step.payee in added):
            raise MissingVersion(step.version)  # It changes nothing, so another made the version.
        if step.allowed:
            added[step.payee] = None
        else:
            kept.discard(step.payee)
            added.pop(step.payee, None)
    return replace(policy, payees=(*(each for each in policy.payees if each in kept), *added))
