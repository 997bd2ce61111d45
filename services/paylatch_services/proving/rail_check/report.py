"""Sets what was seen against what the rails file declares. No I/O."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final

from paylatch_services.proving.rail_check.checks import Seen, Verdict
from paylatch_services.proving.rail_check.probe import UsedKey
from paylatch_services.rails.http import HttpSettings

_GUARANTEES: Final = {
    "unknown_key": "An unknown key is 404",
    "payment": "A payment succeeds, with a reference and our amount",
    "lookup": "A lookup finds it",
    "wrong_secret": "A wrong secret is refused",
    "repeat": "A repeated key pays once",
    "concurrent": "A key sent several times at once pays once",
    "lost_answer": "A key repeated after a lost answer pays once",
    "other_terms": "A key repeated with another amount does not pay again",
    "cancel_unsent": "A cancelled key refuses a later send",
    "cancel_paid": "Cancelling a paid key says that it ran",
    "deadline": "A passed Paylatch-Not-After gives 408",
    "lookup_later": "After the wait, a lookup still finds a key",
    "repeat_later": "After the wait, a repeated key still pays once",
    "cancel_later": "After the wait, a cancelled key still refuses a send",
}
_OF_EVERY_RAIL: Final = ("unknown_key", "payment", "lookup", "wrong_secret")
_OF_KEYS: Final = ("repeat", "concurrent", "lost_answer", "other_terms")
_OF_CANCELS: Final = ("cancel_unsent", "cancel_paid")

_NEVER_SEEN: Final = (
    "A second payment that the rail hides behind the first one's reference, or behind a refusal. "
    "Compare the keys with the provider's own record.",
    "What the rail does when it crashes, fails over or is under load, and a cancel that races "
    "with a send inside it. A race that was not hit may still exist.",
    "Callbacks, refunds and returns.",
)


@dataclass(frozen=True)
class Guarantee:
    name: str
    says: str
    declared: bool
    verdict: Verdict
    detail: str


@dataclass(frozen=True)
class Setting:
    name: str
    value: float | bool | None  # None: this run supports no figure.
    because: str


@dataclass(frozen=True)
class Report:
    completed: bool
    broken_declarations: list[str]
    guarantees: list[Guarantee]
    not_seen: list[str]
    keys: list[UsedKey]
    settings: list[Setting]


def conclude(
    config: HttpSettings,
    seen: Mapping[str, Seen],
    keys: list[UsedKey],
    wait_s: float,
    key_age_s: float,
) -> Report:
    completed = "repeat" in seen
    declared = _declared(config, key_age_s)
    skipped = "No --wait was given." if not wait_s else "It needs a working cancel."
    missing = Seen("not tested", skipped if completed else "The check stopped before this.")
    guarantees = [
        Guarantee(name, says, name in declared, *seen.get(name, missing))
        for name, says in _GUARANTEES.items()
    ]
    verdicts = {guarantee.name: guarantee.verdict for guarantee in guarantees}
    return Report(
        completed=completed,
        broken_declarations=[g.name for g in guarantees if g.declared and g.verdict == "broken"],
        guarantees=guarantees,
        not_seen=[_untested_retention(config, wait_s if key_age_s else 0), *_NEVER_SEEN],
        keys=keys,
        settings=[_retention(verdicts, wait_s), _cancel(verdicts)] if completed else [],
    )


def _declared(config: HttpSettings, key_age_s: float) -> set[str]:
    declared = set(_OF_EVERY_RAIL)
    retention_s = config.key_retention_s
    if retention_s:
        declared |= {*_OF_KEYS}
    if key_age_s < retention_s:
        declared |= {"lookup_later", "repeat_later"}
    if config.can_cancel:
        declared |= {*_OF_CANCELS, "cancel_later"}
    if config.can_cancel and not retention_s:
        declared.add("lookup_later")
    return declared


def _untested_retention(config: HttpSettings, waited_s: float) -> str:
    retention_s = config.key_retention_s
    if not retention_s:
        return f"Whether lookups and cancels last beyond {waited_s:.10g} s."
    if waited_s >= retention_s:
        return (
            f"The moment at which a key is forgotten: the wait outlasted the declared "
            f"{retention_s:.10g} s, so a key that was gone by then breaks no declaration."
        )
    return (
        f"The declared retention from {waited_s:.10g} s to {retention_s:.10g} s was not tested. "
        "--wait tests more of it."
    )


def _retention(verdicts: Mapping[str, Verdict], wait_s: float) -> Setting:
    name, now = "key_retention_s", {verdicts[each] for each in _OF_KEYS}
    later = {verdicts["lookup_later"], verdicts["repeat_later"]}
    if "broken" in now:
        return Setting(name, 0, "The rail does not reliably recognise a repeated key.")
    if "not tested" in now:
        return Setting(name, None, "Not every kind of repeat could be tested.")
    if "broken" in later:
        return Setting(name, None, f"Keys are kept, but for less than {wait_s:.10g} s.")
    if later == {"kept"}:
        return Setting(name, wait_s, "Seen to hold this long. More rests on the provider's word.")
    return Setting(name, None, "Keys are kept; for how long rests on the provider's word.")


def _cancel(verdicts: Mapping[str, Verdict]) -> Setting:
    name = "can_cancel"
    if any(verdicts[each] != "kept" for each in _OF_CANCELS):
        return Setting(name, False, "Cancels were not seen to work.")
    if verdicts["cancel_later"] == "broken":
        return Setting(name, False, "A cancel did not last.")
    if verdicts["lookup_later"] == "broken" and any(verdicts[k] == "broken" for k in _OF_KEYS):
        return Setting(name, False, "With a retention of 0 keys must last, and one was forgotten.")
    return Setting(name, True, "A cancel stopped a later send, and owned up to a paid key.")
