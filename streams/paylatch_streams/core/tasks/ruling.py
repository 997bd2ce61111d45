"""The context gate: what has changed since a task began, and how much that matters."""

from collections.abc import Sequence
from typing import Literal

from paylatch_schemas.contexts import Delivery, FieldChange, Ruling, Situation
from paylatch_streams.core.account import Account
from paylatch_streams.core.tasks.state import Task

_Change = Literal["changed", "added", "removed", "unknown"]


def _differences(then: Situation, now: Situation) -> dict[str, _Change]:
    before = {field.name: field.digest for field in then.fields}
    after = {field.name: field.digest for field in now.fields}
    differences: dict[str, _Change] = {}
    for name in sorted(before.keys() | after.keys()):
        if name not in after:
            differences[name] = "removed"
        elif name not in before:
            differences[name] = "added"
        elif then.key_id != now.key_id:  # The key was erased, and with it any way to compare.
            differences[name] = "unknown"
        elif before[name] != after[name]:
            differences[name] = "changed"
    return differences


def cosmetic_fields(account: Account, task: Task) -> list[str]:
    """What the task calls cosmetic, as far as today's policy lets it."""
    allowed = account.policy_of(task.terms.agent).cosmetic_fields
    return [name for name in task.terms.cosmetic if allowed is None or name in allowed]


def rule_on(account: Account, task: Task) -> Ruling:
    cosmetic, invalidating = cosmetic_fields(account, task), task.terms.invalidating
    now = account.contexts[task.terms.context].situation
    changes = tuple(
        FieldChange(
            name,
            change,
            "invalidating" if name in invalidating else "cosmetic" if name in cosmetic else "other",
        )
        for name, change in _differences(task.snapshot, now).items()
    )
    delivery: Delivery = "apply"
    if any(change.weight != "cosmetic" for change in changes):
        delivery = "advisory"
    invalidated = any(c.weight == "invalidating" and c.change != "unknown" for c in changes)
    if invalidated or task.withdrawn or task.superseded_by is not None:
        delivery = "discard"
    return Ruling(delivery, changes, task.superseded_by, task.withdrawn)


def moved_seq(account: Account, task: Task) -> int:
    """The latest entry that changed the task's context by more than a cosmetic field."""
    known = account.contexts[task.terms.context]
    names = {*known.field_seqs, *known.removed_seqs} - set(cosmetic_fields(account, task))
    return max([known.forgotten_seq, *map(known.last_change_seq, names)])


def overtaken_by(account: Account, task: Task) -> str | None:
    """A result that was discarded stays so, even if the context has since changed back."""
    for ruling in (task.ruling, rule_on(account, task)):
        if ruling is not None and ruling.delivery == "discard":
            return describe(ruling)
    return None


def describe(ruling: Ruling) -> str:
    if ruling.withdrawn:
        return "The task was withdrawn."
    if ruling.superseded_by is not None:
        return f"Task {ruling.superseded_by} superseded it."
    if ruling.delivery == "apply":
        return _listed("Only cosmetic fields changed", ruling.changes) or "Nothing changed."
    weighty = [change for change in ruling.changes if change.weight != "cosmetic"]
    certain = [change for change in weighty if change.change != "unknown"]
    if ruling.delivery == "discard":
        return _listed("Changed", [change for change in certain if change.weight == "invalidating"])
    doubtful = [change for change in weighty if change.change == "unknown"]
    return f"{_listed('Changed', certain)} {_listed('Could not be compared', doubtful)}".strip()


def _listed(label: str, changes: Sequence[FieldChange]) -> str:
    names = ", ".join(change.name for change in changes[:10])
    return f"{label}: {names}{' and more' if len(changes) > 10 else ''}." if changes else ""
